/* Reads, writes and locks the slot files of the journal.
 *
 * A slot file is one line, "icefence-journal 1 STATE SIZE SHA-256", and then SIZE bytes of JSON.
 * Slots are overwritten in place and never removed, so a commit costs one fsync and no change to a
 * folder, and the state changes by a write of one byte. That is why the version is in that line,
 * and a slot is not a file of json/state_file.h. */
#include "commit/journal.h"

#include "base/assert.h"
#include "base/digest.h"
#include "base/file.h"
#include "base/random.h"
#include "base/trace.h"
#include "json/writer.h"

#include <errno.h>
#include <stddef.h>

#define FORMAT_NAME "icefence-journal "
#define MAGIC FORMAT_NAME "1 "

enum {
    STATE_AT = sizeof MAGIC - 1,
    SIZE_AT = STATE_AT + 2,
    SIZE_DIGITS = 10,
    SUM_AT = SIZE_AT + SIZE_DIGITS + 1,
    SUM_DIGITS = 64,
    HEADER_SIZE = SUM_AT + SUM_DIGITS + 1,
};

typedef enum {
    FIELD_TEXT,
    FIELD_OPTIONAL_TEXT,
    FIELD_NUMBER,
    FIELD_LIST
} field_kind;

static const struct field {
    const char *name;
    field_kind kind;
    size_t offset;
} fields[] = {
    {"table", FIELD_TEXT, offsetof(commit_attempt, table)},
    {"table-uuid", FIELD_TEXT, offsetof(commit_attempt, table_uuid)},
    {"branch", FIELD_TEXT, offsetof(commit_attempt, branch)},
    {"snapshot-id", FIELD_NUMBER, offsetof(commit_attempt, snapshot_id)},
    {"parent-id", FIELD_NUMBER, offsetof(commit_attempt, parent_id)},
    {"asserted-id", FIELD_NUMBER, offsetof(commit_attempt, asserted_id)},
    {"sequence-number", FIELD_NUMBER, offsetof(commit_attempt, sequence_number)},
    {"witness-key", FIELD_OPTIONAL_TEXT, offsetof(commit_attempt, witness_key)},
    {"witness-before", FIELD_OPTIONAL_TEXT, offsetof(commit_attempt, witness_before)},
    {"witness-after", FIELD_OPTIONAL_TEXT, offsetof(commit_attempt, witness_after)},
    {"request", FIELD_TEXT, offsetof(commit_attempt, request)},
    {"idempotency-key", FIELD_OPTIONAL_TEXT, offsetof(commit_attempt, idempotency_key)},
    {"began-ms", FIELD_NUMBER, offsetof(commit_attempt, began_ms)},
    {"written", FIELD_LIST, offsetof(commit_attempt, written)},
    {"registered", FIELD_LIST, offsetof(commit_attempt, registered)},
};

static void write_attempt(buf *out, const commit_attempt *attempt) {
    json_writer to = {.out = out};
    json_begin_object(&to, NULL);
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        const void *member = (const char *)attempt + fields[i].offset;
        if (fields[i].kind == FIELD_NUMBER)
            json_put_int(&to, fields[i].name, *(const int64_t *)member);
        else if (fields[i].kind == FIELD_LIST)
            json_put_texts(&to, fields[i].name, member);
        else
            json_put_text(&to, fields[i].name, *(const char *const *)member);
    }
    json_end_object(&to);
    buf_char(out, '\n');
}

static status read_field(arena *scope, const json *record, const struct field *field, void *member,
                         error *err) {
    if (field->kind == FIELD_NUMBER)
        return json_get_int64(record, field->name, JSON_REQUIRED, member, err);
    if (field->kind != FIELD_LIST)
        return json_get_text(record, field->name,
                             field->kind == FIELD_TEXT ? JSON_REQUIRED : JSON_OPTIONAL, member,
                             err);
    json *list = NULL;
    TRY(json_get_array(record, field->name, JSON_OPTIONAL, &list, err));
    JSON_EACH (item, list) {
        if (!json_text(item))
            return FAIL(err, ERR_MALFORMED, "'%s' has an item that is not text", field->name);
        TRY_ALLOC(text_list_add(scope, member, json_text(item)), err);
    }
    return OK;
}

static status read_header(arena *scope, const char *path, slice *header, slot_state *state,
                          error *err) {
    TRY(file_read_range(scope, path, 0, HEADER_SIZE, header, err));
    *state = SLOT_IDLE;
    if (header->size < HEADER_SIZE || header->data[0] == '\0')
        return OK; /* new, or its first write never reached the disk */
    char letter = header->data[STATE_AT];
    bool sound = text_starts_with(header->data, MAGIC) &&
                 (letter == SLOT_IDLE || letter == SLOT_WRITING || letter == SLOT_SENT);
    *state = sound ? (slot_state)letter : SLOT_DAMAGED;
    return OK;
}

