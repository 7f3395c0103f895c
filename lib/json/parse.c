/* Builds a JSON tree from text, with simdjson (see shim/). Members that the caller names are kept
 * as unparsed text, which spares the work of building them. */
#include "json/json.h"

#include "json_walk.h"

_Static_assert((int)BUF_PADDING >= (int)JSON_WALK_PADDING, "buffers must be parseable in place");

typedef struct {
    arena *scope;
    const char *const *raw_paths;
    json *root;
    json *open[JSON_MOST_DEPTH];
    size_t depth;
    size_t values;
    error *err;
} builder;

static bool is_at(const builder *tree, const char *path) {
    for (size_t level = 1; level < tree->depth; level++) {
        const json *node = tree->open[level];
        if (*path == '*')
            path++;
        else if (node->key && strncmp(path, node->key, node->key_size) == 0 &&
                 strlen(node->key) == node->key_size)
            path += node->key_size;
        else
            return false;
        if (*path != '.')
            return *path == '\0' && level + 1 == tree->depth;
        path++;
    }
    return false;
}

static json_walk_step open_container(builder *tree, json *node) {
    if (tree->depth == JSON_MOST_DEPTH) {
        error_set(tree->err, ERR_LIMIT, "the JSON is nested too deep (over %d levels)",
                  JSON_MOST_DEPTH);
        return WALK_STOP;
    }
    tree->open[tree->depth++] = node;
    for (const char *const *path = tree->raw_paths; path && *path; path++)
        if (is_at(tree, *path))
            return WALK_SKIP;
    return WALK_ON;
}

/* One allocation holds the node, its key and its text. */
static json *make_node(builder *tree, const json_token *token) {
    static const json_type types[] = {
        [TOKEN_NULL] = JSON_NULL,     [TOKEN_BOOL] = JSON_BOOL,     [TOKEN_INTEGER] = JSON_INTEGER,
        [TOKEN_NUMBER] = JSON_NUMBER, [TOKEN_STRING] = JSON_STRING, [TOKEN_ARRAY] = JSON_ARRAY,
        [TOKEN_OBJECT] = JSON_OBJECT};
    json *node = arena_alloc(tree->scope, sizeof *node + token->key_size + token->size + 2);
    if (!node)
        return NULL;
    memset(node, 0, sizeof *node);
    node->type = types[token->kind];
    char *spare = (char *)(node + 1);
    if (token->key) {
        node->key = memcpy(spare, token->key, token->key_size);
        node->key_size = (uint32_t)token->key_size;
        spare += token->key_size;
        *spare++ = '\0';
    }
    if (token->text) {
        node->text = (slice){memcpy(spare, token->text, token->size), token->size};
        spare[token->size] = '\0';
    } else if (node->type == JSON_BOOL) {
        node->boolean = token->integer != 0;
    } else if (node->type == JSON_INTEGER) {
        node->integer = token->integer;
    }
    return node;
}

static json_walk_step visit(void *context, const json_token *token) {
    builder *tree = context;
    if (token->kind == TOKEN_END || token->kind == TOKEN_SKIPPED) {
        json *closed = tree->open[--tree->depth];
        if (token->kind == TOKEN_SKIPPED) {
            closed->type = JSON_RAW;
            closed->text = (slice){token->text, token->size};
        }
        return WALK_ON;
    }
    if (++tree->values > JSON_MOST_VALUES) {
        error_set(tree->err, ERR_LIMIT, "the JSON has over %d values", JSON_MOST_VALUES);
        return WALK_STOP;
    }
    json *node = make_node(tree, token);
    if (!node) {
        error_set(tree->err, ERR_MEMORY, "out of memory");
        return WALK_STOP;
    }
    if (tree->depth == 0) {
        tree->root = node;
    } else {
        json *parent = tree->open[tree->depth - 1];
        *(parent->last ? &parent->last->next : &parent->first) = node;
        parent->last = node;
        parent->count++;
    }
    bool is_container = node->type == JSON_ARRAY || node->type == JSON_OBJECT;
    return is_container ? open_container(tree, node) : WALK_ON;
}

/* Iteration is only safe on a document that closes its root, which On-Demand checks lazily. */
static status check_outline(slice text, error *err) {
    if (text.size == 0)
        return FAIL(err, ERR_MALFORMED, "not valid JSON: it is empty");
    char first = text.data[0], last = text.data[text.size - 1];
    if (first == '<')
        return FAIL(err, ERR_MALFORMED, "not valid JSON: it looks like HTML or XML");
    if (first != '{' && first != '[')
        return FAIL(err, ERR_MALFORMED, "not valid JSON: it is not an object or an array");
    if (last != (first == '{' ? '}' : ']'))
        return FAIL(err, ERR_MALFORMED, "not valid JSON: it is cut off");
    return OK;
}

status json_parse_padded(arena *scope, slice text, const char *const *raw_paths, json **root,
                         error *err) {
    if (text.size >= 3 && memcmp(text.data, "\xef\xbb\xbf", 3) == 0)
        text = (slice){text.data + 3, text.size - 3};
    text = slice_trim(text);
    TRY(check_outline(text, err));
    builder tree = {.scope = scope, .raw_paths = raw_paths, .err = err};
    const char *reason = NULL;
    json_walk_result result = json_walk(text.data, text.size, visit, &tree, &reason);
    TRY_ALLOC(result != WALK_NO_MEMORY, err);
    if (result == WALK_MALFORMED)
        return FAIL(err, ERR_MALFORMED, "not valid JSON: %s", reason);
    *root = tree.root;
    return result == WALK_DONE ? OK : err->code;
}

status json_parse(arena *scope, slice text, json **root, error *err) {
    SCRATCH(work);
    buf padded = buf_make(&work, text.size);
    buf_slice(&padded, text);
    TRY(buf_check(&padded, "the JSON", err));
    return json_parse_padded(scope, buf_contents(&padded), NULL, root, err);
}

status json_expand(arena *scope, const json *node, const json **expanded, error *err) {
    json *parsed = NULL;
    if (json_is(node, JSON_RAW))
        TRY(json_parse_padded(scope, node->text, NULL, &parsed, err));
    *expanded = parsed ? parsed : node;
    return OK;
}
