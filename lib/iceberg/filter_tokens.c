/* Scans the text once. Quoted names and strings lose their quotes and escapes, as in ClickHouse,
 * and each token keeps its position for error messages. */
#include "iceberg/filter_tokens.h"

#include "base/buf.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

static bool is_word_byte(char c) {
    return isalnum((unsigned char)c) || c == '_' || (unsigned char)c >= 0x80;
}

/* `*at` stands after a backslash. As in ClickHouse, an unknown escape keeps its backslash. */
static void undo_escape(buf *out, const char **at) {
    static const char letters[] = "abefnrtv0\\'\"`", meanings[] = "\a\b\033\f\n\r\t\v\0\\'\"`";
    const char *text = *at, *letter = *text ? strchr(letters, *text) : NULL;
    if (*text == 'x' && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2])) {
        buf_char(out, (char)strtol((char[]){text[1], text[2], 0}, NULL, 16));
        *at += 3;
    } else if (letter) {
        buf_char(out, meanings[letter - letters]);
        *at += 1;
    } else {
        buf_char(out, '\\');
    }
}

static bool read_quoted(buf *out, const char **at, const char *end) {
    char quote = *(*at)++;
    while (*at < end) {
        char c = *(*at)++;
        if (c == quote && **at != quote)
            return true;
        *at += c == quote;
        if (c == '\\')
            undo_escape(out, at);
        else
            buf_char(out, c);
    }
    return false;
}

static size_t bare_token(const char *at, token_kind *kind) {
    size_t size = at[0] == '-';
    if (isdigit((unsigned char)at[size + (at[size] == '.')])) {
        *kind = TOKEN_NUMBER;
        while (
            is_word_byte(at[size]) || at[size] == '.' ||
            ((at[size] == '-' || at[size] == '+') && tolower((unsigned char)at[size - 1]) == 'e'))
            size++;
        return size;
    }
    for (size = 0; is_word_byte(at[size]);)
        size++;
    *kind = size ? TOKEN_WORD : TOKEN_SYMBOL;
    if (size)
        return size;
    bool is_pair = at[0] && strchr("<>=!", at[0]) && (at[1] == '=' || text_starts_with(at, "<>"));
    return is_pair ? 2 : 1;
}

status filter_tokens(arena *scope, slice text, const filter_token **out, error *err) {
    VECTOR(filter_token) tokens = {0};
    buf word = buf_make(scope, text.size + 1);
    const char *start = slice_copy(scope, text); /* its NUL lets a token look one byte ahead */
    TRY_ALLOC(start, err);
    for (const char *at = start, *end = start + text.size;;) {
        at += strspn(at, " \t\r\n");
        filter_token *token = VECTOR_PUSH(scope, &tokens);
        TRY_ALLOC(token, err);
        *token = (filter_token){TOKEN_END, slice_of(""), (size_t)(at - start) + 1};
        *out = tokens.items;
        if (at == end)
            return OK;
        buf_truncate(&word, 0);
        if (*at == '\'' || *at == '"' || *at == '`') {
            token->kind = *at == '\'' ? TOKEN_STRING : TOKEN_QUOTED_NAME;
            if (!read_quoted(&word, &at, end))
                return FAIL(err, ERR_INVALID, "the quote at position %zu is not closed",
                            token->position);
        } else {
            size_t size = bare_token(at, &token->kind);
            buf_append(&word, at, size);
            at += size;
        }
        TRY(buf_check(&word, "a token", err));
        token->text = (slice){slice_copy(scope, buf_contents(&word)), word.size};
        TRY_ALLOC(token->text.data, err);
    }
}

status token_reader_open(arena *scope, slice text, token_reader *out, error *err) {
    slice mark = slice_of("\xef\xbb\xbf"); /* some editors start a file with it */
    if (text.size >= mark.size && memcmp(text.data, mark.data, mark.size) == 0)
        text = (slice){text.data + mark.size, text.size - mark.size};
    *out = (token_reader){.scope = scope, .err = err};
    return filter_tokens(scope, text, &out->next, err);
}

bool token_is(const filter_token *token, const char *text) {
    return (token->kind == TOKEN_WORD || token->kind == TOKEN_SYMBOL) &&
           strcasecmp(token->text.data, text) == 0;
}

bool token_accept(token_reader *in, const char *text) {
    bool found = token_is(in->next, text);
    in->next += found;
    return found;
}

status token_expected(const token_reader *in, const char *what) {
    if (in->next->kind == TOKEN_END)
        return FAIL(in->err, ERR_INVALID, "expected %s at the end", what);
    return FAIL(in->err, ERR_INVALID, "expected %s at position %zu, not '%.40s'", what,
                in->next->position, in->next->text.data);
}

status token_expect(token_reader *in, const char *text) {
    return token_accept(in, text) ? OK : token_expected(in, text);
}

status token_name(token_reader *in, const char *what, const char **name) {
    slice text = in->next->text;
    *name = text.data;
    if ((in->next->kind != TOKEN_WORD && in->next->kind != TOKEN_QUOTED_NAME) || text.size == 0 ||
        strlen(text.data) != text.size || !utf8_valid(text))
        return token_expected(in, what);
    in->next++;
    return OK;
}

status token_number(token_reader *in, int32_t least, int32_t most, int32_t *number) {
    int64_t value = 0;
    if (in->next->kind != TOKEN_NUMBER || !slice_to_int64(in->next->text, &value) ||
        value < least || value > most) {
        const char *what = text_format(in->scope, "a whole number from %d to %d", least, most);
        TRY_ALLOC(what, in->err);
        return token_expected(in, what);
    }
    *number = (int32_t)value;
    in->next++;
    return OK;
}

status token_field(token_reader *in, const data_type *parent, const schema_field **field) {
    const char *name = NULL, *nearest = NULL;
    TRY(token_name(in, "a column", &name));
    if ((*field = type_child_by_name(parent, name)))
        return OK;
    size_t best = 0;
    for (size_t i = 0; i < parent->field_count; i++)
        if (text_is_nearer(name, parent->fields[i].name, &best))
            nearest = parent->fields[i].name;
    error_set(in->err, ERR_INVALID, "unknown column '%.200s'", name);
    if (nearest)
        error_advise(in->err, "did you mean '%s'?", nearest);
    return ERR_INVALID;
}

bool token_next_item(token_reader *in) {
    return token_accept(in, ",") && in->next->kind != TOKEN_END && !token_is(in->next, ")");
}

status token_end_list(const token_reader *in) {
    return in->next->kind == TOKEN_END ? OK : token_expected(in, "a comma or the end");
}
