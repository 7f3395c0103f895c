/* Limits on `gc` and on merging manifests. */
#include "base/file.h"
#include "commit/deletion_notice.h"
#include "commit/merge.h"
#include "peers.h"
#include "upkeep/gc_record.h"
#include "upkeep/neighbours.h"

#include <stdio.h>
#include <unistd.h>

static size_t wanted, served;

static upkeep opened(const char *(*answer)(const http_request *, int *), size_t count) {
    upkeep on;
    table_ref ref = orders_ref();
    wanted = count;
    served = 0;
    client *from = peers_start((peer_script){.answer = answer}, "");
    ASSERT_OK(upkeep_open(&test_scope, from, &ref, "gc", &on, &test_error));
    return on;
}

static const char *conflict_until_the_last(const http_request *request, int *code) {
    if (!text_equal(request->method, "POST") || ++served == wanted)
        return peers_set_properties(request, code);
    *code = 409;
    return "{\"error\":{\"message\":\"busy\",\"type\":\"CommitFailedException\",\"code\":409}}";
}

static status notice_tries(size_t count) {
    upkeep on = opened(conflict_until_the_last, count);
    return notice_post(&test_scope, on.client, &on.table, 0, &(deletion_notice){0}, &test_error);
}

/* Each state of the table but the last has lost its manifest list. */
static const char *vanishing_lists(const http_request *request, int *code) {
    if (strstr(request->url, "gone.avro"))
        *code = 404;
    if (!strstr(request->url, "/tables/orders"))
        return NULL;
    served++;
    return orders_reply(served, served > wanted ? "list.avro" : "gone.avro");
}

static status reloads(size_t count) {
    upkeep on = opened(vanishing_lists, count);
    return upkeep_add_reachable(&test_scope, &on, &on.table,
                                &(reachable_files){.scope = &test_scope}, &test_error);
}

Test(quick, gc_tries) {
    ASSERT_LIMIT(notice_tries, 10, ERR_CONFLICT, "busy");
    ASSERT_LIMIT(reloads, 20, ERR_MALFORMED, "a snapshot still names it");
}

static const char *many_namespaces(const http_request *request, int *code) {
    *code = 200;
    if (!strstr(request->url, "/namespaces?") && !text_ends_with(request->url, "/namespaces"))
        return NULL;
    return served++ ? NULL
                    : TEXT("{\"namespaces\":[%s[\"shop\"]]}", numbered("[\"n", "\"],", wanted - 1));
}

static status namespaces(size_t count) {
    upkeep on = opened(many_namespaces, count);
    return neighbours_in_catalogs(&test_scope, &on, SEARCH_CATALOG, &(table_ref_list){0},
                                  &test_error);
}

Test(heavy, gc_namespaces) {
    ASSERT_LIMIT(namespaces, 100000, ERR_LIMIT, "over 100000 namespaces");
}

static const char *pages_of_orphans(const http_request *request, int *code) {
    *code = 200;
    if (!strstr(request->url, "list-type") || !strstr(request->url, "data"))
        return NULL;
    static arena page_scope;
    arena_free(&page_scope);
    buf page = buf_make(&page_scope, 16 * MIB);
    buf_text(&page, "<ListBucketResult>");
    for (size_t i = 0; i < 50000 && served < wanted; i++)
        buf_format(&page,
                   "<Contents><Key>t/data/%zu.orc</Key><Size>9</Size>"
                   "<LastModified>2020-01-01T00:00:00.000Z</LastModified></Contents>",
                   served++);
    buf_format(&page,
               "<IsTruncated>%s</IsTruncated><NextContinuationToken>%zu</NextContinuationToken>"
               "</ListBucketResult>",
               served < wanted ? "true" : "false", served);
    return page.data;
}

