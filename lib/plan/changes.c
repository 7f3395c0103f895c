/* Plans one step of an incremental read. It finds the snapshots after the cursor, and takes their
 * added files up to the step's bounds. Under `plan = gateway` the gateway serves those. Otherwise
 * the SELECT lists them, or uses the pinned reader, and the step is halved until its text fits.
 * A range of the change feed that has more than appends goes to changes_signed.c instead. */
#include "plan/changes.h"

#include "base/os.h"
#include "base/parallel.h"
#include "clickhouse/sql.h"
#include "clickhouse/statement.h"
#include "clickhouse/types.h"
#include "plan/attach.h"
#include "plan/changes_gateway.h"
#include "plan/changes_pinned.h"
#include "plan/changes_range.h"
#include "plan/changes_signed.h"
#include "plan/scan.h"
#include "rest/features.h"

#include <inttypes.h>

#define MARKER_COLUMN "_iceberg_marker"

/* A step's footers must be read within one lookup's deadline, also on a distant store. */
enum {
    MOST_LISTED_FILES = 2000
};

typedef struct {
    arena *scope;
    client *client;
    const resolved_table *table;
    const changes_request *request;
    manifest_source source;
    bool by_gateway;
    changes_range range;
    table_files *added; /* one per item of the range */
    size_t batch_start;
    buf rows; /* the SELECT, without the marker */
    changes_step *step;
    error *err;
} stepper;

typedef struct {
    int64_t files;
    int64_t bytes;
    int64_t rows;
} tally;

static int64_t saturating_add(int64_t a, int64_t b) {
    return b < 0 ? a : a > INT64_MAX - b ? INT64_MAX : a + b;
}

static tally tally_with(tally sum, const table_file *files, size_t count) {
    for (size_t i = 0; i < count; i++)
        sum = (tally){sum.files + 1, saturating_add(sum.bytes, files[i].file->size),
                      saturating_add(sum.rows, files[i].file->record_count)};
    return sum;
}

static bool within_bounds(const changes_request *request, tally sum) {
    return sum.files <= MOST_LISTED_FILES &&
           (!request->most_files || sum.files <= request->most_files) &&
           (!request->most_bytes || sum.bytes <= request->most_bytes);
}

static file_plan plan_of(const stepper *job, const table_file *files, size_t count,
                         table_files deletes) {
    job->step->file_count = (int64_t)count;
    job->step->row_count = deletes.count > 0 ? ABSENT : tally_with((tally){0}, files, count).rows;
    file_plan plan = {files, count, deletes, .labelled = true, .row_ids = job->request->row_ids};
    for (size_t i = 0; i < deletes.count; i++)
        plan.may_have_equality_deletes |=
            deletes.items[i].file->content == CONTENT_EQUALITY_DELETES;
    return plan;
}

static status write_list(stepper *job, const file_plan *plan) {
    buf_truncate(&job->rows, 0);
    return file_plan_select(&job->rows, &job->source, job->table, plan, job->err);
}

/* `job->err` says why a list would not do, which matters if the pinned reader will not either. */
static status write_pinned(stepper *job, const snapshot *at, const file_plan *plan,
                           pinned_share share) {
    error first = *job->err;
    TRY(clickhouse_check_types(&job->table->schema->columns, job->err));
    buf_truncate(&job->rows, 0);
    status result =
        changes_pinned_select(&job->rows, job->client, job->table, at, plan, share, job->err);
    if (result == ERR_UNSUPPORTED)
        error_advise(job->err, "a file list will not do either: %.400s", first.message);
    return result;
}

static bool list_declined(status result) {
    return result == ERR_UNSUPPORTED || result == ERR_LIMIT;
}

static void end_at(const stepper *job, size_t taken) {
    const snapshot *last = taken ? job->range.items[taken - 1].of : NULL;
    changes_step *step = job->step;
    step->snapshot_id = last ? last->id : job->request->after;
    step->sequence_number = last ? last->sequence_number : job->range.cursor_sequence_number;
    step->snapshots_left = (int64_t)(job->range.count - taken + job->range.beyond);
    step->more = step->snapshots_left > 0 || step->load_pending;
}

