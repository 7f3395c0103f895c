/* Finds the route from the cursor to the head: back to their common ancestor after a rollback, and
 * then forward. Compactions cut the route into runs, and are left out. Only the two ends of a run
 * are compared, so a row that came and went within it costs nothing. */
#include "plan/changes_signed.h"

#include "base/trace.h"
#include "clickhouse/statement.h"
#include "clickhouse/types.h"
#include "plan/diff_select.h"
#include "plan/file_deletes.h"

#include <inttypes.h>

/* Each run is a few more reader calls for ClickHouse to analyse. */
enum {
    MOST_RUNS = 8
};

typedef struct {
    const snapshot *to; /* NULL for an empty table */
    bool keeps_rows;    /* it makes or undoes a compaction */
} hop;

typedef struct {
    arena *scope;
    client *client;
    const resolved_table *table;
    const changes_request *request;
    const snapshot *start;
    VECTOR(hop) route;
    const char *names; /* of the table's columns, as a list in SQL */
    buf *out;
    size_t branches; /* of the UNION ALL, so far */
    int64_t files;
    int64_t bytes;
    error *err;
} feed;

/* The route. */

const snapshot *child_of_expired(const resolved_table *table, int64_t cursor) {
    const table_metadata *history = table->metadata;
    const snapshot *at = metadata_snapshot(history, cursor) ? NULL : table->snapshot;
    for (size_t left = history->snapshot_count; at && at->parent_id != cursor; left--)
        at = left > 0 ? metadata_snapshot(history, at->parent_id) : NULL;
    return at;
}

static status is_compaction(const snapshot *of, bool *answer, error *err) {
    SCRATCH(work);
    pairs summary;
    TRY(snapshot_summary(&work, of, &summary, err));
    *answer = text_equal(pairs_get(&summary, "operation"), "replace");
    return OK;
}

/* `changed` is the snapshot that the hop makes or undoes, or NULL for a leap. */
static status add_hop(feed *in, const snapshot *to, const snapshot *changed) {
    hop *slot = VECTOR_PUSH(in->scope, &in->route);
    TRY_ALLOC(slot, in->err);
    *slot = (hop){.to = to};
    return changed ? is_compaction(changed, &slot->keeps_rows, in->err) : OK;
}

static status find_start(feed *in) {
    int64_t cursor = in->request->after;
    const snapshot *child = child_of_expired(in->table, cursor);
    bool has_same_rows = false;
    if (child)
        TRY(is_compaction(child, &has_same_rows, in->err));
    in->start = has_same_rows ? child : metadata_snapshot(in->table->metadata, cursor);
    if (in->start)
        return OK;
    return FAIL(in->err, ERR_CONFLICT,
                "snapshot %" PRId64 " has expired, or the table was re-created, so the rows that "
                "went since cannot be read; to rebuild, empty the target and read again after "
                "snapshot 0",
                cursor);
}

static status find_route(feed *in, const snapshot *end) {
    const table_metadata *history = in->table->metadata;
    /* Where each snapshot is among the end's ancestors, from 1. A second visit ends a cycle. */
    size_t *ranks = NEW_ARRAY(in->scope, size_t, history->snapshot_count), count = 0;
    const snapshot **line = NEW_ARRAY(in->scope, const snapshot *, history->snapshot_count);
    TRY_ALLOC(ranks && line, in->err);
    for (const snapshot *at = end; at && !ranks[at - history->snapshots];
         at = metadata_snapshot(history, at->parent_id)) {
        line[count++] = at;
        ranks[at - history->snapshots] = count;
    }
    const snapshot *at = in->start;
    while (!ranks[at - history->snapshots]) {
        const snapshot *parent = metadata_snapshot(history, at->parent_id);
        if (!parent || in->route.count == history->snapshot_count) { /* no common ancestor */
            in->route.count = 0;
            return add_hop(in, end, NULL);
        }
        TRY(add_hop(in, parent, at));
        at = parent;
    }
    for (size_t i = ranks[at - history->snapshots] - 1; i-- > 0;)
        TRY(add_hop(in, line[i], line[i]));
    return OK;
}

