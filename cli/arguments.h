/* Reads a command line against a command's declaration, and prints its help. */
#ifndef ICEFENCE_CLI_ARGUMENTS_H
#define ICEFENCE_CLI_ARGUMENTS_H

#include "command.h"

/* `words` ends with NULL, and does not include the command's name. Options may stand anywhere
 * before "--". */
status parse_arguments(const command *chosen, char *const *words, invocation *call, error *err);

void print_command_help(const command *chosen);

#endif
