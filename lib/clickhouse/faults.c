/* Enforces R8 (Faithful), with plan/examine.c, which brings it the evidence.
 *
 * Each fault was seen on ClickHouse 26.11, by comparing its rows with Spark's. A worker is not told
 * which version it serves, so every fault is assumed of every version. */
#include "clickhouse/faults.h"

#include "iceberg/name_mapping.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#define REWRITE "rewrite the data files with another engine"

static const struct {
    const char *name;
    const char *cause; /* follows the subject */
    const char *remedy;
} faults[FAULT_COUNT] = {
    [FAULT_ORC_POSITIONS] =
        {"orc-positions",
         "has position deletes on or in ORC or Avro files, which ClickHouse cannot apply", REWRITE},
    [FAULT_EQUALITY_NULLS] = {"equality-nulls",
                              "is a key of equality deletes and may hold NULLs, whose rows "
                              "ClickHouse would drop",
                              REWRITE},
    [FAULT_EQUALITY_SCOPE] = {"equality-scope",
                              "has equality deletes for all partitions, which ClickHouse would "
                              "apply to none",
                              REWRITE},
    [FAULT_EQUALITY_COLUMNS] = {"equality-columns",
                                "is a key of equality deletes that ClickHouse would not find in "
                                "every file",
                                REWRITE},
    [FAULT_INITIAL_DEFAULT] = {"initial-default",
                               "was added with an initial default, which ClickHouse would misread "
                               "as NULL in older rows",
                               "read it with another engine"},
    [FAULT_NULL_STRUCT] = {"null-struct",
                           "is required in a struct that may be NULL, and ClickHouse would read it "
                           "as 0 there",
                           "read it through the gateway"},
    [FAULT_ORC_UUID] = {"orc-uuid",
                        "is a UUID in ORC or Avro files, which ClickHouse would misread",
                        REWRITE " as Parquet"},
    [FAULT_NESTED_DECIMAL] =
        {"nested-decimal", "is a nested decimal that was widened, which ClickHouse cannot convert",
         REWRITE},
    [FAULT_ORC_1969] = {"orc-1969", "is in the last second of 1969, which ORC stores as 1970",
                        REWRITE " as Parquet"},
    [FAULT_STRAY_FILE] = {"stray-file",
                          "is outside the table's folder, where ClickHouse would not find it",
                          REWRITE},
    [FAULT_LOOSE_METADATA] =
        {"loose-metadata", "has a manifest or a snapshot in a form that ClickHouse cannot read",
         "rewrite the manifests with another engine, and expire old snapshots"},
    [FAULT_COLUMN_NAMES] = {"column-names",
                            "has a column that ClickHouse would look for under the wrong name",
                            REWRITE},
    [FAULT_PARTITION_COLUMN] = {"partition-column",
                                "leaves out a partition column, which ClickHouse would misread",
                                REWRITE},
    [FAULT_INT96] = {"int96", "has INT96 timestamps, which ClickHouse reads only from 1678 to 2262",
                     REWRITE},
    [FAULT_OLD_READER] = {"old-reader", "cannot be read rightly by this version of ClickHouse",
                          "upgrade ClickHouse"},
};

const char *fault_name(reader_fault fault) {
    return faults[fault].name;
}

const char *fault_named_in(const char *message) {
    for (const char *at = message; (at = strchr(at, '[')); at++)
        for (reader_fault fault = 0; fault < FAULT_COUNT; fault++)
            if (text_starts_with(at + 1, faults[fault].name))
                return faults[fault].name;
    return NULL;
}

status fault_refuse(reader_fault fault, const char *subject, error *err) {
    error_set(err, ERR_UNSUPPORTED, "[%s] %.300s %s", faults[fault].name, subject,
              faults[fault].cause);
    error_advise(err, "%s", faults[fault].remedy);
    return ERR_UNSUPPORTED;
}

