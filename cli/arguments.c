/* Reads a command line with the option parser of base/options.h. It adds the options that every
 * command takes to the command's own, checks the number of operands, and prints --help from the
 * same declarations. */
#include "arguments.h"

#include <inttypes.h>
#include <stdio.h>

static const command_option common_options[] = {
    {"config", "FILE", "default: $ICEFENCE_CONFIG, or /etc/icefence/icefence.ini"},
    {"json", NULL, "print the result as JSON"},
    {"verbose", NULL, "trace requests, retries and decisions on standard error"},
    {"help", NULL, "show this help"},
    {0}};

status parse_arguments(const command *chosen, char *const *words, invocation *call, error *err) {
    size_t count = 0;
    while (words[count])
        count++;
    TRY(options_parse(call->scope, chosen->options, common_options, count, words, &call->options,
                      &call->operands, err));
    call->json = pairs_bool(&call->options, "json", false);
    if (pairs_get(&call->options, "help"))
        return OK;
    if (call->operands.count < chosen->fewest_operands)
        return FAIL(err, ERR_INVALID, "%s needs %s", chosen->name, chosen->operands);
    if (call->operands.count > chosen->most_operands)
        return FAIL(err, ERR_INVALID, "unexpected argument '%s'",
                    call->operands.items[chosen->most_operands]);
    return OK;
}

status option_number(invocation *call, const char *name, int64_t least, int64_t *number,
                     error *err) {
    const char *text = pairs_get(&call->options, name);
    if (text && (!slice_to_int64(slice_trim(slice_of(text)), number) || *number < least))
        return least == INT64_MIN
                   ? USAGE_ERROR(call, err, "--%s needs a whole number, not '%s'", name, text)
                   : USAGE_ERROR(call, err, "--%s needs a whole number from %" PRId64 ", not '%s'",
                                 name, least, text);
    return OK;
}

static void print_options(const command_option *option) {
    enum {
        HELP_COLUMN = 26
    };
    for (; option && option->name; option++) {
        int width = printf("  --%s %s", option->name, option->argument ? option->argument : "");
        printf("%*s%s\n", width < HELP_COLUMN - 1 ? HELP_COLUMN - width : 2, "", option->help);
    }
}

void print_command_help(const command *chosen) {
    printf("Usage: icefence %s [OPTION...] %s\n\n%s.\n", chosen->name,
           chosen->operands ? chosen->operands : "", chosen->summary);
    if (chosen->details)
        printf("\n%s%s", chosen->details, text_ends_with(chosen->details, "\n") ? "" : "\n");
    printf("\nOptions:\n");
    print_options(chosen->options);
    print_options(common_options);
}
