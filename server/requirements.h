/* Decides whether a commit may be applied to the state that it finds. There are two checks: the
 * requirements that the client sent, and our own rule that no ref moves without a requirement on
 * it. A refusal is ERR_CONFLICT, which the client sees as a 409. */
#ifndef ICEFENCE_SERVER_REQUIREMENTS_H
#define ICEFENCE_SERVER_REQUIREMENTS_H

#include "server/edit/edit.h"

enum {
    MOST_REQUIREMENTS = 10000
};

typedef struct {
    const json *requirements;
    const json *updates;
    bool is_view;
    bool strict;
    bool creates;  /* it has assert-create */
    bool replaces; /* it has the shape of Java's replace-table commit, and is exempt as such */
} commit_body;

/* Reads a commit body, and refuses what is malformed or unknown whatever the table's state. */
status commit_body_read(const json *body, bool is_view, bool strict, commit_body *out, error *err);

status requirements_check(const commit_body *commit, const document *current, error *err);

/* Call it between edit_apply and edit_finish. */
status requirements_check_ref_moves(const commit_body *commit, metadata_edit *edit, error *err);

#endif