static const snapshot *after_hops(const feed *in, size_t count) {
    return count ? in->route.items[count - 1].to : in->start;
}

/* The first hop from `first` on, and before `end`, that is not of the given kind. */
static size_t skip(const feed *in, size_t first, size_t end, bool keeps_rows) {
    while (first < end && in->route.items[first].keeps_rows == keeps_rows)
        first++;
    return first;
}

/* The SELECT. */

static void open_branch(feed *in, int64_t sign, const table_files *files) {
    sql_append(in->out, "$sSELECT $s, toInt8($i) AS " SIGN_COLUMN " FROM (",
               in->branches++ ? " UNION ALL " : "", in->names, sign);
    for (size_t i = 0; i < files->count; i++) {
        in->files++;
        if (__builtin_add_overflow(in->bytes, files->items[i].file->size, &in->bytes))
            in->bytes = INT64_MAX;
    }
}

/* All the rows that `own` has in these files, or with `other`, those that it lacks. */
static status write_files(feed *in, int64_t sign, snapshot_rows *own, snapshot_rows *other,
                          const table_files *files) {
    if (files->count == 0)
        return OK;
    open_branch(in, sign, files);
    TRY(other ? diff_select_rows(in->out, own, other, files->items, files->count, in->err)
              : snapshot_rows_select(in->out, own, files->items, files->count, false, in->err));
    buf_char(in->out, ')');
    return OK;
}

static status write_keyed(feed *in, const snapshot_diff *diff) {
    if (diff->keyed.count == 0)
        return OK;
    open_branch(in, -1, &diff->keyed);
    buf_text(in->out, "SELECT * FROM (");
    TRY(snapshot_rows_select(in->out, diff->before, diff->keyed.items, diff->keyed.count, true,
                             in->err));
    for (size_t i = 0; i < diff->keys.count; i++) {
        const key_deletes *group = diff->keys.items[i];
        buf_text(in->out, i ? " OR " : ") WHERE ");
        diff_write_files(in->out, group->files.items, group->files.count);
        buf_text(in->out, " AND ");
        diff_write_key(in->out, group);
        buf_text(in->out, " IN (");
        TRY(diff_select_keys(in->out, diff, group, 0, group->deletes.count, in->err));
        buf_char(in->out, ')');
    }
    buf_text(in->out, WHOLE_SETS ")");
    return OK;
}

typedef enum {
    BY_KEY,
    BY_POSITION,
    BY_SNAPSHOT /* every row goes and comes again; for changes whose files no query can name */
} comparison;

static status write_run(feed *in, const snapshot *before, const snapshot *after, comparison how) {
    SCRATCH(work);
    snapshot_diff diff;
    diff_options options = {.key_columns = how == BY_KEY ? &in->table->schema->columns : NULL};
    TRY(snapshot_diff_of(&work, in->client, in->table, before, after, &options, &diff, in->err));
    for (int64_t sign = -1; how == BY_SNAPSHOT && sign <= 1; sign += 2) {
        const snapshot_rows *side = sign < 0 ? diff.before : diff.after;
        open_branch(in, sign, &side->live.files);
        TRY(snapshot_rows_select_all(in->out, side, in->err));
        buf_char(in->out, ')');
    }
    if (how == BY_SNAPSHOT)
        return OK;
    TRY(write_files(in, -1, diff.before, NULL, &diff.gone));
    TRY(write_files(in, -1, diff.before, diff.after, &diff.masked));
    TRY(write_keyed(in, &diff));
    TRY(write_files(in, 1, diff.after, diff.before, &diff.revived));
    return write_files(in, 1, diff.after, NULL, &diff.came);
}

