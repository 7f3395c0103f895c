/* A table's mark is the newest state of it that this host has seen, with enough of its past to
 * recognise an older one. This compares another state with the mark, and advances it. There is no
 * I/O here; mark_file.h stores it. */
#ifndef ICEFENCE_TABLE_MARK_H
#define ICEFENCE_TABLE_MARK_H

#include "json/json.h"

enum {
    MARK_FORMAT_VERSION = 1,
    MARK_MOST_SUPERSEDED = 256,
    MARK_MOST_RETIRED = 32,
    MARK_MOST_VERDICTS = 32
};

/* A 64-bit hash. Locations are kept as these, so that a mark stays small. */
typedef uint64_t fingerprint;

fingerprint fingerprint_of(const char *text);

/* One state of a table, as a reply shows it. */
typedef struct {
    const char *uuid;
    const char *location; /* normalised */
    int64_t sequence_number;
    const fingerprint *log; /* metadata-log, oldest first, without `location` itself */
    size_t log_size;
} table_state;

typedef struct {
    fingerprint file;
    fingerprint successor; /* 0 if unknown */
} superseded_file;

/* The last state seen of a table that another with the same name replaced. */
typedef struct {
    const char *uuid;
    fingerprint file;
    int64_t sequence_number;
} retired_table;

/* The outcome of a storage check that passed, kept so that this host does not repeat it. */
typedef struct {
    fingerprint subject;
    bool contents_checked;
    bool head_differs;
} storage_verdict;

typedef struct {
    const char *uuid; /* NULL if nothing has been seen */
    const char *location;
    int64_t sequence_number;
    VECTOR(superseded_file) superseded; /* these three: oldest first */
    VECTOR(retired_table) retired;
    VECTOR(storage_verdict) verdicts;
} mark;

typedef enum {
    STATE_SAME,
    STATE_NEWER,     /* proven */
    STATE_UNORDERED, /* no proof either way: a re-created table, or a gap in the log */
    STATE_OLDER,     /* proven */
    STATE_FORKED,    /* proven */
} state_order;

/* For STATE_OLDER and STATE_FORKED, `proof` is set to an ERR_FENCED that says why. */
state_order mark_compare(const mark *seen, const table_state *state, error *proof);

/* The mark after `state`, which must be known to have come later than `seen`. */
status mark_advance(arena *scope, const mark *seen, const table_state *state, mark *out,
                    error *err);

const storage_verdict *mark_verdict(const mark *seen, fingerprint subject);

/* The mark with one more verdict. */
status mark_add_verdict(arena *scope, const mark *seen, storage_verdict verdict, mark *out,
                        error *err);

#endif
