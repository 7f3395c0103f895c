/* The files are fetched side by side into one spool. Those with the same schema and writer are then
 * uploaded as one file: their pages as they are, under a footer that lists all their row groups. A
 * file that is not as its manifest says is left alone, so that the usual reader judges it. */
#include "upkeep/bundles.h"

#include "base/digest.h"
#include "base/parallel.h"
#include "base/random.h"
#include "base/trace.h"
#include "export/spool.h"

enum {
    SMALL_FILE_BYTES = 1024 * 1024,
    /* Footers are held in memory, here and in ClickHouse. */
    BUNDLE_MOST_ROW_GROUPS = 2000,
    BUNDLE_MOST_FOOTER_BYTES = 4 * 1024 * 1024,
    DELETE_TIMEOUT_MS = 60 * 1000
};

typedef struct {
    const table_file *file;
    int64_t offset; /* in the spool; ABSENT if it is not to be fetched */
    bool is_joinable;
    bool is_taken;
    digest kind;
    parquet_run pages; /* in the file */
    size_t footer_bytes;
} member;

typedef VECTOR(member *) members;

typedef struct {
    arena *scope;
    const file_reading *reading;
    spool fetched;
    member *all;
    size_t count;
} bundler;

status may_bundle(const delete_index *deletes, const table_file *file, bool *out, error *err) {
    const data_file *data = file->file;
    size_t applying = 0;
    TRY(delete_index_find(deletes, file, NULL, &applying, err));
    *out = applying == 0 && text_equal(data->format, "PARQUET") && data->key_metadata.size == 0 &&
           data->size > 0 && data->size <= SMALL_FILE_BYTES && data->record_count > 0;
    return OK;
}

static status open_footer(arena *scope, const bundler *self, member *each, parquet_edit *edit,
                          error *err) {
    int64_t size = each->file->file->size, ignored = 0;
    spool view = self->fetched;
    view.size = each->offset + size;
    slice tail;
    TRY(spool_tail(&view, scope, (size_t)(size < FOOTER_LEAST_TAIL ? size : FOOTER_LEAST_TAIL),
                   &tail, &ignored, err));
    TRY(footer_size(tail, size, &each->footer_bytes, err));
    TRY(spool_tail(&view, scope, each->footer_bytes, &tail, &ignored, err));
    return parquet_edit_open(scope, tail, edit, err);
}

static status fetch(const bundler *self, member *each, error *err) {
    SCRATCH(work);
    const data_file *file = each->file->file;
    spool view = self->fetched;
    view.size = each->offset;
    TRY(storage_read_range(&self->reading->table.store, &each->file->where, 0, file->size,
                           spool_sink(&view), err));
    parquet_edit edit;
    parquet_runs groups;
    TRY(open_footer(&work, self, each, &edit, err));
    TRY(parquet_edit_row_groups(&work, &edit, &groups, err));
    if (groups.count == 0)
        return OK;
    each->pages = (parquet_run){.count = groups.count,
                                .start = groups.items[0].start,
                                .end = groups.items[groups.count - 1].end};
    for (size_t i = 0; i < groups.count; i++)
        each->pages.rows += groups.items[i].rows;
    buf kind = buf_make(&work, FOOTER_MOST_BYTES);
    TRY(parquet_edit_write_kind(&edit, &kind, err));
    TRY(buf_check(&kind, "a file's schema", err));
    TRY_ALLOC(sha256(buf_contents(&kind), &each->kind), err);
    each->is_joinable = each->pages.rows == file->record_count &&
                        each->pages.end <= file->size - (int64_t)each->footer_bytes;
    return OK;
}

static status fetch_task(void *context, size_t index, arena *scope, error *err) {
    (void)scope;
    const bundler *self = context;
    status result = self->all[index].offset == ABSENT ? OK : fetch(self, &self->all[index], err);
    return result == ERR_MALFORMED || result == ERR_UNSUPPORTED || result == ERR_LIMIT ? OK
                                                                                       : result;
}

static status fetch_all(bundler *self, const delete_index *deletes, const table_files *files,
                        error *err) {
    size_t wanted = 0;
    int64_t offset = 0;
    TRY_ALLOC(self->all = NEW_ARRAY(self->scope, member, files->count), err);
    for (self->count = 0; self->count < files->count; self->count++) {
        const table_file *file = &files->items[self->count];
        bool is_wanted = false;
        TRY(may_bundle(deletes, file, &is_wanted, err));
        self->all[self->count] = (member){.file = file, .offset = is_wanted ? offset : ABSENT};
        offset += is_wanted ? file->file->size : 0;
        wanted += is_wanted;
    }
    if (wanted < 2)
        return OK;
    TRY(spool_open(self->scope, self->reading->client, &self->fetched, err));
    return parallel_for(self->scope, self->count, PARALLEL_MOST_THREADS, fetch_task, self, err);
}

