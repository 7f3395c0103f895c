#include "base/digest.h"
#include "base/file.h"
#include "commit/journal.h"
#include "support.h"

static const char *names[] = {"s3://b/\"m\".avro", "s3://b/d.parquet"};
static const commit_attempt sample = {.table = "c:n.t",
                                      .table_uuid = "u",
                                      .branch = "main",
                                      .snapshot_id = INT64_MAX,
                                      .parent_id = ABSENT,
                                      .request = "{\"a\":\"\\\\\"}",
                                      .written = {names, 1, 1},
                                      .registered = {names + 1, 1, 1}};

static journal_slot begun(arena *holder, const char *folder) {
    journal_slot slot;
    ASSERT_OK(journal_acquire(holder, folder, &slot, &test_error));
    ASSERT_OK(journal_begin(&slot, &sample, &test_error));
    return slot;
}

static journal_entries listed(const char *folder) {
    journal_entries entries;
    ASSERT_OK(journal_list(&test_scope, folder, &entries, &test_error));
    return entries;
}

Test(journal, a_record_outlives_its_writer_and_protects_its_files) {
    const char *folder = test_folder();
    arena writer = {0};
    journal_slot slot = begun(&writer, folder);
    ASSERT_OK(journal_set(&slot, SLOT_SENT, &test_error));
    journal_entry entry = listed(folder).items[0];
    SCRATCH(early);
    ASSERT_FAILS(journal_take(&early, &entry, &slot, &test_error), ERR_TIMEOUT, "running");
    arena_free(&writer);

    map files = {0};
    ASSERT_OK(journal_unsettled_files(&test_scope, folder, &files, &test_error));
    cr_assert(map_find(&files, slice_of(names[0])) && map_find(&files, slice_of(names[1])));
    cr_assert_str_neq(begun(&test_scope, folder).path, entry.path);
    ASSERT_OK(journal_take(&test_scope, &entry, &slot, &test_error));
    cr_assert(entry.state == SLOT_SENT && entry.attempt.snapshot_id == INT64_MAX);
    cr_assert_str_eq(entry.attempt.request, sample.request);
    cr_assert_null(entry.attempt.witness_key);
}

Test(journal, a_settled_slot_is_used_again) {
    const char *folder = test_folder();
    for (int round = 0; round < 2; round++) {
        SCRATCH(writer);
        journal_slot slot = begun(&writer, folder);
        cr_assert(text_ends_with(slot.path, "slot-0"));
        ASSERT_OK(journal_set(&slot, SLOT_IDLE, &test_error));
        cr_assert_eq(listed(folder).count, 0);
    }
}

Test(journal, a_rebuilt_attempt_never_overwrites_the_record_before_it) {
    const char *folder = test_folder();
    journal_slot old = begun(&test_scope, folder);
    journal_slot next = begun(&test_scope, folder);
    cr_assert_eq(listed(folder).count, 2);
    ASSERT_OK(journal_supersede(&old, &next, &test_error));
    cr_assert_eq(listed(folder).count, 1);
    cr_assert_str_eq(listed(folder).items[0].path, next.path);
}

Test(journal, a_torn_record_names_no_file_and_a_newer_format_is_refused) {
    const char *folder = test_folder();
    journal_slot slot = begun(&test_scope, folder);
    ASSERT_OK(file_write_at(slot.file, slot.path, slice_of("?"), 110, &test_error));
    cr_assert_null(listed(folder).items[0].attempt.table);
    ASSERT_OK(file_write_at(slot.file, slot.path, slice_of("icefence-journal 2"), 0, &test_error));
    journal_entries entries;
    ASSERT_FAILS(journal_list(&test_scope, folder, &entries, &test_error), ERR_UNSUPPORTED,
                 "slot-0");
}

Test(journal, a_record_whose_list_is_not_of_files_is_malformed) {
    const char *folder = test_folder();
    journal_slot slot = begun(&test_scope, folder);
    const char *lists[] = {"[1]", "1"};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        const char *body = text_format(
            &test_scope,
            "{\"table\":\"c:n.t\",\"table-uuid\":\"u\",\"branch\":\"main\",\"snapshot-id\":2,"
            "\"parent-id\":1,\"asserted-id\":1,\"sequence-number\":2,\"request\":\"{}\","
            "\"began-ms\":1,\"written\":%s,\"registered\":[]}",
            lists[i]);
        digest sum;
        cr_assert(sha256(slice_of(body), &sum));
        const char *text = text_format(&test_scope, "icefence-journal 1 s %10zu %s\n%s",
                                       strlen(body), digest_hex(&sum).text, body);
        ASSERT_OK(file_write_at(slot.file, slot.path, slice_of(text), 0, &test_error));
        journal_entries entries;
        ASSERT_FAILS(journal_list(&test_scope, folder, &entries, &test_error), ERR_MALFORMED,
                     "'written'");
    }
}

static size_t disk_room;

static int64_t write_until_full(int file, const void *data, size_t size, int64_t offset) {
    size = size < disk_room ? size : disk_room;
    disk_room -= size;
    return os_native.write(file, data, size, offset);
}

Test(journal, a_write_that_stops_short_never_revives_a_settled_record) {
    const char *folder = test_folder();
    journal_slot slot = begun(&test_scope, folder);
    ASSERT_OK(journal_set(&slot, SLOT_IDLE, &test_error));
    static os_interface filling;
    filling = os_native;
    filling.write = write_until_full;
    os = &filling;
    commit_attempt next = sample;
    next.snapshot_id = 7;
    for (size_t room = 0; disk_room = room, journal_begin(&slot, &next, &test_error) != OK; room++)
        cr_assert_eq(listed(folder).count, 0, "after %zu bytes", room);
    cr_assert_eq(listed(folder).items[0].attempt.snapshot_id, 7);
}
