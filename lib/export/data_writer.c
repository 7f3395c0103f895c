/* Enforces E1 (Whole rows): files are handed back only if their footers hold, partition by
 * partition, as many rows as another query counted. A setting or a proxy can cut a result short and
 * still leave a valid file.
 *
 * A row group cannot be made to end where a partition does, so each partition takes a query. They
 * must all see the same rows, so the SELECT is run once, into a temporary table that is ordered by
 * partition. That belongs to a session, which runs one query at a time; meanwhile other threads
 * upload what earlier queries gave. */
#include "export/data_writer.h"

#include "base/parallel.h"
#include "base/random.h"
#include "base/trace.h"
#include "clickhouse/statement.h"
#include "clickhouse/types.h"
#include "export/partitions.h"

#include <inttypes.h>

#define STAGED "_icefence_rows"
#define BLOCK "_icefence_block"

enum {
    THREADS = 4,
    BLOCK_ROWS = 65536,
    /* A partition with more than this many files' worth of uncompressed rows takes several
     * queries, which bounds the spool. */
    FILES_PER_QUERY = 16,
    SIZE_CELLS = 3,
    SESSION_IS_LOCKED = 373,
    CLOSE_TIMEOUT_MS = 10 * 1000,
};

/* With a profile's values for the first three, the rows would change on their way. */
static const pair exact_rows[] = {
    {"cast_keep_nullable", "0"},
    {"data_type_default_nullable", "0"},
    {"flatten_nested", "0"},
    {"allow_suspicious_fixed_string_types", "1"},
};

/* No merges, which would be wasted, and so no limit on parts; and no block taken for a repeat. */
static const char staged_settings[] =
    "max_bytes_to_merge_at_max_space_in_pool = 0, parts_to_delay_insert = 1000000, "
    "parts_to_throw_insert = 1000000, non_replicated_deduplication_window = 0";

/* What one query reads: a partition, or a range of its blocks. */
typedef struct {
    const counted_partition *partition;
    const char *condition;
    int64_t rows; /* that it gave */
} piece;

typedef struct {
    const write_request *request;
    arena *scope;
    file_maker maker;
    partitioning how;
    pairs settings;
    pthread_mutex_t session;
    const char *from;
    const char *named;
    const char *order;
    VECTOR(piece) pieces;
} writer;

static status check_rows(int64_t counted, int64_t returned, error *err) {
    if (returned != counted)
        return FAIL(err, ERR_MALFORMED,
                    "ClickHouse counted %" PRId64 " rows but returned %" PRId64 ", so nothing is "
                    "committed; look for a limit in the user's profile, or in a proxy",
                    counted, returned);
    return OK;
}

/* A server may release a session a moment after its reply. */
static status run(arena *scope, writer *self, clickhouse_query query, clickhouse_result *out,
                  error *err) {
    query.settings = self->settings;
    query.timeout_ms = query.timeout_ms ? query.timeout_ms : self->request->timeout_ms;
    status result = OK;
    pthread_mutex_lock(&self->session);
    deadline due = deadline_in(CLOSE_TIMEOUT_MS / 2);
    for (int attempt = 0;; attempt++) {
        result = clickhouse_run(scope, self->request->server, &query, out, err);
        if (out->exception_code != SESSION_IS_LOCKED ||
            !sleep_before(due, backoff_ms(attempt, 2, 500)))
            break;
    }
    pthread_mutex_unlock(&self->session);
    return result;
}

static status stage(writer *self, error *err) {
    arena *scope = self->scope;
    TRY_ALLOC(pairs_set(scope, &self->settings, "session_id", text_copy(scope, uuid_v4().text)) &&
                  pairs_set(scope, &self->settings, "session_timeout", "3600"),
              err);
    buf sql = buf_make(scope, SIZE_MAX / 4);
    sql_append(&sql,
               "CREATE TEMPORARY TABLE " STAGED " ENGINE = MergeTree ORDER BY ($s) SETTINGS $s "
               "AS SELECT $stoUInt32(intDiv(rowNumberInAllBlocks(), $i)) AS " BLOCK ", * FROM $s",
               self->how.key_names, staged_settings, self->how.key_columns, (int64_t)BLOCK_ROWS,
               self->from);
    clickhouse_query query = {0};
    clickhouse_result reply;
    TRY(buf_finish(&sql, "the SELECT", &query.sql, err));
    self->from = STAGED;
    return run(scope, self, query, &reply, err);
}

