/* Splits the text of a filter into words, numbers, quoted names, strings and symbols, for filter.c
 * to parse. */
#ifndef ICEFENCE_ICEBERG_FILTER_TOKENS_H
#define ICEFENCE_ICEBERG_FILTER_TOKENS_H

#include "base/text.h"

typedef enum {
    TOKEN_END,
    TOKEN_WORD,
    TOKEN_QUOTED_NAME,
    TOKEN_STRING,
    TOKEN_NUMBER,
    TOKEN_SYMBOL,
} token_kind;

typedef struct {
    token_kind kind;
    slice text;      /* NUL-terminated, with quotes and escapes undone */
    size_t position; /* of its first byte, from 1 */
} filter_token;

/* The last token is TOKEN_END. */
status filter_tokens(arena *scope, slice text, const filter_token **out, error *err);

#endif
