#include "cli/command.h"
#include "host/compiler_targets.h"
#include "host/platform.h"
#include "report/columns.h"
#include "report/json.h"

#include <stdio.h>
#include <string.h>

static void print_table(Job *job, StringList names)
{
    Columns table = {.job = job, .alignment = "lll", .has_heading = true};
    ADD_ROW(&table, "target", "runs here", "C flags");
    for (int i = 0; i < names.count; i++) {
        const Target *target = target_named(job, names.items[i]);
        const Platform *platform = find_platform(job, target);
        const char *runs = !platform ? "no" : platform->emulator ? "emulated" : "yes";
        if (strcmp(names.items[i], target_name(target)) != 0)
            runs = format(job, "as %s", target_name(target));
        ADD_ROW(&table, names.items[i], runs, target_flags(target));
    }
    Text text = {.job = job};
    print_columns(&text, &table);
    fputs(text_string(&text), stdout);
}

static void print_json(Job *job, StringList names)
{
    json_t *list = json_array();
    for (int i = 0; i < names.count; i++) {
        const Target *target = target_named(job, names.items[i]);
        const Platform *platform = find_platform(job, target);
        json_array_append_new(list, json_pack("{s:s, s:s, s:b, s:b}", "name", names.items[i], "flags",
                                              target_flags(target), "runs", platform != NULL, "emulated",
                                              platform && platform->emulator));
    }
    fputs(json_text(job, list), stdout);
}

typedef struct Lookup {
    Job *job;
    const char *name;
} Lookup;

static void look_up(void *argument)
{
    const Lookup *lookup = argument;
    target_named(lookup->job, lookup->name);
}

static int targets_that_suit(Job *job, const Options *options)
{
    if (!options->operands.count)
        misuse("--for-compiler needs a command, as in: --for-compiler -- arm-none-eabi-gcc -mcpu=cortex-m33");
    StringList names = targets_for_compiler(job, options->operands);
    if (options->json)
        print_json(job, names);
    else
        puts(names.items[0]);
    return STATUS_SUCCESS;
}

static int targets(Job *job, const Options *options)
{
    if (options->for_compiler)
        return targets_that_suit(job, options);
    if (options->operands.count > 1)
        misuse("usage: tenon targets %s", targets_command.usage);
    StringList names = options->operands.count ? options->operands : target_names(job);
    const char *problem = attempt(job, look_up, &(Lookup){job, names.items[0]});
    if (problem)
        misuse("%s", problem);
    if (options->json)
        print_json(job, names);
    else if (options->operands.count)
        puts(target_flags(target_named(job, names.items[0])));
    else
        print_table(job, names);
    return STATUS_SUCCESS;
}

const Command targets_command = {
    .name = "targets",
    .usage = "[--json] [TARGET | --for-compiler -- CC FLAG...]",
    .summary = "List the processors that code can be generated for",
    .details = "Given one, it prints just the C flags that its code needs.\n"
               "\n"
               "With --for-compiler it prints the best target that a C compiler builds with\n"
               "the given flags and no others. --json then lists all such, the best first.\n",
    .example = "cc -O2 $(tenon targets x86-avx2) -c out/kws.c",
    .options = "json for-compiler",
    .several_operands = true,
    .operands_optional = true,
    .run = targets,
};
