/* Compares the columns that a target has followed with the table's present ones, matching them
 * by field id. It gives one clause at a time: drops first, then renames, changes of type, and
 * additions. */
#include "follow/drift.h"

#include "clickhouse/statement.h"
#include "clickhouse/types.h"

static const char *type_of(arena *scope, const schema_field *field) {
    buf out = buf_make(scope, 16 * MIB);
    clickhouse_type(&out, field);
    return out.failure == OK ? buf_contents(&out).data : NULL;
}

/* Skips what does not change which values a type holds. A NULL that meets a column which is not
 * Nullable fails the INSERT, so that is no silent loss either. A time zone changes
 * only how an instant is shown. */
static const char *skip_wrapping(const char *type) {
    static const char utc[] = ", 'UTC'";
    for (;;) {
        if (text_starts_with(type, "LowCardinality(") || text_starts_with(type, "Nullable("))
            type = strchr(type, '(') + 1;
        else if (text_starts_with(type, utc))
            type += strlen(utc);
        else if (*type && strchr(" \n`)", *type))
            type++;
        else
            return type;
    }
}

static bool holds_same_values(const char *a, const char *b) {
    for (;; a++, b++) {
        a = skip_wrapping(a);
        b = skip_wrapping(b);
        if (*a != *b || !*a)
            return *a == *b;
    }
}

static size_t count_nullables(const char *type) {
    size_t count = 0;
    for (; (type = strstr(type, "Nullable(")); type++)
        count++;
    return count;
}

static size_t count_optional_leaves(const schema_field *field) {
    size_t count =
        !type_is_nested(&field->type) && !field->required && field->type.kind != TYPE_VARIANT;
    for (size_t i = 0; i < field->type.field_count; i++)
        count += count_optional_leaves(&field->type.fields[i]);
    return count;
}

/* A required field of an optional struct is NULL where the struct is. Targets from version 0.1 have
 * only optional fields as Nullable, and could not take such a row. */
static bool lacks_inherited_nulls(const schema_field *field, const char *present,
                                  const char *type) {
    size_t found = count_nullables(present);
    return found == count_optional_leaves(field) && found < count_nullables(type);
}

/* Ids are never reused, so only a field that existed when rows were copied can have values in them.
 * It is missing from the target if it had been dropped, and an older schema has brought it back. */
static bool may_have_values(const drift *state, const schema_field *missing) {
    return !state->is_empty && missing->id <= state->last_column_id;
}

/* Whether ClickHouse's cast, which matches nested fields by name, agrees with Iceberg's rules. */
static bool casts_correctly(const drift *state, const data_type *from, const data_type *to) {
    if (!type_is_nested(from))
        return (from->kind == to->kind && from->precision <= to->precision) ||
               (from->kind == TYPE_INT && to->kind == TYPE_LONG) ||
               (from->kind == TYPE_FLOAT && to->kind == TYPE_DOUBLE);
    bool shares_a_field = false;
    for (size_t i = 0; from->kind == to->kind && i < to->field_count; i++) {
        const schema_field *field = &to->fields[i];
        const schema_field *old = type_child_by_id(from, field->id);
        if (old != type_child_by_name(from, field->name) ||
            (old ? !casts_correctly(state, &old->type, &field->type)
                 : field->initial_default || may_have_values(state, field)))
            return false;
        shares_a_field |= old != NULL;
    }
    return shares_a_field;
}

static void forget(data_type *known, size_t index) {
    known->fields[index] = known->fields[--known->field_count];
}

static status drop_one(arena *scope, const drift *state, const char **alter, data_type *known,
                       error *err) {
    for (size_t i = known->field_count; i-- > 0 && !*alter;) {
        const schema_field *old = &known->fields[i];
        const schema_field *now = type_child_by_id(state->wanted, old->id);
        bool present = pairs_get(state->target, old->name);
        if (now && !present && !state->is_empty)
            return FAIL(err, ERR_CONFLICT, "the target has lost its column '%s'", old->name);
        if (now && present && (!state->is_empty || casts_correctly(state, &old->type, &now->type)))
            continue;
        if (present)
            TRY_ALLOC(*alter = sql_format(scope, "DROP COLUMN $n", old->name), err);
        forget(known, i);
    }
    return OK;
}

