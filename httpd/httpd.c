/* Starts and stops the listener, and accepts its connections. libmicrohttpd could accept them
 * itself, but it spins when descriptors run out. The accepting thread also watches for slow
 * clients. */
#include "base/file.h"
#include "httpd/exchange.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    MOST_PEM_BYTES = 1024 * 1024,
    WATCH_MS = 250,
    ACCEPT_PAUSE_MS = 20,
    DRAIN_MS = 30000,
    DRAIN_POLL_MS = 5
};

/* The defaults. */
enum {
    CONNECTIONS = 512,
    HELD_BYTES = 64 * 1024 * 1024,
    THREAD_STACK_BYTES = 8 * 1024 * 1024, /* the deepest JSON needs over 1 MiB under ASan */
    IDLE_TIMEOUT_MS = 120000,
    HEADER_TIMEOUT_MS = 10000
};

static httpd_settings with_defaults(httpd_settings settings) {
    if (!settings.most_connections)
        settings.most_connections = CONNECTIONS;
    if (!settings.most_held_bytes)
        settings.most_held_bytes = HELD_BYTES;
    if (!settings.stack_bytes)
        settings.stack_bytes = THREAD_STACK_BYTES;
    if (!settings.idle_timeout_ms)
        settings.idle_timeout_ms = IDLE_TIMEOUT_MS;
    if (!settings.header_timeout_ms)
        settings.header_timeout_ms = HEADER_TIMEOUT_MS;

    /* Half of the descriptors are kept for what the handlers open. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && settings.most_connections > files.rlim_cur / 2)
        settings.most_connections = files.rlim_cur / 2;
    return settings;
}

void httpd_prepare_process(void) {
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

static void PRINTF_LIKE(2, 0) on_problem(void *context, const char *format, va_list arguments) {
    const httpd_settings *settings = &((httpd *)context)->settings;
    char message[512];
    vsnprintf(message, sizeof message, format, arguments);
    message[strcspn(message, "\n")] = '\0';
    if (settings->log)
        settings->log(settings->context, message);
}

static void on_connection(void *context, struct MHD_Connection *peer, void **link,
                          enum MHD_ConnectionNotificationCode event) {
    connection_list *all = &((httpd *)context)->connections;
    if (event == MHD_CONNECTION_NOTIFY_STARTED)
        *link = connections_add(
            all, MHD_get_connection_info(peer, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
    else
        connections_remove(all, *link);
}

static void accept_one(httpd *running) {
    socket_address from;
    socklen_t size = sizeof from;
    int file = accept4(running->socket, &from.any, &size, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (file >= 0) {
        MHD_add_connection(running->daemon, file, &from.any, size); /* closes it on failure */
    } else if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
        connections_make_room(&running->connections);
        poll(NULL, 0, ACCEPT_PAUSE_MS);
    }
}

static void *accept_until_stopped(void *context) {
    httpd *running = context;
    struct pollfd waiting = {.fd = running->socket, .events = POLLIN};
    deadline next_watch = deadline_in(WATCH_MS);
    while (!running->stopping) {
        if (poll(&waiting, 1, WATCH_MS) > 0)
            accept_one(running);
        if (deadline_left_ms(next_watch) == 0) {
            connections_cut_slow(&running->connections);
            next_watch = deadline_in(WATCH_MS);
        }
    }
    return NULL;
}

static void stop_accepting(void *context) {
    httpd *running = context;
    running->stopping = true;
    shutdown(running->socket, SHUT_RDWR); /* refuses new clients, and wakes the thread */
    pthread_join(running->acceptor, NULL);
}

static void drain_and_stop(void *context) {
    httpd *running = context;
    deadline due = deadline_in(DRAIN_MS);
    while (connections_are_busy(&running->connections) && sleep_before(due, DRAIN_POLL_MS)) {
    }
    MHD_stop_daemon(running->daemon);
}

static void close_socket(void *context) {
    close(((httpd *)context)->socket);
}

static status start_daemon(arena *owner, httpd *running, error *err) {
    const httpd_settings *settings = &running->settings;
    slice cert = {0}, key = {0};
    if (settings->tls_cert) {
        TRY(file_read(owner, settings->tls_cert, MOST_PEM_BYTES, &cert, err));
        TRY(file_read(owner, settings->tls_key, MOST_PEM_BYTES, &key, err));
    }
    struct MHD_OptionItem tls[] = {
        {cert.data ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, (void *)cert.data},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)key.data},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"},
        {MHD_OPTION_END, 0, NULL}};
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC |
                     MHD_USE_NO_LISTEN_SOCKET | MHD_USE_ERROR_LOG | (cert.data ? MHD_USE_TLS : 0);
    /* The library also counts connections that were cut and whose threads have yet to end. */
    unsigned most_threads = 2 * (unsigned)settings->most_connections + 64;
    /* clang-format off */
    running->daemon = MHD_start_daemon(flags, 0, NULL, NULL, exchange_continue, running,
        MHD_OPTION_EXTERNAL_LOGGER, on_problem, running,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, running,
        MHD_OPTION_URI_LOG_CALLBACK, exchange_begin, running,
        MHD_OPTION_NOTIFY_COMPLETED, exchange_end, running,
        MHD_OPTION_CONNECTION_LIMIT, most_threads,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)((settings->idle_timeout_ms + 999) / 1000),
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)HTTPD_MOST_HEADER_BYTES,
        MHD_OPTION_THREAD_STACK_SIZE, settings->stack_bytes,
        MHD_OPTION_ARRAY, tls,
        MHD_OPTION_END);
    /* clang-format on */
    if (!running->daemon)
        return FAIL(err, ERR_CONFIG, "cannot start the HTTP server%s",
                    cert.data ? "; check that the certificate and key are PEM and belong together"
                              : "");
    TRY_ALLOC(arena_defer(owner, drain_and_stop, running), err);
    return OK;
}

status httpd_start(arena *owner, const httpd_settings *settings, httpd **out, error *err) {
    httpd *running = *out = NEW(owner, httpd);
    TRY_ALLOC(running, err);
    running->settings = with_defaults(*settings);
    connections_init(&running->connections, &running->settings);
    TRY(httpd_address_listen(&settings->address, &running->socket, &running->port, err));
    TRY_ALLOC(arena_defer(owner, close_socket, running), err);
    TRY(start_daemon(owner, running, err));
    if (pthread_create(&running->acceptor, NULL, accept_until_stopped, running) != 0)
        return FAIL(err, ERR_MEMORY, "cannot start a thread");
    TRY_ALLOC(arena_defer(owner, stop_accepting, running), err);
    return OK;
}

int httpd_port(const httpd *running) {
    return running->port;
}
