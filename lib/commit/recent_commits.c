/* The stored form is "v1 FROM NUMBER:ID NUMBER:ID ...", oldest first: the sequence number and id of
 * every commit that wrote the property, from sequence number FROM on. */
#include "commit/recent_commits.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    MOST_COMMITS = 100
};

typedef struct {
    int64_t from;
    size_t count;
    struct {
        int64_t sequence_number;
        int64_t id;
    } items[MOST_COMMITS];
} commit_list;

static bool take_number(const char **text, char separator, int64_t *out) {
    if (**text != separator)
        return false;
    slice digits = {*text + 1, strspn(*text + 1, "0123456789")};
    *text = digits.data + digits.size;
    return slice_to_int64(digits, out);
}

static bool parse(const table_metadata *table, commit_list *out) {
    const char *text = pairs_text(&table->properties, RECENT_COMMITS_PROPERTY, "");
    if (!text_starts_with(text, "v1"))
        return false;
    text += strlen("v1");
    bool valid = take_number(&text, ' ', &out->from);
    for (out->count = 0; valid && *text && out->count < MOST_COMMITS; out->count++)
        valid = take_number(&text, ' ', &out->items[out->count].sequence_number) &&
                take_number(&text, ':', &out->items[out->count].id);
    return valid && !*text;
}

status recent_commits_add(arena *scope, const table_metadata *base, const snapshot *made,
                          const char **value, error *err) {
    commit_list list;
    if (!parse(base, &list)) /* a new list says nothing of earlier commits */
        list = (commit_list){.from = made->sequence_number};
    size_t first = list.count == MOST_COMMITS;
    buf text = buf_make(scope, 8 * KIB);
    buf_format(&text, "v1 %" PRId64, first ? list.items[1].sequence_number : list.from);
    for (size_t i = first; i < list.count; i++)
        buf_format(&text, " %" PRId64 ":%" PRId64, list.items[i].sequence_number, list.items[i].id);
    buf_format(&text, " %" PRId64 ":%" PRId64, made->sequence_number, made->id);
    return buf_finish(&text, "the list of recent commits", value, err);
}

/* If it had landed, the list would begin with it until the list is full. */
static bool would_start_list(const commit_attempt *attempt) {
    char value[80];
    snprintf(value, sizeof value, "\"v1 %" PRId64 " %" PRId64 ":%" PRId64 "\"",
             attempt->sequence_number, attempt->sequence_number, attempt->snapshot_id);
    return strstr(attempt->request, value) != NULL;
}

recent_standing recent_commits_find(const table_metadata *table, const commit_attempt *attempt) {
    commit_list list;
    if (!parse(table, &list) || !strstr(attempt->request, "\"" RECENT_COMMITS_PROPERTY "\""))
        return RECENT_UNKNOWN;
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i].id == attempt->snapshot_id)
            return RECENT_LISTED;
    bool reaches_back = list.from <= attempt->sequence_number ||
                        (list.count < MOST_COMMITS && would_start_list(attempt));
    return reaches_back ? RECENT_MISSING : RECENT_UNKNOWN;
}