static status write_hops(feed *in, size_t count, comparison how) {
    const snapshot *end = after_hops(in, count);
    bool nets = in->request->net || how == BY_SNAPSHOT;
    buf_truncate(in->out, 0);
    in->branches = 0;
    in->files = in->bytes = 0;
    sql_append(in->out,
               "SELECT $s, toInt64($i) AS _iceberg_snapshot_id, toInt64($i) AS "
               "_iceberg_sequence_number, ",
               in->names, end ? end->id : 0, end ? end->sequence_number : 0);
    if (nets)
        sql_append(in->out,
                   "toInt8(sign(_iceberg_net)) AS " SIGN_COLUMN " FROM (SELECT $s, sum(" SIGN_COLUMN
                   ") AS _iceberg_net FROM (",
                   in->names);
    else
        buf_text(in->out, SIGN_COLUMN " FROM (");
    for (size_t first = 0; (first = skip(in, first, count, true)) < count;) {
        size_t last = skip(in, first, count, false);
        TRY(write_run(in, after_hops(in, first), after_hops(in, last), how));
        first = last;
    }
    if (in->branches == 0) {
        open_branch(in, 1, &(table_files){0});
        clickhouse_empty_select(in->out, &in->table->schema->columns);
        buf_char(in->out, ')');
    }
    if (nets)
        sql_append(in->out,
                   ") GROUP BY $s" WHOLE_SETS
                   ") ARRAY JOIN range(abs(_iceberg_net)) AS _iceberg_repeat",
                   in->names);
    else
        buf_char(in->out, ')');
    return buf_check(in->out, "the SELECT", in->err);
}

static bool exceeds_bounds(const feed *in) {
    const changes_request *request = in->request;
    return (request->most_files && in->files > request->most_files) ||
           (request->most_bytes && in->bytes > request->most_bytes);
}

/* Halves the hops until they fit. One that changes rows is always taken. */
static status write_most_hops(feed *in, size_t *taken) {
    size_t all = in->route.count, first = skip(in, 0, all, true), count = first;
    for (int runs = 0; runs < MOST_RUNS; runs++)
        count = skip(in, skip(in, count, all, false), all, true);
    for (;; count = first + (count - first) / 2) {
        bool is_least = count <= first + 1;
        *taken = skip(in, count, all, true);
        status result = write_hops(in, *taken, BY_KEY);
        if (result == ERR_UNSUPPORTED || (result == ERR_LIMIT && is_least))
            result = write_hops(in, *taken, BY_POSITION);
        if (result == ERR_LIMIT && is_least) {
            TRACE("plan", "%s: comparing whole snapshots, since %s", in->table->name,
                  in->err->message);
            return write_hops(in, *taken, BY_SNAPSHOT);
        }
        if (is_least || (result != ERR_LIMIT && (result != OK || !exceeds_bounds(in))))
            return result;
    }
}

status changes_signed_step(buf *out, client *from, const resolved_table *table,
                           const changes_request *request, changes_step *step, error *err) {
    SCRATCH(scope);
    feed in = {&scope, from, table, request, .out = out, .err = err};
    const snapshot *end =
        request->until ? metadata_snapshot(table->metadata, request->until) : table->snapshot;
    if (request->until && !end)
        return FAIL(err, ERR_CONFLICT, "snapshot %" PRId64 " is not in the retained history",
                    request->until);
    TRY(clickhouse_check_types(&table->schema->columns, err));
    TRY(find_start(&in));
    TRY(find_route(&in, end));
    buf names = buf_make(&scope, out->limit);
    clickhouse_names(&names, &table->schema->columns);
    TRY(buf_finish(&names, "the SELECT", &in.names, err));
    size_t taken = 0;
    TRY(write_most_hops(&in, &taken));
    const snapshot *last = after_hops(&in, taken);
    *step = (changes_step){.snapshot_id = last ? last->id : 0,
                           .sequence_number = last ? last->sequence_number : 0,
                           .more = taken < in.route.count,
                           .file_count = in.files,
                           .row_count = in.files ? ABSENT : 0,
                           .snapshots_left = (int64_t)(in.route.count - taken)};
    return OK;
}
