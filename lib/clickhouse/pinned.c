/* Enforces R6 (Read-only, no secrets) for the pinned reader: the text is one SELECT, and names a
 * collection instead of keys. Enforces R7 (Confined) for globs: such a folder is refused. */
#include "clickhouse/pinned.h"

#include "clickhouse/sql.h"
#include "clickhouse/types.h"

#include <inttypes.h>
#include <stdio.h>

static status check_contents(const pinned_table *table, error *err) {
    if (table->schema->columns.field_count == 0)
        return FAIL(err, ERR_UNSUPPORTED, "it has no columns, which ClickHouse cannot read");
    TRY(clickhouse_check_types(&table->schema->columns, err));
    if (pairs_get(&table->metadata->properties, "encryption.key-id") ||
        (table->snapshot && json_text(json_get(table->snapshot->source, "key-id"))))
        return FAIL(err, ERR_UNSUPPORTED, "it is encrypted, which ClickHouse cannot read");
    return OK;
}

status pinned_check(const pinned_table *table, error *err) {
    if (table->gateway_url)
        return check_contents(table, err);
    const char *relative = location_below(&table->folder, &table->metadata_file);
    if (!relative || !*relative)
        return FAIL(err, ERR_UNSUPPORTED,
                    "its metadata file %s is outside the table's folder %s, which ClickHouse "
                    "cannot read; move write.metadata.path below that folder",
                    table->metadata_file.uri, table->folder.uri);
    if (strpbrk(table->metadata_file.path, "*?{}"))
        return FAIL(err, ERR_UNSUPPORTED,
                    "ClickHouse would expand the path %s as a glob; move the table to a folder "
                    "without * ? { or }",
                    table->metadata_file.uri);
    return check_contents(table, err);
}

static void write_folder(buf *out, const pinned_table *table) {
    SCRATCH(scope);
    buf address = buf_make(&scope, out->limit);
    if (table->folder.store == STORE_FILE) {
        buf_text(&address, table->folder.path);
    } else {
        object_store_url(&address, table->access.store, &table->folder);
        if (table->access.collection) {
            sql_name(out, table->access.collection);
            buf_text(out, ", url = ");
        }
    }
    if (!text_ends_with(buf_contents(&address).data, "/"))
        buf_char(&address, '/');
    sql_string_from(out, &address);
}

static void write_pin(buf *out, const pinned_table *table) {
    /* Without the word SETTINGS, ClickHouse accepts the pin and ignores it. */
    buf_text(out, "SETTINGS iceberg_metadata_file_path = ");
    sql_string(out, slice_of(location_below(&table->folder, &table->metadata_file)));
}

static bool is_local(const pinned_table *table) {
    return !table->gateway_url && table->folder.store == STORE_FILE;
}

static void write_function(buf *out, const pinned_table *table) {
    buf_text(out, is_local(table) ? "icebergLocal" : "icebergS3");
    buf_text(out, table->access.cluster ? "Cluster(" : "(");
    if (table->access.cluster) {
        sql_string(out, slice_of(table->access.cluster));
        buf_text(out, ", ");
    }
    if (table->gateway_url) {
        buf_text(out, GATEWAY_COLLECTION ", url = ");
        sql_string(out, slice_of(table->gateway_url));
    } else {
        write_folder(out, table);
        buf_text(out, ", ");
        write_pin(out, table);
    }
    buf_char(out, ')');
}

/* Selects the reader's columns; with `aliased`, under names that no column of the result has. */
static void write_read(buf *out, const pinned_table *table, const schema *presented, bool aliased) {
    buf_text(out, "SELECT ");
    for (size_t i = 0; i < presented->columns.field_count; i++) {
        const schema_field *column = &presented->columns.fields[i];
        /* identity() keeps a query's filter from reaching the reader. */
        bool shielded = id_set_has(&table->findings->unfiltered, column->id);
        bool retyped = !table->gateway_url && clickhouse_reader_type_differs(column);
        buf_format(out, "%s%s%s", i ? ", " : "", retyped ? "CAST(" : "",
                   shielded ? "identity(" : "");
        sql_name(out, column->name);
        buf_text(out, shielded ? ")" : "");
        if (retyped) {
            buf_text(out, ", ");
            clickhouse_type_literal(out, column);
            buf_char(out, ')');
        }
        if (aliased) {
            buf_format(out, " AS _icefence_%zu", i);
        } else if (shielded || retyped) {
            buf_text(out, " AS ");
            sql_name(out, column->name);
        }
    }
    buf_format(out, "%s FROM ", table->extra_columns ? table->extra_columns : "");
    write_function(out, table);
}