/* If this fails, the table ends with the session's timeout. */
static void unstage(writer *self) {
    error ignored;
    clickhouse_result reply;
    clickhouse_query drop = {.sql = "DROP TEMPORARY TABLE IF EXISTS " STAGED,
                             .timeout_ms = CLOSE_TIMEOUT_MS};
    if (pairs_set(self->scope, &self->settings, "close_session", "1"))
        (void)run(self->scope, self, drop, &reply, &ignored);
}

/* `cells` are its first and last block, and the bytes of an average row. */
static status add_pieces(writer *self, const counted_partition *partition, const char *const *cells,
                         error *err) {
    int64_t numbers[SIZE_CELLS] = {0};
    for (size_t i = 0; cells && i < COUNT_OF(numbers); i++)
        if (!slice_to_int64(slice_of(cells[i]), &numbers[i]) || numbers[i] < 0 ||
            numbers[i] > UINT32_MAX)
            return FAIL(err, ERR_MALFORMED, "ClickHouse did not answer with a partition's size");
    int64_t first = numbers[0], blocks = numbers[1] - first + 1;
    double wanted = 1 + (double)partition->rows * (double)numbers[2] /
                            (double)self->maker.target_bytes / FILES_PER_QUERY;
    int64_t parts = wanted < (double)blocks ? (int64_t)wanted : blocks;
    for (int64_t i = 0; i < parts; i++) {
        piece *next = VECTOR_PUSH(self->scope, &self->pieces);
        TRY_ALLOC(next, err);
        *next = (piece){.partition = partition, .condition = partition->condition};
        if (parts > 1)
            next->condition = sql_format(self->scope, "$s AND " BLOCK " >= $i AND " BLOCK " < $i",
                                         partition->condition, first + blocks * i / parts,
                                         first + blocks * (i + 1) / parts);
        TRY_ALLOC(next->condition, err);
    }
    return OK;
}

/* Gives the rows of partitions_query, which have `more_cells` at their end. */
static status count(writer *self, const char *more, size_t more_cells, clickhouse_result *reply,
                    error *err) {
    clickhouse_query query = {.sql = partitions_query(self->scope, &self->how, self->from, more),
                              .repeatable = true};
    TRY(run(self->scope, self, query, reply, err));
    if (reply->row_count > WRITE_MOST_PARTITIONS)
        return FAIL(err, ERR_LIMIT,
                    "the rows fall in more than %d partitions; write fewer at a time, or partition "
                    "the table more coarsely",
                    WRITE_MOST_PARTITIONS);
    if (reply->row_count ? reply->column_count != partitions_cell_count(&self->how) + more_cells
                         : !self->how.keys.count)
        return FAIL(err, ERR_MALFORMED, "ClickHouse did not answer with a count of rows");
    return OK;
}

static status plan_one_partition(writer *self, const partition_spec *spec, error *err) {
    const write_request *request = self->request;
    counted_partition *only = NEW(self->scope, counted_partition);
    TRY_ALLOC(only, err);
    *only = (counted_partition){"1", request->expected_rows, {.without_nan = request->without_nan}};
    if (!request->counted) {
        clickhouse_result reply;
        TRY(count(self, "", 0, &reply, err));
        TRY(partition_parse(self->scope, &self->how, reply.cells.items, only, err));
    }
    only->facts.partition = request->partition;
    only->facts.partition_count = spec->field_count;
    self->maker.total_rows = only->rows;
    return add_pieces(self, only, NULL, err);
}

/* The list of partitions is a result like any other, and could be cut short too. */
static status check_total(writer *self, error *err) {
    clickhouse_query query = {.sql = "SELECT count() FROM " STAGED, .repeatable = true};
    clickhouse_result reply;
    int64_t rows = ABSENT;
    TRY(run(self->scope, self, query, &reply, err));
    if (reply.cells.count != 1 || !slice_to_int64(slice_of(reply.cells.items[0]), &rows))
        return FAIL(err, ERR_MALFORMED, "ClickHouse did not answer with a count of rows");
    return check_rows(rows, self->maker.total_rows, err);
}

