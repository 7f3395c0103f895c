/* Decides, against one base, which batches go into the commit. Repeated after every conflict. */
#ifndef ICEFENCE_WRITE_ADMIT_H
#define ICEFENCE_WRITE_ADMIT_H

#include "write/base.h"
#include "write/intake.h"

typedef struct {
    batch_ledger ledger;
    VECTOR(manifest_entry) entries;
    location_list registered;
    new_files uploads;
    const char *name_mapping; /* to set, or NULL */
    bool changed;             /* other batches are in it than in the attempt before */
} admission;

/* Gives every batch the outcome that it has if this attempt lands. */
status admit_batches(arena *scope, const commit_base *base, intakes *all, admission *out,
                     error *err);

#endif
