/* What columns a data file really has. Manifests record field ids but no names, and a file list
 * reads by name, so only the footer can tell. Each is read once, and remembered with the manifests.
 */
#ifndef ICEFENCE_PLAN_FILE_LAYOUT_H
#define ICEFENCE_PLAN_FILE_LAYOUT_H

#include "base/digest.h"
#include "datafile/footer.h"
#include "plan/table_files.h"

typedef struct {
    digest shape;  /* equal for files whose format, names, ids and types are */
    footer sample; /* of one such file */
} file_layout;

/* `*out` has one layout per file. A file that is neither Parquet nor ORC, is encrypted, or whose
 * footer cannot be understood or may not be read, is ERR_UNSUPPORTED. */
status file_layouts_load(arena *scope, const manifest_source *source, const table_file *files,
                         size_t count, const file_layout ***out, error *err);

#endif
