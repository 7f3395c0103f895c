/* Two servers in one process, on one SQLite store and one folder, with the table n.t. */
#ifndef ICEFENCE_TESTS_SERVER_RIG_H
#define ICEFENCE_TESTS_SERVER_RIG_H

#include "base/os.h"
#include "server/server.h"
#include "support.h"

#define TABLE_PATH "/v1/namespaces/n/tables/t"

/* Stands in for the next change to a pointer that `first` makes; `apply` is the real thing. */
typedef status (*swap_hook)(status (*apply)(void));

extern server *first, *second;
extern swap_hook on_next_swap;

/* The table in use. Change its members to inject faults. */
extern os_interface rigged_os;

void rig_start(void);
void rig_stop(void);

typedef struct {
    int code;
    const char *text;
} answer;

/* `body` is JSON with ' for ", or NULL; so is `key`, the Idempotency-Key. */
answer ask(server *catalog, const char *method, const char *path, const char *body,
           const char *key);

/* The body of a commit that puts snapshot `id` on `parent` (0 for none), with `id` as its number.
 */
const char *append_body(int64_t id, int64_t parent);

int append(server *catalog, int64_t id, int64_t parent);

/* From a fresh load, which must succeed and whose file must exist. 0 for an empty table. */
int64_t head_on(server *catalog);

size_t file_count(void);

/* What a server does before each allocation of a request; false fails that allocation. */
extern bool (*may_allocate)(void);

#endif
