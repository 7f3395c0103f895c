/* Works out the new definition, checks that nothing in the table still needs a dropped column, and
 * sends the difference. The request asserts the schema, spec and sort order that it started from,
 * and is never applied to others: the same words could mean another column there. */
#include "manage/alter.h"

#include "iceberg/layout_text.h"
#include "ingest/file_binding.h"
#include "manage/alter_report.h"
#include "manage/properties.h"
#include "plan/table_files.h"
#include "rest/features.h"

typedef struct {
    arena *scope;
    client *client;
    const alter_request *request;
    const resolved_table *first; /* as first loaded */
    table_definition before;
    table_definition after; /* its properties are those of the latest attempt */
    change_report *report;
} alteration;

/* Catalogs give a schema that they have had before its old id. */
static status number_schema(arena *scope, const table_metadata *table, schema *altered,
                            error *err) {
    int32_t next = 0, known = ABSENT;
    for (size_t i = 0; i < table->schema_count; i++) {
        const schema *each = &table->schemas[i];
        if (each->id >= next && each->id < INT32_MAX)
            next = each->id + 1;
        if (known == table->current_schema->id || !type_equal(&each->columns, &altered->columns))
            continue;
        altered->id = each->id;
        const json *ours = schema_to_json(scope, altered), *theirs = schema_to_json(scope, each);
        TRY_ALLOC(ours && theirs, err);
        known = json_equal(ours, theirs) ? each->id : known;
    }
    altered->id = known != ABSENT ? known : next;
    return OK;
}

static status edit_columns(alteration *self, error *err) {
    table_definition *after = &self->after;
    const data_type *before = &self->before.schema.columns;
    const json *copy = type_to_json(self->scope, before);
    TRY_ALLOC(copy, err);
    TRY(type_parse(self->scope, copy, &after->schema.columns, err));
    for (size_t i = 0; i < self->request->steps.count; i++) {
        const column_step *step = &self->request->steps.items[i];
        TRY(columns_edit(self->scope, before, step->edit, step->text, &after->schema.columns, err));
    }
    TRY(definition_check_columns(&after->schema.columns, after->format_version, err));
    TRY(type_assign_ids(&after->schema.columns, &after->last_column_id, err));
    return number_schema(self->scope, self->first->metadata, &after->schema, err);
}

/* The column's name if this change drops it, and otherwise NULL. */
static const char *dropped(const alteration *self, int64_t id) {
    const schema_field *field = type_find_id(&self->before.schema.columns, (int32_t)id);
    return field && !type_find_id(&self->after.schema.columns, field->id) ? field->name : NULL;
}

static status check_specs(const alteration *self, error *err) {
    const table_metadata *table = self->first->metadata;
    for (size_t i = 0; i < table->spec_count; i++) {
        for (size_t k = 0; k < table->specs[i].field_count; k++) {
            const partition_field *field = &table->specs[i].fields[k];
            const schema_field *namesake =
                type_child_by_name(&self->after.schema.columns, field->name);
            if (dropped(self, field->source_id))
                return FAIL(err, ERR_INVALID,
                            "the table is or was partitioned by column '%s', and engines cannot "
                            "read those partitions without it; rename it instead",
                            dropped(self, field->source_id));
            bool is_its_source = namesake && namesake->id == field->source_id &&
                                 field->transform.kind == TRANSFORM_IDENTITY;
            if (namesake && !is_its_source &&
                !type_child_by_name(&self->before.schema.columns, field->name))
                return FAIL(err, ERR_INVALID, "a partition field is called '%s'; use another name",
                            field->name);
        }
    }
    return OK;
}

static status check_keys(const alteration *self, error *err) {
    const table_definition *after = &self->after;
    for (size_t i = 0; i < after->order.field_count; i++)
        if (dropped(self, after->order.fields[i].source_id))
            return FAIL(err, ERR_INVALID,
                        "the table is sorted by column '%s'; give a --sort-by without it",
                        dropped(self, after->order.fields[i].source_id));
    for (size_t i = 0; i < after->schema.identifier_count; i++) {
        int32_t id = after->schema.identifier_ids[i];
        const schema_field *old = type_find_id(&self->before.schema.columns, id);
        const schema_field *field = type_find_id(&after->schema.columns, id);
        if (old && (!field || field->required != old->required))
            return FAIL(err, ERR_INVALID,
                        "column '%s' identifies the table's rows, so it must stay, and be required",
                        old->name);
    }
    return OK;
}

static status plan(alteration *self, error *err) {
    const alter_request *request = self->request;
    const table_metadata *table = self->first->metadata;
    table_definition *after = &self->after;
    TRY(definition_of(self->scope, table, &self->before, err));
    *after = self->before;
    if (request->format_version && request->format_version < table->format_version)
        return FAIL(err, ERR_INVALID, "the table has format version %d, which cannot be lowered",
                    table->format_version);
    after->format_version =
        request->format_version ? request->format_version : table->format_version;
    if (request->steps.count > 0)
        TRY(edit_columns(self, err));
    const data_type *columns = &after->schema.columns;
    if (request->partition_by && after->format_version < 2)
        return FAIL(err, ERR_UNSUPPORTED,
                    "the partitioning of a version 1 table cannot change; add --format-version 2");
    if (request->partition_by)
        TRY(partition_spec_from_text(self->scope, request->partition_by, columns, table,
                                     &after->spec, err));
    if (request->sort_by)
        TRY(sort_order_from_text(self->scope, request->sort_by, columns, table, &after->order,
                                 err));
    TRY(check_specs(self, err));
    return check_keys(self, err);
}

