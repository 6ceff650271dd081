#include "cli/command.h"

#include "host/process.h"
#include "support/spelling.h"
#include "support/text.h"

#include <ctype.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OPERAND = 1, FIRST_LONG_OPTION = 256 };

static const Command *current_command;

/* Names from a model reach messages in many ways, and none may steer the terminal. Excerpts have tabs. */
static void print_harmlessly(const char *message)
{
    while (*message) {
        const char *end = message;
        for (int length; (length = *end == '\t' ? 1 : printable_length(end));)
            end += length;
        fprintf(stderr, "%.*s%s", (int)(end - message), message, *end ? "?" : "");
        message = end + (*end != '\0');
    }
}

void misuse(const char *pattern, ...)
{
    static Job job;
    va_list arguments;
    va_start(arguments, pattern);
    fputs("tenon: ", stderr);
    print_harmlessly(format_list(&job, pattern, arguments));
    va_end(arguments);
    fprintf(stderr, "\nTry 'tenon %s%s--help'.\n", current_command ? current_command->name : "",
            current_command ? " " : "");
    exit(STATUS_MISUSE);
}

/* Editors find FILE:LINE:COLUMN only at the start of a line. */
static bool starts_with_place(const char *message)
{
    const char *colon = message + strcspn(message, ":\n");
    return *colon == ':' && isdigit((unsigned char)colon[1]);
}

void print_refusal(const char *message)
{
    fflush(stdout);
    size_t length = strlen(message);
    fputs(starts_with_place(message) ? "" : "tenon: ", stderr);
    print_harmlessly(message);
    fputs(length && message[length - 1] == '\n' ? "" : "\n", stderr);
}

OptionList command_options(Job *job, const Command *command)
{
    StringList names = {0};
    push_words(job, &names, command->options);
    OptionList options = {0};
    for (int i = 0; i < names.count; i++) {
        ASSERT(option_named(names.items[i]));
        PUSH(job, options, option_named(names.items[i]));
    }
    return options;
}

typedef struct Parser {
    Job *job;
    OptionList known;
    ChoiceList choices;
    Options options;
} Parser;

static struct option *long_options(Job *job, OptionList known)
{
    struct option *table = NEW_ARRAY(job, struct option, known.count + 2);
    for (int i = 0; i < known.count; i++)
        table[i] =
            (struct option){known.items[i]->name, known.items[i]->value ? required_argument : no_argument,
                            NULL, FIRST_LONG_OPTION + i};
    table[known.count] = (struct option){"help", no_argument, NULL, 'h'};
    return table;
}

static const char *short_options(Job *job, OptionList known)
{
    Text letters = {.job = job};
    text_print(&letters, "-:h"); /* operands come in their order, and we word the errors */
    for (int i = 0; i < known.count; i++)
        if (known.items[i]->letter)
            text_print(&letters, "%c%s", known.items[i]->letter, known.items[i]->value ? ":" : "");
    return text_string(&letters);
}

static const Option *option_with_code(OptionList known, int code)
{
    for (int i = 0; i < known.count; i++)
        if (code == FIRST_LONG_OPTION + i || (code && code == known.items[i]->letter))
            return known.items[i];
    return NULL;
}

static _Noreturn void reject_long_option(Job *job, OptionList known, const char *word)
{
    Suggestion suggestion = {.typed = copy_string(job, word, strcspn(word, "="))};
    for (int i = 0; i < known.count; i++)
        suggestion_consider(&suggestion, format(job, "--%s", known.items[i]->name));
    misuse("%s has no option %s%s", current_command->name, suggestion.typed,
           suggestion_text(job, &suggestion));
}

/* getopt_long takes a name cut short, which a later release's new option would make ambiguous. */
static bool is_cut_short(const Option *option, const char *word)
{
    return !strncmp(word, "--", 2) && strcspn(word + 2, "=") != strlen(option->name);
}

static _Noreturn void reject_option(Job *job, OptionList known, const char *word)
{
    const Option *option = option_with_code(known, optopt);
    if (option && option->value)
        misuse("--%s needs a value: %s", option->name, option->value);
    if (option)
        misuse("--%s takes no value", option->name);
    if (optopt)
        misuse("%s has no option -%c", current_command->name, optopt);
    reject_long_option(job, known, word);
}

static void apply_parsed(void *argument)
{
    Parser *parser = argument;
    parser->options = apply_choices(parser->job, parser->choices);
}

bool parse_command_line(Job *job, const Command *command, int count, char **words, Options *options)
{
    current_command = command;
    Parser parser = {.job = job, .known = command_options(job, command)};
    const struct option *table = long_options(job, parser.known);
    const char *letters = short_options(job, parser.known);
    StringList operands = {0};
    const Option *option = NULL;
    for (int code, at = optind; (code = getopt_long(count, words, letters, table, NULL)) != -1; at = optind) {
        if (code == 'h')
            return false;
        if (code != OPERAND && !(option = option_with_code(parser.known, code)))
            reject_option(job, parser.known, words[optind - 1]);
        if (code != OPERAND && is_cut_short(option, words[at]))
            reject_long_option(job, parser.known, words[at]);
        /* getopt_long would take the next option as a missing value. */
        if (code != OPERAND && option->value && optarg == words[optind - 1] && !strncmp(optarg, "--", 2))
            misuse("--%s needs a value: %s", option->name, option->value);
        if (code == OPERAND && !(option && option->kind == SOME_TENSORS && is_sample_file(optarg)))
            option = NULL;
        if (option)
            PUSH(job, parser.choices, (Choice){option, optarg});
        else
            PUSH(job, operands, optarg);
    }
    for (; optind < count; optind++)
        PUSH(job, operands, words[optind]);
    const char *message = attempt(job, apply_parsed, &parser);
    if (message)
        misuse("%s", message);
    if ((!operands.count && !command->operands_optional) ||
        (operands.count > 1 && !command->several_operands))
        misuse("usage: tenon %s %s", command->name, command->usage);
    *options = parser.options;
    options->operands = operands;
    return true;
}
