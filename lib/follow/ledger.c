/* Enforces F1 (Once): each step of a job takes effect exactly once. It relies on no lock and no
 * timing: any statement may be cut off, or run long after its sender died or was overtaken.
 *
 * 1. An attempt fills a stage table of its own, so a dead or late INSERT reaches nothing else.
 * 2. Only after that INSERT was acknowledged does it commit, by renaming the cursor table.
 *    Names are never reused, so of all attempts at one step a single RENAME succeeds.
 * 3. Anyone publishes a committed step, by statements that use up what they name: MOVE PARTITION
 *    empties the stage, an ALTER drops its guard constraint, clearing needs the trash table.
 *    swap.c has the rule for a copy.
 * 4. A step is attempted only once the one before it is published.
 * 5. A stage is dropped only if it lost, has been published, or was never to be committed.
 * 6. An attempt whose RENAME failed is marked as an offer. Anyone sends that RENAME again
 *    instead of filling another stage, which is no different from its landing late.
 * 7. A follower that is killed can do neither, so it notes its attempt in the state folder first,
 *    and again before the RENAME. Its successor drops the stage, or takes it for an offer. */
#include "follow/ledger.h"

#include "base/digest.h"
#include "base/random.h"
#include "follow/swap.h"
#include "json/state_file.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_LOOKS = 5
};

static const state_format note_format = {"the note of an attempt", 1, KIB};

static attempt_id new_attempt(int64_t step) {
    attempt_id made = {.step = step};
    snprintf(made.id, sizeof made.id, "%016" PRIx64, random_u64());
    return made;
}

sql_table ledger_table(arena *scope, const ledger *book, const char *role, attempt_id of) {
    return (sql_table){book->database, text_format(scope, "%s_%s_%" PRId64 "_%s", book->prefix,
                                                   role, of.step, of.id)};
}

sql_table ledger_unique_table(arena *scope, const ledger *book, const char *role) {
    char unique[64];
    snprintf(unique, sizeof unique, "%s%016" PRIx64, role, random_u64());
    return ledger_table(scope, book, unique, book->current);
}

static const char *guard_name(arena *scope, attempt_id of) {
    return text_format(scope, "_icefence_%" PRId64 "_%s", of.step, of.id);
}

/* Reads the "_N_ATTEMPT" that ends a work table's or a guard's name. */
static bool attempt_of(const char *name, attempt_id *out) {
    const char *id = strrchr(name, '_');
    const char *step = id;
    while (step && step > name && step[-1] != '_')
        step--;
    if (!id || strlen(id) != sizeof out->id ||
        !slice_to_int64((slice){step, (size_t)(id - step)}, &out->step))
        return false;
    memcpy(out->id, id + 1, sizeof out->id);
    return true;
}

/* This host's last attempt at copying rows. The job's lock shows that nobody is still making it. */
typedef struct {
    attempt_id of; /* step 0 for none */
    bool is_complete;
} attempt_note;

static const char *note_path(arena *scope, const follow_job *job) {
    return text_format(scope, "%s.attempt.json", job->state_path);
}

static status write_note(const follow_job *job, attempt_note note, error *err) {
    if (job->options->dry_run)
        return OK;
    SCRATCH(scope);
    const char *path = note_path(&scope, job), *name = guard_name(&scope, note.of);
    TRY_ALLOC(path && name, err);
    buf text;
    json_writer to = state_begin(&scope, &note_format, &text);
    json_put_text(&to, "attempt", name);
    json_put_bool(&to, "complete", note.is_complete);
    return state_file_write(&to, &note_format, path, err);
}

/* A note that cannot be read counts as none: its stage then stays until the next step. */
static attempt_note read_note(const follow_job *job) {
    SCRATCH(scope);
    error ignored;
    attempt_note note = {0};
    json *root = NULL;
    const char *path = note_path(&scope, job), *name = NULL;
    bool found = path && state_file_read(&scope, &note_format, path, &root, &ignored) == OK &&
                 json_get_text(root, "attempt", JSON_REQUIRED, &name, &ignored) == OK &&
                 json_get_bool(root, "complete", JSON_REQUIRED, &note.is_complete, &ignored) == OK;
    return found && attempt_of(name, &note.of) ? note : (attempt_note){0};
}

