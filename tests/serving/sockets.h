/* A listener on loopback, and a client of it that may behave badly. */
#ifndef ICEFENCE_TESTS_SOCKETS_H
#define ICEFENCE_TESTS_SOCKETS_H

#include "base/buf.h"
#include "base/clock.h"
#include "httpd/httpd.h"
#include "support.h"

#define TEXT(...) text_format(&test_scope, __VA_ARGS__)

#define AWAIT(condition)                                                                           \
    for (deadline due_ = deadline_in(60000); !(condition);)                                        \
    cr_assert(sleep_before(due_, 2), "waited in vain for %s", #condition)

/* Returns the port. */
int start_listener(arena *owner, httpd_settings settings);

void connect_socket(int link, int port);
void send_text(int link, const char *text);
int connect_and_send(int port, const char *text);

/* Everything that comes until the connection ends. Closes it. */
slice read_to_end(int link);

#endif
