/* Work that must stay in proportion to a table's size. A search per column would pass the suite's
 * cap on CPU time many times over. */
#include "base/file.h"
#include "clickhouse/faults.h"
#include "ingest/file_binding.h"
#include "sides.h"
#include "table/manifest_io.h"

enum {
    WIDE = 100000
};

static table_metadata *wide_table(void) {
    buf fields = buf_make(&test_scope, 16 * MIB), mapping = buf_make(&test_scope, 16 * MIB);
    for (int id = 1; id <= WIDE; id++) {
        buf_format(&fields, "%s{'id':%d,'name':'c%d','required':false,'type':'int'}",
                   id > 1 ? "," : "", id, id);
        buf_format(&mapping, "%c{\"field-id\":%d,\"names\":[\"c%d\"]}", id > 1 ? ',' : '[', id, id);
    }
    table_metadata *table = table_with(fields.data, "", "");
    pairs_add(&test_scope, &table->properties, NAME_MAPPING_PROPERTY, TEXT("%s]", mapping.data));
    return table;
}

Test(quick, a_wide_name_mapping) {
    table_metadata *table = wide_table();
    bound_files bound;
    slice file = parquet_file("{'2':[{'4':'root','5':1},{'4':'c99999','1':1}],'3':0,'4':[]}");
    ASSERT_OK(bind_slice(table, file, &bound));
    cr_assert_null(bound.name_mapping, "it needs no change");

    file_column *columns = NEW_ARRAY(&test_scope, file_column, WIDE);
    for (int i = 0; i < WIDE; i++)
        columns[i] = (file_column){.name = TEXT("c%d", WIDE - i), .id = ABSENT};
    footer layout = {.root = {.id = ABSENT, .children = columns, .child_count = WIDE}};
    reader_subject of = {table, NULL, &table->current_schema->columns};
    reader_findings findings = {0};
    ASSERT_OK(faults_of_file(&test_scope, &of,
                             &(reader_file){"f", &layout, NULL, table->current_schema}, &findings,
                             &test_error));
    cr_assert_null(findings.subjects[FAULT_COLUMN_NAMES]);

    pairs_remove(&table->properties, NAME_MAPPING_PROPERTY);
    ASSERT_OK(bind_slice(table, file, &bound));
    cr_assert(strstr(bound.name_mapping, "{\"field-id\":100000,\"names\":[\"c100000\"]}]"));
}

Test(quick, planning_on_local_disk_has_a_deadline) {
    const char *folder = test_folder();
    snapshot head = {.manifest_list = TEXT("%s/list.avro", folder)};
    slice list;
    ASSERT_OK(manifest_list_write(&test_scope, &(manifest_list_header){2, 1, ABSENT, 1, ABSENT},
                                  &(manifest_list){0}, &list, &(int64_t){0}, &test_error));
    ASSERT_OK(file_create(head.manifest_list, list, &test_error));
    storage store = {.due = deadline_in(60000)};
    ASSERT_OK(location_parse_list(&test_scope, folder, &store.allowed, &test_error));
    manifest_source source = {.store = &store};
    ASSERT_OK(manifest_list_load(&test_scope, &source, &head, &(manifest_list){0}, &test_error));
    store.due = deadline_in(0);
    ASSERT_FAILS(manifest_list_load(&test_scope, &source, &head, &(manifest_list){0}, &test_error),
                 ERR_TIMEOUT, "list.avro");
}