/* Leaves the attempt empty unless its checksum holds. */
static status read_attempt(arena *scope, slice header, journal_entry *entry, error *err) {
    int64_t size = 0;
    if (!slice_to_int64(slice_trim((slice){header.data + SIZE_AT, SIZE_DIGITS}), &size) ||
        size < 0 || size > JOURNAL_MOST_BYTES)
        return OK;
    slice body;
    digest sum;
    TRY(file_read_range(scope, entry->path, HEADER_SIZE, (size_t)size, &body, err));
    TRY_ALLOC(sha256(body, &sum), err);
    if (memcmp(digest_hex(&sum).text, header.data + SUM_AT, SUM_DIGITS) != 0)
        return OK;
    json *record = NULL;
    TRY_IN(json_parse_padded(scope, body, NULL, &record, err), err, "%s", entry->path);
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        TRY_IN(
            read_field(scope, record, &fields[i], (char *)&entry->attempt + fields[i].offset, err),
            err, "%s", entry->path);
    return OK;
}

static bool has_later_version(slice header) {
    if (!text_starts_with(header.data, FORMAT_NAME))
        return false;
    char version = header.data[strlen(FORMAT_NAME)];
    return version > '1' && version <= '9';
}

/* A slot whose first line is damaged mostly has its record whole, which still protects its files.
 */
static status read_entry(arena *scope, journal_entry *entry, error *err) {
    slice header;
    entry->attempt = (commit_attempt){0};
    TRY(read_header(scope, entry->path, &header, &entry->state, err));
    if (entry->state == SLOT_IDLE)
        return OK;
    TRY(read_attempt(scope, header, entry, err));
    if (entry->attempt.table)
        return OK;
    if (has_later_version(header))
        return FAIL(err, ERR_UNSUPPORTED, "%s is not a journal that this version can read",
                    entry->path);
    if (entry->state == SLOT_SENT)
        entry->state = SLOT_DAMAGED;
    return OK;
}

static status lock_file(int file, const char *path, bool exclusive, error *err) {
    int locked = os->try_lock(file, exclusive);
    if (locked == -EWOULDBLOCK)
        return FAIL(err, ERR_TIMEOUT, "the writer of %s is still running", path);
    return file_check(locked, "lock", path, err);
}

static status lock_slot(arena *holder, const char *path, journal_slot *out, error *err) {
    out->path = path;
    TRY(file_open(holder, path, OPEN_UPDATE, &out->file, err));
    return lock_file(out->file, path, true, err);
}

/* ERR_TIMEOUT and ERR_DENIED mean that the slot is not for us. */
static status try_slot(arena *holder, const char *path, journal_slot *out, error *err) {
    slice header;
    slot_state state = SLOT_IDLE;
    /* Read before locking: recovery takes a locked slot for that of a running writer. */
    status seen = read_header(holder, path, &header, &state, err);
    if (seen == ERR_NOT_FOUND)
        TRY(file_make_parents(path, err));
    else
        TRY(seen);
    if (state == SLOT_IDLE) {
        TRY(lock_slot(holder, path, out, err));
        TRY(read_header(holder, path, &header, &state, err));
    }
    if (state == SLOT_DAMAGED) {
        TRACE("commit", "%s is damaged, and is left as it is", path);
        out->passed_damage = true;
    }
    if (state != SLOT_IDLE)
        return FAIL(err, ERR_TIMEOUT, "%s is in use", path);
    return header.size == 0 ? file_sync_parent(path, err) : OK;
}

status journal_acquire(arena *holder, const char *state_dir, journal_slot *out, error *err) {
    *out = (journal_slot){0};
    for (int number = 0; number < JOURNAL_MOST_SLOTS; number++) {
        SCRATCH(attempt);
        const char *path = text_format(&attempt, "%s/journal/slot-%d", state_dir, number);
        TRY_ALLOC(path, err);
        status result = try_slot(&attempt, path, out, err);
        if (result == OK)
            arena_adopt(holder, &attempt);
        file_info info;
        bool another_users = result == ERR_DENIED && os->stat(path, &info) == 0;
        if (result != ERR_TIMEOUT && !another_users)
            return result;
    }
    return FAIL(err, ERR_LIMIT, "%d commits are unsettled on this host; run 'icefence recover'",
                JOURNAL_MOST_SLOTS);
}

