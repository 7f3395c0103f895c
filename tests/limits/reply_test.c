/* Limits on the replies of S3 and ClickHouse, read by the real HTTP client from loopback. */
#include "clickhouse/server.h"
#include "sides.h"
#include "storage/storage.h"

#include <netinet/in.h>
#include <pthread.h>
#include <unistd.h>

static struct {
    int listener;
    slice body;
    pthread_t thread;
} peer;

/* The reply has no length, so that the client has to count. */
static void *reply_once(void *unused) {
    static const char head[] = "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n";
    char request[4096];
    int link = accept(peer.listener, NULL, NULL);
    if (recv(link, request, sizeof request, 0) > 0 &&
        send(link, head, strlen(head), MSG_NOSIGNAL) > 0)
        send(link, peer.body.data, peer.body.size, MSG_NOSIGNAL);
    shutdown(link, SHUT_WR);
    while (recv(link, request, sizeof request, 0) > 0) {
    }
    close(link);
    return unused;
}

static const char *serve(slice body) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr *any = (struct sockaddr *)&address;
    peer.body = body;
    peer.listener = socket(AF_INET, SOCK_STREAM, 0);
    cr_assert(bind(peer.listener, any, sizeof address) == 0 && listen(peer.listener, 1) == 0 &&
              getsockname(peer.listener, any, &(socklen_t){sizeof address}) == 0 &&
              pthread_create(&peer.thread, NULL, reply_once, NULL) == 0);
    return TEXT("http://127.0.0.1:%d", ntohs(address.sin_port));
}

static status once_served(status result) {
    shutdown(peer.listener, SHUT_RDWR);
    pthread_join(peer.thread, NULL);
    close(peer.listener);
    return result;
}

static storage store_serving(slice body) {
    storage store = {.services[STORE_S3].endpoint = serve(body), .due = deadline_in(300000)};
    ASSERT_OK(location_parse_list(&test_scope, "s3://b/t", &store.allowed, &test_error));
    return store;
}

static status ignore(void *context, const stored_file *file, error *err) {
    (void)context, (void)file, (void)err;
    return OK;
}

static status page_bytes(size_t size) {
    storage store = store_serving(
        padded("<ListBucketResult><IsTruncated>false</IsTruncated></ListBucketResult>", ' ', size));
    return once_served(storage_list(&store, &store.allowed.items[0], ignore, NULL, &test_error));
}

static status needless_bytes(size_t size) {
    location file;
    storage store = store_serving(padded("", ' ', size));
    ASSERT_OK(location_parse(&test_scope, "s3://b/t/f", &file, &test_error));
    return once_served(storage_delete(&store, &file, &test_error));
}

Test(quick, s3_replies) {
    ASSERT_LIMIT(page_bytes, 16 * MIB, ERR_LIMIT, "16777216");
    ASSERT_LIMIT(needless_bytes, 64 * KIB, ERR_LIMIT, "65536");
}

static status result_bytes(size_t size) {
    slice row = padded("", 'x', size);
    ((char *)row.data)[size - 1] = '\n';
    clickhouse_server server = {
        .name = "c", .url = serve(row), .user = "", .password = "", .timeout_ms = 300000};
    return once_served(clickhouse_select(&test_scope, &server, "SELECT 1", 1,
                                         &(clickhouse_result){0}, &test_error));
}

Test(quick, clickhouse_reply) {
    ASSERT_LIMIT(result_bytes, 64 * MIB, ERR_LIMIT, "67108864");
}
