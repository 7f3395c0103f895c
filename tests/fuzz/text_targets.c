/* What people type, and what ClickHouse sends. */
#include "targets.h"

#include "api/open.h"
#include "base/os.h"
#include "clickhouse/expression.h"
#include "udf/block.h"

#include <errno.h>

status fuzz_table_ref(arena *scope, slice input, error *err) {
    table_ref ref, again;
    bool matches = false;
    (void)table_id_matches(input.data, &(table_id){.name = "t"}, &matches, err);
    (void)namespace_ref_parse(scope, input, &ref, err);
    TRY(table_ref_parse(scope, input, &ref, err));
    const char *text = table_ref_text(scope, &ref);
    if (strlen(text) > TABLE_REF_MOST_BYTES)
        return OK;
    REQUIRE(table_ref_parse(scope, slice_of(text), &again, err) == OK);
    REQUIRE(text_equal(ref.id.name, again.id.name) && text_equal(ref.ref, again.ref) &&
            text_equal(text, table_ref_text(scope, &again)));
    REQUIRE(table_id_matches(table_id_text(scope, &ref.id), &ref.id, &matches, err) == OK &&
            matches);
    return OK;
}

/* Whether nothing outside quotes could end the expression or start a comment. */
static bool is_one_expression(const char *sql) {
    int depth = 0;
    for (char quote = 0; *sql || quote; sql++) {
        bool escapes = quote && *sql == '\\';
        if (!*sql || (escapes && !*++sql))
            return false;
        if (escapes)
            continue;
        if (quote || *sql == '\'' || *sql == '`')
            quote = (char)(!quote ? *sql : *sql == quote ? 0 : quote);
        else if (strchr(";#\"/\n", *sql) || text_starts_with(sql, "--") ||
                 (depth += (*sql == '(') - (*sql == ')')) < 0)
            return false;
    }
    return depth == 0;
}

status fuzz_filter(arena *scope, slice input, error *err) {
    const filter *where = NULL;
    buf sql = buf_make(scope, 16 * MIB);
    TRY(filter_parse(scope, input, sample_table()->current_schema, &where, err));
    if (where)
        TRY(clickhouse_filter(&sql, where, err));
    REQUIRE(is_one_expression(buf_contents(&sql).data));
    return OK;
}

static int open_nothing(const char *path, open_mode mode) {
    (void)path, (void)mode;
    return -ENOENT;
}

status fuzz_config(arena *scope, slice input, error *err) {
    /* A config names files of secrets, and this machine's files are not the fuzzer's to read. */
    static os_interface without_files;
    without_files = os_native;
    without_files.open = open_nothing;
    os = &without_files;
    config settings;
    client *opened = NULL;
    TRY(config_parse(scope, "/etc/icefence.ini", input, all_config_keys, &settings, err));
    return client_new(scope, &settings, &opened, err);
}

static void close_stream(void *stream) {
    fclose(stream);
}

status fuzz_rowbinary(arena *scope, slice input, error *err) {
    static const char *const signatures[] = {"s", "si", "ss", "sss"};
    if (input.size < 2)
        return OK;
    const char *parameters = signatures[(size_t)input.data[0] % COUNT_OF(signatures)];
    FILE *in = fmemopen((char *)input.data + 1, input.size - 1, "r");
    TRY_ALLOC(in && arena_defer(scope, close_stream, in), err);
    for (block rows = {0}; !rows.at_end;) {
        TRY(block_read(scope, in, parameters, &rows, err));
        for (size_t i = 0; i < rows.rows.count; i++) {
            REQUIRE(rows.rows.items[i] < rows.distinct.count);
            slice first = rows.distinct.items[rows.rows.items[i]].arguments[0].text;
            REQUIRE(first.data[first.size] == '\0');
            REQUIRE(memmem(input.data, input.size, first.data, first.size) != NULL);
        }
    }
    return OK;
}