static status write_state(const journal_slot *slot, slot_state state, error *err) {
    char letter = (char)state;
    return file_write_at(slot->file, slot->path, (slice){&letter, 1}, STATE_AT, err);
}

status journal_begin(const journal_slot *slot, const commit_attempt *attempt, error *err) {
    SCRATCH(scope);
    buf body = buf_make(&scope, JOURNAL_MOST_BYTES);
    write_attempt(&body, attempt);
    TRY(buf_check(&body, "the journal record", err));
    digest sum;
    TRY_ALLOC(sha256(buf_contents(&body), &sum), err);
    /* The state changes last. A write that stopped just after it would leave the slot's previous
     * record whole, and have recovery delete the files of a commit that landed. */
    const char *record = text_format(&scope, MAGIC "%c %*zu %s\n%s", SLOT_IDLE, SIZE_DIGITS,
                                     body.size, digest_hex(&sum).text, body.data);
    TRY_ALLOC(record, err);
    TRY(file_write_at(slot->file, slot->path, slice_of(record), 0, err));
    return write_state(slot, SLOT_WRITING, err);
}

static status sync_slot(const journal_slot *slot, error *err) {
    return file_check(os->sync(slot->file), "sync", slot->path, err);
}

status journal_set(const journal_slot *slot, slot_state state, error *err) {
    TRY(write_state(slot, state, err));
    return state == SLOT_IDLE ? OK : sync_slot(slot, err);
}

status journal_supersede(const journal_slot *old, const journal_slot *next, error *err) {
    ASSERT(!text_equal(old->path, next->path));
    TRY(sync_slot(next, err));
    TRY(journal_set(old, SLOT_IDLE, err));
    return sync_slot(old, err);
}

typedef struct {
    arena *scope;
    const char *folder;
    journal_entries *entries;
    error *err;
    status result;
} slot_search;

static status list_slot(slot_search *search, const char *name) {
    journal_entry entry = {.path = text_format(search->scope, "%s/%s", search->folder, name)};
    TRY_ALLOC(entry.path, search->err);
    TRY(read_entry(search->scope, &entry, search->err));
    if (entry.state == SLOT_IDLE)
        return OK;
    journal_entry *added = VECTOR_PUSH(search->scope, search->entries);
    TRY_ALLOC(added, search->err);
    *added = entry;
    return OK;
}

static bool on_slot(void *context, const char *name, const file_info *info) {
    slot_search *search = context;
    if (text_starts_with(name, "slot-") && !info->is_folder)
        search->result = list_slot(search, name);
    return search->result == OK;
}

status journal_list(arena *scope, const char *state_dir, journal_entries *out, error *err) {
    *out = (journal_entries){0};
    slot_search search = {scope, text_format(scope, "%s/journal", state_dir), out, err, OK};
    TRY_ALLOC(search.folder, err);
    int listed = os->list(search.folder, on_slot, &search);
    TRY(search.result);
    return file_check(listed == -ENOENT ? 0 : listed, "list", search.folder, err);
}

status journal_take(arena *holder, journal_entry *entry, journal_slot *out, error *err) {
    TRY(lock_slot(holder, entry->path, out, err));
    return read_entry(holder, entry, err);
}

status journal_inspect(arena *holder, journal_entry *entry, error *err) {
    int file = -1;
    TRY(file_open(holder, entry->path, OPEN_READ, &file, err));
    TRY(lock_file(file, entry->path, false, err));
    return read_entry(holder, entry, err);
}

status journal_set_aside(const journal_slot *slot, error *err) {
    SCRATCH(scope);
    int folder_size = (int)(strrchr(slot->path, '/') - slot->path);
    const char *aside =
        text_format(&scope, "%.*s/damaged-%s", folder_size, slot->path, uuid_v7().text);
    TRY_ALLOC(aside, err);
    return file_check(os->rename(slot->path, aside), "rename", slot->path, err);
}

status journal_unsettled_files(arena *scope, const char *state_dir, map *uris, error *err) {
    journal_entries entries;
    TRY(journal_list(scope, state_dir, &entries, err));
    for (size_t i = 0; i < entries.count; i++) {
        const commit_attempt *attempt = &entries.items[i].attempt;
        const text_list *lists[] = {&attempt->written, &attempt->registered};
        for (size_t list = 0; list < COUNT_OF(lists); list++)
            for (size_t file = 0; file < lists[list]->count; file++)
                TRY_ALLOC(map_insert(scope, uris, slice_of(lists[list]->items[file])), err);
    }
    return OK;
}
