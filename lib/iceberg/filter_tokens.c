/* Scans the text once. Quoted names and strings lose their quotes and escapes, as in ClickHouse,
 * and each token keeps its position for error messages. */
#include "iceberg/filter_tokens.h"

#include "base/buf.h"

#include <ctype.h>
#include <stdlib.h>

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
