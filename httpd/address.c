/* The C library parses the host; the port is whatever follows the last colon. */
#include "httpd/address.h"

#include "base/file.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <unistd.h>

static in_port_t *port_of(socket_address *address) {
    return address->any.sa_family == AF_INET6 ? &address->v6.sin6_port : &address->v4.sin_port;
}

static bool is_loopback(const socket_address *address) {
    if (address->any.sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
    return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

bool httpd_address_parse(const char *text, bool look_up, httpd_address *out) {
    const char *colon = strrchr(text, ':');
    int64_t port = -1;
    if (!colon || !slice_to_int64(slice_of(colon + 1), &port) || port < 0 || port > UINT16_MAX)
        return false;
    *out = (httpd_address){.text = text, .host = {text, (size_t)(colon - text)}, .port = (int)port};

    slice host = out->host;
    struct addrinfo wanted = {.ai_socktype = SOCK_STREAM,
                              .ai_family = look_up ? AF_UNSPEC : AF_INET,
                              .ai_flags = look_up ? 0 : AI_NUMERICHOST};
    if (host.size > 2 && text[0] == '[' && colon[-1] == ']') {
        host = (slice){text + 1, host.size - 2};
        wanted.ai_family = AF_INET6;
    } else if (slice_equal(host, slice_of("localhost"))) {
        host = slice_of("127.0.0.1");
    }
    char name[NI_MAXHOST];
    struct addrinfo *found = NULL;
    if (snprintf(name, sizeof name, "%.*s", SLICE_ARGS(host)) >= (int)sizeof name ||
        getaddrinfo(name, NULL, &wanted, &found) != 0)
        return false;
    memcpy(&out->socket, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    *port_of(&out->socket) = htons((uint16_t)port);
    out->is_loopback = is_loopback(&out->socket);
    return true;
}

status httpd_address_listen(const httpd_address *address, int *file, int *port, error *err) {
    socket_address bound = address->socket;
    socklen_t size = bound.any.sa_family == AF_INET6 ? sizeof bound.v6 : sizeof bound.v4;
    int made = socket(bound.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (made >= 0 && setsockopt(made, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(made, &bound.any, size) == 0 && listen(made, SOMAXCONN) == 0 &&
        getsockname(made, &bound.any, &size) == 0) {
        *file = made;
        *port = ntohs(*port_of(&bound));
        return OK;
    }
    status result = file_check(-errno, "listen on", address->text, err);
    if (made >= 0)
        close(made);
    return result;
}
