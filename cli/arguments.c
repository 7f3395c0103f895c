#include "arguments.h"

#include <inttypes.h>
#include <stdio.h>

static const command_option common_options[] = {
    {"config", "FILE", "default: $ICEFENCE_CONFIG, or /etc/icefence/icefence.ini"},
    {"json", NULL, "print the result as JSON"},
    {"help", NULL, "show this help"},
    {0}};

static status find_option(const command *chosen, const char *name, const command_option **found,
                          error *err) {
    const command_option *lists[] = {chosen->options, common_options};
    const char *nearest = NULL;
    size_t nearness = 0;
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (*found = lists[i]; *found && (*found)->name; ++*found) {
            if (text_equal((*found)->name, name))
                return OK;
            if (text_is_nearer(name, (*found)->name, &nearness))
                nearest = (*found)->name;
        }
    }
    error_set(err, ERR_INVALID, "unknown option --%s", name);
    if (nearest)
        error_advise(err, "did you mean --%s?", nearest);
    return ERR_INVALID;
}

/* Leaves `*words` at the last word that it used. */
static status parse_option(const command *chosen, char *const **words, invocation *call,
                           error *err) {
    const char *word = text_equal(**words, "-h") ? "--help" : **words;
    if (word[1] != '-')
        return FAIL(err, ERR_INVALID, "unknown option %s", word);
    const char *equals = strchrnul(word, '='), *value = *equals ? equals + 1 : NULL;
    const char *name = slice_copy(call->scope, (slice){word + 2, (size_t)(equals - word - 2)});
    const command_option *option = NULL;
    TRY_ALLOC(name, err);
    TRY(find_option(chosen, name, &option, err));
    if (!option->argument && value)
        return FAIL(err, ERR_INVALID, "--%s takes no value", name);
    if (option->argument && !value && !(value = *++*words))
        return FAIL(err, ERR_INVALID, "--%s needs a value: %s", name, option->argument);
    TRY_ALLOC(pairs_add(call->scope, &call->options, name, value ? value : "true"), err);
    return OK;
}

status parse_arguments(const command *chosen, char *const *words, invocation *call, error *err) {
    for (bool options_ended = false; *words; words++) {
        if (!options_ended && text_equal(*words, "--"))
            options_ended = true;
        else if (!options_ended && (*words)[0] == '-' && (*words)[1])
            TRY(parse_option(chosen, &words, call, err));
        else
            TRY_ALLOC(text_list_add(call->scope, &call->operands, *words), err);
    }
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