static bool is_current(const ledger *book, attempt_id of) {
    return of.step == book->current.step && text_equal(of.id, book->current.id);
}

static bool is_obsolete(const ledger *book, attempt_id of) {
    return of.step <= book->current.step && !is_current(book, of);
}

/* A table that says everything by its name. */
static status create_marker(const ledger *book, const char *role, attempt_id of, error *err) {
    SCRATCH(scope);
    sql_table marker = ledger_table(&scope, book, role, of);
    return job_change(book->job,
                      sql_format(&scope, "CREATE TABLE $t (x UInt8) ENGINE = Null", &marker), err);
}

/* The cursor comes first and the anchor last, so that of several starts exactly one counts. */
static status start(const ledger *book, error *err) {
    SCRATCH(scope);
    const follow_job *job = book->job;
    attempt_id first = new_attempt(0);
    const char *anchor = NULL;
    TRY(anchor_write(&scope, first.id, pairs_get(job->settings, "target"), &anchor, err));
    TRY(job_ensure_database(job, book->database, "", err));
    TRY(create_marker(book, "cursor", first, err));
    return job_change(
        job,
        sql_format(&scope, "CREATE TABLE IF NOT EXISTS $n.$n (x UInt8) ENGINE = Null COMMENT $q",
                   book->database, book->prefix, anchor),
        err);
}

static bool has_role(const ledger *book, const char *name, const char *role) {
    return text_starts_with(name + strlen(book->prefix), role);
}

static bool has_stage(const ledger *book, const clickhouse_result *tables, attempt_id of) {
    for (size_t i = 1; i < tables->row_count; i++) {
        const char *name = clickhouse_cell(tables, i, 0);
        if (has_role(book, name, "_step_") && text_ends_with(name, of.id))
            return true;
    }
    return false;
}

/* Only a follower that was asked to rebuild takes up an offer that orders a reload. */
static bool is_offer(const ledger *book, const char *name) {
    return has_role(book, name, "_offer_") ||
           (has_role(book, name, "_reset_") && job_is_rebuilding(book->job));
}

/* Finds the garbage and the copy, once the position is known. */
static status sort_out(arena *scope, const clickhouse_result *tables, ledger *book, error *err) {
    for (size_t i = 1; i < tables->row_count; i++) {
        const char *name = clickhouse_cell(tables, i, 0);
        attempt_id of;
        if (!attempt_of(name, &of) || text_equal(name, book->position.mirror.spare))
            continue;
        bool is_copy = is_current(book, of) && has_role(book, name, "_copy");
        if (is_copy && text_equal(clickhouse_cell(tables, i, 2), book->position.target_uuid))
            book->copy = name;
        else if (is_copy || is_obsolete(book, of))
            TRY_ALLOC(text_list_add(scope, &book->garbage, name), err);
    }
    return OK;
}

/* `tables` has the anchor first. A listing that overlaps a commit may lack the cursor or its stage.
 */
static status interpret(arena *scope, const clickhouse_result *tables, ledger *book, bool *whole,
                        error *err) {
    const char *first = NULL;
    TRY(anchor_read(scope, clickhouse_cell(tables, 0, 1), &first, err));
    attempt_id of;
    book->current.step = -1;
    for (size_t i = 1; i < tables->row_count; i++) {
        const char *name = clickhouse_cell(tables, i, 0);
        if (attempt_of(name, &of) && has_role(book, name, "_cursor_") &&
            of.step > book->current.step && (of.step > 0 || text_equal(of.id, first)))
            book->current = of;
    }
    *whole = book->current.step == 0;
    attempt_note last = read_note(book->job);
    if (last.is_complete && last.of.step == book->current.step + 1 &&
        has_stage(book, tables, last.of))
        book->offer = last.of;
    for (size_t i = 1; i < tables->row_count; i++) {
        const char *name = clickhouse_cell(tables, i, 0);
        if (!attempt_of(name, &of))
            continue;
        if (of.step == book->current.step + 1 && is_offer(book, name) &&
            has_stage(book, tables, of))
            book->offer = of;
        book->must_clear |= is_current(book, of) && has_role(book, name, "_trash_");
        if (is_current(book, of) && has_role(book, name, "_step_")) {
            TRY(cursor_read(scope, clickhouse_cell(tables, i, 1), &book->position, err));
            *whole = true;
        }
    }
    return sort_out(scope, tables, book, err);
}

