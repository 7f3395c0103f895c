/* What the two parts of the ORC reader share: orc_footer.c decodes the end of the file and builds
 * the columns, and orc_stats.c fills in their statistics. */
#ifndef ICEFENCE_DATAFILE_ORC_H
#define ICEFENCE_DATAFILE_ORC_H

#include "datafile/footer_formats.h"
#include "orc_tail.pb-c.h"

typedef struct {
    const Orc__Postscript *postscript;
    const Orc__Footer *footer;
} orc_tail;

static inline slice orc_bytes(ProtobufCBinaryData bytes) {
    return (slice){bytes.len > 0 ? (const char *)bytes.data : "", bytes.len};
}

/* Whether the writer collected statistics at all. */
bool orc_stats_collected(const Orc__Footer *from);

/* Sets the column's counts and bounds, as far as they can be trusted. `parent` is the statistics of
 * the struct that holds the column, or NULL in a list or map. */
void orc_stats_add(const orc_tail *tail, const Orc__Stats *stats, const Orc__Stats *parent,
                   file_column *column);

#endif
