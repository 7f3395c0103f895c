/* Fields are matched by id. Children are undone before their parents, so that each path in the
 * command is still valid when its turn comes. */
#include "manage/alter_report.h"

#include "iceberg/layout_text.h"
#include "manage/properties.h"

#include <inttypes.h>

typedef struct {
    const resolved_table *table;
    const table_definition *before;
    const table_definition *after;
    change_report *report;
} comparison;

static void undo(const comparison *of, const char *option, const char *value) {
    if (of->report->undo.size == 0)
        change_undo_command(of->report, "alter", &of->table->ref, NULL);
    change_undo_option(of->report, option, value);
}

/* With `new_name`, the text of a --rename. NULL when memory runs out. */
static const char *path_of(const comparison *of, const table_definition *in, int32_t id,
                           const char *new_name) {
    buf out = buf_make(of->report->what.scope, 64 * MIB);
    type_write_path(&out, &in->schema.columns, id, true);
    if (new_name) {
        buf_text(&out, " TO ");
        column_name_write(&out, new_name);
    }
    return out.failure == OK ? buf_contents(&out).data : NULL;
}

static buf *say(buf *text, const char *verb, const table_definition *in, int32_t id) {
    buf_text(change_clause(text), verb);
    type_write_path(text, &in->schema.columns, id, true);
    return text;
}

static bool partitions_by(const partition_spec *spec, const schema_field *field) {
    for (size_t i = 0; i < spec->field_count; i++)
        if (spec->fields[i].source_id == field->id ||
            type_find_id(&field->type, spec->fields[i].source_id))
            return true;
    return false;
}

static void describe_new(const comparison *of, const schema_field *field) {
    change_report *report = of->report;
    buf_format(say(&report->what, "add ", of->after, field->id), " %s",
               type_name(&field->type).text);
    if (partitions_by(&of->after->spec, field))
        buf_text(say(&report->warning, "", of->after, field->id),
                 " is partitioned by, and so can never be dropped");
    else
        undo(of, "drop", path_of(of, of->after, field->id, NULL));
}

static void describe_dropped(const comparison *of, const schema_field *field) {
    const snapshot *head = of->table->snapshot;
    say(&of->report->what, "drop ", of->before, field->id);
    buf *warning = say(&of->report->warning, "dropping ", of->before, field->id);
    buf_text(warning, " cannot be undone");
    if (head && head->schema_id != ABSENT) {
        const schema *written = metadata_schema(of->table->metadata, head->schema_id);
        if (written && type_find_id(&written->columns, field->id))
            buf_format(warning, ", but %s@%" PRId64 " has its values until that snapshot expires",
                       of->table->name, head->id);
    }
}

static void describe_kept(const comparison *of, const schema_field *old,
                          const schema_field *field) {
    change_report *report = of->report;
    if (!text_equal(old->name, field->name)) {
        buf_text(say(&report->what, "rename ", of->before, old->id), " to ");
        column_name_write(&report->what, field->name);
        undo(of, "rename", path_of(of, of->after, field->id, old->name));
    }
    if (!text_equal(old->doc, field->doc))
        say(&report->what, "comment on ", of->after, field->id);
    if (type_is_nested(&old->type) ||
        (old->required == field->required && type_equal(&old->type, &field->type)))
        return;
    buf_format(say(&report->what, "widen ", of->after, field->id), " to %s%s",
               field->required ? "" : "optional ", type_name(&field->type).text);
    buf_text(say(&report->warning, "widening ", of->after, field->id), " cannot be undone");
}

static void describe_fields(const comparison *of, const data_type *before, const data_type *after) {
    for (size_t i = 0; i < after->field_count; i++) {
        const schema_field *field = &after->fields[i], *old = type_child_by_id(before, field->id);
        if (!old) {
            describe_new(of, field);
            continue;
        }
        describe_fields(of, &old->type, &field->type);
        describe_kept(of, old, field);
    }
    for (size_t i = 0; i < before->field_count; i++)
        if (!type_child_by_id(after, before->fields[i].id))
            describe_dropped(of, &before->fields[i]);
}

/* `before` is NULL if a dropped column leaves no way back. */
static void describe_layout(const comparison *of, const char *verb, const char *option,
                            const char *const *before, const char *after) {
    buf *what = &of->report->what;
    buf_format(change_clause(what), "%s by %s", verb, after && *after ? after : "nothing");
    what->failure = after ? what->failure : ERR_MEMORY;
    if (before)
        undo(of, option, *before);
}

static bool has_sources(const sort_order *order, const data_type *columns) {
    for (size_t i = 0; i < order->field_count; i++)
        if (!type_find_id(columns, order->fields[i].source_id))
            return false;
    return true;
}

static void describe_property(const comparison *of, const char *key) {
    const char *before = pairs_get(&of->before->properties, key);
    const char *after = pairs_get(&of->after->properties, key);
    if (text_equal(before, after))
        return;
    buf_format(change_clause(&of->report->what), "%s %s", after ? "set" : "unset", key);
    if (!before)
        undo(of, "unset", key);
    else if (property_shown(&(pair){key, before}) == before)
        undo(of, "set", text_format(of->report->what.scope, "%s=%s", key, before));
    else
        buf_format(change_clause(&of->report->warning),
                   "the old value of %s may be a secret, so the undo leaves it out", key);
}

void alter_describe(const resolved_table *table, const alter_request *request,
                    const table_definition *before, const table_definition *after,
                    change_report *report) {
    arena *scope = report->what.scope;
    const comparison of = {table, before, after, report};
    const data_type *old_columns = &before->schema.columns, *columns = &after->schema.columns;
    if (before->format_version != after->format_version) {
        buf_format(change_clause(&report->what), "upgrade to format version %d",
                   after->format_version);
        buf_text(change_clause(&report->warning), "the upgrade cannot be undone");
    }
    describe_fields(&of, old_columns, columns);
    const char *old_spec = partition_spec_text(scope, &before->spec, old_columns);
    const char *old_order = sort_order_text(scope, &before->order, old_columns);
    if (before->spec.id != after->spec.id)
        describe_layout(&of, "partition", "partition-by", &old_spec,
                        partition_spec_text(scope, &after->spec, columns));
    if (before->order.id != after->order.id)
        describe_layout(&of, "sort", "sort-by",
                        has_sources(&before->order, columns) ? &old_order : NULL,
                        sort_order_text(scope, &after->order, columns));
    for (size_t i = 0; i < request->set.count; i++)
        describe_property(&of, request->set.items[i].key);
    for (size_t i = 0; i < request->unset.count; i++)
        describe_property(&of, request->unset.items[i]);
}
