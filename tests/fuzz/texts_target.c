/* The smaller parsers: of replies, of short texts and of state files. The first byte picks one. */
#include "offline.h"
#include "targets.h"

#include "api/open.h"
#include "base/url.h"
#include "cli/setup/formats.h"
#include "clickhouse/column_list.h"
#include "commit/journal.h"
#include "iceberg/layout_text.h"
#include "ingest/batch_id.h"
#include "ingest/pattern.h"
#include "manage/columns.h"
#include "plan/changes.h"
#include "rest/table_reply.h"
#include "server/principals.h"
#include "table/mark_file.h"

#include <fnmatch.h>

static status open_client(arena *scope, client **out, error *err) {
    return client_open_text(scope,
                            "[icefence]\nstate-dir = /state\n"
                            "[catalog.default]\nuri = http://127.0.0.1:1\ntoken = t\n",
                            out, err);
}

/* The config reply, a form feed, and the table reply. */
static status table_replies(arena *scope, slice input, error *err) {
    client *opened = NULL;
    table_reply reply;
    go_offline((slice){0}, take_until(&input, '\f'));
    TRY(open_client(scope, &opened, err));
    catalog *from = opened->catalogs.items[0];
    const catalog_config *served = NULL;
    TRY(catalog_get_config(scope, from, deadline_in(1000), &served, err));
    REQUIRE(catalog_trusts(from, served->base_url) && served->idempotency_lifetime_ms >= 0);
    slice body = input.size ? input : buf_contents(&(buf){0});
    TRY(table_reply_parse(scope, from, body, deadline_in(1000), &reply, err));
    /* R7: our keys and ClickHouse's go only where the config says. */
    const char *endpoints[] = {reply.store.services[STORE_S3].endpoint,
                               reply.store.services[STORE_GCS].endpoint,
                               reply.engine_store.endpoint};
    storage own = storage_from_properties(NULL);
    for (size_t i = 0; i < COUNT_OF(endpoints); i++)
        REQUIRE(!endpoints[i] || text_equal(endpoints[i], own.services[STORE_S3].endpoint) ||
                catalog_trusts(from, endpoints[i]));
    return OK;
}

/* The config reply, and then the pages. */
static status table_listing(arena *scope, slice input, error *err) {
    client *opened = NULL;
    table_ref parent;
    table_id_list tables;
    go_offline((slice){0}, input);
    TRY(open_client(scope, &opened, err));
    TRY(namespace_ref_parse(scope, slice_of("a.b"), &parent, err));
    TRY(catalog_list_tables(scope, opened->catalogs.items[0], &parent.id, deadline_in(1000),
                            &tables, err));
    for (size_t i = 0; i < tables.count; i++)
        REQUIRE(tables.items[i].name && tables.items[i].levels.count > 0);
    return OK;
}

static status expand(arena *scope, const location *pattern, slice pages, location_list *files,
                     error *err) {
    storage store = {.services[STORE_S3].endpoint = "http://127.0.0.1:1", .due = deadline_in(1000)};
    go_offline((slice){0}, pages);
    TRY(location_parse_list(scope, "s3://b", &store.allowed, err));
    return pattern_expand(scope, &store, pattern, files, err);
}

static status s3_listing(arena *scope, slice input, error *err) {
    location pattern;
    location_list files = {0};
    TRY(location_parse(scope, "s3://b/t/**", &pattern, err));
    TRY(expand(scope, &pattern, input, &files, err));
    for (size_t i = 0; i < files.count; i++)
        REQUIRE(text_starts_with(files.items[i].uri, "s3://b/t/") &&
                !strstr(files.items[i].uri, "/../"));
    return OK;
}

static bool means_the_same_to_fnmatch(const char *pattern, const char *name) {
    for (; *name; name++)
        if (*name & 0x80)
            return false;
    return strpbrk(pattern, "*?") && !strstr(pattern, "**") && !strchr(pattern, '[');
}

