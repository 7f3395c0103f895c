#include "plan/changes.h"
#include "support.h"

static status parse(const char *text, changes_request *request) {
    *request = (changes_request){0};
    return changes_options_parse(slice_of(text), request, &test_error);
}

Test(changes_options, are_read_in_any_case_and_spacing) {
    changes_request request;
    ASSERT_OK(parse(" Skip_Deletes,, until = -5 ,max-files=3,MARKER", &request));
    cr_expect(request.skip_deletes && request.marker && !request.row_ids);
    cr_expect(request.until == -5 && request.most_files == 3 && request.most_bytes == 0);
    ASSERT_OK(parse("", &request));
}

Test(changes_options, are_not_guessed) {
    changes_request request;
    ASSERT_FAILS(parse("skip", &request), ERR_INVALID, "unknown option 'skip'");
    ASSERT_FAILS(parse("skip-deletes=false", &request), ERR_INVALID, "takes no value");
    ASSERT_FAILS(parse("max-files", &request), ERR_INVALID, "whole number");
    ASSERT_FAILS(parse("max-bytes=-1", &request), ERR_INVALID, "whole number");
}
