/* Matches the data files of two snapshots by path, and their delete files too. Each delete file
 * that only one of them has is then traced to the data files that stay and that it may apply to. */
#include "plan/snapshot_diff.h"

#include "base/map.h"
#include "clickhouse/faults.h"
#include "plan/delete_index.h"
#include "plan/prune.h"

#include <inttypes.h>

/* One path, in both snapshots. */
typedef struct {
    const table_file *before; /* or NULL */
    const table_file *after;
    int64_t number;
    int64_t partition;
    bool is_listed_twice;
    bool is_masked;
    bool is_revived;
    bool is_keyed;
    bool lacks_positions; /* in either snapshot; set only if it is masked */
} data_path;

typedef VECTOR(data_path *) data_paths;

typedef struct {
    key_deletes out;
    bool is_global;
    map matched; /* file number to data_path */
} key_group;

typedef struct {
    arena *scope;
    client *client;
    const resolved_table *table;
    const diff_options *options;
    bool trusts_bounds;
    map paths;      /* file number to data_path */
    map partitions; /* partition key to the data_paths that stay */
    data_paths staying;
    map groups;
    error *err;
} differ;

static status keep(const differ *in, table_files *list, const table_file *file) {
    TRY_ALLOC(table_files_add(in->scope, list, file), in->err);
    return OK;
}

static status keep_path(const differ *in, data_paths *list, data_path *path) {
    data_path **slot = VECTOR_PUSH(in->scope, list);
    TRY_ALLOC(slot, in->err);
    *slot = path;
    return OK;
}

static status keep_number(const differ *in, partition_numbers *list, int64_t number) {
    int64_t *slot = VECTOR_PUSH(in->scope, list);
    TRY_ALLOC(slot, in->err);
    *slot = number;
    return OK;
}

static slice key_of(const int64_t *number) {
    return (slice){(const char *)number, sizeof *number};
}

static data_path *find_path(const differ *in, const table_file *file) {
    int64_t number = file_number(file);
    const map_entry *entry = map_find(&in->paths, key_of(&number));
    return entry ? entry->value : NULL;
}

static status note_file(differ *in, const table_file *file, bool is_after) {
    data_path *path = find_path(in, file);
    if (!path) {
        TRY_ALLOC(path = NEW(in->scope, data_path), in->err);
        path->number = file_number(file);
        map_entry *entry = map_insert(in->scope, &in->paths, key_of(&path->number));
        TRY_ALLOC(entry, in->err);
        entry->value = path;
    }
    const table_file *known = path->before ? path->before : path->after;
    if (known && !text_equal(known->file->path, file->file->path))
        return FAIL(in->err, ERR_UNSUPPORTED,
                    "the paths %.300s and %.300s have one hash; rewrite one of the files",
                    known->file->path, file->file->path);
    const table_file **side = is_after ? &path->after : &path->before;
    path->is_listed_twice |= *side != NULL;
    *side = file;
    return OK;
}

/* A file that was removed and added again is under other deletes, so it went and came. */
static bool stays(const data_path *path) {
    return path->before && path->after && !path->is_listed_twice &&
           path->before->entry->sequence_number == path->after->entry->sequence_number;
}

static bool is_wanted(const differ *in, const table_file *file) {
    return !in->trusts_bounds || file_may_match(in->options->where, file->spec, file->file);
}

static status find_partition(differ *in, const table_file *file, data_paths **members,
                             int64_t *number) {
    slice key;
    TRY(partition_key(in->scope, in->table->metadata, file, &key, in->err));
    map_entry *entry = map_insert(in->scope, &in->partitions, key);
    TRY_ALLOC(entry && (entry->value || (entry->value = NEW(in->scope, data_paths))), in->err);
    *members = entry->value;
    *number = entry - in->partitions.entries.items;
    return OK;
}

static status index_partitions(differ *in) {
    for (size_t i = 0; i < in->paths.entries.count; i++) {
        data_path *path = in->paths.entries.items[i].value;
        data_paths *members = NULL;
        if (!stays(path) || !is_wanted(in, path->after))
            continue;
        TRY(find_partition(in, path->after, &members, &path->partition));
        TRY(keep_path(in, members, path));
        TRY(keep_path(in, &in->staying, path));
    }
    return OK;
}

/* Position deletes. */

static void mask(data_path *path, bool is_new) {
    path->is_masked = true;
    path->is_revived |= !is_new;
}

static void trace_positions(const table_file *deletes, data_path *path, bool is_new) {
    if (path && stays(path) &&
        path->after->entry->sequence_number <= deletes->entry->sequence_number &&
        position_deletes_may_name(deletes->file, path->after->file->path))
        mask(path, is_new);
}

