/* Enforces W6 (Once). A commit records its batches and moves the branch in one step, under an
 * assertion on that branch, so of two commits that found a batch unseen only one can land.
 *
 * Stored forms, all starting with their version:
 *
 * - The table property icefence.writer.NAME@BRANCH is
 *       v1 epoch=E first=F last=L snapshot=S files=FILES commit=C [sequence=N]
 *   Batches F to L have landed, L in snapshot S with sequence number N. Snapshot C wrote it.
 * - The summary keys icefence.batch-ids and icefence.batch-numbers are
 *       v1 TOKEN:FILES TOKEN:FILES ...
 *
 * TOKEN and FILES are cut SHA-256 digests, of the branch and id, and of the batch's files. */
#include "ingest/batch_id.h"

#include <ctype.h>
#include <inttypes.h>

#define FREE_FORM_KEY "icefence.batch-ids"
#define NUMBERED_KEY "icefence.batch-numbers"
#define FORM_VERSION "v1"

enum {
    TOKEN_DIGITS = 32,
    FILES_DIGITS = 16,
    ITEM_SIZE = 1 + TOKEN_DIGITS + 1 + FILES_DIGITS
};

typedef struct {
    const char *property;
    int64_t epoch;
    int64_t first; /* every number from here to `last` has landed */
    int64_t last;  /* or ABSENT */
    int64_t snapshot_id;
    int64_t sequence_number; /* of that snapshot, or ABSENT */
    const char *files;       /* of `last` */
    bool changed;
    bool advanced;
} writer_state;

typedef struct {
    const char *files; /* FILES_DIGITS, not terminated */
    int64_t snapshot_id;
    int64_t sequence_number; /* or ABSENT */
    const batch_id *added;   /* if this commit adds it */
} batch_record;

status batch_id_numbered(arena *scope, const char *writer, int64_t number, int64_t epoch,
                         batch_id *out, error *err) {
    size_t size = strlen(writer);
    bool plain = size > 0 && size <= WRITER_NAME_MOST_BYTES;
    for (size_t i = 0; plain && i < size; i++)
        plain =
            isascii(writer[i]) && (isalnum((unsigned char)writer[i]) || strchr("-_.:/", writer[i]));
    if (!plain)
        return FAIL(err, ERR_INVALID, "a writer's name is 1 to %d letters, digits or - _ . : /",
                    WRITER_NAME_MOST_BYTES);
    if (number < ABSENT || epoch < 0)
        return FAIL(err, ERR_INVALID, "batch numbers and epochs start at 0");
    *out = (batch_id){.writer = writer, .number = number, .epoch = epoch};
    TRY_ALLOC(out->text = text_format(scope, "writer=%s,batch=%" PRId64, writer, number), err);
    return OK;
}

/* Reads a list such as "a=1,b=2". */
static status parse_fields(arena *scope, const char *text, char separator, pairs *out, error *err) {
    text_list pieces = {0};
    TRY_ALLOC(text_split(scope, text, separator, &pieces), err);
    for (size_t i = 0; i < pieces.count; i++) {
        const char *piece = pieces.items[i];
        size_t size = strcspn(piece, "=");
        const char *key = text_lower(scope, slice_trim((slice){piece, size}));
        slice value = slice_trim(slice_of(piece + size + (piece[size] != '\0')));
        TRY_ALLOC(pairs_add(scope, out, key, slice_copy(scope, value)), err);
    }
    return OK;
}

static status parse_numbered(arena *scope, const char *text, batch_id *out, error *err) {
    pairs fields = {0};
    TRY(parse_fields(scope, text, ',', &fields, err));
    bool has_epoch = pairs_get(&fields, "epoch") != NULL;
    int64_t number = pairs_int(&fields, "batch", ABSENT);
    int64_t epoch = pairs_int(&fields, "epoch", has_epoch ? ABSENT : 0);
    if (number < 0 || epoch < 0 || fields.count != (has_epoch ? 3 : 2))
        return FAIL(err, ERR_INVALID,
                    "the batch id '%s' is not of the form writer=NAME,batch=NUMBER[,epoch=NUMBER]",
                    text);
    return batch_id_numbered(scope, pairs_text(&fields, "writer", ""), number, epoch, out, err);
}

