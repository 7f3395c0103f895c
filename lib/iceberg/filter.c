/* A recursive-descent parser over the tokens of filter_tokens.c. It looks each column up in the
 * schema as it goes, and reads each value in that column's type. The tree has few kinds of node: =
 * is an IN with one value, and BETWEEN is two comparisons. */
#include "iceberg/filter.h"

#include "base/os.h"
#include "iceberg/filter_time.h"
#include "iceberg/value_text.h"

typedef struct {
    arena *scope;
    const schema *columns;
    token_reader text;
    int64_t now_s; /* the same for every now() in the filter */
    error *err;
} parser;

typedef struct {
    const char *symbol;
    filter_kind kind;
    filter_kind mirrored; /* with the value on the left */
    bool negated;
} comparison;

static const comparison comparisons[] = {
    {"=", FILTER_IN, FILTER_IN, false},
    {"==", FILTER_IN, FILTER_IN, false},
    {"!=", FILTER_IN, FILTER_IN, true},
    {"<>", FILTER_IN, FILTER_IN, true},
    {"<", FILTER_LESS, FILTER_GREATER, false},
    {"<=", FILTER_LESS_OR_EQUAL, FILTER_GREATER_OR_EQUAL, false},
    {">", FILTER_GREATER, FILTER_LESS, false},
    {">=", FILTER_GREATER_OR_EQUAL, FILTER_LESS_OR_EQUAL, false},
};

static status add_operand(parser *in, filter *parent, const filter *operand) {
    const filter **slot = VECTOR_PUSH(in->scope, &parent->operands);
    TRY_ALLOC(slot, in->err);
    *slot = operand;
    return OK;
}

/* Replaces `*node` with a new parent of it. */
static status wrap(parser *in, filter_kind kind, filter **node) {
    const filter *operand = *node;
    TRY_ALLOC(*node = NEW(in->scope, filter), in->err);
    (*node)->kind = kind;
    return add_operand(in, *node, operand);
}

static status parse_column(parser *in, filter *test) {
    const data_type *parent = &in->columns->columns;
    do {
        if (in->text.next->kind == TOKEN_WORD && token_is(in->text.next + 1, "("))
            return FAIL(in->err, ERR_INVALID,
                        "%.40s() is a function; put such conditions in the query's own WHERE",
                        in->text.next->text.data);
        const schema_field *field = NULL;
        TRY(token_field(&in->text, parent, &field));
        const schema_field **slot = VECTOR_PUSH(in->scope, &test->path);
        TRY_ALLOC(slot, in->err);
        *slot = field;
        parent = &field->type;
    } while (parent->kind == TYPE_STRUCT && token_accept(&in->text, "."));
    if (scalar_form_of(parent->kind) == HOLDS_NOTHING)
        return FAIL(in->err, ERR_UNSUPPORTED, "column '%s' is a %s, which a filter cannot test",
                    filter_field(test)->name, type_name(parent).text);
    return OK;
}

/* The number of tokens in the value at `token`; 0 if there is none. */
static size_t value_length(const filter_token *token) {
    if (token_is(token, "date") || token_is(token, "timestamp"))
        return token[1].kind == TOKEN_STRING ? 2 : 0;
    return token->kind == TOKEN_STRING || token->kind == TOKEN_NUMBER || token_is(token, "true") ||
           token_is(token, "false");
}

static status take_value(parser *in, const filter_token **value) {
    if (relative_time_is_next(&in->text))
        return relative_time_read(&in->text, in->now_s, value);
    size_t length = value_length(in->text.next);
    *value = in->text.next;
    if (length == 0)
        return token_expected(&in->text, token_is(in->text.next, "null")
                                             ? "a value (for nulls, write IS NULL)"
                                             : "a number or a quoted value");
    in->text.next += length;
    *value = in->text.next - 1;
    return OK;
}

static status bind_value(parser *in, const filter_token *value, filter *test) {
    const schema_field *field = filter_field(test);
    /* ClickHouse orders UUIDs by their second half first, and Iceberg by their first. */
    if (field->type.kind == TYPE_UUID && test->kind != FILTER_IN)
        return FAIL(in->err, ERR_UNSUPPORTED, "column '%s' is a uuid, which has no agreed order",
                    field->name);
    if (value->kind == TOKEN_TIME)
        TRY(relative_time_check(value, field, in->err));
    if (scalar_form_of(field->type.kind) == HOLDS_BYTES && value->kind != TOKEN_STRING)
        return FAIL(in->err, ERR_INVALID, "column '%s' needs a quoted value, not %.40s",
                    field->name, value->text.data);
    scalar *slot = VECTOR_PUSH(in->scope, &test->values);
    TRY_ALLOC(slot, in->err);
    TRY_IN(scalar_from_text(in->scope, &field->type, value->text, slot, in->err), in->err,
           "column '%s'", field->name);
    return OK;
}

static status parse_value(parser *in, filter *test) {
    const filter_token *value = NULL;
    TRY(take_value(in, &value));
    return bind_value(in, value, test);
}