/* Equality deletes. */

/* ClickHouse's readers disagree on the unit of a time. */
static bool can_find_by_key(const differ *in, const data_file *deletes) {
    const data_type *columns = in->options->key_columns;
    for (size_t i = 0; columns && i < deletes->equality_count; i++) {
        const schema_field *key = type_child_by_id(columns, (int32_t)deletes->equality_ids[i]);
        if (!key || type_is_nested(&key->type) || key->type.kind == TYPE_TIME)
            return false;
    }
    return columns && deletes->equality_count > 0 && text_equal(deletes->format, "PARQUET");
}

static status find_group(differ *in, const table_file *deletes, key_group **out) {
    const data_file *file = deletes->file;
    bool is_global = partition_spec_is_empty(deletes->spec);
    buf name = buf_make(in->scope, MIB);
    buf_int(&name, is_global);
    buf_append(&name, file->equality_ids, file->equality_count * sizeof *file->equality_ids);
    TRY(buf_check(&name, "the key", in->err));
    map_entry *entry = map_insert(in->scope, &in->groups, buf_contents(&name));
    TRY_ALLOC(entry, in->err);
    if ((*out = entry->value))
        return OK;
    schema_field *fields = NEW_ARRAY(in->scope, schema_field, file->equality_count);
    TRY_ALLOC(fields && (*out = entry->value = NEW(in->scope, key_group)), in->err);
    for (size_t i = 0; i < file->equality_count; i++)
        fields[i] = *type_child_by_id(in->options->key_columns, (int32_t)file->equality_ids[i]);
    (*out)->out.key =
        (data_type){.kind = TYPE_STRUCT, .fields = fields, .field_count = file->equality_count};
    (*out)->is_global = is_global;
    return OK;
}

static status trace_equality(differ *in, const table_file *deletes, const data_paths *members,
                             int64_t partition, bool is_new) {
    key_group *group = NULL;
    if (is_new && can_find_by_key(in, deletes->file))
        TRY(find_group(in, deletes, &group));
    bool matches_any = false;
    for (size_t i = 0; i < members->count; i++) {
        data_path *path = members->items[i];
        bool is_older = path->after->entry->sequence_number < deletes->entry->sequence_number;
        if ((!is_older && !group) ||
            (in->trusts_bounds &&
             !equality_deletes_may_match(in->table->metadata, deletes->file, path->after->file)))
            continue;
        /* A group's keys are looked for in all its files, so it takes none that one must spare. */
        if (!is_older || !group) {
            mask(path, is_new);
            continue;
        }
        map_entry *entry = map_insert(in->scope, &group->matched, key_of(&path->number));
        TRY_ALLOC(entry, in->err);
        entry->value = path;
        matches_any = path->is_keyed = true;
    }
    if (!matches_any)
        return OK;
    TRY(keep_number(in, &group->out.delete_partitions, group->is_global ? 0 : partition));
    return keep(in, &group->out.deletes, deletes);
}

static status trace_deletes(differ *in, const table_file *deletes, bool is_new) {
    data_paths *members = NULL;
    int64_t partition = 0;
    if (in->partitions.entries.count == 0)
        TRY(index_partitions(in));
    TRY(find_partition(in, deletes, &members, &partition));
    if (deletes->file->content == CONTENT_EQUALITY_DELETES)
        return trace_equality(in, deletes,
                              partition_spec_is_empty(deletes->spec) ? &in->staying : members,
                              partition, is_new);
    slice only = position_deletes_only_path(deletes->file);
    for (size_t i = 0; !only.data && i < members->count; i++)
        trace_positions(deletes, members->items[i], is_new);
    if (only.data) {
        data_file named = {.path = slice_copy(in->scope, only)};
        TRY_ALLOC(named.path, in->err);
        trace_positions(deletes, find_path(in, &(table_file){.file = &named}), is_new);
    }
    return OK;
}

/* Deletion vectors share a file, so the offset is a part of the name. */
static slice name_of(arena *scope, const table_file *deletes) {
    return slice_of(text_format(scope, "%" PRId64 " %" PRId64 " %s", deletes->file->content_offset,
                                deletes->entry->sequence_number, deletes->file->path));
}

