/* Shared by the parts of footer.h. */
#ifndef ICEFENCE_GATEWAY_DERIVE_FOOTER_FORMATS_H
#define ICEFENCE_GATEWAY_DERIVE_FOOTER_FORMATS_H

#include "datafile/footer.h"
#include "datafile/thrift_out.h"
#include "gateway/derive/served_file.h"

#define DAMAGED_FOOTER(err) FAIL(err, ERR_MALFORMED, "its footer is damaged")

/* A node of a file's schema. Both formats list them parents first, from the root. */
typedef struct {
    slice name;
    int32_t id; /* or ABSENT */
    size_t child_count;
    bool repeated;
    slice shown_name; /* set by columns_rename, like the next */
    bool path_changed;
} stored_column;

/* A top-level column that the file lacks, and that has one value in every row. */
typedef struct {
    const schema_field *field;
    slice value;
} constant_column;

typedef struct {
    arena *work;
    const shown_table *shown;
    const served_file *file;
    int64_t offset; /* where the stored footer starts, and so `pages` */
    VECTOR(stored_column) columns;
    VECTOR(constant_column) constants;
    buf pages;  /* data that the new footer refers to */
    buf footer; /* up to the file's last byte */
} footer_edit;

/* Gives each of `columns` its shown name, and fills in `constants`. */
status columns_rename(footer_edit *edit, error *err);

/* `tail` is what footer_size asks for. */
status parquet_footer_edit(footer_edit *edit, slice tail, error *err);
status orc_footer_edit(footer_edit *edit, slice tail, error *err);

#endif
