/* Blocks are cached under a hash, so a cache cannot be searched. But it cannot hold rows that had
 * left the lake before it was filled. So the first search that finds the lake clean leaves a note
 * of the time, and later ones trust a gateway that started after that, and the blocks it wrote. */
#include "cache_leftovers.h"

#include "base/digest.h"
#include "base/file.h"
#include "host_jobs.h"
#include "table/gateway_client.h"
#include "json/state_file.h"

#include <errno.h>

static const state_format note_format = {"the note of an erasure", 1, KIB};

typedef struct {
    int64_t clean_ms;        /* when the lake was found clean */
    int64_t sequence_number; /* the table's, then */
    int64_t updated_ms;
    int64_t restarted_ms; /* the first start of a gateway that was seen since; or ABSENT */
} erasure_note;

/* A snapshot that came and went since the note could have brought matching rows back. */
static bool saw_every_snapshot(const erasure_note *note, const table_metadata *table) {
    if (table->format_version == 1)
        return table->last_updated_ms == note->updated_ms;
    int64_t later = 0;
    for (size_t i = 0; i < table->snapshot_count; i++)
        later += table->snapshots[i].sequence_number > note->sequence_number;
    return later == table->last_sequence_number - note->sequence_number;
}

/* One that cannot be read counts as none, which only costs a restart. */
static bool read_note(const char *path, erasure_note *out) {
    SCRATCH(work);
    json *root = NULL;
    error err;
    return state_file_read(&work, &note_format, path, &root, &err) == OK &&
           json_get_int64(root, "clean-ms", JSON_REQUIRED, &out->clean_ms, &err) == OK &&
           json_get_int64(root, "sequence", JSON_REQUIRED, &out->sequence_number, &err) == OK &&
           json_get_int64(root, "updated-ms", JSON_REQUIRED, &out->updated_ms, &err) == OK &&
           json_get_int64(root, "restarted-ms", JSON_REQUIRED, &out->restarted_ms, &err) == OK;
}

static status write_note(const char *path, const erasure_note *note, error *err) {
    SCRATCH(work);
    buf text;
    json_writer to = state_begin(&work, &note_format, &text);
    json_put_int(&to, "clean-ms", note->clean_ms);
    json_put_int(&to, "sequence", note->sequence_number);
    json_put_int(&to, "updated-ms", note->updated_ms);
    json_put_int(&to, "restarted-ms", note->restarted_ms);
    return state_file_write(&to, &note_format, path, err);
}

/* `*since_ms` is the time from which the gateway has cached none of the rows, or ABSENT. */
static status find_clean_start(const leftover_search *search, slice where, int64_t started_ms,
                               int64_t *since_ms, error *err) {
    SCRATCH(work);
    const client *from = search->reading->client;
    const table_metadata *table = search->reading->table.metadata;
    const char *subject = text_format(&work, "%s\n%.*s", table->uuid, SLICE_ARGS(where));
    digest hash;
    TRY_ALLOC(subject && sha256(slice_of(subject), &hash), err);
    const char *path =
        text_format(&work, "%s/erasures/%.32s.json", from->state_dir, digest_hex(&hash).text);
    TRY_ALLOC(path, err);
    *since_ms = ABSENT;
    if (search->found.count > 0) {
        int removed = os->remove(path);
        return file_check(removed == -ENOENT ? 0 : removed, "remove", path, err);
    }
    erasure_note note;
    if (!read_note(path, &note) || !saw_every_snapshot(&note, table))
        note = (erasure_note){.clean_ms = os->wall_ms(), .restarted_ms = ABSENT};
    note.sequence_number = table->last_sequence_number;
    note.updated_ms = table->last_updated_ms;
    if (note.restarted_ms == ABSENT && started_ms > note.clean_ms)
        note.restarted_ms = started_ms;
    *since_ms = note.restarted_ms;
    return write_note(path, &note, err);
}

typedef struct {
    int64_t clean_since_ms;
    bool found;
} block_search;

static status note_block(void *context, const stored_file *file, error *err) {
    (void)err;
    block_search *blocks = context;
    bool is_new = blocks->clean_since_ms != ABSENT && file->modified_ms >= blocks->clean_since_ms;
    blocks->found |= file->size > 0 && !is_new;
    return OK;
}

status leftovers_in_caches(leftover_search *search, slice where, error *err) {
    SCRATCH(work);
    const client *from = search->reading->client;
    block_search blocks = {0};
    error cause;
    const char *metrics = service_metrics(&work, from);
    TRY(find_clean_start(search, where, service_started_ms(metrics), &blocks.clean_since_ms, err));
    const char *remedy = search->found.count > 0
                             ? "see to the places above first, and run this again"
                         : search->reading->table.metadata->format_version == 1
                             ? "with the table's writers paused, run this, restart "
                               "icefence-serve.service, and run this again"
                             : "restart icefence-serve.service now, and run this again";
    /* A gateway that has another key still serves its metrics, and a stalled one times out. */
    status probed = metrics ? OK : gateway_probe(from, &cause);
    if (blocks.clean_since_ms == ABSENT && (probed == OK || probed == ERR_TIMEOUT))
        TRY(leftover_add(search, (leftover){"cache", "the gateway's memory", ABSENT, remedy}, err));
    const char *path = gateway_cache_folder(&work, from);
    TRY_ALLOC(path, err);
    storage disk = upload_disk();
    disk.due = deadline_in(search->reading->timeout_ms);
    location folder;
    if (location_parse(&work, path, &folder, &cause) != OK ||
        storage_list(&disk, &folder, note_block, &blocks, &cause) != OK)
        return leftover_add(search, (leftover){"unlisted", path, ABSENT, cause.message}, err);
    leftover files = {
        "cache", path, ABSENT,
        text_format(
            &work,
            "last of all, run \"find '%s' -name '*.block' -delete\", which is safe at any time",
            path)};
    return blocks.found ? leftover_add(search, files, err) : OK;
}