static status name_ledger(arena *scope, const follow_job *job, ledger *out, error *err) {
    const char *target = sql_format(scope, "$t", &job->target);
    digest hash;
    TRY_ALLOC(target && sha256(slice_of(target), &hash), err);
    *out = (ledger){.job = job,
                    .database = pairs_text(job->settings, "work-database", "_icefence"),
                    .prefix = text_format(scope, "t%.16s", digest_hex(&hash).text)};
    TRY_ALLOC(out->prefix, err);
    return OK;
}

status ledger_list_filled(arena *scope, const follow_job *job, clickhouse_result *out, error *err) {
    ledger book;
    TRY(name_ledger(scope, job, &book, err));
    return clickhouse_select(scope, &job->server,
                             sql_format(scope,
                                        "SELECT DISTINCT database, table FROM system.parts WHERE "
                                        "database = $q AND startsWith(table, $q) AND active AND "
                                        "rows > 0",
                                        book.database, book.prefix),
                             2, out, err);
}

status ledger_open(arena *scope, const follow_job *job, ledger *out, error *err) {
    ledger blank;
    TRY(name_ledger(scope, job, &blank, err));
    const char *listing =
        sql_format(scope,
                   "SELECT name, comment, uuid FROM system.tables WHERE database = $q "
                   "AND startsWith(name, $q) ORDER BY name",
                   blank.database, blank.prefix);
    for (int look = 0; look < MOST_LOOKS; look++) {
        *out = blank;
        clickhouse_result tables;
        TRY(clickhouse_select(scope, &job->server, listing, 3, &tables, err));
        bool whole = job->options->dry_run;
        if (tables.row_count && text_equal(clickhouse_cell(&tables, 0, 0), blank.prefix))
            TRY_IN(interpret(scope, &tables, out, &whole, err), err, "the cursor in %s.%s*",
                   blank.database, blank.prefix);
        else
            TRY(start(out, err));
        if (whole)
            return OK;
    }
    return FAIL(err, ERR_MALFORMED,
                "the cursor is incomplete; drop the tables %s.%s* and run with --rebuild",
                blank.database, blank.prefix);
}

status target_describe(arena *scope, const follow_job *job, target_table *out, error *err) {
    clickhouse_result found;
    *out = (target_table){0};
    TRY(clickhouse_select(
        scope, &job->server,
        sql_format(scope,
                   "SELECT uuid, engine, ifNull(total_rows, 0), arrayStringConcat(extractAll("
                   "create_table_query, 'CONSTRAINT (_icefence_[0-9]+_[0-9a-f]{16}) '), ','), "
                   "engine = 'MergeTree' AND position(engine_full, ' TTL ') = 0 "
                   "FROM system.tables WHERE database = $q AND name = $q",
                   job->target.database, job->target.name),
        5, &found, err));
    if (found.row_count == 0)
        return OK;
    out->uuid = clickhouse_cell(&found, 0, 0);
    out->engine = clickhouse_cell(&found, 0, 1);
    out->has_rows = !text_equal(clickhouse_cell(&found, 0, 2), "0");
    out->keeps_rows = text_equal(clickhouse_cell(&found, 0, 4), "1");
    TRY_ALLOC(out->uuid && out->engine &&
                  text_split(scope, clickhouse_cell(&found, 0, 3), ',', &out->guards),
              err);
    return OK;
}

status table_columns(arena *scope, const follow_job *job, const sql_table *table, pairs *out,
                     error *err) {
    clickhouse_result rows;
    *out = (pairs){0};
    TRY(clickhouse_select(
        scope, &job->server,
        sql_format(scope,
                   "SELECT name, type FROM system.columns WHERE database = $q AND table = $q",
                   table->database, table->name),
        2, &rows, err));
    for (size_t i = 0; i < rows.row_count; i++)
        TRY_ALLOC(pairs_add(scope, out, clickhouse_cell(&rows, i, 0), clickhouse_cell(&rows, i, 1)),
                  err);
    return OK;
}