int32_t reader_version(const char *user_agent) {
    if (!user_agent || !text_starts_with(user_agent, "ClickHouse "))
        return INT32_MAX;
    char *end = NULL;
    uint8_t year = (uint8_t)strtoul(user_agent + strlen("ClickHouse "), &end, 10);
    return year * 100 + (*end == '.' ? (uint8_t)strtoul(end + 1, NULL, 10) : 0);
}

/* An old reader holds a date in 16 bits, and a timestamp from 1900 to 2299. */
static bool fits_old_reader(const data_type *type, slice bound) {
    const int64_t day_us = 86400LL * 1000 * 1000;
    scalar value;
    error ignored;
    if (!bound.data || scalar_decode(type, bound, &value, &ignored) != OK)
        return false;
    return type->kind == TYPE_DATE
               ? value.integer >= 0 && value.integer <= UINT16_MAX
               : value.integer >= -25566 * day_us && value.integer < 120529 * day_us;
}

static bool was_ever_required(const table_metadata *table, int32_t id) {
    for (size_t i = 0; i < table->schema_count; i++) {
        const schema_field *twin = type_find_id(&table->schemas[i].columns, id);
        if (twin && twin->required)
            return true;
    }
    return false;
}

static const char *old_field_obstacle(const table_metadata *table, const schema_field *field,
                                      bool is_nested, const data_file *file) {
    const column_stats *stats = data_file_column(file, field->id);
    type_kind kind = field->type.kind;
    if (kind == TYPE_UUID)
        return "a UUID";
    if (is_nested && !field->required && !type_is_nested(&field->type) &&
        was_ever_required(table, field->id) && !(stats && stats->null_count == 0))
        return "a required field of a struct that may be NULL";
    bool only_nulls = stats && stats->value_count >= 0 && stats->null_count == stats->value_count;
    if ((kind == TYPE_DATE || kind == TYPE_TIMESTAMP || kind == TYPE_TIMESTAMPTZ) && !only_nulls &&
        !(stats && fits_old_reader(&field->type, stats->lower) &&
          fits_old_reader(&field->type, stats->upper)))
        return "a date or timestamp that may be out of range";
    const char *found = NULL;
    for (size_t i = 0; i < field->type.field_count && !found; i++)
        found = old_field_obstacle(table, &field->type.fields[i], true, file);
    return found;
}

const char *old_reader_obstacle(const table_metadata *table, const data_type *columns,
                                const data_file *file) {
    if (!text_equal(file->format, "PARQUET"))
        return "a deletion vector, or a file that is not Parquet,";
    if (file->content == CONTENT_EQUALITY_DELETES)
        return "an equality delete";
    if (file->content == CONTENT_POSITION_DELETES && !position_deletes_only_path(file).data)
        return "a position delete file that may name several data files";
    const char *found = NULL;
    for (size_t i = 0; file->content == CONTENT_DATA && i < columns->field_count && !found; i++)
        found = old_field_obstacle(table, &columns->fields[i], false, file);
    return found;
}

status faults_refuse(const reader_findings *findings, error *err) {
    for (reader_fault fault = 0; fault < FAULT_COUNT; fault++)
        if (findings->subjects[fault])
            return fault_refuse(fault, findings->subjects[fault], err);
    return OK;
}

typedef struct {
    arena *scope;
    const reader_subject *of;
    const manifest_facts *const *facts;
    size_t count;
    reader_findings *found;
    bool lost_schema; /* of some live data file */
    bool out_of_memory;
} inquiry;

static void note(inquiry *in, reader_fault fault, const char *subject) {
    if (!in->found->subjects[fault])
        in->out_of_memory |= !(in->found->subjects[fault] = text_copy(in->scope, subject));
}

static void note_column(inquiry *in, reader_fault fault, const char *name) {
    if (!in->found->subjects[fault])
        in->out_of_memory |=
            !(in->found->subjects[fault] = text_format(in->scope, "column '%s'", name));
}