static status rename_one(arena *scope, const drift *state, const char **alter, data_type *known,
                         error *err) {
    schema_field *chosen = NULL;
    const char *name = NULL;
    for (size_t i = 0; i < known->field_count; i++) {
        schema_field *old = &known->fields[i];
        const char *wanted = type_child_by_id(state->wanted, old->id)->name;
        if (text_equal(old->name, wanted))
            continue;
        if (!pairs_get(state->target, wanted)) {
            chosen = old;
            name = wanted;
            break;
        }
        if (!type_child_by_name(known, wanted))
            return FAIL(err, ERR_CONFLICT,
                        "column '%s' was renamed to '%s', which the target has already", old->name,
                        wanted);
        chosen = old; /* if all names are taken they form a ring, which a spare name opens */
        TRY_ALLOC(name = text_format(scope, "_icefence_column_%d", old->id), err);
    }
    if (!chosen)
        return OK;
    TRY_ALLOC(*alter = sql_format(scope, "RENAME COLUMN $n TO $n", chosen->name, name), err);
    chosen->name = name;
    return OK;
}

static status retype_one(arena *scope, const drift *state, const char **alter, data_type *known,
                         error *err) {
    for (size_t i = 0; i < known->field_count && !*alter; i++) {
        schema_field *old = &known->fields[i];
        const schema_field *now = type_child_by_id(state->wanted, old->id);
        if (type_equal(&old->type, &now->type) && old->required == now->required)
            continue;
        if (!casts_correctly(state, &old->type, &now->type))
            return FAIL(err, ERR_CONFLICT,
                        "column '%s' changed in a way that ALTER would get wrong", now->name);
        const char *present = pairs_get(state->target, now->name);
        schema_field kept = *now; /* ClickHouse refuses to take Nullable away */
        kept.required &= !strstr(present, "Nullable(");
        const char *type = type_of(scope, &kept);
        TRY_ALLOC(type, err);
        if (!text_equal(type, present))
            TRY_ALLOC(*alter = sql_format(scope, "MODIFY COLUMN $n $s", now->name, type), err);
        *old = *now;
    }
    return OK;
}

static status add_one(arena *scope, const drift *state, const char **alter, data_type *known,
                      error *err) {
    for (size_t i = 0; i < state->wanted->field_count && !*alter; i++) {
        const schema_field *now = &state->wanted->fields[i];
        const char *present = pairs_get(state->target, now->name);
        const char *type = type_of(scope, now);
        TRY_ALLOC(type, err);
        if (present && !holds_same_values(present, type))
            return FAIL(err, ERR_CONFLICT, "column '%s' is %s, but the target has it as %s",
                        now->name, type, present);
        if (present && lacks_inherited_nulls(now, present, type))
            TRY_ALLOC(*alter = sql_format(scope, "MODIFY COLUMN $n $s", now->name, type), err);
        if (type_child_by_id(known, now->id))
            continue;
        if (now->initial_default && !state->is_empty)
            return FAIL(err, ERR_CONFLICT, "column '%s' was added with a default for older rows",
                        now->name);
        if (may_have_values(state, now))
            return FAIL(err, ERR_CONFLICT,
                        "column '%s' was not in the schema when rows were copied, but they may "
                        "have values for it",
                        now->name);
        known->fields[known->field_count++] = *now;
        if (present)
            continue;
        const char *place = i ? sql_format(scope, "AFTER $n", now[-1].name) : "FIRST";
        TRY_ALLOC(*alter = sql_format(scope, "ADD COLUMN $n $s $s", now->name, type, place), err);
    }
    return OK;
}

status drift_next(arena *scope, const drift *state, const char **alter, data_type *known,
                  error *err) {
    size_t count = state->known->field_count;
    *known = (data_type){.kind = TYPE_STRUCT,
                         .fields =
                             NEW_ARRAY(scope, schema_field, count + state->wanted->field_count + 1),
                         .field_count = count};
    TRY_ALLOC(known->fields, err);
    for (size_t i = 0; i < count; i++)
        known->fields[i] = state->known->fields[i];
    *alter = NULL;
    TRY(drop_one(scope, state, alter, known, err));
    if (!*alter)
        TRY(rename_one(scope, state, alter, known, err));
    TRY(retype_one(scope, state, alter, known, err));
    return add_one(scope, state, alter, known, err);
}
