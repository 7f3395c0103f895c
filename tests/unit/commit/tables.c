#include "tables.h"
#include "support.h"

#include <stdarg.h>
#include <stdio.h>

const table_metadata *metadata_with(const char *members, ...) {
    char more[4096];
    va_list arguments;
    va_start(arguments, members);
    vsnprintf(more, sizeof more, members, arguments);
    va_end(arguments);
    buf text = buf_make(&test_scope, MIB);
    buf_format(
        &text,
        "{'format-version':3,'table-uuid':'u','location':'/t','partition-spec':[],'schema':"
        "{'type':'struct','fields':[{'id':1,'name':'n','required':false,'type':'long'}]},%s}",
        more);
    for (char *quote = text.data; (quote = strchr(quote, '\''));)
        *quote = '"';
    table_metadata *table = NEW(&test_scope, table_metadata);
    ASSERT_OK(metadata_parse_file(&test_scope, buf_contents(&text), MIB, table, &test_error));
    return table;
}
