/* A fuzz target feeds one input to a parser, and then uses the result as the product would. Input
 * may be refused; it may never crash, leak, or give a result that breaks a REQUIRE. */
#ifndef ICEFENCE_FUZZ_TARGETS_H
#define ICEFENCE_FUZZ_TARGETS_H

#include "iceberg/metadata.h"

/* `input` is padded like a buf's contents. */
typedef status fuzz_target(arena *scope, slice input, error *err);

fuzz_target fuzz_table_ref, fuzz_filter, fuzz_config, fuzz_rowbinary, fuzz_request, fuzz_texts;
fuzz_target fuzz_metadata, fuzz_commit_request, fuzz_avro, fuzz_parquet, fuzz_orc;
fuzz_target fuzz_gateway_request, fuzz_gateway_footer;

void require(bool holds, const char *claim, const error *err);
#define REQUIRE(claim) require(claim, #claim, err)

/* The metadata file of a v3 table with every type, partitions, two snapshots and a tag. */
slice sample_metadata_text(void);
const table_metadata *sample_table(void);

#endif
