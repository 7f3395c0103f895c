/* Table or view metadata in a form that is cheap to change and write again. The three lists that
 * grow with every commit are kept as text and never parsed twice; everything else, known to us or
 * not, is a JSON tree. */
#ifndef ICEFENCE_SERVER_EDIT_DOCUMENT_H
#define ICEFENCE_SERVER_EDIT_DOCUMENT_H

#include "iceberg/metadata.h"

enum {
    DOCUMENT_MOST_BYTES = 256 * 1024 * 1024,
    DOCUMENT_MOST_UNKNOWN_MEMBERS = 100 /* at the top level, which most updates search */
};

/* A snapshot, or an entry of snapshot-log or metadata-log. */
typedef struct {
    int64_t id;        /* of the snapshot, or ABSENT */
    int64_t parent_id; /* or ABSENT */
    int64_t timestamp_ms;
    slice text; /* its JSON */
} document_entry;

typedef VECTOR(document_entry) document_list;

typedef struct {
    bool is_view;
    json *root; /* without the lists below, which are empty in a view */
    document_list snapshots;
    document_list snapshot_log;
    document_list metadata_log;
} document;

/* A document together with its text. It borrows nothing and never changes. */
typedef struct {
    document parts;
    slice text;
    slice all_snapshots; /* the part of `text` between the brackets of "snapshots" */
    slice ref_snapshots; /* what stands there instead under snapshots=refs */
} rendered_document;

/* Reads a metadata file, plain or gzip and padded like a buf's contents. Members that old writers
 * leave out are filled in. Refs that contradict the snapshots are ERR_MALFORMED. */
status document_parse(arena *scope, slice contents, bool is_view, document *out, error *err);

/* A copy that may be changed. It borrows texts from `in`. */
status document_copy(arena *scope, const document *in, document *out, error *err);

status document_render(arena *scope, const document *in, rendered_document *out, error *err);

/* Appends a snapshot or a log entry. */
status document_append(arena *scope, document_list *list, const json *node, error *err);

/* The text of `member` in each entry that has it. */
status document_texts(arena *scope, const document_list *list, const char *member, text_list *out,
                      error *err);

/* The integer member of any object, or `fallback`. */
int64_t member_int(const json *object, const char *key, int64_t fallback);

/* The element of `array` whose member `key` is `id`, or NULL. */
json *element_with_id(const json *array, const char *key, int64_t id);

/* Drops the members that are null, which Java's parsers refuse. */
void remove_null_members(json *object);

/* These give NULL, or ABSENT, if there is none. */
const char *document_uuid(const document *in);
const char *document_location(const document *in);
const char *document_property(const document *in, const char *key);
int64_t document_ref(const document *in, const char *name);

bool document_flag(const document *in, const char *key, bool fallback);
int64_t document_number(const document *in, const char *key, int64_t fallback);

#endif