#define IN_ALL_DATA(in, set, id) in_all_data(in, offsetof(manifest_facts, set), id)

static bool in_all_data(const inquiry *in, size_t set_offset, int32_t id) {
    for (size_t i = 0; i < in->count; i++)
        if (in->facts[i]->oldest_data != ABSENT &&
            !id_set_has((const id_set *)((const char *)in->facts[i] + set_offset), id))
            return false;
    return true;
}

static bool has_orc_data(const inquiry *in) {
    for (size_t i = 0; i < in->count; i++)
        if (in->facts[i]->oldest_orc_data != ABSENT)
            return true;
    return false;
}

static const char *name_mapping_of(const table_metadata *table) {
    return pairs_get(&table->properties, NAME_MAPPING_PROPERTY);
}

/* Deletes. */

/* Iceberg's writers store such a name in Parquet and Avro with escapes, as in order_x2Did. */
static bool is_escaped_in_files(const char *name) {
    for (const unsigned char *at = (const unsigned char *)name; *at; at++)
        if (*at < 0x80 && *at != '_' && !isalnum(*at))
            return true;
    return isdigit((unsigned char)*name);
}

/* The reader finds a key by its name in the delete file and in each data file's schema. */
static bool is_steady_key(const table_metadata *table, const schema_field *key) {
    if (is_escaped_in_files(key->name))
        return false;
    for (size_t i = 0; i < table->schema_count; i++) {
        const schema_field *twin = type_child_by_id(&table->schemas[i].columns, key->id);
        if (!twin || !text_equal(twin->name, key->name) || !type_equal(&twin->type, &key->type))
            return false;
    }
    return true;
}

static bool was_ever_optional(const table_metadata *table, int32_t id) {
    for (size_t i = 0; i < table->schema_count; i++) {
        const schema_field *twin = type_child_by_id(&table->schemas[i].columns, id);
        if (twin && !twin->required)
            return true;
    }
    return false;
}

static void check_keys(inquiry *in, const manifest_facts *deletes) {
    const table_metadata *table = in->of->metadata;
    for (size_t i = 0; i < deletes->equality_ids.count; i++) {
        int32_t id = deletes->equality_ids.items[i];
        const schema_field *key = type_child_by_id(in->of->columns, id);
        if (!key)
            note(in, FAULT_EQUALITY_COLUMNS, "a dropped or nested column");
        else if (!is_steady_key(table, key))
            note_column(in, FAULT_EQUALITY_COLUMNS, key->name);
        else if (was_ever_optional(table, id) &&
                 !(id_set_has(&deletes->without_nulls, id) && IN_ALL_DATA(in, without_nulls, id)))
            note_column(in, FAULT_EQUALITY_NULLS, key->name);
    }
}

static void check_deletes(inquiry *in, const manifest_facts *deletes) {
    bool is_global = partition_spec_is_empty(metadata_spec(in->of->metadata, deletes->spec_id));
    bool equality_applies = false;
    for (size_t i = 0; i < in->count; i++) {
        const manifest_facts *data = in->facts[i];
        bool same_spec = data->spec_id == deletes->spec_id;
        int64_t oldest = deletes->orc_position_deletes ? data->oldest_data : data->oldest_orc_data;
        if (same_spec && oldest != ABSENT && oldest <= deletes->newest_position_delete)
            note(in, FAULT_ORC_POSITIONS, "it");
        if (data->oldest_data == ABSENT || data->oldest_data >= deletes->newest_equality_delete)
            continue;
        equality_applies |= same_spec || is_global;
        if (is_global && !same_spec)
            note(in, FAULT_EQUALITY_SCOPE, "it");
    }
    in->found->fails_prewhere |= equality_applies;
    in->found->misleads_old_reader |= equality_applies || deletes->shared_position_deletes;
    if (equality_applies)
        check_keys(in, deletes);
}

/* Columns. */

static bool is_real(const schema_field *field) {
    return scalar_form_of(field->type.kind) == HOLDS_REAL;
}

