/* Shared by the parts of the ORC tail reader. */
#ifndef ICEFENCE_FORMAT_ORC_H
#define ICEFENCE_FORMAT_ORC_H

#include "format/footer_formats.h"
#include "orc_tail.pb-c.h"

typedef struct {
    const Orc__Postscript *postscript;
    const Orc__Footer *footer;
} orc_tail;

static inline slice orc_bytes(ProtobufCBinaryData bytes) {
    return (slice){bytes.len > 0 ? (const char *)bytes.data : "", bytes.len};
}

/* Sets the bounds and the NaN count of a column that has values, as far as they can be trusted. */
void orc_stats_bound(const orc_tail *tail, const Orc__Stats *stats, file_column *column);

#endif