status batch_id_parse(arena *scope, slice text, batch_id *out, error *err) {
    *out = (batch_id){0};
    text = slice_trim(text);
    if (text.size == 0)
        return OK;
    if (text.size > BATCH_ID_MOST_BYTES)
        return FAIL(err, ERR_LIMIT, "the batch id is over the limit of %d bytes",
                    BATCH_ID_MOST_BYTES);
    if (memchr(text.data, '\0', text.size) || !utf8_valid(text))
        return FAIL(err, ERR_INVALID, "the batch id is not UTF-8 text");
    TRY_ALLOC(out->text = slice_copy(scope, text), err);
    bool numbered = strncasecmp(out->text, "writer=", strlen("writer=")) == 0;
    return numbered ? parse_numbered(scope, out->text, out, err) : OK;
}

/* Finds one of our summary values without parsing the summary, since every snapshot is searched. */
static slice recorded_batches(const snapshot *in, bool numbered) {
    const json *summary = json_get(in->source, "summary");
    if (!json_is(summary, JSON_RAW))
        return slice_of(json_text(json_get(summary, numbered ? NUMBERED_KEY : FREE_FORM_KEY)));
    slice key = slice_of(numbered ? "\"" NUMBERED_KEY "\"" : "\"" FREE_FORM_KEY "\"");
    const char *end = summary->text.data + summary->text.size;
    for (const char *at = summary->text.data;
         (at = memmem(at, (size_t)(end - at), key.data, key.size));) {
        at += key.size;
        const char *open = memchr(at, '"', (size_t)(end - at));
        const char *close = open ? memchr(open + 1, '"', (size_t)(end - open - 1)) : NULL;
        if (close && slice_equal(slice_trim((slice){at, (size_t)(open - at)}), slice_of(":")))
            return (slice){open + 1, (size_t)(close - open - 1)};
    }
    return (slice){0};
}

status batch_window_keeps(const table_metadata *table, const snapshot *candidate, int64_t now_ms,
                          bool *keep, error *err) {
    const char *text = pairs_get(&table->properties, BATCH_WINDOW_PROPERTY);
    int64_t window = BATCH_WINDOW_DEFAULT_MS;
    if (text && (!slice_to_int64(slice_trim(slice_of(text)), &window) || window < 0))
        return FAIL(err, ERR_INVALID,
                    "the table property " BATCH_WINDOW_PROPERTY
                    " is '%s', not a number of milliseconds",
                    text);
    *keep =
        candidate->timestamp_ms > now_ms - window && recorded_batches(candidate, false).size > 0;
    return OK;
}

static status remember(batch_ledger *ledger, slice token, batch_record found, error *err) {
    map_entry *entry = map_insert(ledger->scope, &ledger->records, token);
    batch_record *copy = NEW(ledger->scope, batch_record);
    TRY_ALLOC(entry && copy, err);
    *copy = found;
    entry->value = copy;
    return OK;
}

static status read_snapshots(batch_ledger *ledger, bool numbered, error *err) {
    if (ledger->snapshots_read[numbered])
        return OK;
    const size_t lead = strlen(FORM_VERSION);
    for (size_t i = 0; i < ledger->table->snapshot_count; i++) {
        const snapshot *each = &ledger->table->snapshots[i];
        slice items = recorded_batches(each, numbered);
        if (items.size > 0 &&
            (items.size % ITEM_SIZE != lead || memcmp(items.data, FORM_VERSION, lead) != 0))
            return FAIL(err, ERR_UNSUPPORTED,
                        "snapshot %" PRId64 " records its batches in an unknown form", each->id);
        for (size_t at = lead; at < items.size; at += ITEM_SIZE) {
            const char *token = items.data + at + 1;
            TRY(remember(
                ledger, (slice){token, TOKEN_DIGITS},
                (batch_record){token + TOKEN_DIGITS + 1, each->id, each->sequence_number, NULL},
                err));
        }
    }
    ledger->snapshots_read[numbered] = true;
    return OK;
}

static status token_of(const batch_ledger *ledger, const batch_id *id, slice *token, error *err) {
    const char *subject =
        text_format(ledger->scope, "%zu:%s%s", strlen(ledger->branch), ledger->branch, id->text);
    digest sum;
    TRY_ALLOC(subject && sha256(slice_of(subject), &sum), err);
    *token = (slice){text_copy(ledger->scope, digest_hex(&sum).text), TOKEN_DIGITS};
    TRY_ALLOC(token->data, err);
    return OK;
}

