/* Each row of a data file or a delete file is tagged with its file's sequence number and partition.
 *
 * Equality deletes with the same key columns form a group. The rows are joined with each group's
 * newest sequence number per key, and a row stays unless that is higher than its own. A delete that
 * was written under an unpartitioned spec joins on the key alone, and any other on the partition
 * too. Position deletes become one set of (data file, position), and deletion vectors another. */
#include "plan/file_deletes.h"

#include "base/map.h"
#include "clickhouse/sql.h"
#include "clickhouse/statement.h"
#include "clickhouse/types.h"
#include "plan/delete_index.h"
#include "plan/deletion_vectors.h"

#include <inttypes.h>

#define SEQUENCE "_iceberg_data_sequence"
#define PARTITION "_iceberg_partition"
#define FILE_NUMBER "_iceberg_data_file"
#define POSITION "_iceberg_position"

enum {
    ADDED_TAG_COUNT = 4
};

typedef VECTOR(int64_t) numbers;

/* Files, with the values of their tags. */
typedef struct {
    table_files files;
    numbers sequences;
    numbers partitions;
} tagged_files;

typedef struct {
    tagged_files deletes;
    bool is_global;
    VECTOR(schema_field) keys;
} equality_group;

typedef struct {
    arena *scope;
    const manifest_source *source;
    const resolved_table *table;
    const file_list *data;
    map partitions; /* in the order of their numbers; each value lists the data files in it */
    tagged_files rows;
    VECTOR(schema_field) columns; /* the list's, then keys that the table no longer has */
    map groups;
    tagged_files position_deletes;
    table_files vectors;
    numbers vector_files;  /* for each vector, its data file's place in the list, and then number */
    int64_t *file_numbers; /* per data file: from 1 if it has position deletes, and otherwise 0 */
    error *err;
} merger;

static bool push_number(arena *scope, numbers *list, int64_t number) {
    int64_t *slot = VECTOR_PUSH(scope, list);
    return slot && (*slot = number, true);
}

static status keep(merger *in, tagged_files *into, const table_file *file, int64_t partition) {
    table_file *slot = VECTOR_PUSH(in->scope, &into->files);
    TRY_ALLOC(slot && push_number(in->scope, &into->sequences, file->entry->sequence_number) &&
                  push_number(in->scope, &into->partitions, partition),
              in->err);
    *slot = *file;
    return OK;
}

static status find_partition(merger *in, const table_file *file, numbers **members,
                             int64_t *number) {
    if (file->entry->sequence_number < 0)
        return FAIL(in->err, ERR_UNSUPPORTED, "%s has no known sequence number", file->where.uri);
    slice key;
    TRY(partition_key(in->scope, in->table->metadata, file, &key, in->err));
    map_entry *entry = map_insert(in->scope, &in->partitions, key);
    TRY_ALLOC(entry && (entry->value || (entry->value = NEW(in->scope, numbers))), in->err);
    *members = entry->value;
    *number = entry - in->partitions.entries.items;
    return OK;
}

/* Position deletes. */

static status add_position_deletes(merger *in, const table_file *deletes, const numbers *members) {
    bool applies = false;
    for (size_t i = 0; i < members->count; i++) {
        const table_file *file = &in->data->files[members->items[i]];
        if (file->entry->sequence_number > deletes->entry->sequence_number ||
            !position_deletes_may_name(deletes->file, file->file->path))
            continue;
        if (text_equal(file->file->format, "ORC"))
            return FAIL(in->err, ERR_UNSUPPORTED,
                        "ClickHouse does not number the rows of ORC files");
        applies = true;
        in->file_numbers[members->items[i]] = 1;
        if (deletes->file->content_offset == ABSENT)
            continue;
        if (!deletes->file->referenced_data_file)
            return FAIL(in->err, ERR_MALFORMED, "a deletion vector in %s names no data file",
                        deletes->where.uri);
        TRY_ALLOC(table_files_add(in->scope, &in->vectors, deletes) &&
                      push_number(in->scope, &in->vector_files, members->items[i]),
                  in->err);
        return OK;
    }
    return applies ? keep(in, &in->position_deletes, deletes, 0) : OK;
}

/* Equality deletes. */

/* A key that has been dropped still deletes, so the data files are read with it. */
static status find_key(merger *in, int32_t id, schema_field *key) {
    data_type known = {.fields = in->columns.items, .field_count = in->columns.count};
    const schema_field *found = type_child_by_id(&known, id);
    bool is_new = !found;
    const table_metadata *table = in->table->metadata;
    for (size_t i = table->schema_count; !found && i-- > 0;)
        found = type_child_by_id(&table->schemas[i].columns, id);
    if (!found || type_is_nested(&found->type))
        return FAIL(in->err, ERR_UNSUPPORTED,
                    "the key of its equality deletes is nested, or in none of its schemas");
    *key = *found;
    key->required = false;
    if (!is_new)
        return OK;
    schema_field *slot = VECTOR_PUSH(in->scope, &in->columns);
    TRY_ALLOC(slot && (key->name = text_format(in->scope, "_iceberg_dropped_%d", id)), in->err);
    *slot = *key;
    return OK;
}

