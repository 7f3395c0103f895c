/* A Parquet file's footer comes last, and only it says where the row groups end. So a query's
 * result goes to the local disk first, which also lets a failed upload be sent again. It is then
 * cut between row groups into files of the target size. Each gets a footer with Iceberg's field ids
 * and types, which passes the checks of any registered file before a byte is uploaded. */
#include "export/parquet_files.h"

#include "base/random.h"
#include "base/trace.h"
#include "datafile/parquet_edit.h"
#include "table/footer_fetch.h"

#include <inttypes.h>
#include <strings.h>

enum {
    DEFAULT_TARGET_BYTES = 512 * 1024 * 1024, /* Iceberg's defaults */
    DEFAULT_ROW_GROUP_BYTES = 128 * 1024 * 1024,
    UPLOAD_TIMEOUT_MS = 60 * 1000,
    UPLOAD_BYTES_PER_MS = 500,
};

static const pair parquet_form[] = {
    {"output_format_parquet_string_as_string", "1"},
    {"output_format_parquet_fixed_string_as_fixed_byte_array", "1"},
    /* Java misses rows when it looks a decimal up in ClickHouse's. */
    {"output_format_parquet_write_bloom_filter", "0"},
};

static int64_t size_property(const pairs *properties, const char *key, int64_t fallback) {
    int64_t size = pairs_int(properties, key, fallback);
    return size > 0 ? size : fallback;
}

static status choose_settings(file_maker *self, error *err) {
    static const pair codecs[] = {{"uncompressed", "none"}, {"snappy", "snappy"}, {"gzip", "gzip"}};
    const pairs *properties = &self->layout.properties;
    const char *codec = "zstd"; /* also in place of those that not every reader has */
    for (size_t i = 0; i < COUNT_OF(codecs); i++)
        if (!strcasecmp(pairs_text(properties, "write.parquet.compression-codec", ""),
                        codecs[i].key))
            codec = codecs[i].value;
    int64_t group =
        size_property(properties, "write.parquet.row-group-size-bytes", DEFAULT_ROW_GROUP_BYTES);
    group = group < self->target_bytes / 2 ? group : self->target_bytes / 2 + 1;
    arena *scope = self->scope;
    pairs *settings = &self->settings;
    for (size_t i = 0; i < COUNT_OF(parquet_form); i++)
        TRY_ALLOC(pairs_add(scope, settings, parquet_form[i].key, parquet_form[i].value), err);
    TRY_ALLOC(pairs_add(scope, settings, "output_format_parquet_compression_method", codec) &&
                  pairs_add(scope, settings, "output_format_parquet_row_group_size_bytes",
                            text_format(scope, "%" PRId64, group)),
              err);
    return OK;
}

status file_maker_open(file_maker *self, arena *scope, const write_request *request,
                       written_files *out, error *err) {
    const table_metadata *table = request->table->metadata;
    *self = (file_maker){
        .request = request,
        .columns = request->columns ? request->columns : &table->current_schema->columns,
        .target_bytes = request->target_bytes > 0
                            ? request->target_bytes
                            : size_property(&table->properties, "write.target-file-size-bytes",
                                            DEFAULT_TARGET_BYTES),
        .layout = *table,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .scope = scope,
        .out = out};
    /* A footer cannot prove a bucket, so the binder is not asked for the partition. */
    self->written_schema.columns = *self->columns;
    self->layout.current_schema = &self->written_schema;
    self->layout.default_spec = &self->no_spec;
    table_folders folders;
    TRY(table_folders_of(scope, request->table->reply, &folders, err));
    TRY(storage_locate(scope, &request->table->store, folders.data.uri, &self->folder, err));
    TRY(file_binder_open(scope, &self->layout, &self->binder, err));
    return choose_settings(self, err);
}

static parquet_label label_of(type_kind kind) {
    switch (kind) {
    case TYPE_BINARY:
        return LABEL_NONE;
    case TYPE_TIME:
        return LABEL_TIME_MICROS;
    case TYPE_TIMESTAMP:
        return LABEL_LOCAL_MICROS;
    case TYPE_TIMESTAMP_NS:
        return LABEL_LOCAL_NANOS;
    default:
        return LABEL_AS_STORED;
    }
}

/* `*next` is the element that holds the fields of `type`. A list or map has a group in between. */
static bool label_fields(parquet_edit *edit, size_t *next, const data_type *type) {
    *next += type->kind == TYPE_LIST || type->kind == TYPE_MAP;
    if (*next >= edit->elements.count ||
        edit->elements.items[(*next)++].child_count != type->field_count)
        return false;
    for (size_t i = 0; i < type->field_count; i++) {
        const schema_field *field = &type->fields[i];
        if (*next == edit->elements.count)
            return false;
        parquet_element *element = &edit->elements.items[*next];
        element->id = field->id;
        element->label = label_of(field->type.kind);
        if (!label_fields(edit, next, &field->type))
            return false;
    }
    return true;
}

/* Bounds leave NaNs out, so they are kept only with a count of those, which ClickHouse omits. */
static void note_no_nans(file_column *column, const row_facts *facts) {
    for (size_t i = 0; i < facts->without_nan.count; i++)
        if (column->id == facts->without_nan.items[i])
            column->nan_count = 0;
    for (size_t i = 0; i < column->child_count; i++)
        note_no_nans(&column->children[i], facts);
}

static bool keep_bytes(arena *scope, slice *bytes) {
    return !bytes->data || (bytes->data = slice_copy(scope, *bytes));
}

