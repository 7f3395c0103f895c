/* Makes the schema of a new table from the files that it will hold. Add each file's footer in turn,
 * then finish. */
#ifndef ICEFENCE_INGEST_SCHEMA_INFERENCE_H
#define ICEFENCE_INGEST_SCHEMA_INFERENCE_H

#include "datafile/footer.h"

/* Widens `out`, which starts zeroed, to hold one more file. Columns are matched by name; one that
 * some file lacks becomes optional. Where types cannot be reconciled the earlier stays, and binding
 * refuses the file. Names are borrowed. */
status schema_inference_add(arena *scope, const footer *file, int32_t format_version, schema *out,
                            error *err);

/* Numbers the fields to which no file gave an id. */
status schema_inference_finish(schema *out, int32_t *last_column_id, error *err);

#endif
