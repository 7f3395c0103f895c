/* Parses and prints table references, and matches them against the patterns of sql.tables.
 * table_ref.h gives the syntax. */
#include "rest/table_ref.h"

#include "iceberg/metadata.h"

#include <inttypes.h>

typedef struct {
    arena *scope;
    const char *at;
    bool in_list; /* a comma ends a name */
} cursor;

static bool is_space(char c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static void skip_spaces(cursor *in) {
    while (is_space(*in->at))
        in->at++;
}

static bool take(cursor *in, char c) {
    skip_spaces(in);
    bool found = *in->at == c;
    in->at += found;
    return found;
}

static char unescape(char c) {
    return (char)(c == 'n' ? '\n' : c == 't' ? '\t' : c == 'r' ? '\r' : c);
}

static status read_quoted(cursor *in, buf *part, error *err) {
    for (;; in->at++) {
        char c = *in->at;
        if (c == '\0' || (c == '\\' && in->at[1] == '\0'))
            return FAIL(err, ERR_INVALID, "a backtick is not closed");
        if (c == '`' && *++in->at != '`')
            return OK;
        if (c == '\\' && strchr("ntr\\`'\"", in->at[1]))
            c = unescape(*++in->at);
        buf_char(part, c);
    }
}

/* An unquoted part runs up to one of `stops`. */
static status read_part(cursor *in, const char *stops, const char **text, bool *quoted,
                        error *err) {
    buf part = buf_make(in->scope, TABLE_REF_MOST_BYTES);
    *quoted = take(in, '`');
    if (*quoted)
        TRY(read_quoted(in, &part, err));
    for (; !*quoted && *in->at && !is_space(*in->at) && !strchr(stops, *in->at) &&
           !(in->in_list && *in->at == ',');
         in->at++)
        buf_char(&part, *in->at);
    TRY(buf_finish(&part, "a name", text, err));
    return part.size ? OK : FAIL(err, ERR_INVALID, "a name is empty");
}

/* Reads dotted parts into the levels. `*star` says whether the last was a bare asterisk. */
static status read_levels(cursor *in, table_ref *out, bool *star, error *err) {
    *out = (table_ref){.snapshot_id = ABSENT};
    do {
        const char *part = NULL;
        bool quoted = false;
        TRY(read_part(in, ".:@`", &part, &quoted, err));
        if (!in->in_list && !out->catalog && out->id.levels.count == 0 && take(in, ':')) {
            out->catalog = part;
            TRY(read_part(in, ".:@`", &part, &quoted, err));
        }
        *star = !quoted && text_equal(part, "*");
        TRY_ALLOC(text_list_add(in->scope, &out->id.levels, part), err);
    } while (take(in, '.'));
    return OK;
}

static status read_version(cursor *in, table_ref *out, error *err) {
    bool quoted = false;
    TRY(read_part(in, "@`", &out->ref, &quoted, err));
    const char *digits = out->ref + (out->ref[0] == '-');
    if (quoted || !*digits || digits[strspn(digits, "0123456789")])
        return OK;
    if (!slice_to_int64(slice_of(out->ref), &out->snapshot_id) || out->snapshot_id == ABSENT)
        return FAIL(err, ERR_INVALID, "%s is not a snapshot id", out->ref);
    out->ref = NULL;
    return OK;
}

static status read_reference(cursor *in, bool is_table, table_ref *out, error *err) {
    bool star = false;
    TRY(read_levels(in, out, &star, err));
    if (is_table && take(in, '@'))
        TRY(read_version(in, out, err));
    skip_spaces(in);
    if (*in->at)
        return FAIL(err, ERR_INVALID,
                    "unexpected text at '%.20s' (quote a name with spaces or . : @ in backticks)",
                    in->at);
    if (!is_table)
        return OK;
    if (out->id.levels.count < 2)
        return FAIL(err, ERR_INVALID, "the namespace is missing");
    out->id.name = out->id.levels.items[--out->id.levels.count];
    return OK;
}

static status parse(arena *scope, slice text, bool is_table, table_ref *out, error *err) {
    const char *what = is_table ? "table" : "namespace";
    if (text.size > TABLE_REF_MOST_BYTES)
        return FAIL(err, ERR_LIMIT, "the %s reference is over the limit of %d bytes", what,
                    TABLE_REF_MOST_BYTES);
    cursor in = {scope, slice_copy(scope, text), false};
    const char *copy = in.at;
    TRY_ALLOC(copy, err);
    status result = strlen(copy) == text.size && utf8_valid(text)
                        ? read_reference(&in, is_table, out, err)
                        : FAIL(err, ERR_INVALID, "it has a NUL character or is not UTF-8");
    if (result == ERR_INVALID) {
        error_prefix(err, "bad %s reference '%.200s'", what, copy);
        error_advise(err, "write [catalog:]namespace%s", is_table ? ".table[@ref]" : "");
    }
    return result;
}

status table_ref_parse(arena *scope, slice text, table_ref *out, error *err) {
    return parse(scope, text, true, out, err);
}

status namespace_ref_parse(arena *scope, slice text, table_ref *out, error *err) {
    return parse(scope, text, false, out, err);
}

static void write_part(buf *out, const char *part, bool must_quote) {
    if (!must_quote && !strpbrk(part, ".:@`,* \t\n\r\v\f")) {
        buf_text(out, part);
        return;
    }
    buf_char(out, '`');
    for (; *part; part++) {
        const char *special = strchr("\n\t\r\\`", *part);
        if (special)
            buf_char(out, '\\');
        buf_char(out, (char)(*part == '\n'   ? 'n'
                             : *part == '\t' ? 't'
                             : *part == '\r' ? 'r'
                                             : *part));
    }
    buf_char(out, '`');
}

const char *table_ref_text(arena *scope, const table_ref *ref) {
    buf out = buf_make(scope, MIB);
    if (ref->catalog) {
        write_part(&out, ref->catalog, false);
        buf_char(&out, ':');
    }
    size_t levels = ref->id.levels.count;
    for (size_t i = 0; i < levels + (ref->id.name != NULL); i++) {
        buf_text(&out, i ? "." : "");
        write_part(&out, i < levels ? ref->id.levels.items[i] : ref->id.name, false);
    }
    if (ref->ref) {
        buf_char(&out, '@');
        write_part(&out, ref->ref, !ref->ref[strspn(ref->ref, "-0123456789")]);
    } else if (ref->snapshot_id != ABSENT) {
        buf_format(&out, "@%" PRId64, ref->snapshot_id);
    }
    return out.failure == OK ? buf_contents(&out).data : NULL;
}

const char *table_id_text(arena *scope, const table_id *id) {
    return table_ref_text(scope, &(table_ref){.id = *id, .snapshot_id = ABSENT});
}

static bool covers(const text_list *pattern, bool star, const table_id *id) {
    size_t fixed = pattern->count - star, levels = id->levels.count;
    if (star ? fixed > levels : fixed != levels + 1)
        return false;
    for (size_t i = 0; i < fixed; i++)
        if (!text_equal(pattern->items[i], i < levels ? id->levels.items[i] : id->name))
            return false;
    return true;
}

status table_id_matches(const char *patterns, const table_id *id, bool *matches, error *err) {
    SCRATCH(scope);
    cursor in = {&scope, patterns, true};
    *matches = false;
    for (skip_spaces(&in); *in.at; skip_spaces(&in)) {
        if (take(&in, ','))
            continue;
        const char *start = in.at;
        table_ref pattern;
        bool star = false;
        TRY_IN(read_levels(&in, &pattern, &star, err), err, "bad pattern at '%.40s'", start);
        bool other_star = memchr(start, '*', (size_t)(in.at - start)) && !star &&
                          !memchr(start, '`', (size_t)(in.at - start));
        if ((*in.at && *in.at != ',') || other_star || (!star && pattern.id.levels.count < 2))
            return FAIL(err, ERR_INVALID,
                        "bad pattern at '%.40s'; write namespace.table, namespace.* or *, with "
                        "commas between",
                        start);
        *matches |= covers(&pattern.id.levels, star, id);
    }
    return OK;
}
