/* The gateway's part of R8 (Faithful). Of the faults in clickhouse/faults.h, derived metadata
 * repairs most. Those that it cannot are refused here if manifests show them, and in
 * footer_columns.c if only a footer does. */
#include "gateway/derive/hazards.h"

#include "clickhouse/faults.h"
#include "gateway/derive/object_key.h"

static void keep_oldest(dated_file *kept, dated_file other) {
    if (other.path && (!kept->path || other.sequence < kept->sequence))
        *kept = other;
}

static void keep_newest(dated_file *kept, dated_file other) {
    if (other.path && (!kept->path || other.sequence > kept->sequence))
        *kept = other;
}

static bool has_known_key(const shown_table *shown, const data_file *file) {
    for (size_t i = 0; i < file->equality_count; i++) {
        const schema_field *key =
            type_child_by_id(&shown->columns.columns, (int32_t)file->equality_ids[i]);
        if (!key || type_is_nested(&key->type))
            return false;
    }
    return file->equality_count > 0;
}

void hazards_note(hazards *found, const table_metadata *table, const shown_table *shown,
                  const manifest_entry *entry, const served_file *served) {
    const data_file *file = &entry->file;
    dated_file own = {served->path, entry->sequence_number == ABSENT ? 0 : entry->sequence_number};
    if (!found->old_reader_obstacle)
        found->old_reader_obstacle = old_reader_obstacle(table, &shown->columns.columns, file);
    bool is_parquet = text_equal(file->format, "PARQUET");
    if (file->content == CONTENT_POSITION_DELETES) {
        keep_newest(&found->newest_positions, own);
        found->has_vectors |= text_equal(file->format, "PUFFIN");
        slice lower, upper;
        if (!deleted_paths(file, &lower, &upper) || !is_below(shown->location, lower) ||
            !is_below(shown->location, upper))
            keep_newest(&found->newest_positions_elsewhere, own);
        if (!is_parquet && !text_equal(file->format, "PUFFIN"))
            keep_newest(&found->newest_unreadable_positions, own);
        return;
    }
    if (served->footer == FOOTER_AS_STORED)
        keep_oldest(&found->oldest_avro, own);
    if (file->content == CONTENT_EQUALITY_DELETES) {
        if (!has_known_key(shown, file))
            keep_newest(&found->newest_unknown_key, own);
        return;
    }
    keep_oldest(&found->oldest_data, own);
    if (!is_parquet)
        keep_oldest(&found->oldest_without_positions, own);
    if (served->shown_path != served->path)
        keep_oldest(&found->oldest_moved, own);
}

void hazards_merge(hazards *all, const hazards *more) {
    if (!all->old_reader_obstacle)
        all->old_reader_obstacle = more->old_reader_obstacle;
    all->has_vectors |= more->has_vectors;
    keep_oldest(&all->oldest_data, more->oldest_data);
    keep_oldest(&all->oldest_without_positions, more->oldest_without_positions);
    keep_oldest(&all->oldest_moved, more->oldest_moved);
    keep_oldest(&all->oldest_avro, more->oldest_avro);
    keep_newest(&all->newest_positions, more->newest_positions);
    keep_newest(&all->newest_positions_elsewhere, more->newest_positions_elsewhere);
    keep_newest(&all->newest_unreadable_positions, more->newest_unreadable_positions);
    keep_newest(&all->newest_unknown_key, more->newest_unknown_key);
}

static bool may_apply(dated_file deletes, dated_file data) {
    return deletes.path && data.path && data.sequence <= deletes.sequence;
}

status hazards_refuse(const hazards *all, const table_metadata *table, error *err) {
    if (may_apply(all->newest_positions, all->oldest_without_positions) ||
        may_apply(all->newest_unreadable_positions, all->oldest_data))
        return fault_refuse(FAULT_ORC_POSITIONS, "it", err);
    if (may_apply(all->newest_positions_elsewhere, all->oldest_moved))
        return fault_refuse(FAULT_STRAY_FILE, all->oldest_moved.path, err);
    if (may_apply(all->newest_unknown_key, all->oldest_data))
        return fault_refuse(FAULT_EQUALITY_COLUMNS, "a dropped or nested column", err);
    /* An Avro file has no footer in which to rename columns. */
    if (all->oldest_avro.path && (table->schema_count > 1 || table->schemas[0].id != 0))
        return fault_refuse(FAULT_COLUMN_NAMES, all->oldest_avro.path, err);
    return OK;
}