/* Partition ids, and their rows. */
static status list_partitions(arena *scope, const follow_job *job, const sql_table *table,
                              clickhouse_result *out, error *err) {
    return clickhouse_select(scope, &job->server,
                             sql_format(scope,
                                        "SELECT partition_id, sum(rows) FROM system.parts WHERE "
                                        "database = $q AND table = $q AND active AND rows > 0 "
                                        "GROUP BY partition_id ORDER BY partition_id",
                                        table->database, table->name),
                             2, out, err);
}

static int64_t number_at(const clickhouse_result *rows, size_t row, size_t column) {
    int64_t number = 0;
    slice_to_int64(slice_of(clickhouse_cell(rows, row, column)), &number);
    return number;
}

/* The server runs one query per id at a time, even if its client has died. So no two followers
 * move one partition at once, and no ALTER overlaps a RENAME COLUMN, which can hang it in 26.11. */
static status change_alone(const ledger *book, const char *sql, error *err) {
    return job_change_with(book->job, (clickhouse_query){.sql = sql, .id = book->prefix}, err);
}

static status move_partition(const ledger *book, const sql_table *from, const char *partition,
                             const sql_table *to, error *err) {
    SCRATCH(scope);
    return change_alone(
        book,
        sql_format(&scope, "ALTER TABLE $t MOVE PARTITION ID $q TO TABLE $t", from, partition, to),
        err);
}

/* Not SYNC, which would wait for the INSERT of a follower that is long dead. */
status ledger_drop(const follow_job *job, const sql_table *table, error *err) {
    SCRATCH(scope);
    clickhouse_query query = {.sql = sql_format(&scope, "DROP TABLE IF EXISTS $t", table)};
    TRY_ALLOC(pairs_add(&scope, &query.settings, "max_table_size_to_drop", "0") &&
                  pairs_add(&scope, &query.settings,
                            "database_atomic_wait_for_drop_and_detach_synchronously", "0"),
              err);
    return job_change_with(job, query, err);
}

status ledger_sweep(const ledger *book, error *err) {
    for (size_t i = 0; i < book->garbage.count; i++)
        TRY(ledger_drop(book->job, &(sql_table){book->database, book->garbage.items[i]}, err));
    return OK;
}

static status clear_target(const ledger *book, error *err) {
    SCRATCH(scope);
    const follow_job *job = book->job;
    sql_table trash = ledger_table(&scope, book, "trash", book->current);
    clickhouse_result partitions;
    TRY(list_partitions(&scope, job, &job->target, &partitions, err));
    for (size_t i = 0; i < partitions.row_count; i++)
        TRY(move_partition(book, &job->target, clickhouse_cell(&partitions, i, 0), &trash, err));
    return ledger_drop(job, &trash, err);
}

static status alter_target(const ledger *book, error *err) {
    SCRATCH(scope);
    return change_alone(book,
                        sql_format(&scope, "ALTER TABLE $t DROP CONSTRAINT $n, $s",
                                   &book->job->target, guard_name(&scope, book->current),
                                   book->position.alter),
                        err);
}

/* A server that crashes within a MOVE may come back with the rows in both tables. */
static status resume_partition(const ledger *book, const sql_table *stage, const char *partition,
                               int64_t staged, error *err) {
    SCRATCH(scope);
    const follow_job *job = book->job;
    clickhouse_result count;
    TRY(clickhouse_select(
        &scope, &job->server,
        sql_format(&scope, "SELECT count() FROM $t WHERE _partition_id = $q AND $n = '$i'",
                   &job->target, partition, STEP_COLUMN, book->current.step),
        1, &count, err));
    int64_t arrived = count.row_count ? number_at(&count, 0, 0) : 0;
    if (arrived == 0)
        return move_partition(book, stage, partition, &job->target, err);
    if (arrived < staged)
        return FAIL(err, ERR_CONFLICT,
                    "only %" PRId64 " of %" PRId64 " rows of step %" PRId64
                    " reached partition %s; run with --rebuild",
                    arrived, staged, book->current.step, partition);
    return change_alone(
        book, sql_format(&scope, "ALTER TABLE $t DROP PARTITION ID $q", stage, partition), err);
}