static status parse_state(arena *scope, const char *text, writer_state *state, error *err) {
    pairs fields = {0};
    TRY(parse_fields(scope, text, ' ', &fields, err));
    state->epoch = pairs_int(&fields, "epoch", INT64_MIN);
    state->first = pairs_int(&fields, "first", INT64_MIN);
    state->last = pairs_int(&fields, "last", INT64_MIN);
    state->snapshot_id = pairs_int(&fields, "snapshot", ABSENT);
    state->sequence_number = pairs_int(&fields, "sequence", ABSENT);
    state->files = pairs_text(&fields, "files", "");
    if (!pairs_get(&fields, FORM_VERSION) || state->epoch < 0 || state->first < ABSENT ||
        state->last < state->first || (state->last >= 0 && strlen(state->files) != FILES_DIGITS))
        return FAIL(err, ERR_UNSUPPORTED, "the table property %s has an unknown form",
                    state->property);
    return OK;
}

static status state_of(batch_ledger *ledger, const char *writer, writer_state **out, error *err) {
    map_entry *entry = map_find(&ledger->writers, slice_of(writer));
    if (entry) {
        *out = entry->value;
        return OK;
    }
    writer_state *state = NEW(ledger->scope, writer_state);
    TRY_ALLOC(state, err);
    *state = (writer_state){.first = ABSENT,
                            .last = ABSENT,
                            .snapshot_id = ABSENT,
                            .sequence_number = ABSENT,
                            .files = ""};
    state->property = text_format(ledger->scope, "icefence.writer.%s@%s", writer, ledger->branch);
    TRY_ALLOC(state->property, err);
    const char *stored = pairs_get(&ledger->table->properties, state->property);
    if (stored)
        TRY(parse_state(ledger->scope, stored, state, err));
    TRY_ALLOC(entry = map_insert(ledger->scope, &ledger->writers, slice_of(writer)), err);
    entry->value = *out = state;
    return OK;
}

static status find_record(batch_ledger *ledger, const batch_id *id, batch_record *found,
                          error *err) {
    slice token;
    TRY(token_of(ledger, id, &token, err));
    TRY(read_snapshots(ledger, id->writer != NULL, err));
    const map_entry *entry = map_find(&ledger->records, token);
    if (entry)
        *found = *(const batch_record *)entry->value;
    return OK;
}

static status find_in_branch(const batch_ledger *ledger, const batch_record *found, ancestry *out,
                             error *err) {
    const table_metadata *table = ledger->table;
    const snapshot *landed = metadata_snapshot(table, found->snapshot_id);
    /* A branch that was dropped starts again from main. */
    const snapshot_ref *branch = metadata_ref(table, ledger->branch);
    const snapshot *head =
        metadata_snapshot(table, branch ? branch->snapshot_id : table->current_snapshot_id);
    return ancestry_of(table, head, found->snapshot_id,
                       landed ? landed->sequence_number : found->sequence_number, out, err);
}

/* A sender that retries has mostly written the same rows again, so a new id would repeat them. */
static status refuse_other_files(const batch_id *id, const batch_record *found, ancestry in_branch,
                                 error *err) {
    if (found->added)
        return FAIL(err, ERR_EXISTS,
                    "an earlier batch of this commit has the id '%s', with other files", id->text);
    return FAIL(err, ERR_EXISTS,
                "batch '%s' has already landed, in snapshot %" PRId64 ", with other files; %s",
                id->text, found->snapshot_id,
                in_branch == ANCESTRY_LEFT
                    ? "the branch has been rolled back or replaced since, so to add its rows "
                      "again, use a new batch id"
                    : "if these hold the same rows, there is nothing more to send");
}

status ledger_find(batch_ledger *ledger, const batch_id *id, const digest *files,
                   batch_history *out, error *err) {
    *out = (batch_history){.standing = BATCH_UNSEEN, .snapshot_id = ABSENT};
    if (!id->text)
        return OK;
    batch_record found = {0};
    if (id->writer) {
        writer_state *state = NULL;
        TRY(state_of(ledger, id->writer, &state, err));
        if (id->epoch < state->epoch)
            return FAIL(err, ERR_FENCED,
                        "writer %s is at epoch %" PRId64 ", but epoch %" PRId64
                        " has taken over; stop this writer",
                        id->writer, id->epoch, state->epoch);
        if (id->number == ABSENT || id->number > state->last)
            return OK;
        out->standing = id->number >= state->first ? BATCH_SEEN : BATCH_PASSED;
        if (id->number == state->last && !state->advanced)
            found = (batch_record){state->files, state->snapshot_id, state->sequence_number, NULL};
    }
    if (!found.files)
        TRY(find_record(ledger, id, &found, err));
    if (!found.files)
        return OK;
    ancestry in_branch = ANCESTRY_HELD;
    if (!found.added)
        TRY(find_in_branch(ledger, &found, &in_branch, err));
    if (memcmp(found.files, digest_hex(files).text, FILES_DIGITS) != 0)
        return refuse_other_files(id, &found, in_branch, err);
    *out = (batch_history){BATCH_SEEN, found.snapshot_id, in_branch, found.added != NULL};
    return OK;
}

