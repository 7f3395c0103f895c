/* Decodes an INI file and splits it into section and key lines. What the keys mean is for config.c.
 */
#include "config/ini.h"

#include <iconv.h>

static bool starts_with(slice text, const char *mark) {
    return text.size >= strlen(mark) && memcmp(text.data, mark, strlen(mark)) == 0;
}

status text_decode_file(arena *scope, slice contents, slice *text, error *err) {
    *text = contents;
    if (starts_with(contents, "\xef\xbb\xbf"))
        *text = (slice){contents.data + 3, contents.size - 3};
    if (!starts_with(contents, "\xff\xfe") && !starts_with(contents, "\xfe\xff"))
        return OK;
    size_t room = contents.size * 2;
    char *in = (char *)contents.data, *start = arena_alloc(scope, room), *out = start;
    TRY_ALLOC(start, err);
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return FAIL(err, ERR_CONFIG, "it is UTF-16; save it as UTF-8");
    size_t result = iconv(converter, &in, &contents.size, &out, &room);
    iconv_close(converter);
    *text = (slice){start, (size_t)(out - start)};
    return result == (size_t)-1 ? FAIL(err, ERR_CONFIG, "it is damaged UTF-16") : OK;
}

static slice after(slice text, size_t size) {
    return (slice){text.data + size, text.size - size};
}

/* Text pasted from web pages brings no-break spaces along. */
static slice trim(slice text) {
    for (;;) {
        text = slice_trim(text);
        if (starts_with(text, "\xc2\xa0"))
            text = after(text, 2);
        else if (text.size >= 2 && starts_with(after(text, text.size - 2), "\xc2\xa0"))
            text.size -= 2;
        else
            return text;
    }
}

static bool is_comment_or_blank(slice text) {
    text = trim(text);
    return text.size == 0 || text.data[0] == ';' || text.data[0] == '#';
}

slice ini_value(slice value, bool may_have_comment) {
    if (value.size >= 2 && (value.data[0] == '"' || value.data[0] == '\'')) {
        if (value.data[value.size - 1] == value.data[0])
            return (slice){value.data + 1, value.size - 2};
        for (size_t i = 1; i + 1 < value.size; i++)
            if (value.data[i] == value.data[0] && is_comment_or_blank(after(value, i + 1)))
                return (slice){value.data + 1, i - 1};
    }
    bool in_backticks = false;
    for (size_t i = 0; may_have_comment && i < value.size; i++) {
        in_backticks ^= value.data[i] == '`';
        bool after_space = i == 0 || value.data[i - 1] == ' ' || value.data[i - 1] == '\t';
        if (!in_backticks && after_space && (value.data[i] == ';' || value.data[i] == '#'))
            return trim((slice){value.data, i});
    }
    return value;
}

static status split_line(slice text, ini_line *line, error *err) {
    if (memchr(text.data, '\0', text.size))
        return FAIL(err, ERR_CONFIG, "the line has a NUL character; save the file as UTF-8");
    if (text.data[0] == '[') {
        text = ini_value(text, true);
        if (text.data[text.size - 1] != ']')
            return FAIL(err, ERR_CONFIG, "a section's name must end with ]");
        line->section = trim((slice){text.data + 1, text.size - 2});
        return OK;
    }
    const char *equals = memchr(text.data, '=', text.size);
    size_t key_size = equals ? (size_t)(equals - text.data) : 0;
    line->key = trim((slice){text.data, key_size});
    /* Such a "key" would be the start of a value, perhaps of a secret, so it is not quoted. */
    if (line->key.size == 0 || memchr(line->key.data, ':', line->key.size))
        return FAIL(err, ERR_CONFIG, "expected 'key = value' or '[section]'");
    line->value = trim(after(text, key_size + 1));
    return OK;
}

slice text_take_line(slice *text) {
    slice line = {text->data, 0};
    while (line.size < text->size && line.data[line.size] != '\n' && line.data[line.size] != '\r')
        line.size++;
    *text = after(*text, line.size);
    *text = after(*text, starts_with(*text, "\r\n") ? 2 : text->size > 0);
    return line;
}

status ini_write(buf *out, const char *key, const char *value, error *err) {
    if (strpbrk(key, "=\r\n") || strpbrk(value, "\r\n"))
        return FAIL(err, ERR_INVALID, "'%.64s' and its value must fit on one line", key);
    slice plain = slice_of(value);
    const char *quote = slice_equal(ini_value(trim(plain), true), plain) ? "" : "\"";
    buf_format(out, "%s = %s%s%s\n", key, quote, value, quote);
    return OK;
}

status ini_walk(const char *path, slice text, ini_visitor visit, void *context, error *err) {
    SCRATCH(scope);
    TRY_IN(text_decode_file(&scope, text, &text, err), err, "%s", path);
    for (int number = 1; text.size > 0; number++) {
        slice content = trim(text_take_line(&text));
        if (is_comment_or_blank(content))
            continue;
        ini_line line = {.number = number};
        TRY_IN(split_line(content, &line, err), err, "%s, line %d", path, number);
        TRY_IN(visit(context, &line, err), err, "%s, line %d", path, number);
    }
    return OK;
}