status ledger_publish(const ledger *book, const target_table *target, error *err) {
    SCRATCH(scope);
    const follow_job *job = book->job;
    TRY(ledger_sweep(book, err));
    if (book->must_clear)
        TRY(clear_target(book, err));
    for (size_t i = 0; i < target->guards.count; i++) {
        attempt_id of;
        if (!attempt_of(target->guards.items[i], &of))
            continue;
        if (is_current(book, of))
            TRY(alter_target(book, err));
        else if (is_obsolete(book, of))
            TRY(change_alone(book,
                             sql_format(&scope, "ALTER TABLE $t DROP CONSTRAINT IF EXISTS $n",
                                        &job->target, target->guards.items[i]),
                             err));
    }
    sql_table stage = ledger_table(&scope, book, "step", book->current);
    clickhouse_result left;
    TRY(list_partitions(&scope, job, &stage, &left, err));
    for (size_t i = 0; i < left.row_count; i++)
        TRY(resume_partition(book, &stage, clickhouse_cell(&left, i, 0), number_at(&left, i, 1),
                             err));
    return OK;
}

static status load_with(const follow_job *job, const char *sql, pairs more, error *err) {
    /* A profile's values for these would lose or change rows without an error. */
    static const pair settings[] = {
        {"insert_allow_materialized_columns", "1"},
        {"insert_null_as_default", "0"},
        {"transform_null_in", "0"},
        {"insert_deduplicate", "0"},
        {"async_insert", "0"},
        {"max_partitions_per_insert_block", "0"},
        {"timeout_overflow_mode_leaf", "throw"},
        {"engine_file_empty_if_not_exists", "0"},
        {"engine_file_skip_empty_files", "0"},
        {"s3_ignore_file_doesnt_exist", "0"},
        {"s3_skip_empty_files", "0"},
        {"use_hive_partitioning", "0"}, /* 25.8 does not take it from a subquery's SETTINGS */
    };
    SCRATCH(scope);
    clickhouse_query query = {.sql = sql};
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        TRY_ALLOC(pairs_add(&scope, &query.settings, settings[i].key, settings[i].value), err);
    TRY_ALLOC(sql && pairs_merge(&scope, &query.settings, &more), err);
    TRY(job_check_select(job, sql, err));
    return job_change_with(job, query, err);
}

status ledger_load(const follow_job *job, const char *sql, error *err) {
    return load_with(job, sql, (pairs){0}, err);
}

status ledger_fill(const follow_job *job, const ledger_step *step, const sql_table *table,
                   int64_t number, error *err) {
    SCRATCH(scope);
    pairs more = {0};
    /* On newer servers this overrides insert_deduplicate. Two files may well hold equal rows. */
    TRY(clickhouse_add_known_setting(&scope, &job->server,
                                     (pair){"deduplicate_insert_select", "disable"}, &more, err));
    return load_with(job,
                     sql_format(&scope, "INSERT INTO $t ($s, $n) SELECT $s, '$i' FROM ($s)", table,
                                step->columns, STEP_COLUMN, step->columns, number, step->select),
                     more, err);
}

static status add_up(const follow_job *job, const clickhouse_result *partitions, int64_t expected,
                     int64_t *rows, error *err) {
    *rows = 0;
    for (size_t i = 0; i < partitions->row_count; i++)
        *rows += number_at(partitions, i, 1);
    return ledger_check_rows(job, *rows, expected, err);
}

status ledger_check_rows(const follow_job *job, int64_t rows, int64_t expected, error *err) {
    if (expected != ABSENT && rows != expected && !job->options->dry_run)
        return FAIL(err, ERR_MALFORMED,
                    "ClickHouse read %" PRId64 " rows where the manifests list %" PRId64
                    "; check the files, and the user's limits and row policies",
                    rows, expected);
    return OK;
}

status ledger_count(const follow_job *job, const sql_table *table, int64_t expected, int64_t *rows,
                    error *err) {
    SCRATCH(scope);
    clickhouse_result partitions;
    TRY(list_partitions(&scope, job, table, &partitions, err));
    return add_up(job, &partitions, expected, rows, err);
}

static status build_copy(arena *scope, const ledger *book, ledger_step *step, attempt_id ours,
                         error *err) {
    sql_table copy = ledger_table(scope, book, "copy", ours);
    TRY(step->build(step->context, &copy, ours, &step->after, err));
    step->after.replaced_uuid = step->after.target_uuid;
    return table_uuid_of(scope, book->job, &copy, &step->after.target_uuid, err);
}