status ledger_last_batch(batch_ledger *ledger, const char *writer, last_batch *out, error *err) {
    batch_id checked;
    writer_state *state = NULL;
    TRY(batch_id_numbered(ledger->scope, writer, ABSENT, 0, &checked, err));
    TRY(state_of(ledger, writer, &state, err));
    *out = (last_batch){state->last, state->epoch, state->snapshot_id, ANCESTRY_UNKNOWN};
    batch_record found = {state->files, state->snapshot_id, state->sequence_number, NULL};
    return state->last == ABSENT ? OK : find_in_branch(ledger, &found, &out->in_branch, err);
}

status ledger_take_over(batch_ledger *ledger, const batch_id *id, error *err) {
    if (!id->writer)
        return OK;
    writer_state *state = NULL;
    TRY(state_of(ledger, id->writer, &state, err));
    if (id->epoch > state->epoch) {
        state->epoch = id->epoch;
        state->changed = ledger->changed = true;
    }
    return OK;
}

status ledger_add(batch_ledger *ledger, const batch_id *id, const digest *files, error *err) {
    TRY(ledger_take_over(ledger, id, err));
    if (!id->text || (id->writer && id->number == ABSENT))
        return OK;
    slice token;
    TRY(token_of(ledger, id, &token, err));
    const char *short_files =
        slice_copy(ledger->scope, (slice){digest_hex(files).text, FILES_DIGITS});
    TRY_ALLOC(short_files, err);
    TRY(remember(ledger, token, (batch_record){short_files, ABSENT, ABSENT, id}, err));
    ledger->changed = true;
    if (!id->writer)
        return OK;
    writer_state *state = NULL;
    TRY(state_of(ledger, id->writer, &state, err));
    if (state->last == ABSENT || id->number - 1 != state->last)
        state->first = id->number;
    state->last = id->number;
    state->files = short_files;
    state->changed = state->advanced = true;
    return OK;
}

static status write_summary(const batch_ledger *ledger, pairs *summary, error *err) {
    buf lists[2] = {buf_make(ledger->scope, 16 * MIB), buf_make(ledger->scope, 16 * MIB)};
    const char *readable = NULL;
    for (size_t i = 0; i < ledger->records.entries.count; i++) {
        const map_entry *entry = &ledger->records.entries.items[i];
        const batch_record *each = entry->value;
        if (!each->added)
            continue;
        buf *list = &lists[each->added->writer != NULL];
        buf_format(list, "%s %.*s:%s", list->size ? "" : FORM_VERSION, SLICE_ARGS(entry->key),
                   each->files);
        readable = each->added->text;
    }
    for (size_t numbered = 0; numbered < 2; numbered++) {
        TRY(buf_check(&lists[numbered], "the list of batch ids", err));
        if (lists[numbered].size)
            TRY_ALLOC(pairs_add(ledger->scope, summary, numbered ? NUMBERED_KEY : FREE_FORM_KEY,
                                lists[numbered].data),
                      err);
    }
    if (readable)
        TRY_ALLOC(pairs_add(ledger->scope, summary, "icefence.last-batch", readable), err);
    return OK;
}

status ledger_write(const batch_ledger *ledger, int64_t snapshot_id, pairs *summary,
                    pairs *properties, error *err) {
    for (size_t i = 0; i < ledger->writers.entries.count; i++) {
        const writer_state *state = ledger->writers.entries.items[i].value;
        if (!state->changed)
            continue;
        const char *value = text_format(
            ledger->scope,
            FORM_VERSION " epoch=%" PRId64 " first=%" PRId64 " last=%" PRId64 " snapshot=%" PRId64
                         " files=%s commit=%" PRId64 " sequence=%" PRId64,
            state->epoch, state->first, state->last,
            state->advanced ? snapshot_id : state->snapshot_id, state->files, snapshot_id,
            state->advanced ? ledger->table->last_sequence_number + 1 : state->sequence_number);
        TRY_ALLOC(pairs_add(ledger->scope, properties, state->property, value), err);
    }
    return write_summary(ledger, summary, err);
}