Test(heavy, orphans_in_a_run) {
    gc_report report;
    table_ref ref = orders_ref();
    wanted = 2000001;
    ASSERT_OK(gc_table(&test_scope, peers_start((peer_script){.answer = pages_of_orphans}, ""),
                       &ref, &(gc_options){.grace_ms = ABSENT}, &report, &test_error));
    cr_assert_eq(report.files_listed, 2000001);
    cr_assert_eq(report.orphans.count, 2000000);
}

Test(heavy, reachable_files) {
    reachable_files live = {.scope = &test_scope};
    status result = OK;
    for (size_t i = 0; result == OK && i <= 20000000; i++) {
        char path[32];
        snprintf(path, sizeof path, "s3://b/%zu", i);
        result = reachable_add(&live, FILE_DATA, path, &test_error);
    }
    cr_assert(result == ERR_LIMIT && strstr(test_error.message, "over 20000000 files"));
    cr_assert_eq(live.files[FILE_DATA].entries.count, 20000000);
}

/* A record that does not parse counts as empty. */
static status orphan_record_bytes(size_t size) {
    const char *path = TEXT("%s/orphans", test_folder());
    ASSERT_OK(file_create(path, slice_of("{"), &test_error));
    cr_assert_eq(truncate(path, (off_t)size), 0);
    return gc_record_recall(path, &(orphan_list){0}, &test_error);
}

Test(heavy, orphan_record) {
    ASSERT_LIMIT(orphan_record_bytes, 1024 * MIB, ERR_LIMIT, "size limit");
}

/* How many of `count` manifests, each listed with this length, a commit leaves as they are. */
static size_t left_unmerged(size_t count, size_t length) {
    storage store = {0};
    ASSERT_OK(location_parse_list(&test_scope, test_folder(), &store.allowed, &test_error));
    table_metadata *table = NEW(&test_scope, table_metadata);
    json *source = json_get(test_json(orders_reply(1, "list.avro")), "metadata");
    json_set(source, "properties",
             test_json("{'commit.manifest.min-count-to-merge':'2',"
                       "'commit.manifest.target-size-bytes':'1000000000'}"));
    ASSERT_OK(metadata_parse(&test_scope, source, table, &test_error));
    commit_base base = {
        .table = &(resolved_table){.reply = &(table_reply){.table_folder = store.allowed.items[0]}},
        .metadata = table,
        .folders.metadata = store.allowed.items[0],
        .source.store = &store};
    data_file data = data_file_make();
    data.path = "/t/f";
    data.format = "PARQUET";
    manifest_entry entry = manifest_entry_added(&data);
    new_files files = {0};
    manifest_rows made = {0};
    manifest_file *listed = NEW_ARRAY(&test_scope, manifest_file, count);
    ASSERT_OK(base_new_manifest(&test_scope, &base, table->current_schema, table->default_spec,
                                &entry, 1, &files, &made, &test_error));
    new_file file = files.items[0];
    manifest_file row = made.items[0];
    ASSERT_OK(storage_create(&store, &file.where, file.contents, &test_error));
    row.length = (int64_t)length;
    row.added_snapshot_id = row.sequence_number = row.min_sequence_number = 1;
    for (size_t i = 0; i < count; i++)
        listed[i] = row;
    base.manifests = (manifest_list){listed, count};

    manifest_rows rows = {0};
    new_files written = {0};
    ASSERT_OK(
        merge_carry_over(&test_scope, &base, &base.manifests, false, &rows, &written, &test_error));
    return rows.count - written.count;
}

Test(quick, merging) {
    cr_assert_eq(left_unmerged(2, 32 * MIB), 0);
    cr_assert_eq(left_unmerged(2, 32 * MIB + 1), 2);
    cr_assert_eq(left_unmerged(2000, KIB), 0);
    cr_assert_eq(left_unmerged(2001, KIB), 1);
    cr_assert_eq(left_unmerged(128, MIB), 0);
    cr_assert_eq(left_unmerged(130, MIB), 2); /* one alone would stay in any case */
}