/* An equality delete whose key is gone would stop deleting, or fail every read. */
static status check_deletes(const alteration *self, const resolved_table *table,
                            const snapshot *head, error *err) {
    SCRATCH(work);
    pairs summary;
    live_files live;
    TRY(snapshot_summary(&work, head, &summary, err));
    if (pairs_int(&summary, "total-equality-deletes", ABSENT) == 0)
        return OK;
    manifest_source source = manifest_source_of(self->client, table);
    TRY(live_files_load(&work, &source, table->metadata, head, NULL, MANIFEST_NO_STATS, &live,
                        err));
    for (size_t i = 0; i < live.deletes.count; i++) {
        const data_file *file = live.deletes.items[i].file;
        for (size_t k = 0; k < file->equality_count; k++)
            if (dropped(self, file->equality_ids[k]))
                return FAIL(err, ERR_INVALID,
                            "equality deletes match rows by column '%s'; compact the table first",
                            dropped(self, file->equality_ids[k]));
    }
    return OK;
}

/* A commit to any branch may bring equality deletes, or add to the name mapping. */
static status guard_branches(const alteration *self, const resolved_table *table,
                             commit_request *request, error *err) {
    const table_metadata *now = table->metadata;
    bool drops = false;
    for (size_t i = 0; i < self->request->steps.count; i++)
        drops |= self->request->steps.items[i].edit == COLUMNS_DROP;
    if (!drops && text_equal(pairs_get(&now->properties, NAME_MAPPING_PROPERTY),
                             pairs_get(&self->after.properties, NAME_MAPPING_PROPERTY)))
        return OK;
    for (const snapshot_ref *ref = now->refs; ref < now->refs + now->ref_count; ref++) {
        const snapshot *head = metadata_snapshot(now, ref->snapshot_id);
        if (ref->is_tag || !head)
            continue;
        request_require_ref(request, ref->name, ref->snapshot_id);
        if (drops)
            TRY(check_deletes(self, table, head, err));
    }
    return OK;
}

/* Gives `before` the table's present properties, and `after` those that it should have. */
static status plan_properties(alteration *self, const table_metadata *now, const char **shadowed,
                              error *err) {
    pairs *properties = &self->after.properties;
    self->before.properties = *properties = (pairs){0};
    for (size_t i = 0; i < now->properties.count; i++) /* `now` ends with this attempt */
        TRY_ALLOC(pairs_add(self->scope, &self->before.properties,
                            text_copy(self->scope, now->properties.items[i].key),
                            text_copy(self->scope, now->properties.items[i].value)),
                  err);
    TRY_ALLOC(pairs_merge(self->scope, properties, &self->before.properties), err);
    if (self->after.schema.id != self->before.schema.id)
        TRY(properties_follow_columns(self->scope, &self->before.schema.columns, &self->after,
                                      shadowed, err));
    TRY_ALLOC(pairs_merge(self->scope, properties, &self->request->set), err);
    for (size_t i = 0; i < self->request->unset.count; i++)
        pairs_remove(properties, self->request->unset.items[i]);
    return OK;
}

static status update_properties(const alteration *self, commit_request *request, error *err) {
    const pairs *before = &self->before.properties, *after = &self->after.properties;
    pairs changed = {0};
    text_list removed = {0};
    for (size_t i = 0; i < after->count; i++) {
        const pair *each = &after->items[i];
        if (!text_equal(pairs_get(before, each->key), each->value))
            TRY_ALLOC(pairs_add(request->scope, &changed, each->key, each->value), err);
    }
    for (size_t i = 0; i < before->count; i++)
        if (!pairs_get(after, before->items[i].key))
            TRY_ALLOC(text_list_add(request->scope, &removed, before->items[i].key), err);
    request_set_properties(request, &changed);
    request_remove_properties(request, &removed);
    return OK;
}

static void require_id(commit_request *request, const char *type, int64_t id) {
    request_require(request, type);
    request_set_int(request, type + strlen("assert-"), id);
}

static bool has_sort_order(const table_metadata *table, int32_t id) {
    JSON_EACH (node, json_get(table->source, "sort-orders"))
        if (json_equal(json_get(node, "order-id"), &(json){.type = JSON_INTEGER, .integer = id}))
            return true;
    return false;
}

