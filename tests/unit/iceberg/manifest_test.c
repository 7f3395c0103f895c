#include "base/file.h"
#include "iceberg/manifest/avro.h"
#include "support.h"
#include "table/manifest_io.h"

#define BYTES(literal) ((slice){literal, sizeof(literal) - 1})

static schema columns;
static partition_spec spec;
static manifest_layout layout = {3, MANIFEST_DATA, &columns, &spec};

static void make_layout(void) {
    ASSERT_OK(
        schema_parse(&test_scope,
                     test_json("{'type':'struct','schema-id':4,'fields':["
                               "{'id':1,'name':'n','required':true,'type':'long'},"
                               "{'id':900,'name':'d','required':false,'type':'decimal(9,2)'}]}"),
                     &columns, &test_error));
    ASSERT_OK(partition_spec_parse(
        &test_scope,
        test_json("{'spec-id':2,'fields':["
                  "{'source-id':900,'field-id':1003,'name':'1 d','transform':'identity'}]}"),
        &spec, &test_error));
}

TestSuite(manifest, .init = make_layout);

static manifest_entry entry_of(int64_t records, slice partition) {
    partition_value *value = NEW(&test_scope, partition_value);
    *value = (partition_value){1003, partition};
    data_file file = data_file_make();
    file.path = text_format(&test_scope, "s3://b/%d.parquet", (int)records);
    file.format = "PARQUET";
    file.record_count = records;
    file.partition = value;
    file.partition_count = 1;
    return manifest_entry_added(&file);
}

static manifest_file write_all(const manifest_entry *entries, size_t count, slice *contents) {
    manifest_file row;
    ASSERT_OK(manifest_write(&test_scope, &layout, entries, count, contents, &row, &test_error));
    row.path = "m.avro";
    return row;
}

static manifest_list through_a_list(const manifest_file *rows, size_t count, int64_t snapshot_id,
                                    int64_t *added_rows) {
    manifest_list_header header = {3, snapshot_id, ABSENT, snapshot_id / 10, snapshot_id * 100};
    manifest_list list = {rows, count};
    slice contents;
    ASSERT_OK(manifest_list_write(&test_scope, &header, &list, &contents, added_rows, &test_error));
    ASSERT_OK(manifest_list_parse(&test_scope, contents, &list, &test_error));
    cr_assert_eq(list.count, count);
    return list;
}

static status parse(slice contents, const manifest_file *row, manifest *out) {
    return manifest_parse(&test_scope, contents, row, MANIFEST_WHOLE, out, &test_error);
}

Test(manifest, entries_inherit_and_keep_their_numbers_when_carried_over) {
    manifest_entry entries[] = {entry_of(5, BYTES("\xff")), entry_of(7, (slice){0}),
                                entry_of(9, BYTES("\1\0"))};
    slice contents;
    int64_t added_rows = 0;
    manifest_file row = write_all(entries, 3, &contents);
    row = through_a_list(&row, 1, 70, &added_rows).files[0];
    cr_assert(added_rows == 21 && row.first_row_id == 7000 && row.min_sequence_number == 7);
    cr_assert(row.partitions[0].contains_null &&
              slice_equal(row.partitions[0].lower, BYTES("\xff")) &&
              slice_equal(row.partitions[0].upper, BYTES("\1\0")));

    manifest read;
    ASSERT_OK(parse(contents, &row, &read));
    cr_assert(read.spec_id == 2 && read.schema_id == 4 && read.count == 3);
    entries[0] = read.entries[2];
    entries[0].status = ENTRY_EXISTING;
    manifest_file rows[] = {row, write_all(entries, 2, &contents)};
    manifest_list list = through_a_list(rows, 2, 80, &added_rows);
    cr_assert(list.files[0].first_row_id == 7000 && list.files[0].added_snapshot_id == 70);
    cr_assert(list.files[1].sequence_number == 8 && list.files[1].min_sequence_number == 7);
    cr_assert_eq(added_rows, 16);

    ASSERT_OK(parse(contents, &list.files[1], &read));
    const manifest_entry *old = &read.entries[0], *fresh = &read.entries[1];
    cr_assert(old->snapshot_id == 70 && old->sequence_number == 7 &&
              old->file_sequence_number == 7);
    cr_assert(fresh->snapshot_id == 80 && fresh->sequence_number == 8);
    cr_assert(old->file.first_row_id == 7012 && fresh->file.first_row_id == 8000);
    cr_assert_null(data_file_partition(&fresh->file, 1003)->value.data);
}

