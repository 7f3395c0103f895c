/* Names, reads and writes the file that holds a table's mark. The file is read for every
 * request, since another process may have replaced it, but it is parsed again only when its
 * bytes have changed. */
#include "table/mark_file.h"

#include "base/file.h"
#include "json/state_file.h"

#include <errno.h>
#include <stdatomic.h>
#include <xxhash.h>

static const state_format mark_format = {"the mark", MARK_FORMAT_VERSION, MIB};

/* A parsed mark, reused for as long as the file holds the same bytes. */
typedef struct {
    mark parsed; /* first, so that a mark leads back here */
    slice text;
    atomic_bool is_durable;
} known_mark;

status mark_file_of(arena *scope, client *owner, const catalog *in, const table_id *id,
                    mark_file *out, error *err) {
    table_ref ref = {text_lower(scope, slice_of(catalog_name(in))), *id, NULL, -1};
    *out = (mark_file){.owner = owner, .table = ref.catalog ? table_ref_text(scope, &ref) : NULL};
    TRY_ALLOC(out->table, err);
    /* The address is left out on purpose: a catalog that fails over must meet the same mark. */
    const pairs *settings = catalog_settings(in);
    const char *parts[] = {out->table, pairs_text(settings, "warehouse", ""),
                           pairs_text(settings, "prefix", "")};
    buf text = buf_make(scope, 4 * MIB);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        buf_append(&text, parts[i], strlen(parts[i]) + 1);
    XXH128_canonical_t name;
    XXH128_canonicalFromHash(&name, XXH3_128bits(text.data, text.size));
    TRY(buf_check(&text, "the mark's name", err));
    buf_truncate(&text, 0);
    buf_text(&text, owner->state_dir);
    buf_text(&text, "/marks/");
    buf_hex(&text, name.digest, sizeof name.digest);
    buf_text(&text, ".json");
    return buf_finish(&text, "the mark's path", &out->path, err);
}

/* Each list is an array of rows, and a row is a short array; fingerprints are signed integers. */
static status read_row(const json *row, size_t size, int64_t *numbers, const char **text,
                       error *err) {
    const json *cell = json_first(row);
    if (text && cell) {
        *text = json_text(cell);
        cell = *text ? cell->next : NULL;
    }
    for (size_t i = 0; i < size; i++, cell = cell->next) {
        if (!cell || cell->type != JSON_INTEGER)
            return FAIL(err, ERR_MALFORMED, "a list has a malformed row");
        numbers[i] = cell->integer;
    }
    return OK;
}

static status read_lists(arena *kept, const json *root, mark *out, error *err) {
    int64_t cells[3] = {0};
    JSON_EACH (row, json_get(root, "superseded")) {
        superseded_file *slot = VECTOR_PUSH(kept, &out->superseded);
        TRY_ALLOC(slot, err);
        TRY(read_row(row, 2, cells, NULL, err));
        *slot = (superseded_file){(fingerprint)cells[0], (fingerprint)cells[1]};
    }
    JSON_EACH (row, json_get(root, "retired")) {
        retired_table *slot = VECTOR_PUSH(kept, &out->retired);
        const char *uuid = NULL;
        TRY(read_row(row, 2, cells, &uuid, err));
        TRY_ALLOC(slot && (uuid = text_copy(kept, uuid)), err);
        *slot = (retired_table){uuid, (fingerprint)cells[0], cells[1]};
    }
    JSON_EACH (row, json_get(root, "verdicts")) {
        storage_verdict *slot = VECTOR_PUSH(kept, &out->verdicts);
        TRY_ALLOC(slot, err);
        TRY(read_row(row, 3, cells, NULL, err));
        *slot = (storage_verdict){(fingerprint)cells[0], cells[1] != 0, cells[2] != 0};
    }
    return OK;
}

static status parse(arena *kept, slice text, mark *out, error *err) {
    SCRATCH(work);
    json *root = NULL;
    TRY(state_parse(&work, &mark_format, text, &root, err));
    TRY(json_get_text(root, "uuid", JSON_REQUIRED, &out->uuid, err));
    TRY(json_get_text(root, "location", JSON_REQUIRED, &out->location, err));
    TRY(json_get_int64(root, "sequence-number", JSON_REQUIRED, &out->sequence_number, err));
    out->uuid = text_copy(kept, out->uuid);
    out->location = text_copy(kept, out->location);
    TRY_ALLOC(out->uuid && out->location, err);
    return read_lists(kept, root, out, err);
}

static status about_state_dir(status result, const mark_file *file, error *err) {
    if (result == OK || result == ERR_MEMORY || result == ERR_CONFLICT)
        return result;
    error_advise(err, "state-dir (%s) must be a folder that this user can write to",
                 file->owner->state_dir);
    return err->code = ERR_IO;
}

