/* Reading the text of XML elements. */
#ifndef ICEFENCE_BASE_XML_H
#define ICEFENCE_BASE_XML_H

#include "base/text.h"

/* Called at the end of each element, with a path such as "Error/Code". */
typedef status (*xml_visitor)(void *context, const char *path, const char *text, error *err);

status xml_walk(slice document, xml_visitor visit, void *context, error *err);

#endif