static manifest_entry full_delete_entry(void) {
    static const int64_t offsets[] = {4, 1LL << 40}, ids[] = {1, 900};
    static const column_stats stats[] = {{1, 10, 20, 0, ABSENT, {"lo", 2}, {NULL, 0}},
                                         {900, ABSENT, 5, 1, 2, {"", 0}, {"up", 2}}};
    manifest_entry entry = entry_of(3, BYTES("\1"));
    data_file *file = &entry.file;
    file->content = CONTENT_EQUALITY_DELETES;
    file->columns = stats;
    file->split_offsets = offsets;
    file->equality_ids = ids;
    file->column_count = file->split_count = file->equality_count = 2;
    file->key_metadata = BYTES("key");
    file->sort_order_id = 0;
    file->referenced_data_file = "s3://b/other";
    file->content_offset = 11;
    file->content_size = 12;
    layout.content = MANIFEST_DELETES;
    return entry;
}

Test(manifest, every_member_survives) {
    manifest_entry entry = full_delete_entry();
    slice contents;
    int64_t added_rows = 0;
    manifest_file row = write_all(&entry, 1, &contents);
    row = through_a_list(&row, 1, 70, &added_rows).files[0];
    cr_assert(added_rows == 0 && row.first_row_id == ABSENT && row.content == MANIFEST_DELETES);
    manifest read;
    ASSERT_OK(parse(contents, &row, &read));
    const data_file *file = &read.entries[0].file;
    const column_stats *n = data_file_column(file, 1), *d = data_file_column(file, 900);
    cr_assert(n->size == 10 && n->value_count == 20 && n->null_count == 0 &&
              n->nan_count == ABSENT);
    cr_assert(slice_equal(n->lower, BYTES("lo")) && !n->upper.data);
    cr_assert(d->size == ABSENT && d->nan_count == 2 && d->lower.data && d->lower.size == 0);
    cr_assert(file->split_offsets[1] == 1LL << 40 && file->equality_ids[1] == 900);
    cr_assert(slice_equal(file->key_metadata, BYTES("key")) && file->sort_order_id == 0);
    cr_assert(file->content_offset == 11 && file->content_size == 12 &&
              file->first_row_id == ABSENT);
    cr_assert_str_eq(file->referenced_data_file, "s3://b/other");

    ASSERT_OK(manifest_parse(&test_scope, contents, &row, MANIFEST_NO_STATS, &read, &test_error));
    file = &read.entries[0].file;
    cr_assert(file->column_count == 0 && file->equality_count == 2 && file->content_size == 12);
}

static status write_one(manifest_entry entry) {
    slice contents;
    manifest_file row;
    return manifest_write(&test_scope, &layout, &entry, 1, &contents, &row, &test_error);
}

Test(manifest, entries_that_would_change_meaning_are_not_written) {
    ASSERT_FAILS(write_one(entry_of(1, BYTES("12345"))), ERR_INVALID, "does not fit");
    manifest_entry entry = entry_of(1, BYTES("\1"));
    entry.file.partition_count = 0;
    ASSERT_FAILS(write_one(entry), ERR_INVALID, "no value");
    entry.status = ENTRY_EXISTING;
    ASSERT_FAILS(write_one(entry), ERR_INVALID, "sequence number");
    entry.file.content = CONTENT_POSITION_DELETES;
    ASSERT_FAILS(write_one(entry), ERR_INVALID, "cannot share");
}

Test(manifest, a_file_cut_anywhere_is_refused) {
    manifest_entry entry = full_delete_entry();
    slice contents;
    manifest_file row = write_all(&entry, 1, &contents);
    manifest read;
    for (size_t size = 0; size < contents.size; size++)
        if (parse((slice){contents.data, size}, &row, &read) != ERR_MALFORMED)
            cr_assert_fail("%zu of %zu bytes were not refused", size, contents.size);
    manifest_list list;
    ASSERT_FAILS(manifest_list_parse(&test_scope, contents, &list, &test_error), ERR_MALFORMED,
                 "not a manifest list");
}