static status write_load(stepper *job, const file_plan *plan, bool is_whole) {
    if (job->by_gateway && plan->count > 0) {
        buf_truncate(&job->rows, 0);
        return gateway_load_select(&job->rows, job->client, job->table, job->range.items[0].of,
                                   plan, is_whole, job->err);
    }
    status result = plan->count > MOST_LISTED_FILES
                        ? FAIL(job->err, ERR_LIMIT, "it has more than %d files", MOST_LISTED_FILES)
                        : write_list(job, plan);
    if (!list_declined(result) ||
        (result == ERR_LIMIT && job->request->in_parts && plan->count > 1))
        return result;
    const snapshot *at = job->range.items[0].of;
    if (plan->deletes.count > 0 && plan->count <= MOST_LISTED_FILES) {
        buf_truncate(&job->rows, 0);
        result = changes_pinned_select(&job->rows, job->client, job->table, at, plan,
                                       is_whole ? PINNED_WHOLE : PINNED_LISTED, job->err);
        if (result != ERR_UNSUPPORTED)
            return result;
        file_plan repair = *plan;
        repair.is_repair = true;
        result = write_list(job, &repair);
        if (!list_declined(result) ||
            (result == ERR_LIMIT && job->request->in_parts && plan->count > 1))
            return result;
    }
    return write_pinned(job, at, plan, is_whole ? PINNED_WHOLE : PINNED_LISTED);
}

/* A table with too many files to list is read whole without a look at its manifests. */
static status load_unlisted(stepper *job, const pairs *summary, int64_t files) {
    file_plan plan = plan_of(job, NULL, 0, (table_files){0});
    plan.may_have_equality_deletes = pairs_int(summary, "total-equality-deletes", ABSENT) != 0;
    job->step->file_count = job->step->files_done = files;
    job->step->row_count = summary_exact_records(summary);
    end_at(job, 1);
    if (job->by_gateway)
        return gateway_load_select(&job->rows, job->client, job->table, job->range.items[0].of,
                                   &plan, true, job->err);
    return changes_pinned_select(&job->rows, job->client, job->table, job->range.items[0].of, &plan,
                                 PINNED_WHOLE, job->err);
}

static status first_load(stepper *job) {
    const changes_request *request = job->request;
    pairs summary;
    TRY(snapshot_summary(job->scope, job->range.items[0].of, &summary, job->err));
    int64_t reported = pairs_int(&summary, "total-data-files", ABSENT);
    if (!request->in_parts && reported > MOST_LISTED_FILES)
        return load_unlisted(job, &summary, reported);
    live_files live;
    TRY(live_files_load(job->scope, &job->source, job->table->metadata, job->range.items[0].of,
                        NULL, MANIFEST_NO_STATS, &live, job->err));
    size_t total = live.files.count, done = request->in_parts ? (size_t)request->files_done : 0;
    if (done > total || (done > 0 && !request->until))
        return FAIL(job->err, ERR_INVALID, "the first load cannot go on after file %" PRId64,
                    request->files_done);
    const table_file *files = done < total ? &live.files.items[done] : NULL;
    size_t count = request->in_parts ? 0 : total;
    for (tally sum = {0}; done + count < total; count++)
        if (!within_bounds(request, sum = tally_with(sum, &files[count], 1)) && count > 0)
            break;
    for (;; count /= 2) {
        file_plan plan = plan_of(job, files, count, count > 0 ? live.deletes : (table_files){0});
        status result = write_load(job, &plan, count == total);
        if (result == OK)
            break;
        if (result != ERR_LIMIT || !request->in_parts || count <= 1)
            return result;
    }
    job->step->files_done = (int64_t)(done + count);
    job->step->load_pending = done + count < total;
    end_at(job, 1);
    return OK;
}