bool nans_may_be_skipped(const schema_field *column, const data_file *file) {
    for (size_t i = 0; column->type.kind == TYPE_STRUCT && i < column->type.field_count; i++)
        if (nans_may_be_skipped(&column->type.fields[i], file))
            return true;
    return is_real(column) && !file_has_no_nans(file, column->id);
}

static bool may_hold_nans(const inquiry *in, const schema_field *field) {
    for (size_t i = 0; field->type.kind == TYPE_STRUCT && i < field->type.field_count; i++)
        if (may_hold_nans(in, &field->type.fields[i]))
            return true;
    return is_real(field) && !IN_ALL_DATA(in, without_nans, field->id);
}

/* The reader hands filters and subcolumn reads to each data file by name. That loses rows where the
 * name once meant another column, and fails where a nested field has changed. */
static bool was_redefined(const table_metadata *table, const schema_field *column) {
    for (size_t i = 0; table->schema_count > 1 && i < table->schema_count; i++) {
        const data_type *columns = &table->schemas[i].columns;
        const schema_field *namesake = type_child_by_name(columns, column->name);
        const schema_field *twin = type_child_by_id(columns, column->id);
        if ((namesake && namesake != twin) ||
            (twin && type_is_nested(&twin->type) && !type_equal(&twin->type, &column->type)))
            return true;
    }
    return false;
}

/* An id that is too high shows that an older schema has been removed. */
static bool lost_a_schema(const table_metadata *table) {
    for (size_t i = 0; i < table->schema_count; i++)
        if ((size_t)table->schemas[i].id >= table->schema_count)
            return true;
    return false;
}

/* So does a field id that was given out and that no schema has. */
static bool lost_a_field(inquiry *in) {
    SCRATCH(work);
    const table_metadata *table = in->of->metadata;
    id_set known = {0};
    for (size_t i = 0; i < table->schema_count; i++)
        in->out_of_memory |= !id_set_add_all(&work, &known, &table->schemas[i].columns);
    return (int64_t)known.count < table->last_column_id;
}

/* The reader takes a schema that the table no longer has from the manifest's header. In it, any
 * name may have meant another column, and any field may have been required. */
static bool has_lost_schema(const inquiry *in, const manifest_facts *facts) {
    return facts->oldest_data != ABSENT &&
           (facts->is_estimate ? lost_a_schema(in->of->metadata)
                               : !metadata_schema(in->of->metadata, facts->schema_id));
}

static bool was_widened(const table_metadata *table, const schema_field *field) {
    for (size_t i = 0; i < table->schema_count; i++) {
        const schema_field *twin = type_find_id(&table->schemas[i].columns, field->id);
        if (twin && twin->type.precision < field->type.precision)
            return true;
    }
    return false;
}

static void check_field(inquiry *in, const schema_field *field, bool parent_may_be_null) {
    const table_metadata *table = in->of->metadata;
    bool was_required = in->lost_schema;
    for (size_t i = 0; (field->initial_default || parent_may_be_null) && i < table->schema_count;
         i++) {
        const schema_field *twin = type_find_id(&table->schemas[i].columns, field->id);
        was_required |= twin && twin->required;
        if (!twin && field->initial_default && field->initial_default->type != JSON_NULL)
            note_column(in, FAULT_INITIAL_DEFAULT, field->name);
    }
    /* Then only statistics, which an estimate lacks, show that every file has the column. */
    if (field->initial_default && field->initial_default->type != JSON_NULL &&
        lost_a_schema(table) && !IN_ALL_DATA(in, without_nulls, field->id) &&
        (in->facts[0]->is_estimate || !IN_ALL_DATA(in, measured, field->id)))
        note_column(in, FAULT_INITIAL_DEFAULT, field->name);
    if (parent_may_be_null && was_required && !type_is_nested(&field->type) &&
        !IN_ALL_DATA(in, without_nulls, field->id))
        note_column(in, FAULT_NULL_STRUCT, field->name);
    if (field->type.kind == TYPE_UUID && has_orc_data(in))
        note_column(in, FAULT_ORC_UUID, field->name);
    /* Only files that were imported can hold INT96, and those have no bounds for it. */
    bool is_time = field->type.kind == TYPE_TIMESTAMP || field->type.kind == TYPE_TIMESTAMPTZ;
    if (is_time && name_mapping_of(table) && !IN_ALL_DATA(in, measured, field->id))
        in->found->needs_footers = true;
    bool may_be_null = field->type.kind == TYPE_STRUCT && (parent_may_be_null || !field->required);
    for (size_t i = 0; i < field->type.field_count; i++) {
        const schema_field *child = &field->type.fields[i];
        check_field(in, child, may_be_null);
        if (child->type.kind == TYPE_DECIMAL && was_widened(table, child))
            note_column(in, FAULT_NESTED_DECIMAL, child->name);
    }
}