static status put_given(void *context, size_t index, buf *out, error *err) {
    (void)index, (void)err;
    buf_slice(out, *(const slice *)context);
    return OK;
}

static slice container(const char *schema_json, slice record) {
    buf out = buf_make(&test_scope, MIB);
    ASSERT_OK(avro_file_write(&out, slice_of(schema_json), &(pairs){0}, 1, put_given, &record,
                              &test_error));
    return buf_contents(&out);
}

static status keep_record(void *context, size_t index, avro_cursor *in, error *err) {
    (void)index, (void)err;
    buf_slice(context, avro_take(in, in->end - in->at));
    return OK;
}

Test(manifest, a_damaged_record_is_read_or_refused_but_never_overrun) {
    manifest_entry entry = full_delete_entry();
    slice contents;
    manifest_file row = write_all(&entry, 1, &contents);
    avro_file file;
    buf record = buf_make(&test_scope, MIB);
    ASSERT_OK(avro_file_open(&test_scope, contents, 1, &file, &test_error));
    ASSERT_OK(avro_file_read(&file, MIB, MIB, keep_record, &record, &test_error));
    const char *text = memchr(contents.data + 19, '{', contents.size - 19);
    text = slice_copy(&test_scope, (slice){text, (size_t)(strstr(text, "avro.codec") - 1 - text)});

    size_t refused = 0, accepted = 0;
    for (size_t i = 0; i < record.size * 8; i++) {
        uint8_t *byte = (uint8_t *)&record.data[i / 8];
        *byte ^= 1 << i % 8;
        manifest read;
        status result = parse(container(text, buf_contents(&record)), &row, &read);
        refused += result == ERR_MALFORMED;
        accepted += result == OK;
        *byte ^= 1 << i % 8;
    }
    cr_assert(refused > 0 && accepted > 0 && refused + accepted == record.size * 8);
}

/* A list whose first field is unknown to the reader, and whose fields have no ids. */
static status parse_list_with(const char *extra_type, slice record, manifest_list *list) {
    const char *text = text_format(
        &test_scope,
        "{'type':'record','name':'r','fields':[{'name':'x','type':%s},"
        "{'name':'manifest_path','type':'string'},{'name':'partition_spec_id','type':'int'}]}",
        extra_type);
    buf quoted = buf_make(&test_scope, MIB);
    json_write(&quoted, test_json(text));
    return manifest_list_parse(&test_scope, container(quoted.data, record), list, &test_error);
}

Test(manifest, unknown_fields_are_skipped_and_names_stand_in_for_ids) {
    manifest_list list;
    ASSERT_OK(
        parse_list_with("{'type':'map','values':'float'}", BYTES("\1\14\2k1234\0\2m\6"), &list));
    cr_assert_str_eq(list.files[0].path, "m");
    cr_assert(list.files[0].spec_id == 3 && list.files[0].added_files == ABSENT &&
              list.files[0].sequence_number == 0);
    slice contents;
    int64_t added_rows = 0;
    ASSERT_FAILS(manifest_list_write(&test_scope, &(manifest_list_header){2, 1, ABSENT, 1, ABSENT},
                                     &list, &contents, &added_rows, &test_error),
                 ERR_INVALID, "counts");
}

Test(manifest, schemas_that_would_not_end_are_refused) {
    manifest_list list;
    ASSERT_FAILS(parse_list_with("['null','r']", BYTES("\0\2m\6"), &list), ERR_MALFORMED,
                 "recursive");
    ASSERT_FAILS(parse_list_with("{'type':'array','items':'null'}",
                                 BYTES("\xfe\xff\xff\xff\x7f\0\2m\6"), &list),
                 ERR_MALFORMED, "cut off");
    const char *type = "{'type':'record','name':'t0','fields':[]}";
    for (int level = 1; level <= AVRO_MOST_DEPTH; level++) {
        type = text_format(&test_scope,
                           "{'type':'record','name':'t%d','fields':[{'name':'a','type':%s},"
                           "{'name':'b','type':'t%d'}]}",
                           level, type, level - 1);
        if (level == AVRO_MOST_DEPTH - 1)
            ASSERT_FAILS(parse_list_with(type, BYTES("\2m\6"), &list), ERR_MALFORMED,
                         "empty values");
    }
    ASSERT_FAILS(parse_list_with(type, BYTES("\2m\6"), &list), ERR_LIMIT, "deeper");
}

