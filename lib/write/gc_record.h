/* The orphans that earlier passes found, kept in the state folder. */
#ifndef ICEFENCE_WRITE_GC_RECORD_H
#define ICEFENCE_WRITE_GC_RECORD_H

#include "write/gc.h"

/* Gives each orphan the `found_ms` of the last pass, if that found it with the same size and time.
 * A missing or damaged file holds no marks, which only puts deletions off. */
status gc_record_recall(const char *path, orphan_list *orphans, error *err);

/* Replaces the marks by the orphans that were not deleted. */
status gc_record_save(const char *path, const char *table, const orphan_list *orphans, error *err);

#endif
