/* All rows that went are removed by one lightweight DELETE, which rewrites only the masks of the
 * parts that hold any. It runs in the background of the server, without the user's settings and
 * with retries for ever. So it never reads a file itself: positions and keys are first put into
 * small work tables. */
#include "follow/mirror_rows.h"

#include "plan/attach.h"
#include "plan/diff_select.h"

enum {
    BATCH_FILES = 256
};

/* What a SELECT gives of a list of files. */
typedef enum {
    ALL_ROWS,
    REVIVED_ROWS,
    DEAD_POSITIONS,
    DELETED_KEYS
} reading;

typedef struct {
    reading what;
    const table_files *files;
    const key_deletes *group; /* for DELETED_KEYS */
} source;

static status compare(mirror_attempt *in, const snapshot *before, bool by_key, error *err) {
    diff_options options = {in->layout->where, by_key ? &in->layout->columns : NULL};
    in->table->store.due = deadline_in(PLANNING_TIMEOUT_MS);
    return snapshot_diff_of(in->scope, in->book->job->client, in->table, before,
                            in->table->snapshot, &options, &in->diff, err);
}

status mirror_compare(mirror_attempt *in, const snapshot *before, error *err) {
    return compare(in, before, true, err);
}

static status write_select(buf *out, const mirror_attempt *in, const source *from, size_t first,
                           size_t count, error *err) {
    const snapshot_diff *diff = &in->diff;
    const table_file *files = from->files->items + first;
    switch (from->what) {
    case ALL_ROWS:
        return snapshot_rows_select(out, diff->after, files, count, true, err);
    case REVIVED_ROWS:
        return diff_select_rows(out, diff->after, diff->before, files, count, err);
    case DEAD_POSITIONS:
        return diff_select_positions(out, in->copy, diff->after, files, count, err);
    default:
        return diff_select_keys(out, diff, from->group, first, count, err);
    }
}

/* Reads a few files per statement. The first one creates `into`, unless that is the copy. */
static status load(const mirror_attempt *in, const source *from, const sql_table *into,
                   error *err) {
    const follow_job *job = in->book->job;
    const mirror_layout *layout = in->layout;
    for (size_t done = 0, most = BATCH_FILES; done < from->files->count;) {
        SCRATCH(work);
        if (job->options->stopping)
            return FAIL(err, ERR_TIMEOUT, "stopped in a step, which the next run begins again");
        size_t count = from->files->count - done < most ? from->files->count - done : most;
        buf select = select_buffer(&work, in->table);
        in->table->store.due = deadline_in(PLANNING_TIMEOUT_MS);
        status written = write_select(&select, in, from, done, count, err);
        if (written == ERR_LIMIT && count > 1) {
            most = count / 2;
            continue;
        }
        TRY(written);
        const char *sql =
            into == in->copy
                ? sql_format(&work, "INSERT INTO $t ($s) SELECT $s FROM ($s) WHERE $s", into,
                             layout->names, layout->names, select.data, layout->condition)
                : sql_format(&work,
                             done ? "INSERT INTO $t $s"
                                  : "CREATE TABLE $t ENGINE = MergeTree ORDER BY tuple() SETTINGS "
                                    "fsync_after_insert = 1, non_replicated_deduplication_window = "
                                    "0 AS $s",
                             into, select.data);
        TRY(ledger_load(job, sql, err));
        done += count;
    }
    return OK;
}

/* The condition of the DELETE, and the work tables that it reads. */
typedef struct {
    buf condition;
    VECTOR(sql_table) tables;
} dead_rows;

static void add_files(dead_rows *dead, const table_files *files) {
    buf_text(&dead->condition, dead->condition.size ? " OR " : "");
    diff_write_files(&dead->condition, files->items, files->count);
}