/* The id -1 stands for what the same request has added. */
static void update_layout(const alteration *self, const table_metadata *now,
                          commit_request *request) {
    const table_definition *before = &self->before, *after = &self->after;
    if (after->schema.id != before->schema.id) {
        bool is_new = !metadata_schema(now, after->schema.id);
        if (is_new) {
            request_update(request, "add-schema");
            request_set(request, "schema", schema_to_json(request->scope, &after->schema));
            request_set_int(request, "last-column-id", after->last_column_id);
        }
        request_update(request, "set-current-schema");
        request_set_int(request, "schema-id", is_new ? -1 : after->schema.id);
    }
    if (after->spec.id != before->spec.id) {
        bool is_new = !metadata_spec(now, after->spec.id);
        if (is_new) {
            request_update(request, "add-spec");
            request_set(request, "spec", partition_spec_to_json(request->scope, &after->spec));
        }
        request_update(request, "set-default-spec");
        request_set_int(request, "spec-id", is_new ? -1 : after->spec.id);
    }
    if (after->order.id != before->order.id) {
        bool is_new = !has_sort_order(now, after->order.id);
        if (is_new) {
            request_update(request, "add-sort-order");
            request_set(request, "sort-order", sort_order_to_json(request->scope, &after->order));
        }
        request_update(request, "set-default-sort-order");
        request_set_int(request, "sort-order-id", is_new ? -1 : after->order.id);
    }
}

static status require_same_layout(const alteration *self, const table_metadata *now,
                                  commit_request *request, error *err) {
    const table_definition *before = &self->before;
    sort_order order;
    TRY(sort_order_of(request->scope, now, &order, err));
    if (now->current_schema->id != before->schema.id || now->default_spec->id != before->spec.id ||
        now->last_column_id != before->last_column_id || order.id != before->order.id ||
        last_partition_id(now) != last_partition_id(self->first->metadata))
        return FAIL(err, ERR_FENCED,
                    "another process altered the table meanwhile; look at it, and run this again");
    require_id(request, "assert-current-schema-id", before->schema.id);
    require_id(request, "assert-last-assigned-field-id", before->last_column_id);
    require_id(request, "assert-default-spec-id", before->spec.id);
    require_id(request, "assert-default-sort-order-id", before->order.id);
    if (self->request->partition_by)
        require_id(request, "assert-last-assigned-partition-id", last_partition_id(now));
    return OK;
}

static status build(void *context, const resolved_table *table, commit_request *request,
                    error *err) {
    alteration *self = context;
    const table_metadata *now = table->metadata;
    const char *shadowed = NULL;
    if (self->request->steps.count > 0 || self->request->partition_by || self->request->sort_by)
        TRY(require_same_layout(self, now, request, err));
    TRY(plan_properties(self, now, &shadowed, err));
    TRY(guard_branches(self, table, request, err));
    if (self->after.format_version > now->format_version) {
        TRY(catalog_require(table->catalog, FEATURE_FORMAT_UPGRADE, err));
        request_update(request, "upgrade-format-version");
        request_set_int(request, "format-version", self->after.format_version);
    }
    update_layout(self, now, request);
    change_report_clear(self->report);
    alter_describe(self->first, self->request, &self->before, &self->after, self->report);
    if (shadowed)
        buf_format(change_clause(&self->report->warning),
                   "in files without field ids '%s' means an earlier column, so new files that "
                   "have this one need field ids",
                   shadowed);
    return update_properties(self, request, err);
}

static bool is_applied(void *context, const table_metadata *now) {
    const alteration *self = context;
    const alter_request *request = self->request;
    const table_definition *after = &self->after;
    SCRATCH(work);
    error ignored;
    sort_order order;
    /* A schema that is new is ours even if another has followed it since. */
    bool is_new = !metadata_schema(self->first->metadata, after->schema.id);
    const schema *ours = is_new ? metadata_schema(now, after->schema.id) : NULL;
    bool applied =
        now->format_version >= after->format_version &&
        (request->steps.count == 0 ||
         (ours && type_equal(&ours->columns, &after->schema.columns)) ||
         (now->current_schema->id != self->before.schema.id &&
          type_equal(&now->current_schema->columns, &after->schema.columns)) ||
         after->schema.id == self->before.schema.id) &&
        (!request->partition_by || partition_spec_same(now->default_spec, &after->spec)) &&
        (!request->sort_by || (sort_order_of(&work, now, &order, &ignored) == OK &&
                               sort_order_equal(&order, &after->order)));
    for (size_t i = 0; i < request->set.count; i++)
        applied &= text_equal(pairs_get(&now->properties, request->set.items[i].key),
                              request->set.items[i].value);
    for (size_t i = 0; i < request->unset.count; i++)
        applied &= !pairs_get(&now->properties, request->unset.items[i]);
    return applied;
}

static const metadata_operation alter_operation = {
    .name = "alter", .build = build, .is_applied = is_applied, .once = true};

status manage_alter(arena *scope, client *from, const table_ref *table,
                    const alter_request *request, table_definition *out, change_report *report,
                    error *err) {
    resolved_table first;
    alteration self = {
        .scope = scope, .client = from, .request = request, .first = &first, .report = report};
    TRY(change_require_whole_table(table, "alter", err));
    TRY(change_load(scope, from, table, false, &first, err));
    TRY_IN(plan(&self, err), err, "%s", first.name);
    TRY(change_commit(scope, from, &first, &alter_operation, &self, request->dry_run, NULL, err));
    *out = self.after;
    return OK;
}
