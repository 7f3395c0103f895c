/* Splits a piece of SQL, such as a filter or a column list, into words, numbers, quoted names,
 * strings and symbols, and has the steps that the parsers of those share. */
#ifndef ICEFENCE_ICEBERG_FILTER_TOKENS_H
#define ICEFENCE_ICEBERG_FILTER_TOKENS_H

#include "iceberg/schema.h"

typedef enum {
    TOKEN_END,
    TOKEN_WORD,
    TOKEN_QUOTED_NAME,
    TOKEN_STRING,
    TOKEN_NUMBER,
    TOKEN_SYMBOL,
    TOKEN_TIME, /* the value of now() or today(), which only filter_time.c makes */
} token_kind;

typedef struct {
    token_kind kind;
    slice text;      /* NUL-terminated, with quotes and escapes undone */
    size_t position; /* of its first byte, from 1 */
} filter_token;

/* The last token is TOKEN_END. */
status filter_tokens(arena *scope, slice text, const filter_token **out, error *err);

typedef struct {
    arena *scope;
    const filter_token *next;
    int depth; /* of the parser's recursion */
    error *err;
} token_reader;

status token_reader_open(arena *scope, slice text, token_reader *out, error *err);

/* Whether it is that keyword, in any case, or that symbol. */
bool token_is(const filter_token *token, const char *text);

/* Moves past the next token if it is `text`. Otherwise token_expect fails. */
bool token_accept(token_reader *in, const char *text);
status token_expect(token_reader *in, const char *text);

/* Fails with ERR_INVALID, and says that `what` should have come next. */
status token_expected(const token_reader *in, const char *what);

/* Reads a plain or quoted name. */
status token_name(token_reader *in, const char *what, const char **name);

/* Reads a whole number from `least` to `most`. */
status token_number(token_reader *in, int32_t least, int32_t most, int32_t *number);

/* Reads the name of one of `parent`'s fields. */
status token_field(token_reader *in, const data_type *parent, const schema_field **field);

/* After an item of a list: moves past a comma, and says whether another item follows. */
bool token_next_item(token_reader *in);

/* Fails unless the list has come to the end of the text. */
status token_end_list(const token_reader *in);

#endif