/* Whether each name stands for the same field in both, and each field has the same name. */
static bool names_agree(const data_type *a, const data_type *b) {
    for (size_t i = 0; i < a->field_count; i++) {
        const schema_field *twin = type_child_by_id(b, a->fields[i].id);
        if (twin ? !text_equal(twin->name, a->fields[i].name) ||
                       !names_agree(&a->fields[i].type, &twin->type)
                 : type_child_by_name(b, a->fields[i].name) != NULL)
            return false;
    }
    return true;
}

static bool mapping_agrees(const name_mapping *level, const data_type *parent) {
    for (size_t i = 0; i < parent->field_count; i++) {
        const mapped_field *entry = name_mapping_find(level, parent->fields[i].name);
        if (!entry || entry->id != parent->fields[i].id ||
            json_count(json_get(entry->source, "names")) != 1 ||
            !mapping_agrees(name_mapping_children(entry), &parent->fields[i].type))
            return false;
    }
    return true;
}

static bool lacks_a_name(const name_mapping *level, const data_type *parent) {
    for (size_t i = 0; i < parent->field_count; i++) {
        const schema_field *field = &parent->fields[i];
        const mapped_field *entry = name_mapping_find_id(level, field->id);
        if (entry && (entry->id_repeats || name_mapping_find(level, field->name) != entry ||
                      lacks_a_name(entry->children, &field->type)))
            return true;
    }
    return false;
}

bool statistics_may_be_stale(const table_metadata *table) {
    SCRATCH(work);
    name_mapping *mapping = NULL;
    error err;
    if (table->schema_count == 1 || !name_mapping_of(table))
        return false;
    if (name_mapping_parse(&work, name_mapping_of(table), &mapping, &err) != OK)
        return true;
    for (size_t i = 0; i < table->schema_count; i++)
        if (lacks_a_name(mapping, &table->schemas[i].columns))
            return true;
    return false;
}

bool names_may_differ(const reader_subject *of) {
    for (size_t i = 0; i < of->metadata->schema_count; i++)
        if (!names_agree(of->columns, &of->metadata->schemas[i].columns))
            return true;
    return lost_a_schema(of->metadata);
}

/* The reader finds the columns of ORC files, and of Parquet files without field ids, by name. */
static void suspect_names(inquiry *in) {
    SCRATCH(work);
    const table_metadata *table = in->of->metadata;
    bool by_name = name_mapping_of(table) || has_orc_data(in);
    bool agree = !by_name || !(in->lost_schema || lost_a_field(in) || names_may_differ(in->of));
    if (agree && name_mapping_of(table)) {
        name_mapping *mapping = NULL;
        error err;
        status parsed = name_mapping_parse(&work, name_mapping_of(table), &mapping, &err);
        in->out_of_memory |= parsed == ERR_MEMORY;
        agree = parsed != OK || mapping_agrees(mapping, in->of->columns);
    }
    /* A column that was renamed and renamed back leaves no trace in the metadata, once its files
     * are in a merged manifest and the schema in between is removed. */
    for (size_t i = 0; i < in->count; i++)
        agree &= !in->facts[i]->carried_orc_data;
    in->found->needs_footers |= !agree;
}