static status load_added(void *context, size_t position, arena *scope, error *err) {
    const stepper *job = context;
    size_t index = job->batch_start + position;
    const range_item *item = &job->range.items[index];
    return item->may_add_rows ? added_files_load(scope, &job->source, job->table->metadata,
                                                 item->of, &job->added[index], err)
                              : OK;
}

/* Loads the next few snapshots that may add rows, side by side, and moves `*loaded` past them. */
static status load_batch(stepper *job, size_t *loaded) {
    size_t wanted = 0;
    job->batch_start = *loaded;
    for (; *loaded < job->range.count && wanted < PARALLEL_MOST_THREADS; ++*loaded)
        wanted += job->range.items[*loaded].may_add_rows;
    return parallel_for(job->scope, *loaded - job->batch_start, wanted, load_added, job, job->err);
}

/* Takes snapshots up to the bounds, or until a quarter of the time is gone. */
static status gather(stepper *job, table_files *files, size_t *taken) {
    deadline enough = deadline_in(deadline_left_ms(job->table->store.due) / 4);
    TRY_ALLOC(job->added = NEW_ARRAY(job->scope, table_files, job->range.count), job->err);
    tally sum = {0};
    for (size_t loaded = *taken = 0; *taken < job->range.count; ++*taken) {
        if (*taken == loaded && files->count > 0 && deadline_left_ms(enough) == 0)
            break;
        if (*taken == loaded)
            TRY(load_batch(job, &loaded));
        const table_files *added = &job->added[*taken];
        sum = tally_with(sum, added->items, added->count);
        if (files->count > 0 && added->count > 0 && !within_bounds(job->request, sum))
            break;
        for (size_t i = 0; i < added->count; i++) {
            table_file *slot = VECTOR_PUSH(job->scope, files);
            TRY_ALLOC(slot, job->err);
            *slot = added->items[i];
        }
    }
    return OK;
}

/* The most snapshots that hold at most half of `*count` files, but at least one that holds any. */
static void halve(const stepper *job, size_t *taken, size_t *count) {
    size_t kept = 0, index = 0;
    for (; index < *taken; index++) {
        size_t more = job->added[index].count;
        if (kept > 0 && more > 0 && kept + more > *count / 2)
            break;
        kept += more;
    }
    *taken = index;
    *count = kept;
}

static status next_appends(stepper *job) {
    table_files files = {0};
    size_t taken = 0;
    TRY(gather(job, &files, &taken));
    for (size_t count = files.count;; halve(job, &taken, &count)) {
        end_at(job, taken);
        /* No delete applies: in an appended file's own snapshot, all of them are older. */
        file_plan plan = plan_of(job, files.items, count, (table_files){0});
        if (job->by_gateway && count > 0)
            return gateway_appends_select(&job->rows, job->client, job->table, &plan, job->err);
        status result = write_list(job, &plan);
        if (!list_declined(result) || count == 0)
            return result;
        const snapshot *only = files.items[0].label;
        if (only != files.items[count - 1].label)
            continue;
        result = write_pinned(job, only, &plan, PINNED_LISTED);
        return result == ERR_LIMIT ? write_pinned(job, only, &plan, PINNED_APPENDED) : result;
    }
}

