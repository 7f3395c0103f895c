#include "cli/setup/formats.h"

#include "config/ini.h"
#include "json/json.h"

#include <yaml.h>

typedef struct {
    arena *scope;
    yaml_document_t document;
    pairs *out;
    size_t visited; /* aliases can multiply a small file */
} yaml_walk;

static status too_many_keys(error *err) {
    return FAIL(err, ERR_LIMIT, "it has over %d keys", IMPORT_MOST_KEYS);
}

static const char *scalar_of(const yaml_node_t *node) {
    return node && node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;
}

static bool is_null(const yaml_node_t *node) {
    return node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           (text_equal(scalar_of(node), "~") || text_equal(scalar_of(node), "null"));
}

/* A long token is often written as a block, which ends with a line break. */
static const char *value_of(arena *scope, const yaml_node_t *node) {
    slice text = slice_of(scalar_of(node));
    bool is_block = node->data.scalar.style == YAML_LITERAL_SCALAR_STYLE ||
                    node->data.scalar.style == YAML_FOLDED_SCALAR_STYLE;
    return slice_copy(scope, is_block ? slice_trim(text) : text);
}

static status flatten(yaml_walk *walk, const char *path, const yaml_node_t *node, int depth,
                      error *err) {
    if (depth > IMPORT_MOST_DEPTH)
        return FAIL(err, ERR_LIMIT, "it is nested over %d deep", IMPORT_MOST_DEPTH);
    if (++walk->visited > IMPORT_MOST_KEYS)
        return too_many_keys(err);
    if (scalar_of(node) && !is_null(node))
        TRY_ALLOC(pairs_set(walk->scope, walk->out, path, value_of(walk->scope, node)), err);
    if (!node || node->type != YAML_MAPPING_NODE)
        return OK;
    /* Merged keys go first, so that a mapping's own keys win. */
    for (int merging = 1; merging >= 0; merging--) {
        for (const yaml_node_pair_t *member = node->data.mapping.pairs.start;
             member < node->data.mapping.pairs.top; member++) {
            const char *key = scalar_of(yaml_document_get_node(&walk->document, member->key));
            if (!key || text_equal(key, "<<") != merging)
                continue;
            const char *inner =
                merging ? path
                        : text_format(walk->scope, "%s%s%.200s", path, *path ? "." : "", key);
            TRY_ALLOC(inner, err);
            TRY(flatten(walk, inner, yaml_document_get_node(&walk->document, member->value),
                        depth + 1, err));
        }
    }
    return OK;
}

static status yaml_failure(const yaml_parser_t *parser, error *err) {
    return FAIL(err, ERR_MALFORMED, "line %zu: %s", parser->problem_mark.line + 1,
                parser->problem ? parser->problem : "it is not YAML");
}

/* Loading takes time quadratic in the nesting, so that is bounded first. */
static status check_nesting(yaml_parser_t *parser, error *err) {
    yaml_event_type_t type = YAML_NO_EVENT;
    for (int depth = 0; type != YAML_STREAM_END_EVENT;) {
        yaml_event_t event;
        if (!yaml_parser_parse(parser, &event))
            return yaml_failure(parser, err);
        type = event.type;
        yaml_event_delete(&event);
        depth += type == YAML_MAPPING_START_EVENT || type == YAML_SEQUENCE_START_EVENT;
        depth -= type == YAML_MAPPING_END_EVENT || type == YAML_SEQUENCE_END_EVENT;
        if (depth > IMPORT_MOST_DEPTH)
            return FAIL(err, ERR_LIMIT, "it is nested over %d deep", IMPORT_MOST_DEPTH);
    }
    return OK;
}

/* Loads the text into `document`, or without one only checks it. */
static status parse_yaml(slice text, yaml_document_t *document, error *err) {
    yaml_parser_t parser;
    TRY_ALLOC(yaml_parser_initialize(&parser), err);
    yaml_parser_set_input_string(&parser, (const unsigned char *)text.data, text.size);
    status result = !document                             ? check_nesting(&parser, err)
                    : yaml_parser_load(&parser, document) ? OK
                                                          : yaml_failure(&parser, err);
    yaml_parser_delete(&parser);
    return result;
}