static void write_conversions(buf *out, const data_type *from, const data_type *to) {
    for (size_t i = 0; i < to->field_count; i++) {
        const schema_field *old = type_child_by_id(from, to->fields[i].id);
        char alias[40];
        snprintf(alias, sizeof alias, "_icefence_%td", old ? old - from->fields : 0);
        buf_text(out, i ? ", " : "");
        clickhouse_convert(out, alias, old, &to->fields[i]);
        buf_text(out, " AS ");
        sql_name(out, to->fields[i].name);
    }
}

static bool must_pin_snapshot(const pinned_table *table) {
    return !table->gateway_url &&
           (table->head_differs || table->schema != table->metadata->current_schema);
}

/* Ends a read. A caller's time travel settings would reach the reader, so both are always set. They
 * sit in a subquery because eval() infers its columns without the outermost SETTINGS. */
static void write_ending(buf *out, const pinned_table *table, const snapshot *pinned) {
    const char *joint = " WHERE ";
    if (table->condition) {
        buf_format(out, "%s%s", joint, table->condition);
        joint = " AND ";
    }
    if (table->findings->misleads_old_reader) {
        buf_text(out, joint);
        write_old_reader_guard(out);
        joint = " AND ";
    }
    if (pinned)
        /* A subquery's setting that a constraint forbids is dropped without an error. */
        buf_format(out,
                   "%sNOT throwIf(" PINNED_SNAPSHOT_SQL "%" PRId64
                   ", 'icefence: cannot pin the snapshot; allow this user to change the setting "
                   "iceberg_snapshot_id') SETTINGS iceberg_snapshot_id = %" PRId64,
                   joint, pinned->id, pinned->id);
    else
        buf_text(out, " SETTINGS iceberg_snapshot_id = DEFAULT");
    buf_text(out, ", iceberg_timestamp_ms = DEFAULT");
}

status pinned_select(buf *out, const pinned_table *table, error *err) {
    if (!table->snapshot) {
        TRY(check_contents(table, err));
        clickhouse_empty_select(out, &table->schema->columns);
        return OK;
    }
    TRY(pinned_check(table, err));
    TRY(faults_refuse(table->findings, err));
    const snapshot *pinned = must_pin_snapshot(table) ? table->snapshot : NULL;
    /* Pinned to a snapshot, the reader shows that snapshot's schema, also on a branch. */
    const schema *presented = pinned ? metadata_schema(table->metadata, pinned->schema_id) : NULL;
    if (!presented)
        presented = table->gateway_url ? table->schema : table->metadata->current_schema;
    bool converts = !type_equal(&presented->columns, &table->schema->columns);
    buf_text(out, converts ? "SELECT " : "SELECT *");
    if (converts)
        write_conversions(out, &presented->columns, &table->schema->columns);
    buf_text(out, converts && table->extra_columns ? ", COLUMNS('^_iceberg_') FROM (" : " FROM (");
    write_read(out, table, presented, converts);
    write_ending(out, table, pinned);
    buf_text(out, ", ");
    write_reader_settings(out, is_local(table), table->access.cluster);
    if (table->findings->fails_prewhere)
        buf_text(out, ", optimize_move_to_prewhere = 0");
    buf_char(out, ')');
    return OK;
}

status pinned_engine(buf *out, const pinned_table *table, error *err) {
    TRY(pinned_check(table, err));
    TRY(faults_refuse(table->findings, err));
    buf_text(out, is_local(table) ? "IcebergLocal(" : "IcebergS3(");
    write_folder(out, table);
    buf_text(out, ") ");
    write_pin(out, table);
    return OK;
}

bool pinned_engine_suffices(const pinned_table *table) {
    const data_type *columns = &table->schema->columns;
    for (size_t i = 0; i < columns->field_count; i++)
        if (clickhouse_reader_type_differs(&columns->fields[i]))
            return false;
    error ignored;
    return !must_pin_snapshot(table) && !table->findings->fails_prewhere &&
           !table->findings->misleads_old_reader && faults_refuse(table->findings, &ignored) == OK;
}
