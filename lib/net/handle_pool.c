/* Each handle serves one server, so an idle one holds one connection, and is warm for whoever gets
 * it. Handles may take half of the process's descriptors, and those of one server three quarters of
 * that half: a silent server leaves room for the others. The lock is never held during I/O. */
#include "net/handle_pool.h"

#include "base/os.h"
#include "base/wait.h"

#include <sys/queue.h>
#include <sys/resource.h>
#include <xxhash.h>

enum {
    MOST_IDLE_HANDLES = 128,
    FEWEST_HANDLES = 8,
    DESCRIPTORS_PER_HANDLE = 3, /* its connection, and the pair with which libcurl wakes itself */
    /* How long the extra handles of a burst stay. Well under the time between a stream's bursts,
     * such as its merges of manifests, so that a quiet process holds few descriptors. */
    IDLE_MS = 15 * 1000
};

typedef struct {
    CURL *handle;
    uint64_t server;
    deadline expires;
} idle_handle;

typedef struct loan {
    LIST_ENTRY(loan) others;
    CURL *handle;
    uint64_t server;
} loan;

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t returned;
    idle_handle idle[MOST_IDLE_HANDLES]; /* oldest first */
    size_t idle_count;
    LIST_HEAD(, loan) loans;
} pool = {.mutex = PTHREAD_MUTEX_INITIALIZER, .returned = PTHREAD_COND_INITIALIZER};

/* A forked child must not talk on its parent's connections, nor close their TLS sessions. */
static void forget_pool(void) {
    pthread_mutex_init(&pool.mutex, NULL);
    pthread_cond_init(&pool.returned, NULL);
    pool.idle_count = 0;
    LIST_INIT(&pool.loans);
}

static void start_curl(void) {
    curl_global_init(CURL_GLOBAL_DEFAULT);
    pthread_atfork(NULL, NULL, forget_pool);
}

/* Equal for requests that can share a connection. libcurl checks that itself before it reuses one.
 */
static uint64_t server_of(const http_request *request) {
    const char *host = strstr(request->url, "://");
    host = host ? host + strlen("://") : request->url;
    uint64_t hash = XXH3_64bits(request->url, (size_t)(host - request->url) + strcspn(host, "/?#"));
    const char *files[] = {request->tls.ca_file, request->tls.cert_file};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (files[i])
            hash = XXH3_64bits_withSeed(files[i], strlen(files[i]), hash);
    return hash;
}

static CURL *take_idle(size_t position) {
    CURL *handle = pool.idle[position].handle;
    memmove(&pool.idle[position], &pool.idle[position + 1],
            (--pool.idle_count - position) * sizeof *pool.idle);
    return handle;
}

static size_t handle_limit(void) {
    struct rlimit files = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &files);
    size_t most = files.rlim_cur / 2 / DESCRIPTORS_PER_HANDLE;
    return most > FEWEST_HANDLES ? most : FEWEST_HANDLES;
}

/* Gives `wanted` an idle handle, or leaves it without one if it may make its own. It must then
 * close `*evicted`, if that is set. Returns false if it has to wait. */
static bool try_lending(loan *wanted, CURL **evicted) {
    for (size_t i = pool.idle_count; i-- > 0;) {
        if (pool.idle[i].server == wanted->server) {
            wanted->handle = take_idle(i);
            return true;
        }
    }
    size_t most = handle_limit(), lent = 0, lent_for_server = 0;
    for (const loan *other = LIST_FIRST(&pool.loans); other; other = LIST_NEXT(other, others)) {
        lent++;
        lent_for_server += other->server == wanted->server;
    }
    if (lent >= most || lent_for_server >= most / 4 * 3)
        return false;
    if (lent + pool.idle_count >= most)
        *evicted = take_idle(0);
    return true;
}

static void give_back(void *borrowed) {
    loan *ended = borrowed;
    CURL *evicted = NULL;
    if (ended->handle)
        curl_easy_reset(ended->handle);
    pthread_mutex_lock(&pool.mutex);
    LIST_REMOVE(ended, others);
    if (pool.idle_count == MOST_IDLE_HANDLES ||
        (pool.idle_count > 0 && deadline_left_ms(pool.idle[0].expires) == 0))
        evicted = take_idle(0);
    if (ended->handle)
        pool.idle[pool.idle_count++] =
            (idle_handle){ended->handle, ended->server, deadline_in(IDLE_MS)};
    pthread_cond_broadcast(&pool.returned);
    pthread_mutex_unlock(&pool.mutex);
    curl_easy_cleanup(evicted);
}

status handle_borrow(arena *holder, const http_request *request, CURL **handle, error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_curl);
    loan *own = NEW(holder, loan);
    TRY_ALLOC(own, err);
    own->server = server_of(request);
    CURL *evicted = NULL;
    bool granted = false;
    pthread_mutex_lock(&pool.mutex);
    while (!(granted = try_lending(own, &evicted)) &&
           wait_before(&pool.returned, &pool.mutex, request->due)) {
    }
    if (granted)
        LIST_INSERT_HEAD(&pool.loans, own, others);
    pthread_mutex_unlock(&pool.mutex);
    if (!granted)
        return FAIL(err, ERR_TIMEOUT,
                    "timed out: earlier requests hold all the connections that the limit on open "
                    "files allows");
    curl_easy_cleanup(evicted);
    *handle = own->handle = own->handle ? own->handle : curl_easy_init();
    TRY_ALLOC(arena_defer(holder, give_back, own) && *handle, err);
    curl_easy_setopt(*handle, CURLOPT_MAXCONNECTS, 1L);
    return OK;
}
