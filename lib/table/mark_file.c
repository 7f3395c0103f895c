#include "table/mark_file.h"

#include "base/file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <xxhash.h>

static const size_t largest_mark = MIB;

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
    int64_t version = 0;
    TRY(json_parse_padded(&work, text, NULL, &root, err));
    TRY(json_get_int64(root, "version", JSON_REQUIRED, &version, err));
    if (version != MARK_FORMAT_VERSION)
        return FAIL(err, ERR_UNSUPPORTED,
                    "it has format version %" PRId64 ", from a newer icefence; upgrade this one",
                    version);
    TRY(json_get_text(root, "uuid", JSON_REQUIRED, &out->uuid, err));
    TRY(json_get_text(root, "location", JSON_REQUIRED, &out->location, err));
    TRY(json_get_int64(root, "sequence-number", JSON_REQUIRED, &out->sequence_number, err));
    out->uuid = text_copy(kept, out->uuid);
    out->location = text_copy(kept, out->location);
    TRY_ALLOC(out->uuid && out->location, err);
    return read_lists(kept, root, out, err);
}

static status about_state_dir(status result, const mark_file *file, error *err) {
    if (result == OK || result == ERR_MEMORY || result == ERR_TIMEOUT)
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
    status result = file_read(&work, file->path, largest_mark, &text, err);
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

status mark_file_lock(arena *holder, const mark_file *file, deadline due, error *err) {
    int stem = (int)(strlen(file->path) - strlen(".json"));
    const char *path = text_format(holder, "%.*s.lock", stem, file->path);
    TRY_ALLOC(path, err);
    return about_state_dir(file_lock(holder, path, true, due, err), file, err);
}

static void write_row(buf *out, size_t index, const char *text, const int64_t *numbers,
                      size_t count) {
    buf_text(out, index ? ",[" : "[");
    if (text)
        json_write_string(out, slice_of(text));
    for (size_t i = 0; i < count; i++) {
        buf_text(out, i || text ? "," : "");
        buf_int(out, numbers[i]);
    }
    buf_char(out, ']');
}

status mark_file_write(const mark_file *file, const mark *newest, error *err) {
    SCRATCH(scope);
    buf out = buf_make(&scope, largest_mark);
    buf_format(&out, "{\"version\":%d,\"table\":", MARK_FORMAT_VERSION);
    json_write_string(&out, slice_of(file->table));
    buf_text(&out, ",\"uuid\":");
    json_write_string(&out, slice_of(newest->uuid));
    buf_text(&out, ",\"location\":");
    json_write_string(&out, slice_of(newest->location));
    buf_format(&out, ",\"sequence-number\":%" PRId64 ",\n\"superseded\":[",
               newest->sequence_number);
    for (size_t i = 0; i < newest->superseded.count; i++) {
        const superseded_file *row = &newest->superseded.items[i];
        write_row(&out, i, NULL, (int64_t[]){(int64_t)row->file, (int64_t)row->successor}, 2);
    }
    buf_text(&out, "],\n\"retired\":[");
    for (size_t i = 0; i < newest->retired.count; i++) {
        const retired_table *row = &newest->retired.items[i];
        write_row(&out, i, row->uuid, (int64_t[]){(int64_t)row->file, row->sequence_number}, 2);
    }
    buf_text(&out, "],\n\"verdicts\":[");
    for (size_t i = 0; i < newest->verdicts.count; i++) {
        const storage_verdict *row = &newest->verdicts.items[i];
        write_row(&out, i, NULL,
                  (int64_t[]){(int64_t)row->subject, row->contents_checked, row->head_differs}, 3);
    }
    buf_text(&out, "]}\n");
    TRY(buf_check(&out, "the mark", err));
    TRY(about_state_dir(file_replace(file->path, buf_contents(&out), err), file, err));
    return remember(&scope, file, buf_contents(&out), true, &newest, err);
}

status mark_file_remove(const mark_file *file, error *err) {
    int result = os->remove(file->path);
    TRY(file_check(result == -ENOENT ? 0 : result, "remove", file->path, err));
    return file_sync_parent(file->path, err);
}