/* The file at `first`, and as many later ones of its kind as fit. */
static status take_members(const bundler *self, size_t first, members *out, error *err) {
    const member *leader = &self->all[first];
    size_t groups = 0, footer_bytes = 0;
    for (member *each = &self->all[first]; each != self->all + self->count; each++) {
        if (each != leader &&
            (each->is_taken || !each->is_joinable ||
             memcmp(each->kind.bytes, leader->kind.bytes, sizeof each->kind.bytes) != 0))
            continue;
        member **slot = VECTOR_PUSH(self->scope, out);
        TRY_ALLOC(slot, err);
        *slot = each;
        each->is_taken = true;
        groups += each->pages.count;
        footer_bytes += each->footer_bytes;
        if (!leader->is_joinable || groups >= BUNDLE_MOST_ROW_GROUPS ||
            footer_bytes >= BUNDLE_MOST_FOOTER_BYTES)
            break;
    }
    return OK;
}

static status join(arena *scope, const bundler *self, const members *parts, spooled_file *out,
                   error *err) {
    parquet_run *runs = NEW_ARRAY(scope, parquet_run, parts->count);
    TRY_ALLOC(runs, err);
    parquet_edit first;
    TRY(open_footer(scope, self, parts->items[0], &first, err));
    parquet_join joined = {.row_groups = buf_make(scope, FOOTER_MOST_BYTES)};
    for (size_t i = 0; i < parts->count; i++) {
        SCRATCH(work);
        member *each = parts->items[i];
        parquet_edit edit;
        TRY(open_footer(&work, self, each, &edit, err));
        edit.only = &each->pages;
        TRY_IN(parquet_join_add(&joined, &edit, err), err, "%s", each->file->where.uri);
        runs[i] = (parquet_run){.start = each->offset + each->pages.start,
                                .end = each->offset + each->pages.end};
    }
    first.joined = &joined;
    buf text = buf_make(scope, FOOTER_MOST_BYTES);
    TRY(parquet_edit_write(&first, &text, err));
    TRY(buf_check(&text, "the footer", err));
    *out = (spooled_file){&self->fetched, runs, parts->count, buf_contents(&text)};
    return OK;
}

/* It is in its members' partition, and as new as the newest, so no delete file applies to it. */
static status describe(arena *scope, const bundler *self, const members *parts, int64_t size,
                       row_source *out, error *err) {
    const resolved_table *table = &self->reading->table;
    const table_file *first = parts->items[0]->file;
    table_folders folders;
    location folder, where;
    manifest_entry *entry = NEW(scope, manifest_entry);
    const char *name = text_format(scope, "%s-bundle.parquet", uuid_v4().text);
    TRY_ALLOC(entry && name, err);
    TRY(table_folders_of(scope, table->reply, &folders, err));
    TRY(storage_locate(scope, &table->store, folders.data.uri, &folder, err));
    TRY(location_join(scope, &folder, name, &where, err));
    *entry = *first->entry;
    entry->file.path = where.uri;
    entry->file.size = size;
    entry->file.record_count = 0;
    entry->file.column_count = entry->file.split_count = 0;
    *out = (row_source){.file = {entry, &entry->file, .spec = first->spec, .where = where}};
    for (size_t i = 0; i < parts->count; i++) {
        const table_file *each = parts->items[i]->file;
        TRY_ALLOC(table_files_add(scope, &out->members, each), err);
        entry->file.record_count += each->file->record_count;
        if (each->entry->sequence_number > entry->sequence_number)
            entry->sequence_number = each->entry->sequence_number;
    }
    return OK;
}

static status write_bundle(arena *scope, const bundler *self, const members *parts, row_source *out,
                           error *err) {
    SCRATCH(work);
    /* If ClickHouse cannot read such files, the refusal names one of the table's. */
    table_files sample = {0};
    TRY_ALLOC(table_files_add(&work, &sample, parts->items[0]->file), err);
    TRY(check_readable(self->reading, &sample, NULL, err));
    spooled_file joined;
    TRY(join(&work, self, parts, &joined, err));
    byte_source contents = spooled_file_source(&joined);
    TRY(describe(scope, self, parts, contents.size, out, err));
    TRACE("rewrite", "joining %zu files in %s", parts->count, out->file.where.uri);
    return storage_create_from(&self->reading->table.store, &out->file.where, &contents, err);
}

status bundles_write(arena *scope, const file_reading *reading, const delete_index *deletes,
                     const table_files *files, row_sources *out, error *err) {
    SCRATCH(work);
    bundler self = {.scope = &work, .reading = reading};
    TRY(fetch_all(&self, deletes, files, err));
    for (size_t i = 0; i < self.count; i++) {
        if (self.all[i].is_taken)
            continue;
        members parts = {0};
        TRY(take_members(&self, i, &parts, err));
        row_source *source = VECTOR_PUSH(scope, out);
        TRY_ALLOC(source, err);
        *source = (row_source){.file = *self.all[i].file};
        if (parts.count > 1)
            TRY(write_bundle(scope, &self, &parts, source, err));
    }
    return OK;
}

void bundles_delete(const file_reading *reading, const row_sources *sources) {
    error ignored;
    storage store = reading->table.store;
    store.due = deadline_in(DELETE_TIMEOUT_MS);
    for (size_t i = 0; i < sources->count; i++)
        if (sources->items[i].members.count > 0)
            (void)storage_delete(&store, &sources->items[i].file.where, &ignored);
}