static status stage_step(arena *scope, const ledger *book, ledger_step *step, attempt_id ours,
                         clickhouse_result *partitions, int64_t *rows, error *err) {
    const follow_job *job = book->job;
    sql_table stage = ledger_table(scope, book, "step", ours);
    const char *comment = NULL;
    if (step->build)
        TRY(build_copy(scope, book, step, ours, err));
    TRY(cursor_write(scope, &step->after, &comment, err));
    const char *shape =
        step->select ? sql_format(scope, "AS $t", &job->target) : "(x UInt8) ENGINE = Null";
    TRY(job_change(job, sql_format(scope, "CREATE TABLE $t $s COMMENT $q", &stage, shape, comment),
                   err));
    if (step->after.alter)
        TRY(change_alone(book,
                         sql_format(scope, "ALTER TABLE $t ADD CONSTRAINT $n CHECK 1", &job->target,
                                    guard_name(scope, ours)),
                         err));
    if (!step->select)
        return OK;
    TRY(ledger_fill(job, step, &stage, ours.step, err));
    TRY(list_partitions(scope, job, &stage, partitions, err));
    return add_up(job, partitions, step->row_count, rows, err);
}

/* For an attempt that was never offered for commit. */
static status drop_attempt(const ledger *book, attempt_id of, error *err) {
    SCRATCH(scope);
    clickhouse_result tables;
    TRY(clickhouse_select(&scope, &book->job->server,
                          sql_format(&scope,
                                     "SELECT name FROM system.tables WHERE database = $q AND "
                                     "startsWith(name, $q) AND endsWith(name, $q)",
                                     book->database, book->prefix, of.id),
                          1, &tables, err));
    for (size_t i = 0; i < tables.row_count; i++)
        TRY(ledger_drop(book->job, &(sql_table){book->database, clickhouse_cell(&tables, i, 0)},
                        err));
    return OK;
}

/* Drops the tables of an attempt that was cut short on this host, and notes the new attempt. */
static status replace_attempt(const ledger *book, attempt_id ours, error *err) {
    attempt_note last = read_note(book->job);
    if (!last.is_complete && last.of.step == ours.step)
        TRY(drop_attempt(book, last.of, err));
    return write_note(book->job, (attempt_note){ours, false}, err);
}

static status move_cursor(const ledger *book, attempt_id winner, error *err) {
    SCRATCH(scope);
    sql_table from = ledger_table(&scope, book, "cursor", book->current);
    sql_table to = ledger_table(&scope, book, "cursor", winner);
    return job_change(book->job, sql_format(&scope, "RENAME TABLE $t TO $t", &from, &to), err);
}

status ledger_commit_offer(const ledger *book, error *err) {
    return move_cursor(book, book->offer, err);
}

status ledger_advance(arena *scope, const ledger *book, ledger_step *step, int64_t *rows,
                      error *err) {
    const follow_job *job = book->job;
    ledger next = {.job = job,
                   .database = book->database,
                   .prefix = book->prefix,
                   .current = new_attempt(book->current.step + 1),
                   .position = step->after};
    sql_table stage = ledger_table(scope, book, "step", next.current);
    clickhouse_result partitions = {0};
    *rows = 0;
    bool has_rows = step->select || step->build;
    if (has_rows)
        TRY(replace_attempt(book, next.current, err));
    status staged = stage_step(scope, book, step, next.current, &partitions, rows, err);
    if (staged != OK) {
        drop_attempt(book, next.current, &(error){0});
        return staged;
    }
    if (has_rows)
        TRY(write_note(job, (attempt_note){next.current, true}, err));
    status committed = move_cursor(book, next.current, err);
    if (committed != OK) {
        create_marker(book, step->after.must_reload ? "reset" : "offer", next.current, &(error){0});
        return committed;
    }
    sql_table copy = ledger_table(scope, book, "copy", next.current);
    if (step->build)
        return swap_in(job, &copy, *step->after.replaced_uuid, err);
    if (step->after.alter)
        TRY(alter_target(&next, err));
    for (size_t i = 0; i < partitions.row_count; i++)
        TRY(move_partition(book, &stage, clickhouse_cell(&partitions, i, 0), &job->target, err));
    return OK;
}
