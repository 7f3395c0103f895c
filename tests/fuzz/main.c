/* libFuzzer's entry points. --target=NAME picks the parser. */
#include "targets.h"

#include <stdio.h>
#include <stdlib.h>

static const struct {
    const char *name;
    fuzz_target *run;
} targets[] = {{"table_ref", fuzz_table_ref},
               {"filter", fuzz_filter},
               {"config", fuzz_config},
               {"rowbinary", fuzz_rowbinary},
               {"metadata", fuzz_metadata},
               {"commit_request", fuzz_commit_request},
               {"avro", fuzz_avro},
               {"parquet", fuzz_parquet},
               {"orc", fuzz_orc},
               {"request", fuzz_request},
               {"gateway_request", fuzz_gateway_request},
               {"gateway_footer", fuzz_gateway_footer},
               {"texts", fuzz_texts}};

static fuzz_target *chosen;

int LLVMFuzzerInitialize(const int *count, char ***words);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

void require(bool holds, const char *claim, const error *err) {
    if (holds)
        return;
    fprintf(stderr, "not true: %s (latest error: %s)\n", claim, err->message);
    abort();
}

int LLVMFuzzerInitialize(const int *count, char ***words) {
    for (int i = 1; i < *count; i++)
        for (size_t k = 0; text_starts_with((*words)[i], "--target=") && k < COUNT_OF(targets); k++)
            if (text_equal(strchr((*words)[i], '=') + 1, targets[k].name))
                chosen = targets[k].run;
    if (chosen)
        return 0;
    for (size_t k = 0; k < COUNT_OF(targets); k++)
        puts(targets[k].name);
    exit(*count > 1 ? 2 : 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    SCRATCH(scope);
    buf input = buf_make(&scope, size);
    buf_append(&input, data, size);
    error failure = {0}, *err = &failure;
    if (chosen(&scope, buf_contents(&input), err) != OK)
        REQUIRE(*err->message && !strchr(err->message, '\n') && utf8_valid(slice_of(err->message)));
    return 0;
}