/* A pattern, and on the next line the only file that there is. */
static status file_pattern(arena *scope, slice input, error *err) {
    location pattern, file;
    location_list files = {0};
    TRY(location_parse(scope, slice_copy(scope, take_until(&input, '\n')), &pattern, err));
    TRY(location_parse(scope, slice_copy(scope, input), &file, err));
    if (!text_starts_with(file.uri, "s3://b/") || !text_starts_with(pattern.uri, "s3://b/"))
        return OK;
    buf page = buf_make(scope, MIB);
    buf_text(&page, "<ListBucketResult><EncodingType>url</EncodingType><Contents><Key>");
    url_encode(&page, slice_of(file.uri + strlen("s3://b/")));
    buf_text(&page, "</Key><LastModified>2026-01-01T00:00:00Z</LastModified></Contents>"
                    "</ListBucketResult>");
    status result = expand(scope, &pattern, buf_contents(&page), &files, err);
    if (means_the_same_to_fnmatch(pattern.uri, file.uri))
        REQUIRE((result == OK) ==
                (fnmatch(pattern.uri, file.uri, FNM_PATHNAME | FNM_PERIOD | FNM_NOESCAPE) == 0));
    return result;
}

static status result_rows(arena *scope, slice input, error *err) {
    clickhouse_server server = {
        .name = "c", .url = "http://127.0.0.1:1", .user = "u", .password = "pw", .timeout_ms = 1};
    clickhouse_result rows;
    go_offline((slice){0}, input);
    TRY(clickhouse_run(scope, &server, &(clickhouse_query){.sql = "SELECT 1"}, &rows, err));
    REQUIRE(rows.cells.count == rows.row_count * rows.column_count);
    for (size_t i = 0; i < rows.cells.count; i++)
        REQUIRE(slice_of(rows.cells.items[i]).size < input.size);
    return OK;
}

/* A batch id, and on the next line the stored mark of the writer w. */
static status batch(arena *scope, slice input, error *err) {
    batch_id id, again;
    TRY(batch_id_parse(scope, take_until(&input, '\n'), &id, err));
    if (!id.text)
        return OK;
    REQUIRE(batch_id_parse(scope, slice_of(id.text), &again, err) == OK &&
            text_equal(id.text, again.text) && id.number == again.number);

    table_metadata table = *sample_table();
    table.properties = (pairs){0};
    TRY_ALLOC(!input.size || pairs_add(scope, &table.properties, "icefence.writer.w@main",
                                       slice_copy(scope, input)),
              err);
    batch_ledger ledger = {.scope = scope, .table = &table, .branch = "main"}, next = ledger;
    batch_history found;
    digest files = {0};
    pairs summary = {0}, written = {0};
    TRY(ledger_find(&ledger, &id, &files, &found, err));
    if (found.standing != BATCH_UNSEEN || !id.writer)
        return OK;
    /* W6: the mark that a commit writes keeps the batch from landing again. */
    TRY(ledger_add(&ledger, &id, &files, err));
    TRY(ledger_write(&ledger, 3, &summary, &written, err));
    table.properties = written;
    REQUIRE(ledger_find(&next, &id, &files, &found, err) == OK && found.standing == BATCH_SEEN &&
            found.snapshot_id == 3);
    return OK;
}

static status changes_options(arena *scope, slice input, error *err) {
    (void)scope;
    changes_request request = {0};
    TRY(changes_options_parse(input, &request, err));
    REQUIRE(request.most_files >= 0 && request.most_bytes >= 0);
    return OK;
}

static status java_properties(arena *scope, slice input, error *err) {
    pairs found = {0};
    TRY(read_properties(scope, input, &found, err));
    for (size_t i = 0; i < found.count; i++)
        REQUIRE(utf8_valid(slice_of(found.items[i].key)) &&
                utf8_valid(slice_of(found.items[i].value)));
    return OK;
}

static status yaml_keys(arena *scope, slice input, error *err) {
    pairs found = {0};
    TRY(read_yaml(scope, input, &found, err));
    REQUIRE(found.count <= IMPORT_MOST_KEYS);
    return OK;
}

static status credentials_file(arena *scope, slice input, error *err) {
    principal_list found;
    return principals_parse(scope, input, &found, err);
}

/* The reply to a login, and then the config reply. */
static status token_reply(arena *scope, slice input, error *err) {
    client *opened = NULL;
    const catalog_config *served = NULL;
    go_offline((slice){0}, input);
    TRY(client_open_text(scope,
                         "[icefence]\nstate-dir = /state\n"
                         "[catalog.default]\nuri = http://127.0.0.1:1\ncredential = a:b\n",
                         &opened, err));
    return catalog_get_config(scope, opened->catalogs.items[0], deadline_in(1000), &served, err);
}