/* Hive leaves partition columns out of its files, which then have no statistics for them. */
static void suspect_partitions(inquiry *in, const manifest_facts *facts) {
    const partition_spec *spec = metadata_spec(in->of->metadata, facts->spec_id);
    for (size_t i = 0; spec && facts->oldest_data != ABSENT && i < spec->field_count; i++)
        in->found->needs_footers |= name_mapping_of(in->of->metadata) &&
                                    spec->fields[i].transform.kind == TRANSFORM_IDENTITY &&
                                    !id_set_has(&facts->measured, spec->fields[i].source_id);
}

status faults_find(arena *scope, const reader_subject *of, const manifest_facts *const *facts,
                   size_t count, reader_findings *out, error *err) {
    *out = (reader_findings){0};
    inquiry in = {.scope = scope, .of = of, .facts = facts, .count = count, .found = out};
    if (!of->snapshot->manifest_list)
        note(&in, FAULT_LOOSE_METADATA, "it");
    for (size_t i = 0; i < of->metadata->snapshot_count; i++)
        if (of->metadata->snapshots[i].schema_id == ABSENT)
            note(&in, FAULT_LOOSE_METADATA, "it");
    for (size_t i = 0; i < count; i++) {
        if (facts[i]->newest_position_delete != ABSENT ||
            facts[i]->newest_equality_delete != ABSENT)
            check_deletes(&in, facts[i]);
        if (facts[i]->stray_file)
            note(&in, FAULT_STRAY_FILE, facts[i]->stray_file);
        if (facts[i]->is_loose)
            note(&in, FAULT_LOOSE_METADATA, "it");
        suspect_partitions(&in, facts[i]);
        in.lost_schema |= has_lost_schema(&in, facts[i]);
    }
    suspect_names(&in);
    bool is_stale = statistics_may_be_stale(of->metadata);
    for (size_t i = 0; i < of->columns->field_count; i++) {
        const schema_field *column = &of->columns->fields[i];
        check_field(&in, column, false);
        if (may_hold_nans(&in, column) || was_redefined(of->metadata, column) || is_stale ||
            in.lost_schema)
            TRY_ALLOC(id_set_add(scope, &out->unfiltered, column->id), err);
    }
    out->fails_prewhere |= out->unfiltered.count > 0;
    TRY_ALLOC(!in.out_of_memory, err);
    return OK;
}

status faults_estimate(arena *scope, const reader_subject *of, reader_findings *out, error *err) {
    SCRATCH(work);
    const table_metadata *table = of->metadata;
    pairs summary;
    TRY(snapshot_summary(&work, of->snapshot, &summary, err));
    manifest_facts any = manifest_facts_make(0);
    bool is_orc = strcasecmp(pairs_text(&table->properties, "write.format.default", "parquet"),
                             "parquet") != 0;
    any.is_estimate = true;
    any.oldest_data = 0;
    any.oldest_orc_data = is_orc ? 0 : ABSENT;
    any.newest_position_delete = pairs_int(&summary, "total-position-deletes", 0) > 0 ? 1 : ABSENT;
    any.shared_position_deletes = any.newest_position_delete != ABSENT;
    any.newest_equality_delete = pairs_int(&summary, "total-equality-deletes", 0) > 0 ? 1 : ABSENT;
    TRY_ALLOC(id_set_add_all(&work, &any.measured, of->columns), err);
    const schema *current = table->current_schema;
    for (size_t i = 0; i < current->identifier_count; i++)
        TRY_ALLOC(id_set_add(&work, &any.equality_ids, current->identifier_ids[i]), err);
    if (current->identifier_count == 0)
        any.equality_ids = any.measured;

    manifest_facts *each = NEW_ARRAY(&work, manifest_facts, table->spec_count);
    const manifest_facts **facts = NEW_ARRAY(&work, const manifest_facts *, table->spec_count);
    TRY_ALLOC(each && facts, err);
    for (size_t i = 0; i < table->spec_count; i++) {
        each[i] = any;
        each[i].spec_id = table->specs[i].id;
        facts[i] = &each[i];
    }
    return faults_find(scope, of, facts, table->spec_count, out, err);
}

