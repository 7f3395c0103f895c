/* The schema is copied by way of its JSON, which also gives the text for its fingerprint. */
#include "gateway/derive/shown_table.h"

#include "clickhouse/faults.h"
#include "clickhouse/types.h"

static const size_t largest_schema = 16 * MIB;

static void repair(data_type *type, bool may_be_null) {
    /* The reader would shift a timestamp without zone by the session's time zone. */
    if (type->kind == TYPE_TIMESTAMP)
        type->kind = TYPE_TIMESTAMPTZ;
    if (type->kind == TYPE_TIMESTAMP_NS)
        type->kind = TYPE_TIMESTAMPTZ_NS;
    for (size_t i = 0; i < type->field_count; i++) {
        schema_field *field = &type->fields[i];
        /* ClickHouse has no NULL struct, so its fields must be able to say so. */
        if (type->kind == TYPE_STRUCT && may_be_null)
            field->required = false;
        repair(&field->type, !field->required);
    }
}

status shown_table_make(arena *scope, const pin *of, const table_metadata *table, shown_table *out,
                        error *err) {
    TRY(pin_check_columns(of, table, err));
    const schema *own = metadata_schema(table, of->schema_id);
    if (own->columns.field_count == 0)
        return FAIL(err, ERR_UNSUPPORTED, "it has no columns, which ClickHouse cannot read");
    if (pairs_get(&table->properties, "encryption.key-id"))
        return FAIL(err, ERR_UNSUPPORTED, "it is encrypted, which ClickHouse cannot read");
    TRY(clickhouse_check_types(&own->columns, err));

    SCRATCH(work);
    json *node = type_to_json(&work, &own->columns);
    TRY_ALLOC(node, err);
    buf text = buf_make(&work, largest_schema);
    json_write(&text, node);
    TRY(buf_check(&text, "the schema", err));
    *out = (shown_table){.format_version = table->format_version < 3 ? 2 : 3};
    TRY(json_parse(scope, buf_contents(&text), &node, err));
    TRY(type_parse(scope, node, &out->columns.columns, err));
    repair(&out->columns.columns, false);

    /* Only a file without field ids needs the mapping, so only such a file fails on a bad one. */
    const char *mapping_text = pairs_get(&table->properties, NAME_MAPPING_PROPERTY);
    name_mapping *mapping = NULL;
    status parsed = mapping_text ? name_mapping_parse(scope, mapping_text, &mapping, err) : OK;
    TRY_ALLOC(parsed != ERR_MEMORY, err);
    out->mapping = parsed == OK ? mapping : NULL;

    out->has_stale_statistics = statistics_may_be_stale(table);

    buf identity = buf_make(&work, largest_schema);
    buf_format(&identity, "%s %s", of->uuid.text, of->table);
    TRY(fingerprint_of_buf(&identity, &out->identity, err));
    buf_format(&text, " %d %d %d %s %s", DERIVATION_VERSION, out->format_version,
               out->has_stale_statistics, out->identity.text, of->mapping.text);
    return fingerprint_of_buf(&text, &out->rendition, err);
}
