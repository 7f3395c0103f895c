/* Parses the options of iceberg_changes_with: a list with commas, in any letter case, with - or _.
 */
#include "plan/changes.h"

static status parse_option(const char *option, changes_request *request, error *err) {
    const struct {
        const char *name;
        bool *flag;
        int64_t *number;
    } known[] = {
        {"skip-deletes", &request->skip_deletes, NULL},
        {"marker", &request->marker, NULL},
        {"row-ids", &request->row_ids, NULL},
        {"until", NULL, &request->until},
        {"max-files", NULL, &request->most_files},
        {"max-bytes", NULL, &request->most_bytes},
        {"with-deletes", &request->with_deletes, NULL},
        {"net", &request->net, NULL},
        {"schema", &request->checks_schema, &request->schema_id},
    };
    const char *equals = strchr(option, '=');
    slice name = slice_trim((slice){option, strcspn(option, "=")});
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        int64_t *number = known[i].number;
        if (!slice_equal(name, slice_of(known[i].name)))
            continue;
        if (!number && equals)
            return FAIL(err, ERR_INVALID, "the option %s takes no value", known[i].name);
        if (known[i].flag)
            *known[i].flag = true;
        if (number && (!equals || !slice_to_int64(slice_trim(slice_of(equals + 1)), number) ||
                       (*number < 0 && number != &request->until)))
            return FAIL(err, ERR_INVALID, "the option %s needs a whole number, as in %s=100",
                        known[i].name, known[i].name);
        return OK;
    }
    return FAIL(err, ERR_INVALID,
                "unknown option '%.60s'; there are with-deletes, net, skip-deletes, marker, "
                "row-ids, until=ID, schema=ID, "
                "max-files=N and max-bytes=N",
                option);
}

status changes_options_parse(slice text, changes_request *request, error *err) {
    SCRATCH(scope);
    text_list options = {0};
    if (text.size > KIB || (text.size > 0 && memchr(text.data, 0, text.size)))
        return FAIL(err, ERR_INVALID, "the options must be text of at most 1 KiB");
    /* Views that the first release's `ddl` printed pass exactly this. They fail on any column whose
     * type is not the one that they were printed with, and only copy the values to a table. */
    request->reader_types = slice_equal(text, slice_of("marker, max-bytes=268435456"));
    char *lower = text_lower(&scope, text);
    TRY_ALLOC(lower, err);
    for (char *at = lower; (at = strchr(at, '_'));)
        *at = '-';
    TRY_ALLOC(text_split(&scope, lower, ',', &options), err);
    for (size_t i = 0; i < options.count; i++)
        TRY(parse_option(options.items[i], request, err));
    return OK;
}
