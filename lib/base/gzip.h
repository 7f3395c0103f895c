/* The gzip container, as used for table metadata. */
#ifndef ICEFENCE_BASE_GZIP_H
#define ICEFENCE_BASE_GZIP_H

#include "base/buf.h"

/* Decompresses `data` if it starts like gzip, and otherwise passes it through. */
status gzip_unwrap(arena *scope, slice data, size_t limit, slice *plain, error *err);

status gzip_wrap(arena *scope, slice plain, slice *data, error *err);

#endif