/* Footers. */

/* The children of a file's column. Of several with one id or name, the first counts. */
typedef struct {
    map by_id;
    map by_name;
} column_index;

/* `mapping` is one level of the name mapping, or NULL in a file with field ids. */
static bool index_columns(arena *work, const file_column *parent, const name_mapping *mapping,
                          column_index *out) {
    int32_t *ids = NEW_ARRAY(work, int32_t, parent->child_count);
    for (size_t i = parent->child_count; ids && i-- > 0;) {
        file_column *child = &parent->children[i];
        ids[i] =
            mapping ? (int32_t)name_mapping_id(name_mapping_find(mapping, child->name)) : child->id;
        map_entry *id = map_insert(work, &out->by_id, (slice){(const char *)&ids[i], sizeof *ids});
        map_entry *name = map_insert(work, &out->by_name, slice_of(child->name));
        if (!id || !name)
            return false;
        id->value = name->value = child;
    }
    return ids != NULL;
}

static const file_column *column_at(const map *index, slice key) {
    const map_entry *found = map_find(index, key);
    return found ? found->value : NULL;
}

static const file_column *column_with_id(const column_index *columns, int32_t id) {
    return column_at(&columns->by_id, (slice){(const char *)&id, sizeof id});
}

/* Whether the names of `assumed` lead to the columns that Iceberg's rules give for `wanted`. */
static bool names_lead_home(inquiry *in, const file_column *stored, const name_mapping *mapping,
                            const data_type *wanted, const data_type *assumed) {
    static const name_mapping unmapped;
    SCRATCH(work);
    column_index columns = {0};
    bool is_struct = wanted->kind == TYPE_STRUCT;
    in->out_of_memory |= is_struct && !index_columns(&work, stored, mapping, &columns);
    for (size_t i = 0; i < wanted->field_count; i++) {
        const schema_field *field = &wanted->fields[i];
        const schema_field *twin = type_child_by_id(assumed, field->id);
        const file_column *right = is_struct                 ? column_with_id(&columns, field->id)
                                   : i < stored->child_count ? &stored->children[i]
                                                             : NULL;
        if (is_struct && right != (twin ? column_at(&columns.by_name, slice_of(twin->name)) : NULL))
            return false;
        if (!right || !twin)
            continue;
        const name_mapping *below = name_mapping_children(
            name_mapping_find(mapping, is_struct ? right->name : field->name));
        if (!names_lead_home(in, right, mapping && !below ? &unmapped : below, &field->type,
                             &twin->type))
            return false;
    }
    return true;
}

static bool holds_int96(const file_column *column) {
    for (size_t i = 0; i < column->child_count; i++)
        if (holds_int96(&column->children[i]))
            return true;
    return column->type == STORED_INT96;
}

status faults_of_file(arena *scope, const reader_subject *of, const reader_file *file,
                      reader_findings *findings, error *err) {
    SCRATCH(work);
    inquiry in = {.scope = scope, .of = of, .found = findings};
    const file_column *root = &file->layout->root;
    name_mapping *mapping = NULL;
    if (!file_column_has_ids(root))
        TRY_IN(name_mapping_parse(&work, name_mapping_of(of->metadata), &mapping, err), err,
               "its name mapping");
    if ((mapping || file->layout->format == FILE_ORC) &&
        !(file->assumed &&
          names_lead_home(&in, root, mapping, of->columns, &file->assumed->columns)))
        note(&in, FAULT_COLUMN_NAMES, file->path);
    column_index columns = {0};
    TRY_ALLOC(index_columns(&work, root, mapping, &columns), err);
    for (size_t i = 0; file->spec && i < file->spec->field_count; i++) {
        const partition_field *field = &file->spec->fields[i];
        if (field->transform.kind == TRANSFORM_IDENTITY &&
            type_child_by_id(of->columns, field->source_id) &&
            !column_with_id(&columns, field->source_id))
            note(&in, FAULT_PARTITION_COLUMN, file->path);
    }
    if (holds_int96(root))
        note(&in, FAULT_INT96, file->path);
    TRY_ALLOC(!in.out_of_memory, err);
    return OK;
}