static status journal_file(arena *scope, slice input, error *err) {
    map files = {0};
    journal_entries entries;
    go_offline(input, (slice){0});
    TRY(journal_list(scope, "/state", &entries, err));
    for (size_t i = 0; i < entries.count; i++) {
        const commit_attempt *each = &entries.items[i].attempt;
        REQUIRE(each->table ? each->table_uuid && each->branch && each->request
                            : each->written.count == 0);
    }
    return journal_unsettled_files(scope, "/state", &files, err);
}

/* The record alone, since no mutation gets past the header's checksum. */
static status journal_record(arena *scope, slice input, error *err) {
    digest sum;
    TRY_ALLOC(sha256(input, &sum), err);
    buf file = buf_make(scope, MIB);
    buf_format(&file, "icefence-journal 1 s %10zu %s\n", input.size, digest_hex(&sum).text);
    buf_slice(&file, input);
    return journal_file(scope, buf_contents(&file), err);
}

static status stored_mark(arena *scope, slice input, error *err) {
    mark_file file = {.path = "/state/marks/m.json", .table = "c:n.t"};
    const mark *seen = NULL;
    mark next;
    go_offline(input, (slice){0});
    TRY(open_client(scope, &file.owner, err));
    TRY(mark_file_read(scope, &file, &seen, err));
    const fingerprint log[] = {fingerprint_of("s3://b/1"), fingerprint_of("s3://b/2")};
    table_state state = {"u", "s3://b/3", 7, log, COUNT_OF(log)};
    state_order order = mark_compare(seen, &state, err);
    if (order != STATE_NEWER && order != STATE_UNORDERED)
        return OK;
    TRY(mark_advance(scope, seen, &state, &next, err));
    REQUIRE(mark_compare(&next, &state, err) == STATE_SAME);
    return OK;
}

/* The lines are a column list, a partitioning, a sort order, and an edit of each kind. */
static status definition(arena *scope, slice input, error *err) {
    text_list lines = {0};
    data_type columns, edited;
    int32_t last_id = 0;
    TRY_ALLOC(text_split(scope, slice_copy(scope, input), '\n', &lines), err);
    if (lines.count < 3)
        return OK;
    TRY(clickhouse_columns_parse(scope, lines.items[0], &columns, err));
    TRY(definition_check_columns(&columns, 3, err));
    TRY(type_assign_ids(&columns, &last_id, err));
    partition_spec spec, again;
    sort_order order;
    TRY(partition_spec_from_text(scope, lines.items[1], &columns, NULL, &spec, err));
    const char *text = partition_spec_text(scope, &spec, &columns);
    REQUIRE(partition_spec_from_text(scope, text, &columns, NULL, &again, err) == OK &&
            partition_spec_same(&spec, &again));
    TRY(sort_order_from_text(scope, lines.items[2], &columns, NULL, &order, err));
    REQUIRE(type_parse(scope, type_to_json(scope, &columns), &edited, err) == OK);
    for (size_t i = 3; i < lines.count; i++)
        TRY(columns_edit(scope, &columns, (column_edit)((i - 3) % (COLUMNS_WIDEN + 1)),
                         lines.items[i], &edited, err));
    return definition_check_columns(&edited, 3, err);
}

status fuzz_texts(arena *scope, slice input, error *err) {
    /* In the order of texts() in seeds.py. */
    static fuzz_target *const parsers[] = {
        table_replies, table_listing,   s3_listing,       file_pattern, result_rows,
        batch,         changes_options, java_properties,  journal_file, journal_record,
        stored_mark,   yaml_keys,       credentials_file, token_reply,  definition};
    if (input.size == 0)
        return OK;
    go_offline((slice){0}, (slice){0});
    fuzz_target *parser = parsers[(unsigned char)*input.data % COUNT_OF(parsers)];
    status result = parser(scope, (slice){input.data + 1, input.size - 1}, err);
    REQUIRE(result != ERR_MEMORY);
    return result;
}
