#include "api/open.h"
#include "base/file.h"
#include "support.h"
#include "table/mark_file.h"

static mark_file file_holding(const char *text) {
    client *opened = NULL;
    table_ref ref;
    mark_file file;
    const char *settings = text_format(
        &test_scope, "[icefence]\nstate-dir=%s\n[catalog.Default]\nuri=http://127.0.0.1:1",
        test_folder());
    ASSERT_OK(client_open_text(&test_scope, settings, &opened, &test_error));
    ASSERT_OK(table_ref_parse(&test_scope, slice_of("shop.orders"), &ref, &test_error));
    ASSERT_OK(
        mark_file_of(&test_scope, opened, opened->catalogs.items[0], &ref.id, &file, &test_error));
    ASSERT_OK(file_create(file.path, slice_of(text), &test_error));
    return file;
}

/* Every later release must find and read this file, as version 1 wrote it. */
Test(mark_file, version_1_is_stable) {
    const char *text =
        "{\"version\":1,\"table\":\"default:shop.orders\",\"uuid\":\"u\","
        "\"location\":\"s3://b/"
        "2\",\"sequence-number\":7,\n\"superseded\":[[-6062181528087102067,9080884317330374818]],\n"
        "\"retired\":[[\"t\",-5,3]],\n\"verdicts\":[[9,1,0]]}\n";
    mark_file file = file_holding(text);
    const mark *seen = NULL;
    cr_expect_str_eq(strstr(file.path, "/marks/"), "/marks/a8d072329b36351b10b1c1208a825c69.json");
    ASSERT_OK(mark_file_read(&test_scope, &file, &seen, &test_error));
    cr_assert_eq(mark_compare(seen, &(table_state){"u", "s3://b/1", 7, NULL, 0}, &test_error),
                 STATE_OLDER);
    cr_assert_eq(mark_compare(seen, &(table_state){"t", "s3://b/0", 3, NULL, 0}, &test_error),
                 STATE_OLDER);
    cr_assert(mark_verdict(seen, 9)->contents_checked);

    slice written;
    draft *update = NULL;
    ASSERT_OK(mark_file_begin_update(&test_scope, &file, deadline_in(0), &update, &test_error));
    ASSERT_OK(mark_file_write(&file, update, seen, &test_error));
    ASSERT_OK(file_read(&test_scope, file.path, KIB, &written, &test_error));
    cr_assert_str_eq(written.data, text);
}

Test(mark_file, a_damaged_or_newer_one_is_not_taken_for_none) {
    const mark *seen = NULL;
    mark_file damaged = file_holding("{\"version\":1,\"uu"),
              newer = file_holding("{\"version\":2}");
    ASSERT_FAILS(mark_file_read(&test_scope, &damaged, &seen, &test_error), ERR_MALFORMED,
                 "icefence fence default:shop.orders --reset");
    ASSERT_FAILS(mark_file_read(&test_scope, &newer, &seen, &test_error), ERR_UNSUPPORTED,
                 "newer icefence");
}

Test(mark_file, a_paused_writer_is_overtaken_and_cannot_undo_that) {
    mark_file file = file_holding("");
    draft *paused = NULL, *later = NULL;
    ASSERT_OK(mark_file_begin_update(&test_scope, &file, deadline_in(0), &paused, &test_error));
    ASSERT_OK(mark_file_begin_update(&test_scope, &file, deadline_in(0), &later, &test_error));
    mark state = {.uuid = "u", .location = "s3://b/2", .sequence_number = 2};
    ASSERT_OK(mark_file_write(&file, later, &state, &test_error));
    state.sequence_number = 1;
    ASSERT_FAILS(mark_file_write(&file, paused, &state, &test_error), ERR_CONFLICT,
                 "another process");
    const mark *seen = NULL;
    ASSERT_OK(mark_file_read(&test_scope, &file, &seen, &test_error));
    cr_assert_eq(seen->sequence_number, 2);
}
