/* The lookup uses only the end of `_path`, ClickHouse's column for a row's file, since the start
 * differs between readers and endpoints. */
#include "clickhouse/path_lookup.h"

#include "base/map.h"
#include "clickhouse/sql.h"
#include "clickhouse/types.h"

enum {
    MOST_DEPTH = 8
};

slice path_suffix(const char *path, size_t depth) {
    path += *path == '/';
    const char *start = path + strlen(path);
    while (start > path && (start[-1] != '/' || --depth > 0))
        start--;
    return slice_of(start);
}

void path_suffix_write(buf *out, size_t depth) {
    buf_format(out, "arrayStringConcat(arraySlice(splitByChar('/', _path), -%zu), '/')", depth);
}

/* Empty if the path has fewer segments. */
static slice segment_of(const char *path, size_t depth) {
    slice suffix = path_suffix(path, depth);
    bool exists = depth == 1 || suffix.data != path_suffix(path, depth - 1).data;
    return (slice){suffix.data, exists ? strcspn(suffix.data, "/") : 0};
}

/* Maps each segment to the first file that has it. */
static status list_cases(arena *scope, const path_value *files, size_t count, size_t depth,
                         map *cases, bool *decides, error *err) {
    *decides = true;
    for (size_t i = 0; i < count && *decides; i++) {
        map_entry *entry = map_insert(scope, cases, segment_of(files[i].path, depth));
        TRY_ALLOC(entry, err);
        entry->value = entry->value ? entry->value : (void *)&files[i];
        *decides = entry->key.size > 0 &&
                   text_equal(((const path_value *)entry->value)->value, files[i].value);
    }
    return OK;
}

status path_lookup_depth(const path_value *files, size_t count, size_t *depth, error *err) {
    size_t fewest = SIZE_MAX;
    *depth = 0;
    for (size_t candidate = 1; candidate <= MOST_DEPTH; candidate++) {
        SCRATCH(work);
        map cases = {0};
        bool decides = false;
        TRY(list_cases(&work, files, count, candidate, &cases, &decides, err));
        if (decides && cases.entries.count < fewest) {
            fewest = cases.entries.count;
            *depth = candidate;
        }
    }
    return OK;
}

static status write_lookup(buf *out, const path_value *files, size_t count, size_t depth,
                           error *err) {
    SCRATCH(work);
    map cases = {0}, values = {0};
    bool decides = false;
    TRY(list_cases(&work, files, count, depth, &cases, &decides, err));
    if (!decides)
        return FAIL(err, ERR_INVALID, "segment %zu does not tell the files apart", depth);
    buf segments = buf_make(&work, out->limit), positions = buf_make(&work, out->limit);
    for (size_t i = 0; i < cases.entries.count; i++) {
        const path_value *file = cases.entries.items[i].value;
        map_entry *value = map_insert(&work, &values, slice_of(file->value));
        TRY_ALLOC(value, err);
        buf_text(&segments, i ? "," : "");
        sql_string(&segments, cases.entries.items[i].key);
        buf_format(&positions, "%s%td", i ? "," : "", value - values.entries.items + 1);
    }
    TRY(buf_check(&segments, "the SELECT", err));
    TRY(buf_check(&positions, "the SELECT", err));
    for (size_t i = 0; i < values.entries.count; i++) {
        buf_text(out, i ? "," : "[");
        buf_slice(out, values.entries.items[i].key);
    }
    buf_format(out, "][transform(splitByChar('/', _path)[-%zu], [%s], [%s], 0)]", depth,
               segments.data, positions.data);
    return OK;
}

status path_lookup_write(buf *out, const path_value *files, size_t count, size_t depth,
                         const schema_field *as, error *err) {
    size_t alike = 1;
    while (alike < count && text_equal(files[alike].value, files[0].value))
        alike++;
    buf_text(out, "CAST(");
    if (alike == count)
        buf_text(out, files[0].value);
    else
        TRY(write_lookup(out, files, count, depth, err));
    buf_text(out, ", ");
    clickhouse_type_literal(out, as);
    buf_char(out, ')');
    return OK;
}