static status add_some_rows(const mirror_attempt *in, dead_rows *dead, const source *from,
                            error *err) {
    const char *role = text_format(in->scope, "dead%zu", dead->tables.count);
    sql_table *table = VECTOR_PUSH(in->scope, &dead->tables);
    TRY_ALLOC(role && table, err);
    *table = ledger_table(in->scope, in->book, role, in->id);
    add_files(dead, from->what == DELETED_KEYS ? &from->group->files : from->files);
    buf_text(&dead->condition, from->group ? " AND " : " AND " DIFF_POSITION);
    if (from->group)
        diff_write_key(&dead->condition, from->group);
    sql_append(&dead->condition, " IN $t", table);
    return load(in, from, table, err);
}

static status find_dead_rows(mirror_attempt *in, dead_rows *dead, error *err) {
    const snapshot_diff *diff = &in->diff;
    for (size_t i = 0; i < diff->keys.count; i++) {
        const key_deletes *group = diff->keys.items[i];
        status result =
            add_some_rows(in, dead, &(source){DELETED_KEYS, &group->deletes, group}, err);
        if (result != ERR_UNSUPPORTED) {
            TRY(result);
            continue;
        }
        buf_truncate(&dead->condition, 0);
        TRY(compare(in, diff->before->at, false, err)); /* which has no keys, and ends the loop */
    }
    if (diff->masked.count > 0)
        TRY(add_some_rows(in, dead, &(source){DEAD_POSITIONS, &diff->masked, NULL}, err));
    if (diff->gone.count > 0)
        add_files(dead, &diff->gone);
    return buf_check(&dead->condition, "the DELETE", err);
}

/* The DELETE builds its sets under the server's own profile, whose limits may cut them short. */
static status check_deleted(const mirror_attempt *in, const dead_rows *dead, error *err) {
    const follow_job *job = in->book->job;
    if (dead->tables.count == 0 || job->options->dry_run)
        return OK;
    clickhouse_result left;
    clickhouse_query query = {.sql = sql_format(in->scope, "SELECT 1 FROM $t WHERE $s LIMIT 1",
                                                in->copy, dead->condition.data),
                              .timeout_ms = PLANNING_TIMEOUT_MS,
                              .repeatable = true};
    TRY_ALLOC(pairs_add(in->scope, &query.settings, "apply_deleted_mask", "1") &&
                  pairs_add(in->scope, &query.settings, "use_query_condition_cache", "0"),
              err);
    TRY(clickhouse_run(in->scope, &job->server, &query, &left, err));
    if (left.row_count > 0)
        return FAIL(err, ERR_CONFLICT,
                    "a DELETE left rows behind; look for set_overflow_mode = 'break' in the "
                    "server's default profile");
    return OK;
}

static status delete_rows(mirror_attempt *in, error *err) {
    /* Otherwise a profile could make it return early, or write patch parts, which cannot be cloned.
     */
    static const pair settings[] = {{"enable_lightweight_delete", "1"},
                                    {"lightweight_deletes_sync", "2"},
                                    {"lightweight_delete_mode", "alter_update"}};
    const follow_job *job = in->book->job;
    dead_rows dead = {.condition = buf_make(in->scope, 128 * MIB)};
    TRY(find_dead_rows(in, &dead, err));
    if (dead.condition.size == 0)
        return OK;
    clickhouse_query query = {
        .sql = sql_format(in->scope, "DELETE FROM $t WHERE $s", in->copy, dead.condition.data)};
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        TRY_ALLOC(pairs_add(in->scope, &query.settings, settings[i].key, settings[i].value), err);
    TRY(job_change_with(job, query, err));
    status checked = check_deleted(in, &dead, err);
    for (size_t i = 0; i < dead.tables.count; i++)
        TRY(ledger_drop(job, &dead.tables.items[i], err));
    return checked;
}

/* The DELETE comes first, since a file may have gone and come. */
status mirror_apply(mirror_attempt *in, error *err) {
    TRY(delete_rows(in, err));
    TRY(load(in, &(source){REVIVED_ROWS, &in->diff.revived, NULL}, in->copy, err));
    return load(in, &(source){ALL_ROWS, &in->diff.came, NULL}, in->copy, err);
}