/* Settings. */

/* A plain throwIf is not evaluated where there are no rows, but within a lambda over a constant
 * array it is. The `if` folds to 1 while the query is analyzed, so a good query runs no filter. */
static void write_throw_if(buf *out, const char *condition, const char *message) {
    buf_format(out, "if(%s, arrayAll(bad -> NOT throwIf(bad, 'icefence: %s'), [%s]), 1)", condition,
               message, condition);
}

void write_settings_guard(buf *out, const table_metadata *table) {
    write_throw_if(out, "getSetting('iceberg_snapshot_id') OR getSetting('iceberg_timestamp_ms')",
                   "iceberg_snapshot_id and iceberg_timestamp_ms do not apply here; name a "
                   "snapshot as TABLE@ID");
    if (table->schema_count > 1) {
        buf_text(out, " AND ");
        write_throw_if(out, "getSettingOrDefault('iceberg_engine_ignore_schema_evolution', 0)",
                       "set iceberg_engine_ignore_schema_evolution = 0");
    }
}

#define VERSION_SQL "arrayMap(part -> toUInt32OrZero(part), splitByChar('.', version()))"

void write_old_reader_guard(buf *out) {
    write_throw_if(out, VERSION_SQL " < [26, 7]",
                   "[old-reader] this ClickHouse misapplies the delete files of this table; "
                   "upgrade it, or compact the table with another engine");
}

void write_row_number_guard(buf *out) {
    write_throw_if(out, VERSION_SQL " < [26, 11]",
                   "[old-reader] this ClickHouse misnumbers rows under equality deletes; upgrade "
                   "it, or leave out row-ids");
}

void write_reader_settings(buf *out, bool is_local, bool on_cluster) {
    buf_text(out, is_local ? "engine_file_skip_empty_files = 0, engine_file_empty_if_not_exists = 0"
                           : "s3_skip_empty_files = 0, s3_ignore_file_doesnt_exist = 0");
    buf_text(out, ", date_time_overflow_behavior = 'throw'");
    buf_text(out, on_cluster ? ", skip_unavailable_shards = 0" : "");
}

/* Types. */

static const struct {
    const char *name;
    const char *effect;
} gaps[GAP_COUNT] = {
    [GAP_NULL_COLLECTION] = {"null-collection", "a NULL list or map reads as an empty one"},
    [GAP_NULL_STRUCT] = {"null-tuple", "a NULL struct reads as one whose fields are all NULL"},
    [GAP_TIME] = {"time", "a time reads as an Int64, whose unit depends on ClickHouse's version"},
};

const char *gap_name(type_gap gap) {
    return gaps[gap].name;
}

const char *gap_effect(type_gap gap) {
    return gaps[gap].effect;
}

const schema_field *gap_find(type_gap gap, const data_type *parent) {
    for (size_t i = 0; i < parent->field_count; i++) {
        const schema_field *field = &parent->fields[i], *below = gap_find(gap, &field->type);
        type_kind kind = field->type.kind;
        if (gap == GAP_TIME ? kind == TYPE_TIME
                            : !field->required && type_is_nested(&field->type) &&
                                  (kind == TYPE_STRUCT) == (gap == GAP_NULL_STRUCT))
            return field;
        if (below)
            return below;
    }
    return NULL;
}
