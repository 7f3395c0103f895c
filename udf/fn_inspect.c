/* The functions that look inside a catalog or a table: iceberg_tables, iceberg_files,
 * iceberg_partitions, iceberg_properties and iceberg_last_batch. */
#include "function.h"
#include "ingest/batch_id.h"
#include "manage/properties.h"
#include "plan/inventory.h"
#include "table/names.h"

static status resolve(const sql_call *call, resolve_options options, resolved_table *out,
                      error *err) {
    return resolve_text(call->scope, call->client, call->arguments[0].text, &options, out, err);
}

static status tables(const sql_call *call, buf *result, error *err) {
    text_list names;
    TRY(table_names(call->scope, call->client, call->arguments[0].text, &call->lookup, &names,
                    err));
    row_size(result, names.count);
    for (size_t i = 0; i < names.count; i++)
        row_string(result, names.items[i]);
    return OK;
}

static status load_inventory(const sql_call *call, inventory *out, error *err) {
    resolved_table table;
    resolve_options options = call->lookup;
    options.wants_files = true;
    TRY(resolve(call, options, &table, err));
    return inventory_load(call->scope, call->client, &table, slice_of(""), out, err);
}

static void write_partition(buf *out, const listed_partition *partition) {
    row_size(out, partition->values.count);
    for (size_t i = 0; i < partition->values.count; i++) {
        const pair *field = &partition->values.items[i];
        row_string(out, field->key);
        row_uint8(out, field->value == NULL);
        if (field->value)
            row_string(out, field->value);
    }
    row_int64(out, partition->spec_id);
}

static status files(const sql_call *call, buf *result, error *err) {
    inventory found;
    size_t count = 0;
    TRY(load_inventory(call, &found, err));
    for (size_t i = 0; i < found.count; i++)
        count += found.items[i].file_count;
    row_size(result, count);
    for (size_t i = 0; i < found.count; i++) {
        for (size_t k = 0; k < found.items[i].file_count; k++) {
            const manifest_entry *entry = found.items[i].files[k];
            row_string(result, entry->file.path);
            row_string(result, file_content_name(entry->file.content));
            row_string(result, entry->file.format);
            write_partition(result, &found.items[i]);
            row_int64(result, entry->file.record_count);
            row_int64(result, entry->file.size);
            row_int64(result, entry->snapshot_id);
            row_int64(result, entry->sequence_number);
        }
    }
    return OK;
}

static status partitions(const sql_call *call, buf *result, error *err) {
    inventory found;
    TRY(load_inventory(call, &found, err));
    row_size(result, found.count);
    for (size_t i = 0; i < found.count; i++) {
        const listed_partition *each = &found.items[i];
        write_partition(result, each);
        row_int64(result, each->data_files);
        row_int64(result, each->records);
        row_int64(result, each->bytes);
        row_int64(result, each->delete_files);
        row_int64(result, each->delete_records);
    }
    return OK;
}

static status properties(const sql_call *call, buf *result, error *err) {
    resolved_table table;
    TRY(resolve(call, call->lookup, &table, err));
    const pairs *all = &table.metadata->properties;
    row_size(result, all->count);
    for (size_t i = 0; i < all->count; i++) {
        row_string(result, all->items[i].key);
        row_string(result, property_shown(&all->items[i]));
    }
    return OK;
}

static status writer_last_batch(const sql_call *call, buf *result, error *err) {
    resolved_table table;
    resolve_options options = call->lookup;
    options.all_snapshots = options.allow_missing_ref = true;
    TRY(resolve(call, options, &table, err));
    slice writer = call->arguments[1].text;
    if (table.ref.snapshot_id != ABSENT || (table.named_ref && table.named_ref->is_tag))
        return FAIL(err, ERR_INVALID, "%s: writers are recorded by branch; name one", table.name);
    batch_ledger ledger = {.scope = call->scope, .table = table.metadata, .branch = table.ref_name};
    last_batch last;
    TRY_IN(ledger_last_batch(&ledger, strlen(writer.data) == writer.size ? writer.data : "", &last,
                             err),
           err, "%s", table.name);
    row_nullable_int64(result, last.number != ABSENT, last.number);
    row_int64(result, last.epoch);
    row_nullable_int64(result, last.snapshot_id != ABSENT, last.snapshot_id);
    row_uint8(result, last.in_branch == ANCESTRY_UNKNOWN);
    if (last.in_branch != ANCESTRY_UNKNOWN)
        row_uint8(result, last.in_branch == ANCESTRY_LEFT);
    return OK;
}

const sql_function fn_inspect[] = {
    {.name = "iceberg_tables", .parameters = "s", .evaluate = tables},
    {.name = "iceberg_files", .parameters = "s", .evaluate = files, .is_shared = true},
    {.name = "iceberg_partitions", .parameters = "s", .evaluate = partitions, .is_shared = true},
    {.name = "iceberg_properties", .parameters = "s", .evaluate = properties},
    {.name = "iceberg_last_batch", .parameters = "ss", .evaluate = writer_last_batch},
    {0},
};
