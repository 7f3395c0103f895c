/* An error is a status plus one bounded line of text that gains context on its way up. */
#ifndef ICEFENCE_BASE_ERROR_H
#define ICEFENCE_BASE_ERROR_H

#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* The numbers are public: icefence.h repeats them. */
typedef enum {
    OK = 0,
    ERR_INVALID = 1,      /* the caller's input is wrong */
    ERR_CONFIG = 2,       /* the configuration is wrong */
    ERR_NOT_FOUND = 3,    /* no such table, ref or file */
    ERR_EXISTS = 4,       /* it is already there */
    ERR_DENIED = 5,       /* not authenticated, not permitted or not in an allowed location */
    ERR_UNAVAILABLE = 6,  /* a server is unreachable or failing */
    ERR_TIMEOUT = 7,      /* the deadline passed */
    ERR_MALFORMED = 8,    /* a reply or a file does not parse, or contradicts itself */
    ERR_LIMIT = 9,        /* input is past a stated limit */
    ERR_UNSUPPORTED = 10, /* valid, but not something that can be handled correctly */
    ERR_FENCED = 11,      /* an older state, a fork or a superseded writer */
    ERR_CONFLICT = 12,    /* another commit won */
    ERR_UNKNOWN = 13,     /* a commit may or may not have landed */
    ERR_IO = 14,          /* a local file operation failed */
    ERR_MEMORY = 15,
} status;

enum {
    ERROR_MESSAGE_SIZE = 1024
};

typedef struct {
    status code;
    char message[ERROR_MESSAGE_SIZE]; /* one line of UTF-8; control characters become spaces */
} error;

void error_set(error *err, status code, const char *format, ...) PRINTF_LIKE(3, 4);

/* Puts "context: " before the message. */
void error_prefix(error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* Puts "; remedy" after the message, shortening the message rather than the remedy. */
void error_advise(error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* Sets the error and yields its code: `return FAIL(err, ERR_INVALID, "no %s", name);`. */
#define FAIL(err, code, ...) (error_set(err, code, __VA_ARGS__), (code))

/* Returns from the calling function if `call` fails. Resources belong to arenas, so none leaks. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        status try_status_ = (call);                                                               \
        if (try_status_ != OK)                                                                     \
            return try_status_;                                                                    \
    } while (0)

/* TRY, adding context to the message. */
#define TRY_IN(call, err, ...)                                                                     \
    do {                                                                                           \
        status try_status_ = (call);                                                               \
        if (try_status_ != OK) {                                                                   \
            error_prefix(err, __VA_ARGS__);                                                        \
            return try_status_;                                                                    \
        }                                                                                          \
    } while (0)

/* Returns ERR_MEMORY if an allocation gave NULL or false. */
#define TRY_ALLOC(result, err)                                                                     \
    do {                                                                                           \
        if (!(result))                                                                             \
            return FAIL(err, ERR_MEMORY, "out of memory");                                         \
    } while (0)

#endif