static status add_equality_deletes(merger *in, const table_file *deletes, const numbers *members,
                                   int64_t partition) {
    const data_file *file = deletes->file;
    bool is_global = partition_spec_is_empty(deletes->spec), applies = false;
    for (size_t i = 0; !applies && i < (is_global ? in->data->count : members->count); i++)
        applies = in->rows.sequences.items[is_global ? i : (size_t)members->items[i]] <
                  deletes->entry->sequence_number;
    if (!applies)
        return OK;
    if (file->equality_count == 0)
        return FAIL(in->err, ERR_UNSUPPORTED, "%s names no key", deletes->where.uri);
    buf name = buf_make(in->scope, SQL_MOST_BYTES);
    buf_int(&name, is_global);
    buf_append(&name, file->equality_ids, file->equality_count * sizeof *file->equality_ids);
    TRY(buf_check(&name, "the key", in->err));
    map_entry *entry = map_insert(in->scope, &in->groups, buf_contents(&name));
    TRY_ALLOC(entry && (entry->value || (entry->value = NEW(in->scope, equality_group))), in->err);
    equality_group *group = entry->value;
    group->is_global = is_global;
    while (group->keys.count < file->equality_count) {
        int32_t id = (int32_t)file->equality_ids[group->keys.count];
        schema_field *key = VECTOR_PUSH(in->scope, &group->keys);
        TRY_ALLOC(key, in->err);
        TRY(find_key(in, id, key));
    }
    return keep(in, &group->deletes, deletes, partition);
}

static status match_files(merger *in, const table_files *deletes) {
    numbers *members = NULL;
    int64_t partition = 0;
    TRY_ALLOC(in->file_numbers = NEW_ARRAY(in->scope, int64_t, in->data->count), in->err);
    for (size_t i = 0; i < in->data->columns->field_count; i++) {
        schema_field *slot = VECTOR_PUSH(in->scope, &in->columns);
        TRY_ALLOC(slot, in->err);
        *slot = in->data->columns->fields[i];
    }
    for (size_t i = 0; i < in->data->count; i++) {
        TRY(find_partition(in, &in->data->files[i], &members, &partition));
        TRY_ALLOC(push_number(in->scope, members, (int64_t)i), in->err);
        TRY(keep(in, &in->rows, &in->data->files[i], partition));
    }
    for (const table_file *file = deletes->items; file != deletes->items + deletes->count; file++) {
        TRY(find_partition(in, file, &members, &partition));
        TRY(file->file->content == CONTENT_POSITION_DELETES
                ? add_position_deletes(in, file, members)
                : add_equality_deletes(in, file, members, partition));
    }
    for (size_t i = 0, next = 1; i < in->data->count; i++)
        in->file_numbers[i] = in->file_numbers[i] ? (int64_t)next++ : 0;
    for (size_t i = 0; i < in->vector_files.count; i++)
        in->vector_files.items[i] = in->file_numbers[in->vector_files.items[i]];
    return OK;
}

/* Writing the SQL. */

static status write_list(buf *out, const merger *in, const tagged_files *from,
                         const data_type *columns, const file_tag *tags, size_t tag_count) {
    buf_text(out, " FROM (");
    file_list list = {from->files.items, from->files.count, columns, tags, tag_count};
    TRY(file_list_select(out, in->source, in->table, &list, in->err));
    buf_char(out, ')');
    return OK;
}

static status write_rows(buf *out, const merger *in) {
    size_t count = in->data->tag_count;
    file_tag *tags = NEW_ARRAY(in->scope, file_tag, count + ADDED_TAG_COUNT);
    TRY_ALLOC(tags, in->err);
    for (size_t i = 0; i < count; i++)
        tags[i] = in->data->tags[i];
    if (in->groups.entries.count > 0) {
        tags[count++] = (file_tag){SEQUENCE, in->rows.sequences.items, NULL};
        tags[count++] = (file_tag){PARTITION, in->rows.partitions.items, NULL};
    }
    if (in->position_deletes.files.count + in->vectors.count > 0) {
        tags[count++] = (file_tag){FILE_NUMBER, in->file_numbers, NULL};
        tags[count++] = (file_tag){POSITION, NULL, "ifNull(_row_number, -1)"};
    }
    data_type columns = {
        .kind = TYPE_STRUCT, .fields = in->columns.items, .field_count = in->columns.count};
    TRY(write_list(out, in, &in->rows, &columns, tags, count));
    buf_text(out, " AS _icefence_rows");
    return OK;
}

