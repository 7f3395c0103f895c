/* Makes the structs of manifest.h with their numbers ABSENT, and has the small lookups on them. The
 * encoding is in manifest_read.c, manifest_write.c and manifest_list.c. */
#include "iceberg/manifest/manifest.h"

column_stats column_stats_make(int32_t field_id) {
    return (column_stats){.field_id = field_id,
                          .size = ABSENT,
                          .value_count = ABSENT,
                          .null_count = ABSENT,
                          .nan_count = ABSENT};
}

data_file data_file_make(void) {
    return (data_file){.sort_order_id = ABSENT,
                       .first_row_id = ABSENT,
                       .content_offset = ABSENT,
                       .content_size = ABSENT};
}

manifest_file manifest_file_make(void) {
    return (manifest_file){.length = ABSENT,
                           .spec_id = ABSENT,
                           .sequence_number = ABSENT,
                           .min_sequence_number = ABSENT,
                           .added_snapshot_id = ABSENT,
                           .added_files = ABSENT,
                           .existing_files = ABSENT,
                           .deleted_files = ABSENT,
                           .added_rows = ABSENT,
                           .existing_rows = ABSENT,
                           .deleted_rows = ABSENT,
                           .first_row_id = ABSENT};
}

manifest_entry manifest_entry_added(const data_file *file) {
    return (manifest_entry){ENTRY_ADDED, ABSENT, ABSENT, ABSENT, *file};
}

bool deleted_paths(const data_file *deletes, slice *lower, slice *upper) {
    const column_stats *stats = data_file_column(deletes, DELETED_PATH_FIELD_ID);
    *lower = *upper = slice_of(deletes->referenced_data_file);
    if (stats && !lower->data) {
        *lower = stats->lower;
        *upper = stats->upper;
    }
    return lower->data && upper->data;
}

slice position_deletes_only_path(const data_file *deletes) {
    slice lower, upper;
    return deleted_paths(deletes, &lower, &upper) && slice_equal(lower, upper) ? lower : (slice){0};
}

const partition_value *data_file_identity(const data_file *file, const partition_spec *spec,
                                          int32_t column_id) {
    for (size_t i = 0; spec && i < spec->field_count; i++) {
        const partition_field *field = &spec->fields[i];
        if (field->source_id == column_id && field->transform.kind == TRANSFORM_IDENTITY)
            return data_file_partition(file, field->field_id);
    }
    return NULL;
}

const column_stats *data_file_column(const data_file *file, int32_t field_id) {
    for (size_t i = 0; i < file->column_count; i++)
        if (file->columns[i].field_id == field_id)
            return &file->columns[i];
    return NULL;
}

const partition_value *data_file_partition(const data_file *file, int32_t field_id) {
    for (size_t i = 0; i < file->partition_count; i++)
        if (file->partition[i].field_id == field_id)
            return &file->partition[i];
    return NULL;
}

void manifest_file_count(manifest_file *row, const manifest_entry *entries, size_t count) {
    int64_t files[3] = {0}, rows[3] = {0};
    for (size_t i = 0; i < count; i++) {
        entry_status state = entries[i].status;
        files[state]++;
        if (__builtin_add_overflow(rows[state], entries[i].file.record_count, &rows[state]))
            rows[state] = INT64_MAX;
    }
    row->added_files = files[ENTRY_ADDED];
    row->existing_files = files[ENTRY_EXISTING];
    row->deleted_files = files[ENTRY_DELETED];
    row->added_rows = rows[ENTRY_ADDED];
    row->existing_rows = rows[ENTRY_EXISTING];
    row->deleted_rows = rows[ENTRY_DELETED];
}