static const comparison *accept_comparison(parser *in) {
    for (size_t i = 0; i < COUNT_OF(comparisons); i++)
        if (token_accept(&in->text, comparisons[i].symbol))
            return &comparisons[i];
    return NULL;
}

static status parse_mirrored(parser *in, filter *test, bool *negated) {
    const filter_token *value = NULL;
    TRY(take_value(in, &value));
    const comparison *compare = accept_comparison(in);
    if (!compare)
        return token_expected(&in->text, "a comparison");
    test->kind = compare->mirrored;
    *negated = compare->negated;
    TRY(parse_column(in, test));
    return bind_value(in, value, test);
}

static status parse_list(parser *in, filter *test) {
    TRY(token_expect(&in->text, "("));
    do
        TRY(parse_value(in, test));
    while (token_accept(&in->text, ","));
    return token_expect(&in->text, ")");
}

static status parse_range(parser *in, filter **test) {
    filter *upper = NEW(in->scope, filter);
    TRY_ALLOC(upper, in->err);
    *upper = (filter){.kind = FILTER_LESS_OR_EQUAL, .path = (*test)->path};
    (*test)->kind = FILTER_GREATER_OR_EQUAL;
    TRY(parse_value(in, *test));
    TRY(token_expect(&in->text, "AND"));
    TRY(parse_value(in, upper));
    TRY(wrap(in, FILTER_AND, test));
    return add_operand(in, *test, upper);
}

static status parse_test(parser *in, filter **out, bool *negated) {
    filter *test = NEW(in->scope, filter);
    TRY_ALLOC(*out = test, in->err);
    test->kind = FILTER_IN;
    if (value_length(in->text.next) > 0 || relative_time_is_next(&in->text))
        return parse_mirrored(in, test, negated);
    TRY(parse_column(in, test));
    const comparison *compare = accept_comparison(in);
    if (compare) {
        test->kind = compare->kind;
        *negated = compare->negated;
        return parse_value(in, test);
    }
    if (token_accept(&in->text, "IS")) {
        test->kind = FILTER_IS_NULL;
        *negated = token_accept(&in->text, "NOT");
        return token_expect(&in->text, "NULL");
    }
    *negated = token_accept(&in->text, "NOT");
    if (token_accept(&in->text, "IN"))
        return parse_list(in, test);
    if (token_accept(&in->text, "BETWEEN"))
        return parse_range(in, out);
    if (*negated || filter_field(test)->type.kind != TYPE_BOOLEAN)
        return token_expected(&in->text, "a comparison, IN, BETWEEN or IS NULL");
    return bind_value(in, &(filter_token){TOKEN_WORD, slice_of("true"), 0}, test);
}

static status parse_chain(parser *in, filter_kind kind, filter **out);

static status parse_factor(parser *in, filter **out) {
    if (++in->text.depth > FILTER_MOST_DEPTH)
        return FAIL(in->err, ERR_LIMIT, "it is nested more than %d deep", FILTER_MOST_DEPTH);
    bool negated = token_accept(&in->text, "NOT");
    if (negated) {
        TRY(parse_factor(in, out));
    } else if (token_accept(&in->text, "(")) {
        TRY(parse_chain(in, FILTER_OR, out));
        TRY(token_expect(&in->text, ")"));
    } else {
        TRY(parse_test(in, out, &negated));
    }
    in->text.depth--;
    return negated ? wrap(in, FILTER_NOT, out) : OK;
}

static status parse_link(parser *in, filter_kind chain, filter **out) {
    return chain == FILTER_OR ? parse_chain(in, FILTER_AND, out) : parse_factor(in, out);
}

/* A chain is one node, so that its length adds no depth. */
static status parse_chain(parser *in, filter_kind kind, filter **out) {
    const char *word = kind == FILTER_OR ? "OR" : "AND";
    TRY(parse_link(in, kind, out));
    if (token_is(in->text.next, word))
        TRY(wrap(in, kind, out));
    while (token_accept(&in->text, word)) {
        filter *operand = NULL;
        TRY(parse_link(in, kind, &operand));
        TRY(add_operand(in, *out, operand));
    }
    return OK;
}

static status parse(parser *in, slice text, filter **out) {
    if (text.size > FILTER_MOST_BYTES)
        return FAIL(in->err, ERR_LIMIT, "it is longer than %d bytes", FILTER_MOST_BYTES);
    TRY(token_reader_open(in->scope, text, &in->text, in->err));
    in->now_s = os->wall_ms() / 1000;
    if (in->text.next->kind != TOKEN_END)
        TRY(parse_chain(in, FILTER_OR, out));
    return in->text.next->kind == TOKEN_END ? OK : token_expected(&in->text, "AND, OR or the end");
}

status filter_parse(arena *scope, slice text, const schema *columns, const filter **out,
                    error *err) {
    filter *root = NULL;
    TRY_IN(parse(&(parser){.scope = scope, .columns = columns, .err = err}, text, &root), err,
           "the filter");
    *out = root;
    return OK;
}
