#include "cli/stored_options.h"

#include "cli/command.h"
#include "import/file_kinds.h"

#include <string.h>

static const char file_name[] = "tenon.options";

/* Those that describe the model and its results, not one machine or one call. */
static const char storable[] =
    " entry from to shape size set state pulse kernel array dtype pass calibration alpha target threads "
    "favor "
    "overlay-io"
    " max-ram resumable weights-file updatable constants architecture source include absolute relative ";

static bool is_storable(Job *job, const char *name)
{
    return option_named(name) && strstr(storable, format(job, " %s ", name));
}

/* Where a path starts in the choice's value, or NULL. In the file, paths are relative to its folder. */
static const char *path_within(Choice choice)
{
    if (choice.option->kind == SOME_PATHS || choice.option->kind == SOME_TENSORS)
        return choice.value;
    const char *equals = choice.option->kind == SOME_SETTINGS ? strchr(choice.value, '=') : NULL;
    return equals && is_sample_file(equals + 1) ? equals + 1 : NULL;
}

static Choice move_path(Job *job, Choice choice, const char *folder,
                        const char *(*move)(Job *, const char *folder, const char *path))
{
    const char *path = path_within(choice);
    if (path)
        choice.value =
            format(job, "%.*s%s", (int)(path - choice.value), choice.value, move(job, folder, path));
    return choice;
}

static const char *trim(Job *job, const char *start, size_t length)
{
    while (length && strchr(" \t", start[length - 1]))
        length--;
    const char *text = copy_string(job, start, length);
    return text + strspn(text, " \t");
}

typedef struct Line {
    Job *job;
    const char *text;
    Choice choice; /* with no option, for a comment or an empty line */
} Line;

typedef LIST(Line) LineList;

static bool holds_names(const Option *option)
{
    return option->kind == SOME_NAMES || option->kind == SOME_PATHS || option->kind == SOME_TENSORS ||
           option->kind == SOME_SETTINGS;
}

/* Without the quotes that a shell would take off, or a comment. A name or a path may have a # in it. */
static const char *bare_value(Job *job, const Option *option, const char *text)
{
    if (!holds_names(option))
        text = trim(job, text, strcspn(text, "#"));
    bool is_quoted = (*text == '"' || *text == '\'') && strchr(text + 1, *text) == text + strlen(text) - 1;
    return is_quoted ? copy_string(job, text + 1, strlen(text) - 2) : text;
}

static void parse_line(void *argument)
{
    Line *line = argument;
    Job *job = line->job;
    const char *word = copy_string(job, line->text, strcspn(line->text, " \t="));
    if (strncmp(word, "--", 2) != 0 || !is_storable(job, word + 2))
        refuse(job, "'%s' cannot be stored; write one option a line, as --name value, from:%.*s", word,
               (int)strlen(storable) - 1, storable);
    const Option *option = option_named(word + 2);
    const char *value = line->text + strlen(word);
    line->choice = (Choice){option, bare_value(job, option, value + strspn(value, " \t="))};
    if (!line->choice.option->value && *line->choice.value)
        refuse(job, "%s takes no value", word);
    apply_choices(job, (ChoiceList){&line->choice, 1, 1});
}

static const char *read_text(Job *job, const char *path)
{
    Bytes contents = path_exists(path) ? read_file(job, path) : (Bytes){0};
    if (!contents.size)
        return "";
    refuse_other_kind(job, path, contents, FILE_UNKNOWN);
    if (memchr(contents.data, 0, contents.size))
        refuse(job, "%s: it holds a zero byte; save it as text, in UTF-8", path);
    return after_byte_order_mark((const char *)contents.data);
}

static LineList read_lines(Job *job, const char *folder)
{
    const char *path = path_join(job, folder, file_name);
    const char *at = read_text(job, path);
    LineList lines = {0};
    for (int number = 1; *at; number++) {
        size_t length = strcspn(at, "\r\n");
        Line line = {.job = job, .text = trim(job, at, length)};
        at += length;
        at += *at == '\r';
        at += *at == '\n';
        const char *message = *line.text && *line.text != '#' ? attempt(job, parse_line, &line) : NULL;
        if (message)
            refuse(job, "%s:%d: %s", path, number, message);
        PUSH(job, lines, line);
    }
    return lines;
}

static bool overrides(Choice given, Choice stored)
{
    return given.option == stored.option &&
           (given.option->kind != SOME_SETTINGS ||
            !strncmp(given.value, stored.value, strcspn(given.value, "=") + 1));
}

/* The file's lines, less those that a given option overrides. */
static LineList remaining_lines(Job *job, const char *folder, ChoiceList given)
{
    LineList lines = read_lines(job, folder);
    LineList remaining = {0};
    for (int i = 0; i < lines.count; i++) {
        bool overridden = false;
        for (int k = 0; k < given.count; k++)
            overridden |= overrides(given.items[k], lines.items[i].choice);
        if (!overridden)
            PUSH(job, remaining, lines.items[i]);
    }
    return remaining;
}

Options with_stored_options(Job *job, const char *folder, const Options *given)
{
    LineList stored = remaining_lines(job, folder, given->choices);
    ChoiceList choices = {0};
    for (int i = 0; i < stored.count; i++)
        if (stored.items[i].choice.option)
            PUSH(job, choices, move_path(job, stored.items[i].choice, folder, path_join));
    const char *conflict = find_conflict(job, choices);
    if (conflict)
        misuse("%s: %s", path_join(job, folder, file_name), conflict);
    for (int i = 0; i < given->choices.count; i++)
        PUSH(job, choices, given->choices.items[i]);
    return apply_choices(job, choices);
}

Options with_named_stored_options(Job *job, const Options *given)
{
    if (!given->stored_options)
        return *given;
    if (!path_exists(path_join(job, given->stored_options, file_name)))
        refuse(job, "%s: there is no %s in this folder", given->stored_options, file_name);
    Options options = with_stored_options(job, given->stored_options, given);
    options.operands = given->operands;
    return options;
}

typedef struct Lookup {
    Job *job;
    const char *folder;
    const Options *given;
} Lookup;

static void read_options(void *argument)
{
    const Lookup *lookup = argument;
    with_stored_options(lookup->job, lookup->folder, lookup->given);
}

void reject_stored_conflicts(Job *job, const char *folder, const Options *given)
{
    attempt(job, read_options, &(Lookup){job, folder, given});
}

void add_stored_options(Job *job, OutputFileList *files, const char *folder, const Options *given)
{
    ChoiceList kept = {0};
    for (int i = 0; i < given->choices.count; i++)
        if (is_storable(job, given->choices.items[i].option->name))
            PUSH(job, kept, given->choices.items[i]);
    if (!kept.count)
        return;
    LineList stored = remaining_lines(job, folder, kept);
    Text text = {.job = job};
    for (int i = 0; i < stored.count; i++)
        text_line(&text, "%s", stored.items[i].text);
    for (int i = 0; i < kept.count; i++) {
        Choice choice = move_path(job, kept.items[i], folder, path_from);
        const char *value = choice.option->value ? choice.value : "";
        if (strpbrk(value, "\r\n"))
            refuse(job, "--%s: a value with a line break cannot be stored", choice.option->name);
        text_line(&text, "--%s%s%s", choice.option->name, *value ? " " : "", value);
    }
    PUSH(job, *files, (OutputFile){path_join(job, folder, file_name), text_bytes(&text), NULL});
}