/* Makes `file` independent of its footer, and gives it its partition. */
static bool keep_file(arena *scope, const row_facts *facts, data_file *file) {
    int64_t *splits = NEW_ARRAY(scope, int64_t, file->split_count + 1);
    partition_value *values = NEW_ARRAY(scope, partition_value, facts->partition_count + 1);
    bool kept = splits && values;
    for (size_t i = 0; kept && i < file->split_count; i++)
        splits[i] = file->split_offsets[i];
    for (size_t i = 0; kept && i < facts->partition_count; i++) {
        values[i] = facts->partition[i];
        kept = keep_bytes(scope, &values[i].value);
    }
    for (size_t i = 0; kept && i < file->column_count; i++) {
        column_stats *stats = (column_stats *)&file->columns[i];
        kept = keep_bytes(scope, &stats->lower) && keep_bytes(scope, &stats->upper);
    }
    file->split_offsets = splits;
    file->partition = values;
    file->partition_count = facts->partition_count;
    return kept;
}

/* It is listed before its upload, which may succeed though it reports a failure. */
static status list_file(file_maker *self, const footer *parsed, const row_facts *facts,
                        location *where, error *err) {
    arena *scope = self->scope;
    data_file file;
    TRY(file_binder_bind(self->binder, parsed, &file, err));
    const char *name = text_format(scope, "%s.parquet", uuid_v4().text);
    TRY_ALLOC(name && keep_file(scope, facts, &file), err);
    TRY(location_join(scope, &self->folder, name, where, err));
    file.path = where->uri;
    file.sort_order_id = self->sort_order_id;
    written_file *slot = VECTOR_PUSH(scope, &self->out->files);
    TRY_ALLOC(slot, err);
    *slot = (written_file){file, *where};
    return OK;
}

static void count_file(file_maker *self, const footer *parsed) {
    const commit_progress *progress = &self->request->progress;
    pthread_mutex_lock(&self->mutex);
    self->out->rows += parsed->row_count;
    self->out->bytes += parsed->file_size;
    if (progress->report)
        progress->report(progress->context, "writing rows", (size_t)self->out->rows,
                         (size_t)self->total_rows);
    pthread_mutex_unlock(&self->mutex);
}

static status store_file(file_maker *self, const parquet_edit *edit, spooled_file cut,
                         const row_facts *facts, error *err) {
    SCRATCH(scope);
    buf edited = buf_make(&scope, FOOTER_MOST_BYTES);
    TRY(parquet_edit_write(edit, &edited, err));
    TRY(buf_check(&edited, "the footer", err));
    cut.footer = buf_contents(&edited);
    byte_source contents = spooled_file_source(&cut);
    footer parsed;
    TRY(footer_parse(&scope, cut.footer, contents.size, &parsed, err));
    note_no_nans(&parsed.root, facts);
    location where;
    pthread_mutex_lock(&self->mutex);
    status listed = list_file(self, &parsed, facts, &where, err);
    pthread_mutex_unlock(&self->mutex);
    TRY(listed);
    TRACE("export", "writing %s: %" PRId64 " rows in %" PRId64 " bytes", where.uri,
          parsed.row_count, contents.size);
    storage store = self->request->table->store;
    store.due = deadline_in(UPLOAD_TIMEOUT_MS + contents.size / UPLOAD_BYTES_PER_MS);
    if (!self->request->dry_run)
        TRY(storage_create_from(&store, &where, &contents, err));
    count_file(self, &parsed);
    return OK;
}

/* The row groups from `first` that make the next file. The files get about equal shares of what is
 * left, so that the last is no crumb; a tenth over the target is better than one more file. */
static parquet_run next_run(const parquet_runs *groups, size_t first, int64_t target) {
    parquet_run run = groups->items[first];
    int64_t left = groups->items[groups->count - 1].end - run.start;
    int64_t files = left <= target ? 1 : (left - target / 10 - 1) / target + 1;
    for (size_t i = first + 1; i < groups->count; i++) {
        const parquet_run *group = &groups->items[i];
        if (group->start + (group->end - group->start) / 2 - run.start > left / files)
            break;
        run = (parquet_run){first, run.count + 1, run.rows + group->rows, run.start, group->end};
    }
    return run;
}

status file_maker_store(file_maker *self, const spool *parquet, const row_facts *facts,
                        int64_t *rows, error *err) {
    SCRATCH(scope);
    slice tail;
    int64_t size = 0;
    size_t footer_bytes = 0, next = 0;
    parquet_edit edit;
    parquet_runs groups;
    TRY(footer_fetch_bytes(&scope, spool_tail, parquet, &(location){.uri = "ClickHouse's reply"},
                           &tail, &size, err));
    TRY(footer_size(tail, size, &footer_bytes, err));
    TRY(parquet_edit_open(&scope, (slice){tail.data + tail.size - footer_bytes, footer_bytes},
                          &edit, err));
    TRY(parquet_edit_row_groups(&scope, &edit, &groups, err));
    if (!label_fields(&edit, &next, self->columns) || next != edit.elements.count)
        return FAIL(err, ERR_MALFORMED, "ClickHouse's Parquet does not have the table's columns");
    *rows = 0;
    for (size_t first = 0; first < groups.count;) {
        parquet_run run = next_run(&groups, first, self->target_bytes);
        bool is_whole = run.count == groups.count;
        edit.only = is_whole ? NULL : &run;
        parquet_run whole = {.start = sizeof PARQUET_MAGIC - 1,
                             .end = size - (int64_t)footer_bytes};
        spooled_file cut = {.from = parquet, .runs = is_whole ? &whole : &run, .run_count = 1};
        if (run.rows > 0)
            TRY(store_file(self, &edit, cut, facts, err));
        *rows += run.rows;
        first += run.count;
    }
    return OK;
}
