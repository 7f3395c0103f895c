/* The record of the orphans that earlier passes of gc found, and when. It is one file for each
 * table, in the state folder. */
#ifndef ICEFENCE_UPKEEP_GC_RECORD_H
#define ICEFENCE_UPKEEP_GC_RECORD_H

#include "upkeep/gc.h"

/* Gives each orphan the `found_ms` of the last pass, if that found it with the same size and time.
 * A missing or damaged file counts as empty, which only puts deletions off. */
status gc_record_recall(const char *path, orphan_list *orphans, error *err);

/* Replaces the record by the orphans that were not deleted. */
status gc_record_save(const char *path, const char *table, const orphan_list *orphans, error *err);

#endif
