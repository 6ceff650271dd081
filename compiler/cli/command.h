/* A command of the tenon program. Each has a file of its own, and a line in main.c. */
#ifndef TENON_CLI_COMMAND_H
#define TENON_CLI_COMMAND_H

#include "cli/options.h"

enum { STATUS_SUCCESS, STATUS_FAILURE, STATUS_MISUSE };

/* Options that several commands share. */
#define MODEL_OPTIONS                                                                                     \
    " entry from to shape size set state pulse kernel array architecture include dtype pass calibration " \
    "alpha "
#define CODE_OPTIONS " target threads favor overlay-io max-ram resumable weights-file updatable constants "
#define BUILD_OPTIONS " cc on source "

typedef struct Command {
    const char *name;
    const char *usage;   /* what follows the name */
    const char *summary; /* one line, with no full stop */
    const char *details; /* lines of at most 80 columns */
    const char *example;
    const char *options;   /* names, separated by spaces */
    bool several_operands; /* otherwise exactly one */
    bool operands_optional;
    int (*run)(Job *job, const Options *options); /* gives the exit status; a refusal is a failure */
    void (*print_more_help)(void);                /* may be NULL */
} Command;

extern const Command audit_command;
extern const Command bench_command;
extern const Command compile_command;
extern const Command eval_command;
extern const Command inspect_command;
extern const Command opt_command;
extern const Command quantize_command;
extern const Command run_command;
extern const Command targets_command;
extern const Command test_command;

typedef LIST(const Option *) OptionList;

OptionList command_options(Job *job, const Command *command);

/* `words` start with the command's name. False if they ask for help instead. */
bool parse_command_line(Job *job, const Command *command, int count, char **words, Options *options);

/* Wrong usage: prints the message and where to find help, and exits. */
_Noreturn void misuse(const char *pattern, ...) PRINTF_LIKE(1);

/* To standard error. */
void print_refusal(const char *message);

#endif
