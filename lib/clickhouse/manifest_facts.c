/* Walks the live entries once. A set of proven fields starts as what the first file proves, and
 * each later file can only take from it. */
#include "clickhouse/manifest_facts.h"

static size_t position_of(const id_set *set, int32_t id) {
    size_t low = 0, high = set->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (set->items[middle] < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool id_set_has(const id_set *set, int32_t id) {
    size_t at = position_of(set, id);
    return at < set->count && set->items[at] == id;
}

bool id_set_add(arena *scope, id_set *set, int32_t id) {
    if (id_set_has(set, id))
        return true;
    size_t at = position_of(set, id);
    if (!VECTOR_PUSH(scope, set))
        return false;
    memmove(&set->items[at + 1], &set->items[at], (set->count - 1 - at) * sizeof id);
    set->items[at] = id;
    return true;
}

bool id_set_add_all(arena *scope, id_set *set, const data_type *parent) {
    for (size_t i = 0; i < parent->field_count; i++)
        if (!id_set_add(scope, set, parent->fields[i].id) ||
            !id_set_add_all(scope, set, &parent->fields[i].type))
            return false;
    return true;
}

manifest_facts manifest_facts_make(int32_t spec_id) {
    return (manifest_facts){.spec_id = spec_id,
                            .schema_id = ABSENT,
                            .oldest_data = ABSENT,
                            .oldest_orc_data = ABSENT,
                            .newest_position_delete = ABSENT,
                            .newest_equality_delete = ABSENT};
}

typedef bool (*proof)(const data_file *file, const column_stats *column);

/* In ORC, a field has no value and no null of its own where its struct is null. */
static bool proves_no_nulls(const data_file *file, const column_stats *column) {
    return column->null_count == 0 && column->value_count >= file->record_count;
}

static bool proves_no_nans(const data_file *file, const column_stats *column) {
    return column->nan_count == 0 || column->null_count == file->record_count;
}

static bool proves_measured(const data_file *file, const column_stats *column) {
    return column->lower.data || column->null_count == file->record_count;
}

bool file_has_no_nans(const data_file *file, int32_t field_id) {
    const column_stats *column = data_file_column(file, field_id);
    return column && proves_no_nans(file, column);
}

static bool narrow(arena *scope, id_set *set, const data_file *file, proof proves, bool is_first) {
    SCRATCH(work);
    id_set proven = {0};
    for (size_t i = 0; i < file->column_count && (is_first || set->count > 0); i++)
        if (proves(file, &file->columns[i]) &&
            !id_set_add(is_first ? scope : &work, &proven, file->columns[i].field_id))
            return false;
    size_t kept = 0;
    for (size_t i = 0; i < set->count; i++)
        if (id_set_has(&proven, set->items[i]))
            set->items[kept++] = set->items[i];
    set->count = kept;
    *set = is_first ? proven : *set;
    return true;
}

static const char *without_slashes(const char *path) {
    return path + strspn(path, "/");
}

/* The reader (IcebergPathResolver) looks for the table's own key inside a file's path. Failing
 * that, it cuts off as many bytes as the table's location has before its key. It stays in the
 * table's bucket either way. */
static status is_found(const char *path, const char *folder_text, const location *folder,
                       bool *found, error *err) {
    size_t folder_size = strlen(folder_text);
    while (folder_size > 0 && folder_text[folder_size - 1] == '/')
        folder_size--;
    if ((*found = strncmp(path, folder_text, folder_size) == 0 && path[folder_size] == '/'))
        return OK;
    SCRATCH(work);
    location file;
    status parsed = location_parse(&work, path, &file, err);
    TRY_ALLOC(parsed != ERR_MEMORY, err);
    if (parsed != OK || !location_same_bucket(&file, folder))
        return OK;
    const char *root = without_slashes(folder->path);
    const char *taken = *root ? strstr(path, root) : NULL;
    if (!taken && folder_size >= strlen(root) && folder_size - strlen(root) <= strlen(path))
        taken = path + folder_size - strlen(root);
    *found = taken && text_equal(without_slashes(taken), without_slashes(file.path));
    return OK;
}

static void keep_oldest(int64_t *oldest, int64_t sequence) {
    *oldest = *oldest == ABSENT || sequence < *oldest ? sequence : *oldest;
}

static void keep_newest(int64_t *newest, int64_t sequence) {
    *newest = sequence > *newest ? sequence : *newest;
}

static bool note_entry(arena *scope, const manifest_entry *entry, manifest_facts *facts) {
    const data_file *file = &entry->file;
    bool is_orc = !text_equal(file->format, "PARQUET"); /* Avro has the same faults */
    bool is_first = facts->oldest_data == ABSENT && facts->newest_equality_delete == ABSENT;
    int64_t sequence = entry->sequence_number;
    if (sequence < 0) /* unknown, so assume that the deletes apply */
        sequence = file->content == CONTENT_DATA ? 0 : INT64_MAX;
    if (file->content == CONTENT_POSITION_DELETES) {
        keep_newest(&facts->newest_position_delete, sequence);
        facts->shared_position_deletes |= !position_deletes_only_path(file).data;
        facts->orc_position_deletes |= is_orc && !text_equal(file->format, "PUFFIN");
        return true;
    }
    if (file->content == CONTENT_DATA)
        keep_oldest(&facts->oldest_data, sequence);
    else
        keep_newest(&facts->newest_equality_delete, sequence);
    if (file->content == CONTENT_DATA && is_orc)
        keep_oldest(&facts->oldest_orc_data, sequence);
    facts->carried_orc_data |= file->content == CONTENT_DATA && entry->status != ENTRY_ADDED &&
                               text_equal(file->format, "ORC");
    for (size_t i = 0; i < file->equality_count; i++)
        if (!id_set_add(scope, &facts->equality_ids, (int32_t)file->equality_ids[i]))
            return false;
    return narrow(scope, &facts->without_nulls, file, proves_no_nulls, is_first) &&
           narrow(scope, &facts->without_nans, file, proves_no_nans, is_first) &&
           narrow(scope, &facts->measured, file, proves_measured, is_first);
}

status manifest_facts_of(arena *scope, const manifest *contents, const char *folder_text,
                         manifest_facts *out, error *err) {
    SCRATCH(work);
    location folder;
    TRY(location_parse(&work, folder_text, &folder, err));
    *out = manifest_facts_make(contents->spec_id);
    out->schema_id = contents->schema_id;
    out->is_loose = contents->is_loose;
    for (size_t i = 0; i < contents->count; i++) {
        const manifest_entry *entry = &contents->entries[i];
        if (entry->status == ENTRY_DELETED)
            continue;
        bool found = true;
        if (!out->stray_file)
            TRY(is_found(entry->file.path, folder_text, &folder, &found, err));
        if (!found)
            TRY_ALLOC(out->stray_file = text_copy(scope, entry->file.path), err);
        TRY_ALLOC(entry->file.record_count == 0 || note_entry(scope, entry, out), err);
    }
    return OK;
}