status read_yaml(arena *scope, slice text, pairs *out, error *err) {
    yaml_walk walk = {.scope = scope, .out = out};
    TRY(parse_yaml(text, NULL, err));
    TRY(parse_yaml(text, &walk.document, err));
    status result = flatten(&walk, "", yaml_document_get_root_node(&walk.document), 0, err);
    yaml_document_delete(&walk.document);
    return result;
}

static bool is_continued(slice line) {
    size_t backslashes = 0;
    while (backslashes < line.size && line.data[line.size - 1 - backslashes] == '\\')
        backslashes++;
    return backslashes % 2 == 1;
}

/* A blank after a backslash belongs to the text. */
static slice trim_unescaped(slice text) {
    slice trimmed = slice_trim(text);
    trimmed.size += is_continued(trimmed) && trimmed.data + trimmed.size < text.data + text.size;
    return trimmed;
}

/* Joins a line with its continuations. A comment gives an empty line. */
static void take_logical_line(slice *text, int *number, buf *line) {
    for (bool first = true; text->size > 0; first = false) {
        slice piece = trim_unescaped(text_take_line(text));
        ++*number;
        if (first && piece.size > 0 && (piece.data[0] == '#' || piece.data[0] == '!'))
            return;
        bool continued = is_continued(piece);
        buf_append(line, piece.data, piece.size - continued);
        if (!continued)
            return;
    }
}

/* Java's escapes are JSON's, except that a backslash may stand before any character. */
static status unescape(arena *scope, slice text, const char **out, error *err) {
    SCRATCH(work);
    buf quoted = buf_make(&work, 8 * MIB);
    buf_text(&quoted, "[\"");
    for (size_t i = 0; i < text.size; i++) {
        bool escaped = text.data[i] == '\\' && i + 1 < text.size;
        unsigned char c = (unsigned char)text.data[i += escaped];
        if (escaped && c && strchr("tnrfu", c))
            buf_format(&quoted, "\\%c", c);
        else if (c < ' ' || c == '"' || c == '\\')
            buf_format(&quoted, "\\u%04x", c);
        else
            buf_char(&quoted, (char)c);
    }
    buf_text(&quoted, "\"]");
    TRY(buf_check(&quoted, "the line", err));
    json *list = NULL;
    status result = json_parse(&work, buf_contents(&quoted), &list, err);
    if (result == ERR_MEMORY)
        return result;
    if (result != OK || !json_text(json_first(list)))
        return FAIL(err, ERR_MALFORMED, "it has a bad \\u escape, or is not UTF-8");
    TRY_ALLOC(*out = text_copy(scope, json_text(json_first(list))), err);
    return OK;
}

static status add_property(arena *scope, const char *line, pairs *out, error *err) {
    const char *end = line, *key = NULL, *value = NULL;
    while (*end && !strchr("=: \t", *end))
        end += end[0] == '\\' && end[1] ? 2 : 1;
    TRY(unescape(scope, (slice){line, (size_t)(end - line)}, &key, err));
    end += strspn(end, " \t");
    end += *end == '=' || *end == ':';
    TRY(unescape(scope, trim_unescaped(slice_of(end)), &value, err));
    TRY_ALLOC(pairs_set(scope, out, key, value), err);
    return out->count > IMPORT_MOST_KEYS ? too_many_keys(err) : OK;
}

status read_properties(arena *scope, slice text, pairs *out, error *err) {
    for (int number = 0; text.size > 0;) {
        SCRATCH(work);
        buf line = buf_make(&work, MIB);
        take_logical_line(&text, &number, &line);
        TRY(buf_check(&line, "a line", err));
        if (line.size > 0)
            TRY_IN(add_property(scope, line.data, out, err), err, "line %d", number);
    }
    return OK;
}
