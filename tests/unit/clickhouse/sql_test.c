#include "clickhouse/sql.h"
#include "support.h"

Test(sql, text_stays_one_token_on_one_line) {
    buf out = buf_make(&test_scope, KIB);
    sql_string(&out, (slice){"a') --\\\n\0é\xff`", 13});
    sql_name(&out, "x`, 'y\\");
    cr_assert_str_eq(out.data, "'a\\') --\\\\\\x0A\\x00é\\xFF`'`x\\`, 'y\\\\`");
}
