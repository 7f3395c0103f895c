/* Splits a command line into options and operands, and suggests the nearest name for a mistyped
 * option. */
#include "base/options.h"

typedef struct {
    arena *scope;
    const command_option *lists[2];
    pairs *given;
    char *const *end;
} parser;

static status find_option(const parser *self, const char *name, const command_option **found,
                          error *err) {
    const char *nearest = NULL;
    size_t nearness = 0;
    for (size_t i = 0; i < COUNT_OF(self->lists); i++) {
        for (*found = self->lists[i]; *found && (*found)->name; ++*found) {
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
static status parse_option(const parser *self, char *const **words, error *err) {
    const char *word = text_equal(**words, "-h") ? "--help" : **words;
    if (word[1] != '-')
        return FAIL(err, ERR_INVALID, "unknown option %s", word);
    const char *equals = strchrnul(word, '='), *value = *equals ? equals + 1 : NULL;
    const char *name = slice_copy(self->scope, (slice){word + 2, (size_t)(equals - word - 2)});
    const command_option *option = NULL;
    TRY_ALLOC(name, err);
    TRY(find_option(self, name, &option, err));
    if (!option->argument && value)
        return FAIL(err, ERR_INVALID, "--%s takes no value", name);
    if (option->argument && !value && *words + 1 == self->end)
        return FAIL(err, ERR_INVALID, "--%s needs a value: %s", name, option->argument);
    if (option->argument && !value)
        value = *++*words;
    TRY_ALLOC(pairs_add(self->scope, self->given, name, value ? value : "true"), err);
    return OK;
}

status options_parse(arena *scope, const command_option *own, const command_option *common,
                     size_t count, char *const *words, pairs *given, text_list *operands,
                     error *err) {
    const parser self = {scope, {own, common}, given, words + count};
    for (bool options_ended = false; words < self.end; words++) {
        if (!options_ended && strcmp(*words, "--") == 0)
            options_ended = true;
        else if (!options_ended && (*words)[0] == '-' && (*words)[1])
            TRY(parse_option(&self, &words, err));
        else
            TRY_ALLOC(text_list_add(scope, operands, *words), err);
    }
    return OK;
}