static status write_marker(const stepper *job, buf *out) {
    data_type columns;
    file_plan plan = {.labelled = true, .row_ids = job->request->row_ids};
    TRY(file_plan_columns(job->scope, job->table, &plan, &columns, job->err));
    if (type_child_by_name(&columns, MARKER_COLUMN))
        return FAIL(job->err, ERR_UNSUPPORTED,
                    "it has a column named " MARKER_COLUMN " of its own; rename it");
    const changes_step *step = job->step;
    size_t width = job->table->schema->columns.field_count;
    buf_text(out, ") UNION ALL SELECT ");
    for (size_t i = 0; i < columns.field_count; i++) {
        if (i == width || i == width + 1)
            buf_format(out, "toInt64(%" PRId64 ")",
                       i == width ? step->snapshot_id : step->sequence_number);
        else
            clickhouse_convert(out, "", NULL, &columns.fields[i]);
        buf_text(out, " AS ");
        sql_name(out, columns.fields[i].name);
        buf_text(out, ", ");
    }
    buf_text(out, job->request->with_deletes ? "toInt8(0) AS " SIGN_COLUMN ", " : "");
    bool moves = step->snapshot_id != job->request->after && !step->load_pending;
    buf_format(out, "true AS " MARKER_COLUMN " FROM numbers(%d))", moves);
    return OK;
}

/* Opens a SELECT that casts its subquery's columns back, and closes it in `ending`. */
static status write_reader_types(const stepper *job, buf *out, buf *ending) {
    const data_type *columns = &job->table->schema->columns;
    for (size_t i = 0; i < columns->field_count; i++) {
        const schema_field *column = &columns->fields[i];
        if (!clickhouse_reader_type_differs(column))
            continue;
        buf type = buf_make(job->scope, out->limit);
        clickhouse_reader_type(&type, column);
        /* A plain CAST would keep the zone. */
        sql_append(out, "$s_CAST($n, ", out->size ? ", " : "SELECT * REPLACE (", column->name);
        sql_string_from(out, &type);
        sql_append(out, ") AS $n", column->name);
    }
    if (out->size > 0) {
        buf_text(out, ") FROM (");
        buf_char(ending, ')');
    }
    return buf_check(out, "the SELECT", job->err);
}

static status check_schema(const stepper *job) {
    int64_t id = job->request->schema_id;
    const schema *old = id <= INT32_MAX ? metadata_schema(job->table->metadata, (int32_t)id) : NULL;
    if (!old)
        return FAIL(job->err, ERR_CONFLICT, "it has no schema %" PRId64 "; name a current one", id);
    for (size_t i = 0; i < old->columns.field_count; i++) {
        const schema_field *then = &old->columns.fields[i];
        const schema_field *now = type_child_by_name(&job->table->schema->columns, then->name);
        if (now && now->id != then->id)
            return FAIL(job->err, ERR_CONFLICT,
                        "'%s' is another column than in schema %" PRId64
                        "; create the target again, and read after snapshot 0",
                        now->name, id);
    }
    return OK;
}

static status check_request(const stepper *job) {
    const changes_request *request = job->request;
    if (request->with_deletes && (request->skip_deletes || request->row_ids))
        return FAIL(job->err, ERR_INVALID,
                    "with-deletes goes with neither skip-deletes nor row-ids");
    if (request->net && !request->with_deletes)
        return FAIL(job->err, ERR_INVALID, "the option net needs with-deletes");
    if (request->with_deletes && type_child_by_name(&job->table->schema->columns, SIGN_COLUMN))
        return FAIL(job->err, ERR_UNSUPPORTED,
                    "it has a column named " SIGN_COLUMN " of its own; rename it");
    if (job->table->metadata->format_version < 2)
        return FAIL(job->err, ERR_UNSUPPORTED,
                    "format version 1 has no sequence numbers to keep a cursor by; set the table "
                    "property format-version to 2, then rebuild by reading after snapshot 0");
    return request->checks_schema ? check_schema(job) : OK;
}

/* Sets `*is_signed` for a range of the change feed in which rows may go. */
static status find_range(stepper *job, bool *is_signed) {
    const resolved_table *table = job->table;
    changes_request request = *job->request;
    const snapshot *head = table->snapshot;
    if (request.with_deletes && request.until) /* it may be any snapshot */
        head = metadata_snapshot(table->metadata, request.until);
    status result =
        changes_range_of(job->scope, table->metadata, head, &request, &job->range, job->err);
    if (result != ERR_CONFLICT || !request.with_deletes || request.after == 0)
        return result;
    /* An expired cursor cannot be compared with anything, but an append leads on from it. */
    const snapshot *child = child_of_expired(table, request.after);
    request.until = child ? child->id : 0;
    *is_signed = !child ||
                 changes_range_of(job->scope, table->metadata, head, &request, &job->range,
                                  job->err) != OK ||
                 !job->range.items[0].may_add_rows;
    return OK;
}