Test(manifest, loading_caches_by_path_and_row_but_still_checks_the_location) {
    manifest_entry entry = entry_of(5, BYTES("\1"));
    slice contents;
    manifest_file row = write_all(&entry, 1, &contents);
    const char *folder = test_folder();
    row.path = text_format(&test_scope, "%s/m.avro", folder);
    ASSERT_OK(file_create(row.path, contents, &test_error));
    storage store = storage_from_properties(NULL);
    store.due = deadline_in(60000);
    ASSERT_OK(location_parse_list(&test_scope, folder, &store.allowed, &test_error));
    manifest_source source = {.store = &store, .parsed = cache_new(&test_scope, MIB)};

    snapshot v1 = {.id = 9,
                   .source = test_json(text_format(&test_scope, "{'manifests':['%s']}", row.path))};
    manifest_list list;
    ASSERT_OK(manifest_list_load(&test_scope, &source, &v1, &list, &test_error));
    cr_assert(list.count == 1 && list.files[0].added_rows == 5 && list.files[0].spec_id == 2 &&
              list.files[0].length == (int64_t)contents.size);

    const manifest *first = NULL, *again = NULL;
    ASSERT_OK(manifests_load(&test_scope, &source, &list, MANIFEST_WHOLE, &first, &test_error));
    os->remove(row.path);
    ASSERT_OK(manifests_load(&test_scope, &source, &list, MANIFEST_WHOLE, &again, &test_error));
    cr_assert(first->entries == again->entries && again->entries[0].snapshot_id == 9);

    manifest other;
    row = list.files[0];
    row.first_row_id = 100;
    ASSERT_FAILS(manifest_load(&test_scope, &source, &row, MANIFEST_WHOLE, &other, &test_error),
                 ERR_NOT_FOUND, "m.avro");
    store.allowed.count = 0;
    ASSERT_FAILS(manifests_load(&test_scope, &source, &list, MANIFEST_WHOLE, &again, &test_error),
                 ERR_DENIED, "m.avro");
}

static long allocations_left;

static void *fail_one_allocation(void *memory, size_t size) {
    return allocations_left-- == 0 ? NULL : os_native.reallocate(memory, size);
}

static status round_trip(const manifest_entry *entry, size_t *columns_read) {
    SCRATCH(scope);
    slice contents, listed;
    manifest_file row;
    manifest_list list = {&row, 1};
    manifest read;
    int64_t added_rows = 0;
    TRY(manifest_write(&scope, &layout, entry, 1, &contents, &row, &test_error));
    row.path = "m.avro";
    TRY(manifest_list_write(&scope, &(manifest_list_header){3, 1, ABSENT, 1, 0}, &list, &listed,
                            &added_rows, &test_error));
    TRY(manifest_list_parse(&scope, listed, &list, &test_error));
    TRY(manifest_parse(&scope, contents, list.files, MANIFEST_WHOLE, &read, &test_error));
    *columns_read = read.entries[0].file.column_count;
    return OK;
}

Test(manifest, any_allocation_may_fail) {
    manifest_entry entry = full_delete_entry();
    os_interface failing = os_native;
    failing.reallocate = fail_one_allocation;
    for (long turn = 0; allocations_left <= 0; turn++) {
        size_t columns_read = 0;
        allocations_left = turn;
        os = &failing;
        status result = round_trip(&entry, &columns_read);
        os = &os_native;
        if (result == OK ? columns_read != 2 : result != ERR_MEMORY || allocations_left >= 0)
            cr_assert_fail("allocation %ld gave %d: %s", turn, result, test_error.message);
    }
}
