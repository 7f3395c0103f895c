/* Reading and writing the text of XML elements. */
#ifndef ICEFENCE_BASE_XML_H
#define ICEFENCE_BASE_XML_H

#include "base/buf.h"

/* Called at the end of each element, with a path such as "Error/Code". */
typedef status (*xml_visitor)(void *context, const char *path, const char *text, error *err);

status xml_walk(slice document, xml_visitor visit, void *context, error *err);

/* The text of the last element at `path`; NULL if there is none, or if the document is damaged. */
const char *xml_find(arena *scope, slice document, const char *path);

/* Appends `text`, escaped. */
void xml_write_text(buf *out, const char *text);

#endif