/* Traces the delete files of `own` that `other` lacks. */
static status trace_lacking(differ *in, const table_files *own, const table_files *other,
                            bool is_new) {
    SCRATCH(work);
    map shared = {0};
    for (size_t i = 0; i < other->count; i++) {
        slice name = name_of(&work, &other->items[i]);
        TRY_ALLOC(name.data && map_insert(&work, &shared, name), in->err);
    }
    for (size_t i = 0; i < own->count; i++) {
        slice name = name_of(&work, &own->items[i]);
        TRY_ALLOC(name.data, in->err);
        if (!map_find(&shared, name))
            TRY(trace_deletes(in, &own->items[i], is_new));
    }
    return OK;
}

/* The result. */

static status check_positions(const differ *in, const snapshot_diff *diff) {
    for (size_t i = 0; i < in->paths.entries.count; i++) {
        data_path *path = in->paths.entries.items[i].value;
        bool had = false, has = false;
        if (!path->is_masked)
            continue;
        TRY(snapshot_rows_has_positions(diff->before, path->before, &had, in->err));
        TRY(snapshot_rows_has_positions(diff->after, path->after, &has, in->err));
        path->lacks_positions = !had || !has;
    }
    return OK;
}

/* Without positions, a file under other deletes must be read again whole. */
static bool is_replaced(const data_path *path) {
    return !stays(path) || path->lacks_positions;
}

static status sort_files(const differ *in, snapshot_diff *out) {
    const table_files *before = &out->before->live.files, *after = &out->after->live.files;
    for (const table_file *file = before->items; file != before->items + before->count; file++)
        if (is_replaced(find_path(in, file)) && is_wanted(in, file))
            TRY(keep(in, &out->gone, file));
    for (const table_file *file = after->items; file != after->items + after->count; file++) {
        const data_path *path = find_path(in, file);
        table_files *list = is_replaced(path) ? &out->came
                            : path->is_masked ? &out->masked
                            : path->is_keyed  ? &out->keyed
                                              : NULL;
        if (list && is_wanted(in, file))
            TRY(keep(in, list, file));
        if (list == &out->masked && path->is_revived && is_wanted(in, file))
            TRY(keep(in, &out->revived, file));
    }
    return OK;
}

static status list_keys(const differ *in, snapshot_diff *out) {
    for (size_t i = 0; i < in->groups.entries.count; i++) {
        key_group *group = in->groups.entries.items[i].value;
        for (size_t k = 0; k < group->matched.entries.count; k++) {
            const data_path *path = group->matched.entries.items[k].value;
            if (path->is_masked)
                continue;
            TRY(keep(in, &group->out.files, path->after));
            TRY(keep_number(in, &group->out.file_partitions,
                            group->is_global ? 0 : path->partition));
        }
        if (group->out.files.count == 0)
            continue;
        key_deletes **slot = VECTOR_PUSH(in->scope, &out->keys);
        TRY_ALLOC(slot, in->err);
        *slot = &group->out;
    }
    return OK;
}

static status open_side(differ *in, const snapshot *at, bool needs_statistics, bool is_after,
                        snapshot_rows **out) {
    TRY_ALLOC(*out = NEW(in->scope, snapshot_rows), in->err);
    TRY(snapshot_rows_open(in->scope, in->client, in->table, at, needs_statistics, *out, in->err));
    for (size_t i = 0; i < (*out)->live.files.count; i++)
        TRY(note_file(in, &(*out)->live.files.items[i], is_after));
    return OK;
}

/* Only bounds tell which files an equality delete spares, whether it came or was rolled back. */
static status note_equality_deletes(const snapshot *of, bool *found, error *err) {
    SCRATCH(work);
    pairs summary = {0};
    if (of)
        TRY(snapshot_summary(&work, of, &summary, err));
    *found |= pairs_int(&summary, "total-equality-deletes", 0) != 0;
    return OK;
}

status snapshot_diff_of(arena *scope, client *from, const resolved_table *table,
                        const snapshot *before, const snapshot *after, const diff_options *options,
                        snapshot_diff *out, error *err) {
    differ in = {.scope = scope,
                 .client = from,
                 .table = table,
                 .options = options,
                 .trusts_bounds = !statistics_may_be_stale(table->metadata),
                 .err = err};
    bool needs_statistics = options->where;
    TRY(note_equality_deletes(before, &needs_statistics, err));
    TRY(note_equality_deletes(after, &needs_statistics, err));
    *out = (snapshot_diff){0};
    TRY(open_side(&in, before, needs_statistics, false, &out->before));
    TRY(open_side(&in, after, needs_statistics, true, &out->after));
    TRY(trace_lacking(&in, &out->after->live.deletes, &out->before->live.deletes, true));
    TRY(trace_lacking(&in, &out->before->live.deletes, &out->after->live.deletes, false));
    TRY(check_positions(&in, out));
    TRY(sort_files(&in, out));
    return list_keys(&in, out);
}