static status plan_partitions(writer *self, error *err) {
    static const char sizes[] = ", min(" BLOCK "), max(" BLOCK "), (SELECT toUInt32(avgOrDefault("
                                "byteSize(*))) FROM (SELECT * FROM " STAGED " LIMIT 8192))";
    clickhouse_result reply;
    TRY(stage(self, err));
    TRY(count(self, sizes, SIZE_CELLS, &reply, err));
    counted_partition *all = NEW_ARRAY(self->scope, counted_partition, reply.row_count + 1);
    TRY_ALLOC(all, err);
    for (size_t i = 0; i < reply.row_count; i++) {
        const char *const *cells = &reply.cells.items[i * reply.column_count];
        TRY(partition_parse(self->scope, &self->how, cells, &all[i], err));
        self->maker.total_rows += all[i].rows;
        if (all[i].rows > 0)
            TRY(add_pieces(self, &all[i], cells + reply.column_count - SIZE_CELLS, err));
    }
    return check_total(self, err);
}

static status write_piece(void *context, size_t index, arena *kept, error *err) {
    (void)kept;
    writer *self = context;
    piece *each = &self->pieces.items[index];
    SCRATCH(scope);
    spool parquet;
    TRY(spool_open(&scope, self->request->client, &parquet, err));
    byte_sink sink = spool_sink(&parquet);
    buf sql = buf_make(&scope, SIZE_MAX / 4);
    sql_append(&sql, "SELECT $s FROM $s WHERE $s$s", self->named, self->from, each->condition,
               self->order);
    clickhouse_query query = {.parquet = &sink, .repeatable = true};
    clickhouse_result reply;
    TRY(buf_finish(&sql, "the SELECT", &query.sql, err));
    TRY(run(&scope, self, query, &reply, err));
    return file_maker_store(&self->maker, &parquet, &each->partition->facts, &each->rows, err);
}

static status check_counts(const writer *self, error *err) {
    for (size_t i = 0; i < self->pieces.count;) {
        const counted_partition *partition = self->pieces.items[i].partition;
        int64_t rows = 0;
        for (; i < self->pieces.count && self->pieces.items[i].partition == partition; i++)
            rows += self->pieces.items[i].rows;
        TRY(check_rows(partition->rows, rows, err));
    }
    return OK;
}

static status write_all(writer *self, const partition_spec *spec, error *err) {
    TRY(self->request->one_partition ? plan_one_partition(self, spec, err)
                                     : plan_partitions(self, err));
    TRACE("export", "%" PRId64 " rows take %zu queries", self->maker.total_rows,
          self->pieces.count);
    TRY(parallel_for(self->scope, self->pieces.count, THREADS, write_piece, self, err));
    return check_counts(self, err);
}

static status prepare(writer *self, const partition_spec *spec, error *err) {
    static const partition_spec no_fields = {0};
    arena *scope = self->scope;
    const write_request *request = self->request;
    const data_type *columns = self->maker.columns;
    TRY(clickhouse_check_types(columns, err));
    TRY(partitioning_of(scope, columns, request->one_partition ? &no_fields : spec, &self->how,
                        err));
    TRY(row_sql_order(scope, request->table->metadata, columns, &self->order,
                      &self->maker.sort_order_id, err));
    buf from = buf_make(scope, SIZE_MAX / 4), named = buf_make(scope, SIZE_MAX / 4);
    buf_char(&from, '(');
    row_sql_numbered(&from, columns, request->select);
    buf_char(&from, ')');
    row_sql_named(&named, columns);
    TRY(buf_finish(&from, "the SELECT", &self->from, err));
    TRY(buf_finish(&named, "the list of columns", &self->named, err));
    for (size_t i = 0; i < COUNT_OF(exact_rows); i++)
        TRY_ALLOC(pairs_add(scope, &self->settings, exact_rows[i].key, exact_rows[i].value), err);
    TRY_ALLOC(pairs_merge(scope, &self->settings, &self->maker.settings) &&
                  pairs_merge(scope, &self->settings, &request->settings),
              err);
    return OK;
}

status write_data_files(arena *scope, const write_request *request, written_files *out,
                        error *err) {
    const table_metadata *table = request->table->metadata;
    const partition_spec *spec = request->spec ? request->spec : table->default_spec;
    *out = (written_files){.table_uuid = text_copy(scope, table->uuid),
                           .schema_id = table->current_schema->id,
                           .spec_id = spec->id,
                           .seen_in_store = request->dry_run};
    TRY_ALLOC(out->table_uuid, err);
    SCRATCH(work);
    writer self = {.request = request, .scope = &work, .session = PTHREAD_MUTEX_INITIALIZER};
    TRY(file_maker_open(&self.maker, scope, request, out, err));
    TRY(prepare(&self, spec, err));
    status result = write_all(&self, spec, err);
    if (!request->one_partition)
        unstage(&self);
    if (result != OK) {
        written_files_discard(out, &request->table->store);
        *out = (written_files){0};
    }
    return result;
}
