/* Fits any SELECT to a table: its columns are matched by name, and converted without loss. */
#ifndef ICEFENCE_EXPORT_CONVERSION_H
#define ICEFENCE_EXPORT_CONVERSION_H

#include "export/data_writer.h"

/* Replaces the request's `select`, and sets its `columns`. A column or a type that does not fit is
 * ERR_INVALID here. A value that does not fit fails the new SELECT when it is run. */
status convert_select(arena *scope, write_request *request, error *err);

#endif