static status write_step(stepper *job) {
    static const char all_came[] = "SELECT *, toInt8(1) AS " SIGN_COLUMN " FROM (";
    static const char opening[] = "SELECT * FROM (SELECT *, false AS " MARKER_COLUMN " FROM (";
    const resolved_table *table = job->table;
    const changes_request *request = job->request;
    bool is_signed = false;
    TRY(check_request(job));
    TRY(find_range(job, &is_signed));
    bool adds_sign = request->with_deletes && !is_signed;
    buf sql = job->rows, ending = buf_make(job->scope, SQL_MOST_BYTES);
    buf_text(&ending, " WHERE ");
    write_settings_guard(&ending, table->metadata);
    if (request->reader_types)
        TRY(write_reader_types(job, &sql, &ending));
    TRY(buf_check(&ending, "the SELECT", job->err));
    size_t start = sql.size, needed = start + ending.size + (adds_sign ? sizeof all_came : 0);
    if (request->marker) { /* a trial, to leave it room; the numbers may still grow */
        TRY(write_marker(job, &sql));
        needed += sql.size - start + sizeof opening + 2 * sizeof "-9223372036854775808";
        buf_truncate(&sql, start);
    }
    job->rows.limit -= needed < sql.limit ? needed : sql.limit;
    if (is_signed)
        TRY(changes_signed_step(&job->rows, job->client, table, request, job->step, job->err));
    else
        TRY(request->after == 0 && job->range.count > 0 ? first_load(job) : next_appends(job));
    buf_text(&sql, request->marker ? opening : "");
    buf_text(&sql, adds_sign ? all_came : "");
    buf_slice(&sql, buf_contents(&job->rows));
    buf_text(&sql, adds_sign ? ")" : "");
    if (request->marker)
        TRY(write_marker(job, &sql));
    buf_slice(&sql, buf_contents(&ending));
    return buf_finish(&sql, "the SELECT", &job->step->sql, job->err);
}

status changes_plan(arena *scope, client *from, const resolved_table *table,
                    const changes_request *request, changes_step *out, error *err) {
    *out = (changes_step){0};
    stepper job = {.scope = scope,
                   .client = from,
                   .table = table,
                   .request = request,
                   .source = manifest_source_of(from, table),
                   .by_gateway = configured_plan(from, table->catalog) == PLAN_GATEWAY,
                   .rows = select_buffer(scope, table),
                   .step = out,
                   .err = err};
    TRY_IN(write_step(&job), err, "%s", table->name);
    return OK;
}

status changes_resolve(arena *scope, client *from, slice text, const resolve_options *options,
                       const changes_request *request, resolved_table *out, error *err) {
    resolve_options lookup = *options;
    lookup.began_us = lookup.began_us ? lookup.began_us : os->monotonic_us();
    TRY(resolve_text(scope, from, text, &lookup, out, err));
    TRY_IN(catalog_require(out->catalog, FEATURE_CHANGES, err), err, "%s", out->name);
    const snapshot *head = out->snapshot;
    int64_t after = request->after;
    /* The feed reads the cursor's own snapshot too, even if the table is empty now. */
    bool is_near = head ? after == 0 || after == head->id ||
                              (after == head->parent_id && !request->with_deletes)
                        : after == 0 || !request->with_deletes;
    if (lookup.all_snapshots ||
        (is_near && (!head || request->until == 0 || request->until == head->id)))
        return OK;
    lookup.all_snapshots = true;
    return resolve_text(scope, from, text, &lookup, out, err);
}
