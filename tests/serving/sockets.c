#include "sockets.h"

#include <unistd.h>

int start_listener(arena *owner, httpd_settings settings) {
    httpd *running = NULL;
    httpd_prepare_process();
    cr_assert(httpd_address_parse("127.0.0.1:0", false, &settings.address));
    ASSERT_OK(httpd_start(owner, &settings, &running, &test_error));
    return httpd_port(running);
}

void connect_socket(int link, int port) {
    socket_address to = {.v4 = {.sin_family = AF_INET,
                                .sin_port = htons(port),
                                .sin_addr = {htonl(INADDR_LOOPBACK)}}};
    cr_assert_eq(connect(link, &to.any, sizeof to.v4), 0);
}

void send_text(int link, const char *text) {
    cr_assert_eq(send(link, text, strlen(text), MSG_NOSIGNAL), (ssize_t)strlen(text));
}

int connect_and_send(int port, const char *text) {
    int link = socket(AF_INET, SOCK_STREAM, 0);
    connect_socket(link, port);
    send_text(link, text);
    return link;
}

slice read_to_end(int link) {
    buf got = buf_make(&test_scope, 64 * MIB);
    for (ssize_t size; (size = recv(link, buf_reserve(&got, 64 * KIB), 64 * KIB, 0)) > 0;)
        buf_advance(&got, (size_t)size);
    close(link);
    return buf_contents(&got);
}
