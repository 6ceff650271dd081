#include "cli/stored_options.h"

#include "host/process.h"

#include <stdlib.h>
#include <string.h>

static const char file_name[] = "tenon.options";

/* Those that describe the model and its results, not one machine or one call. */
static const char storable[] =
    " shape set kernel array dtype pass calibration alpha target threads favor overlay-io max-ram"
    " source include absolute relative ";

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

static const char *absolute_path(Job *job, const char *path)
{
    char *resolved = realpath(path, NULL);
    if (resolved) {
        defer(job, free, resolved);
        return resolved;
    }
    const char *parent = path_folder(job, path);
    return strcmp(parent, path) != 0 ? path_join(job, absolute_path(job, parent), path_name(path)) : path;
}

static const char *path_from(Job *job, const char *folder, const char *path)
{
    StringList from = {0};
    StringList to = {0};
    push_parts(job, &from, absolute_path(job, folder), "/");
    push_parts(job, &to, absolute_path(job, path), "/");
    int shared = 0;
    while (shared < from.count && shared < to.count && !strcmp(from.items[shared], to.items[shared]))
        shared++;
    const char *result = ".";
    for (int i = shared; i < from.count; i++)
        result = path_join(job, result, "..");
    for (int i = shared; i < to.count; i++)
        result = path_join(job, result, to.items[i]);
    return result;
}

static const char *trim(Job *job, const char *start, size_t length)
{
    while (length && strchr(" \t\r", start[length - 1]))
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

static void parse_line(void *argument)
{
    Line *line = argument;
    Job *job = line->job;
    const char *word = copy_string(job, line->text, strcspn(line->text, " \t="));
    if (strncmp(word, "--", 2) != 0 || !is_storable(job, word + 2))
        refuse(job, "'%s' cannot be stored; write one option a line, as --name value, from:%.*s", word,
               (int)strlen(storable) - 1, storable);
    const char *value = line->text + strlen(word);
    line->choice = (Choice){option_named(word + 2), value + strspn(value, " \t=")};
    if (!line->choice.option->value && *line->choice.value)
        refuse(job, "%s takes no value", word);
    apply_choices(job, (ChoiceList){&line->choice, 1, 1});
}

static LineList read_lines(Job *job, const char *folder)
{
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    const char *path = path_join(job, folder, file_name);
    const char *at = path_exists(path) ? (const char *)read_file(job, path).data : "";
    at += strspn(at, byte_order_mark);
    LineList lines = {0};
    for (int number = 1; *at; number++) {
        size_t length = strcspn(at, "\n");
        Line line = {.job = job, .text = trim(job, at, length)};
        at += length + (at[length] != '\0');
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
    for (int i = 0; i < given->choices.count; i++)
        PUSH(job, choices, given->choices.items[i]);
    return apply_choices(job, choices);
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
        if (strchr(value, '\n'))
            refuse(job, "--%s: a value with a line break cannot be stored", choice.option->name);
        text_line(&text, "--%s%s%s", choice.option->name, *value ? " " : "", value);
    }
    PUSH(job, *files, (OutputFile){path_join(job, folder, file_name), text_bytes(&text)});
}
