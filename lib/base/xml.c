/* Walks an XML document with expat, and reports each element's path and text. S3 sends its listings
 * and errors as XML. */
#include "base/xml.h"

#include <expat.h>
#include <limits.h>

typedef struct {
    XML_Parser parser;
    buf path;
    buf text;
    xml_visitor visit;
    void *context;
    error *err;
    status result;
} walk;

static void on_start(void *data, const char *name, const char **attributes) {
    (void)attributes;
    walk *state = data;
    buf_format(&state->path, "/%s", name);
    buf_truncate(&state->text, 0);
    /* At once, since expat keeps a record of every open element. */
    if (state->result == OK &&
        (state->result = buf_check(&state->path, "an XML element's path", state->err)) != OK)
        XML_StopParser(state->parser, XML_FALSE);
}

static void on_text(void *data, const char *text, int size) {
    buf_append(&((walk *)data)->text, text, (size_t)size);
}

static status finish_element(walk *state, const char *name) {
    TRY(buf_check(&state->text, "an XML element", state->err));
    TRY(state->visit(state->context, state->path.data + 1, buf_contents(&state->text).data,
                     state->err));
    buf_truncate(&state->path, state->path.size - strlen(name) - 1);
    buf_truncate(&state->text, 0);
    return OK;
}

static void on_end(void *data, const char *name) {
    walk *state = data;
    if (state->result == OK && (state->result = finish_element(state, name)) != OK)
        XML_StopParser(state->parser, XML_FALSE);
}

status xml_walk(slice document, xml_visitor visit, void *context, error *err) {
    if (document.size > INT_MAX)
        return FAIL(err, ERR_LIMIT, "the XML is too large");
    SCRATCH(scope);
    walk state = {XML_ParserCreate(NULL),
                  buf_make(&scope, KIB),
                  buf_make(&scope, MIB),
                  visit,
                  context,
                  err,
                  OK};
    TRY_ALLOC(state.parser, err);
    XML_SetUserData(state.parser, &state);
    XML_SetElementHandler(state.parser, on_start, on_end);
    XML_SetCharacterDataHandler(state.parser, on_text);
    if (XML_Parse(state.parser, document.data, (int)document.size, XML_TRUE) != XML_STATUS_OK &&
        state.result == OK)
        state.result = FAIL(err, ERR_MALFORMED, "not valid XML: %s",
                            XML_ErrorString(XML_GetErrorCode(state.parser)));
    XML_ParserFree(state.parser);
    return state.result;
}

typedef struct {
    arena *scope;
    const char *path;
    const char *text;
} search;

static status keep_if_wanted(void *context, const char *path, const char *text, error *err) {
    search *wanted = context;
    if (text_equal(path, wanted->path))
        TRY_ALLOC(wanted->text = text_copy(wanted->scope, text), err);
    return OK;
}

const char *xml_find(arena *scope, slice document, const char *path) {
    search wanted = {scope, path, NULL};
    error ignored;
    /* A slow store sends spaces first, to keep the connection open. */
    return xml_walk(slice_trim(document), keep_if_wanted, &wanted, &ignored) == OK ? wanted.text
                                                                                   : NULL;
}

void xml_write_text(buf *out, const char *text) {
    for (; *text; text++) {
        const char *entity = *text == '&'   ? "&amp;"
                             : *text == '<' ? "&lt;"
                             : *text == '>' ? "&gt;"
                                            : NULL;
        buf_slice(out, entity ? slice_of(entity) : (slice){text, 1});
    }
}
