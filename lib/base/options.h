/* The command-line parser of every program. An option is --name, --name VALUE or --name=VALUE, and
 * -h is --help. Options may stand anywhere before "--"; the other words are operands. */
#ifndef ICEFENCE_BASE_OPTIONS_H
#define ICEFENCE_BASE_OPTIONS_H

#include "base/pairs.h"

/* Lists of these end with {0}. */
typedef struct {
    const char *name;     /* without the dashes */
    const char *argument; /* as shown in the help, or NULL for a flag */
    const char *help;
} command_option;

/* Reads `count` words against two lists of options, of which either may be NULL.
 * `given` gets every option in order, so one may be repeated; a flag's value is "true". */
status options_parse(arena *scope, const command_option *own, const command_option *common,
                     size_t count, char *const *words, pairs *given, text_list *operands,
                     error *err);

#endif
