/* Turns a resolved table and its catalog's settings into what clickhouse/pinned.h needs: either the
 * store's address and the metadata file, or a URL of the gateway. */
#include "plan/attach.h"

#include "clickhouse/sql.h"
#include "table/gateway_client.h"
#include "table/gateway_pin.h"

status engine_access_of(const resolved_table *table, engine_access *out, error *err) {
    const pairs *settings = catalog_settings(table->catalog);
    *out = (engine_access){&table->reply->engine_store,
                           pairs_get(settings, "clickhouse.named-collection"),
                           pairs_get(settings, "clickhouse.cluster")};
    if (!out->collection)
        TRY(storage_check_direct(&table->reply->table_folder, err));
    const char *refusal = table->reply->engine_refusal;
    return refusal ? FAIL(err, ERR_CONFIG, "%s", refusal) : OK;
}

status pinned_table_of(const resolved_table *table, pinned_table *out, error *err) {
    SCRATCH(scope);
    location checked;
    *out = (pinned_table){.metadata = table->metadata,
                          .folder = table->reply->table_folder,
                          .metadata_file = table->metadata_file,
                          .snapshot = table->snapshot,
                          .schema = table->schema,
                          .head_differs = table->stored_head_differs};
    TRY(storage_check_direct(&out->folder, err));
    TRY(storage_locate(&scope, &table->store, out->folder.uri, &checked, err));
    if (table->snapshot && table->snapshot->manifest_list)
        TRY(storage_locate(&scope, &table->store, table->snapshot->manifest_list, &checked, err));
    return engine_access_of(table, &out->access, err);
}

status gateway_table_of(arena *scope, const client *from, const resolved_table *table,
                        int64_t after, pinned_table *out, error *err) {
    /* The gateway repairs or refuses every fault but the one that needs a setting. */
    reader_findings *findings = NEW(scope, reader_findings);
    TRY_ALLOC(findings, err);
    gateway_config gateway;
    pin made;
    TRY(gateway_config_of(from, &gateway, err));
    TRY(pin_make(scope, gateway.secret_key, table, after, &made, err));
    *out = (pinned_table){.access.cluster =
                              pairs_get(catalog_settings(table->catalog), "clickhouse.cluster"),
                          .gateway_url = pin_url(scope, gateway.listen, &made),
                          .metadata = table->metadata,
                          .snapshot = table->snapshot,
                          .schema = table->schema,
                          .findings = findings};
    TRY_ALLOC(out->gateway_url, err);
    pairs summary = {0};
    if (table->snapshot)
        TRY(snapshot_summary(scope, table->snapshot, &summary, err));
    findings->fails_prewhere = pairs_int(&summary, "total-equality-deletes", ABSENT) != 0;
    return OK;
}

buf select_buffer(arena *scope, const resolved_table *table) {
    size_t most = (size_t)pairs_int(catalog_settings(table->catalog), "clickhouse.max-query-size",
                                    SQL_MOST_BYTES);
    most = most ? most : 256 * MIB; /* as in ClickHouse, 0 lifts the limit */
    return buf_make(scope, most - most / 16);
}