static status advise_reset(const mark_file *file, error *err) {
    error_advise(err, "it is damaged; start over with: icefence fence %s --reset", file->table);
    return err->code;
}

static status remember(arena *scope, const mark_file *file, slice text, bool is_durable,
                       const mark **out, error *err) {
    SCRATCH(kept);
    known_mark *fresh = NEW(&kept, known_mark);
    TRY_ALLOC(fresh && (fresh->text = (slice){slice_copy(&kept, text), text.size}).data, err);
    fresh->is_durable = is_durable;
    status result = parse(&kept, text, &fresh->parsed, err);
    if (result == ERR_MALFORMED)
        advise_reset(file, err);
    TRY_IN(result, err, "the mark %s", file->path);
    TRY_ALLOC(cache_put(file->owner->tables, slice_of(file->path), &kept, fresh, scope), err);
    *out = &fresh->parsed;
    return OK;
}

status mark_file_read(arena *scope, const mark_file *file, const mark **out, error *err) {
    static const mark nothing_seen;
    SCRATCH(work);
    slice text;
    *out = &nothing_seen;
    status result = file_read(&work, file->path, mark_format.most_bytes, &text, err);
    if (result == ERR_LIMIT)
        return advise_reset(file, err);
    if (result != OK)
        return result == ERR_NOT_FOUND ? OK : about_state_dir(result, file, err);

    const known_mark *known = cache_get(file->owner->tables, slice_of(file->path), scope);
    if (known && slice_equal(known->text, text)) {
        *out = &known->parsed;
        return OK;
    }
    return remember(scope, file, text, false, out, err);
}

status mark_file_settle(const mark_file *file, const mark *found, error *err) {
    known_mark *known = (known_mark *)found;
    if (!found->uuid || known->is_durable)
        return OK;
    TRY(about_state_dir(file_sync_parent(file->path, err), file, err));
    known->is_durable = true;
    return OK;
}

status mark_file_begin_update(arena *holder, const mark_file *file, deadline due, draft **update,
                              error *err) {
    int stem = (int)(strlen(file->path) - strlen(".json"));
    draft_paths paths = {file->path, text_format(holder, "%.*s.lock", stem, file->path),
                         text_format(holder, "%s/drafts", file->owner->state_dir)};
    TRY_ALLOC(paths.lock && paths.drafts, err);
    return about_state_dir(draft_begin(holder, &paths, due, update, err), file, err);
}

static void write_row(json_writer *to, const char *text, const int64_t *numbers, size_t count) {
    json_begin_array(to, NULL);
    json_put_optional_text(to, NULL, text);
    for (size_t i = 0; i < count; i++)
        json_put_int(to, NULL, numbers[i]);
    json_end_array(to);
}

static void write_lists(json_writer *to, const mark *newest) {
    json_break_line(to);
    json_begin_array(to, "superseded");
    for (size_t i = 0; i < newest->superseded.count; i++) {
        const superseded_file *row = &newest->superseded.items[i];
        write_row(to, NULL, (int64_t[]){(int64_t)row->file, (int64_t)row->successor}, 2);
    }
    json_end_array(to);
    json_break_line(to);
    json_begin_array(to, "retired");
    for (size_t i = 0; i < newest->retired.count; i++) {
        const retired_table *row = &newest->retired.items[i];
        write_row(to, row->uuid, (int64_t[]){(int64_t)row->file, row->sequence_number}, 2);
    }
    json_end_array(to);
    json_break_line(to);
    json_begin_array(to, "verdicts");
    for (size_t i = 0; i < newest->verdicts.count; i++) {
        const storage_verdict *row = &newest->verdicts.items[i];
        write_row(to, NULL,
                  (int64_t[]){(int64_t)row->subject, row->contents_checked, row->head_differs}, 3);
    }
    json_end_array(to);
}

status mark_file_write(const mark_file *file, draft *update, const mark *newest, error *err) {
    SCRATCH(scope);
    buf out;
    json_writer to = state_begin(&scope, &mark_format, &out);
    json_put_text(&to, "table", file->table);
    json_put_text(&to, "uuid", newest->uuid);
    json_put_text(&to, "location", newest->location);
    json_put_int(&to, "sequence-number", newest->sequence_number);
    write_lists(&to, newest);
    TRY(state_file_end(&to, &mark_format, err));
    TRY(about_state_dir(draft_publish(update, buf_contents(&out), err), file, err));
    return remember(&scope, file, buf_contents(&out), true, &newest, err);
}

status mark_file_remove(const mark_file *file, error *err) {
    int result = os->remove(file->path);
    TRY(file_check(result == -ENOENT ? 0 : result, "remove", file->path, err));
    return file_sync_parent(file->path, err);
}
