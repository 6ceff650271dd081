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
    Choice choice;
} Line;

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

static ChoiceList read_choices(Job *job, const char *folder)
{
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    const char *path = path_join(job, folder, file_name);
    const char *at = path_exists(path) ? (const char *)read_file(job, path).data : "";
    at += strspn(at, byte_order_mark);
    ChoiceList choices = {0};
    for (int number = 1; *at; number++) {
        size_t length = strcspn(at, "\n");
        Line line = {.job = job, .text = trim(job, at, length)};
        at += length + (at[length] != '\0');
        if (!*line.text || *line.text == '#')
            continue;
        const char *message = attempt(job, parse_line, &line);
        if (message)
            refuse(job, "%s:%d: %s", path, number, message);
        PUSH(job, choices, move_path(job, line.choice, folder, path_join));
    }
    return choices;
}

static bool overrides(Choice given, Choice stored)
{
    return given.option == stored.option &&
           (given.option->kind != SOME_SETTINGS ||
            !strncmp(given.value, stored.value, strcspn(given.value, "=") + 1));
}

static ChoiceList merge_choices(Job *job, ChoiceList stored, ChoiceList given)
{
    ChoiceList merged = {0};
    for (int i = 0; i < stored.count; i++) {
        bool overridden = false;
        for (int k = 0; k < given.count; k++)
            overridden |= overrides(given.items[k], stored.items[i]);
        if (!overridden)
            PUSH(job, merged, stored.items[i]);
    }
    for (int i = 0; i < given.count; i++)
        PUSH(job, merged, given.items[i]);
    return merged;
}

Options with_stored_options(Job *job, const char *folder, const Options *given)
{
    return apply_choices(job, merge_choices(job, read_choices(job, folder), given->choices));
}

void add_stored_options(Job *job, OutputFileList *files, const char *folder, const Options *given)
{
    ChoiceList kept = {0};
    for (int i = 0; i < given->choices.count; i++)
        if (is_storable(job, given->choices.items[i].option->name))
            PUSH(job, kept, given->choices.items[i]);
    if (!kept.count)
        return;
    ChoiceList choices = merge_choices(job, read_choices(job, folder), kept);
    Text text = {.job = job};
    for (int i = 0; i < choices.count; i++) {
        Choice choice = move_path(job, choices.items[i], folder, path_from);
        const char *value = choice.option->value ? choice.value : "";
        if (strchr(value, '\n'))
            refuse(job, "--%s: a value with a line break cannot be stored", choice.option->name);
        text_line(&text, "--%s%s%s", choice.option->name, *value ? " " : "", value);
    }
    PUSH(job, *files, (OutputFile){path_join(job, folder, file_name), text_bytes(&text)});
}
