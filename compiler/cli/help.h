/* The help texts and the manual page, from the tables of commands and options. */
#ifndef TENON_CLI_HELP_H
#define TENON_CLI_HELP_H

#include "cli/command.h"

/* `commands` ends in NULL. */
void print_overview(const Command *const *commands);
void print_manual_page(Job *job, const Command *const *commands);
void print_command_help(Job *job, const Command *command);

#endif
