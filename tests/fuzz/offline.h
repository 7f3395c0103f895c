/* An operating system with one file, a server that plays a script, and a clock that moves only in
 * sleeps. Nothing reaches this machine's files or a socket. */
#ifndef ICEFENCE_FUZZ_OFFLINE_H
#define ICEFENCE_FUZZ_OFFLINE_H

#include "base/text.h"

/* Every path names `file`, and every folder lists it as slot-0. `replies` are separated by form
 * feeds, and each is a 200 unless it starts with "!" and a status. Once they run out, a 404. */
void go_offline(slice file, slice replies);

/* Takes what comes before the next `separator`, or all that is left. */
slice take_until(slice *rest, char separator);

#endif
