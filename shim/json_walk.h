/* simdjson's On-Demand parser as a stream of tokens for C. */
#ifndef ICEFENCE_JSON_WALK_H
#define ICEFENCE_JSON_WALK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The parser may read this many bytes past the end of its input. */
enum {
    JSON_WALK_PADDING = 64
};

typedef enum {
    TOKEN_NULL,
    TOKEN_BOOL,
    TOKEN_INTEGER, /* fits an int64_t exactly */
    TOKEN_NUMBER,  /* any other number, as its text */
    TOKEN_STRING,  /* unescaped */
    TOKEN_OBJECT,
    TOKEN_ARRAY,
    TOKEN_END,     /* closes the innermost object or array */
    TOKEN_SKIPPED, /* closes a container that was skipped, and holds its text */
} json_token_kind;

/* Pointers are valid during the visit only, except a skipped container's, which is in the input. */
typedef struct {
    json_token_kind kind;
    const char *key; /* NULL outside an object */
    size_t key_size;
    const char *text;
    size_t size;
    int64_t integer;
} json_token;

typedef enum {
    WALK_ON,
    WALK_SKIP, /* after TOKEN_OBJECT or TOKEN_ARRAY: only match its brackets */
    WALK_STOP,
} json_walk_step;

typedef enum {
    WALK_DONE,
    WALK_STOPPED,
    WALK_MALFORMED,
    WALK_NO_MEMORY,
} json_walk_result;

typedef json_walk_step (*json_visitor)(void *context, const json_token *token);

/* Visits a document whose root is an object or an array. The visitor bounds the depth, and must not
 * start another walk. On WALK_MALFORMED, `*reason` is a static description. */
json_walk_result json_walk(const char *text, size_t size, json_visitor visit, void *context,
                           const char **reason);

#ifdef __cplusplus
}
#endif

#endif
