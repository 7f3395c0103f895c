/* Decides whether a commit may follow the state that it finds. A refusal is ERR_CONFLICT. */
#ifndef ICEFENCE_SERVER_FENCE_H
#define ICEFENCE_SERVER_FENCE_H

#include "format/edit/edit.h"

enum {
    FENCE_MOST_REQUIREMENTS = 10000
};

typedef struct {
    const json *requirements;
    const json *updates;
    bool is_view;
    bool strict;
    bool creates;  /* it has assert-create */
    bool replaces; /* it has the shape of Java's replace-table commit, and is exempt as such */
} fence;

/* Reads a commit body, and refuses what is malformed or unknown whatever the table's state. */
status fence_read(const json *body, bool is_view, bool strict, fence *out, error *err);

status fence_check_requirements(const fence *commit, const document *current, error *err);

/* Call it between edit_apply and edit_finish. */
status fence_check_moves(const fence *commit, metadata_edit *edit, error *err);

#endif