void write_nullable_key(buf *out, const schema_field *key) {
    schema_field plain = *key;
    plain.required = true;
    sql_append(out, "isNull($n), ifNull($n, ", key->name, key->name);
    clickhouse_convert(out, "", NULL, &plain);
    buf_char(out, ')');
}

static void write_key(buf *out, const equality_group *group) {
    buf_text(out, group->is_global ? "(0" : "(" PARTITION);
    for (size_t i = 0; i < group->keys.count; i++) {
        buf_text(out, ", ");
        write_nullable_key(out, &group->keys.items[i]);
    }
    buf_char(out, ')');
}

static status write_join(buf *out, const merger *in, size_t number) {
    const equality_group *group = in->groups.entries.items[number].value;
    const file_tag tags[] = {{SEQUENCE, group->deletes.sequences.items, NULL},
                             {PARTITION, group->deletes.partitions.items, NULL}};
    data_type keys = {
        .kind = TYPE_STRUCT, .fields = group->keys.items, .field_count = group->keys.count};
    buf_text(out, " ALL LEFT JOIN (SELECT ");
    write_key(out, group);
    buf_format(out, " AS _icefence_key_%zu, max(" SEQUENCE ") AS _icefence_deleted_%zu", number,
               number);
    TRY(write_list(out, in, &group->deletes, &keys, tags, COUNT_OF(tags)));
    buf_format(out, " GROUP BY _icefence_key_%zu) AS _icefence_deletes_%zu ON ", number, number);
    write_key(out, group);
    buf_format(out, " = _icefence_key_%zu", number);
    return OK;
}

/* A delete names its data file by the path in the manifest, which `_path` does not spell alike. */
static status write_positions(buf *out, const merger *in) {
    schema_field fields[] = {
        {.id = DELETED_PATH_FIELD_ID,
         .name = "file_path",
         .required = true,
         .type.kind = TYPE_STRING},
        {.id = DELETED_POSITION_FIELD_ID, .name = "pos", .required = true, .type.kind = TYPE_LONG}};
    data_type columns = {.kind = TYPE_STRUCT, .fields = fields, .field_count = COUNT_OF(fields)};
    buf_text(out, " AND (" FILE_NUMBER ", " POSITION ") NOT IN (SELECT transform(file_path, [");
    size_t count = 0;
    for (size_t i = 0; i < in->data->count; i++)
        if (in->file_numbers[i]) {
            buf_text(out, count++ ? "," : "");
            sql_string(out, slice_of(in->data->files[i].file->path));
        }
    buf_format(out, "], range(toInt64(1), %zu), toInt64(-1)) AS number, pos", count + 1);
    file_tag tag = {SEQUENCE, in->position_deletes.sequences.items, NULL};
    TRY(write_list(out, in, &in->position_deletes, &columns, &tag, 1));
    buf_text(out, " WHERE number > 0 AND " SEQUENCE " >= [");
    for (size_t i = 0; i < in->data->count; i++)
        if (in->file_numbers[i])
            buf_format(out, "%s%" PRId64, in->file_numbers[i] > 1 ? "," : "",
                       in->rows.sequences.items[i]);
    buf_text(out, "][number])");
    return OK;
}

status file_deletes_select(buf *out, const manifest_source *source, const resolved_table *table,
                           const file_list *data, const table_files *deletes, error *err) {
    SCRATCH(scope);
    merger in = {.scope = &scope, .source = source, .table = table, .data = data, .err = err};
    TRY(match_files(&in, deletes));
    size_t width = data->columns->field_count;
    for (size_t i = 0; i < width + data->tag_count; i++) {
        buf_text(out, i ? ", " : "SELECT * FROM (SELECT ");
        sql_name(out, i < width ? data->columns->fields[i].name : data->tags[i - width].name);
    }
    TRY(write_rows(out, &in));
    for (size_t i = 0; i < in.groups.entries.count; i++)
        TRY(write_join(out, &in, i));
    buf_text(out, " WHERE 1");
    for (size_t i = 0; i < in.groups.entries.count; i++)
        buf_format(out, " AND ifNull(_icefence_deleted_%zu, 0) <= " SEQUENCE, i);
    if (in.position_deletes.files.count > 0)
        TRY(write_positions(out, &in));
    if (in.vectors.count > 0) {
        buf_text(out, " AND (" FILE_NUMBER ", " POSITION ") NOT IN (");
        TRY(deletion_vectors_select(out, source->store, &in.vectors, in.vector_files.items, err));
        buf_char(out, ')');
    }
    buf_text(out, WHOLE_SETS ")");
    return buf_check(out, "the SELECT", err);
}
