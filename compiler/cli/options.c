#include "cli/options.h"

#include "backend/backend.h"
#include "host/platform.h"
#include "host/process.h"
#include "passes/passes.h"
#include "support/table.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define OPTION(long_name, value_name, value_kind, member, ...) \
    {.name = long_name,                                        \
     .value = value_name,                                      \
     .kind = value_kind,                                       \
     .field = offsetof(Options, member),                       \
     .help = __VA_ARGS__}

static const Option all_options[] = {
    OPTION("output", "PATH", ONE_TEXT, output, "where to write", .letter = 'o'),
    OPTION("force", NULL, NO_VALUE, force, "replace a file that Tenon did not write"),

    OPTION("entry", "NAME", SOME_NAMES, import.entries, "choose a function of the model; may be repeated"),
    OPTION("from", "TENSOR", SOME_NAMES, import.from, "keep only what comes after it; may be repeated"),
    OPTION("to", "TENSOR", SOME_NAMES, import.to, "keep only what leads to it; may be repeated"),
    OPTION("shape", "INPUT=1x3x48", SOME_SETTINGS, import.shapes, "fix symbolic dimensions, or give ranges"),
    OPTION("size", "NAME=N|LOW..HIGH", SOME_SETTINGS, import.sizes,
           "fix a symbolic dimension, or leave it open"),
    OPTION("set", "INPUT=VALUE", SOME_SETTINGS, import.values, "make an input constant: numbers or FILE.npy"),
    OPTION("state", "OUTPUT=INPUT", SOME_SETTINGS, import.states,
           "keep that output for the next run's input"),
    OPTION("pulse", "INPUT=1x2x10", SOME_SETTINGS, pulses, "take a sliding window a few frames at a time"),
    OPTION("kernel", "OP=FUNCTION[:FILE.h]", SOME_SETTINGS, kernels,
           "your C for a custom operator; FUNCTION,facts,scratch=N,state=N"),
    OPTION("array", "NAME", ONE_TEXT, import.array, "the model's array, if a C source has several"),
    OPTION("architecture", "FILE.tenon", ONE_PATH, import.architecture,
           "the graph of a GGUF file or a Hugging Face folder"),
    OPTION("dtype", "f32|f16|bf16", ONE_CHOICE, dtype, "convert the float tensors inside the model"),
    OPTION("pass", "P,...", ONE_TEXT, passes, "run these passes; 'tenon opt --help' lists them"),
    OPTION("calibration", "X.npy...", SOME_TENSORS, calibration, "typical samples, a file per input"),
    OPTION("alpha", "A", ONE_REAL, alpha, "share of an activation's range to move into weights", .high = 1),

    OPTION("max-error", "E", ONE_REAL, max_error, "the fastest model within this error, such as 0.02",
           .high = INFINITY),
    OPTION("max-size", "BYTES", ONE_BYTE_COUNT, max_size, "the most accurate model whose weights fit"),
    OPTION("weights-only", NULL, NO_VALUE, weights_only, "leave the activations in float"),
    OPTION("dynamic", NULL, NO_VALUE, dynamic, "find the activations' scales at run time, by row"),
    OPTION("block-size", "N", ONE_INTEGER, block_size, "a scale for every N weights of a row", .low = 8,
           .high = 1024),
    OPTION("method", "mse|min-max|percentile", ONE_CHOICE, method, "how to choose ranges (mse)"),
    OPTION("percentile", "P", ONE_REAL, percentile, "of the values to keep in range at each end (99.99)",
           .low = 50, .high = 100),
    OPTION("weight-bits", "N", ONE_INTEGER, weight_bits, "2 to 8 (8)", .low = 2, .high = 8),
    OPTION("activation-bits", "8|16", ONE_CHOICE, activation_bits,
           "of the tensors between layers (chosen by layer)"),
    OPTION("accumulator-bits", "N", ONE_INTEGER, accumulator_bits,
           "make every dot and pool provably fit N bits (32)", .low = 8, .high = 32),
    OPTION("per-tensor", NULL, NO_VALUE, per_tensor, "one scale for a layer's weights, not one per output"),
    OPTION("no-equalize", NULL, NO_VALUE, no_equalize, "do not even out the channels first"),
    OPTION("no-bias-correction", NULL, NO_VALUE, no_bias_correction,
           "do not move biases to cancel the mean error"),
    OPTION("keep-float", "LAYER", SOME_NAMES, keep_float, "leave this layer in float; may be repeated"),
    OPTION("integer-io", NULL, NO_VALUE, integer_io, "make inputs and outputs codes, and leave no float"),

    OPTION("inputs", "X.npy...", SOME_TENSORS, inputs, "the samples, a file per input"),
    OPTION("labels", "Y.npy", ONE_TEXT, labels, "the class of each sample"),
    OPTION("perplexity", NULL, NO_VALUE, perplexity,
           "the first output is logits for the token after each of the input's"),
    OPTION("stream", NULL, NO_VALUE, stream, "keep the state from one sample to the next"),

    OPTION("name", "NAME", ONE_TEXT, name, "prefix of files and symbols (the model's file name)"),
    OPTION("target", "T", SOME_WORDS, targets, "the processor to generate code for (native)"),
    OPTION("threads", "N", ONE_INTEGER, threads, "share each run among threads: OpenMP's, or your own (1)",
           .low = 1, .high = 1024),
    OPTION("favor", "speed|ram|flash", ONE_CHOICE, favor, "what to prefer where they conflict (speed)"),
    OPTION("overlay-io", NULL, NO_VALUE, overlay_io, "keep inputs and outputs inside the context"),
    OPTION("max-ram", "BYTES", ONE_BYTE_COUNT, max_ram, "the fastest plan whose context fits, such as 64K"),
    OPTION("resumable", "MACS", ONE_INTEGER, resumable,
           "allow a run in slices of about so many multiply-adds", .low = 1, .high = 1e9),
    OPTION("weights-file", NULL, NO_VALUE, weights_file,
           "keep the weights out of the program, in NAME.weights"),
    OPTION("updatable", NULL, NO_VALUE, updatable, "the same, with C that retraining does not change"),
    OPTION("constants", "auto|text|binary", ONE_CHOICE, constants,
           "write weights as C, or for the assembler (by size)"),
    OPTION("single-file", NULL, NO_VALUE, single_file, "write just NAME.c and NAME.h"),
    OPTION("arduino", NULL, NO_VALUE, arduino, "write an Arduino library, in a folder NAME"),
    OPTION("self-test", "DIR", SOME_PATHS, self_test, "add NAME_self_test, which runs these golden cases"),
    OPTION("depfile", "FILE", ONE_TEXT, depfile, "list every file read, for Make and Ninja"),
    OPTION("stamp", "FILE", ONE_TEXT, stamp, "touch this file, and make it the depfile's target"),
    OPTION("stored-options", "DIR", ONE_TEXT, stored_options, "take further options from DIR/tenon.options"),

    OPTION("interpret", NULL, NO_VALUE, interpret, "use the interpreter; needs no C compiler"),
    OPTION("cc", "COMMAND", ONE_TEXT, build.compiler, "the C compiler ($CC, or cc); $CFLAGS is added"),
    OPTION("on", "TARGET", ONE_TEXT, build.on, "build and run portable code on that target's processor"),
    OPTION("source", "FILE.c", SOME_PATHS, build.sources, "a file that defines your own kernels"),
    OPTION("include", "DIR", SOME_PATHS, build.include_folders, "look for your C headers here too",
           .letter = 'I'),

    OPTION("absolute", "E", ONE_REAL, tolerance.absolute, "a float may be off by this much",
           .high = INFINITY),
    OPTION("relative", "E", ONE_REAL, tolerance.relative, "and by this much of the largest one",
           .high = INFINITY),
    OPTION("random", "N", ONE_INTEGER, random, "use N seeded inputs", .low = 1, .high = 100000),
    OPTION("seed", "N", ONE_INTEGER, seed, "the first seed (0)", .high = 1e15),
    OPTION("worst-case", NULL, NO_VALUE, worst_case, "use the inputs that drive sums to their bounds"),
    OPTION("against", "MODEL", ONE_TEXT, against, "take the wanted outputs from another model"),
    OPTION("record", NULL, NO_VALUE, record, "write cases instead of checking them"),
    OPTION("layers", NULL, NO_VALUE, layers, "report by layer"),
    OPTION("verbose", NULL, NO_VALUE, verbose, "show every value that differs", .letter = 'v'),
    OPTION("format", "text|tap|junit", ONE_CHOICE, format, "the form of the results (text)"),
    OPTION("seconds", "S", ONE_REAL, seconds, "how long to measure (1)", .high = 3600),

    OPTION("no-float", NULL, NO_VALUE, no_float, "fail on floating point too"),
    OPTION("for-compiler", NULL, NO_VALUE, for_compiler, "name the best target for the C compiler after --"),

    OPTION("json", NULL, NO_VALUE, json, "print JSON"),
    OPTION("plan", NULL, NO_VALUE, plan, "print every buffer, constant, step and kernel"),
    OPTION("text", NULL, NO_VALUE, text, "keep the text with --html; with --json, as a key"),
    OPTION("html", "FILE", ONE_TEXT, html, "write a report, as one page"),
    OPTION("worst-input", "DIR", ONE_TEXT, worst_input, "write the inputs that drive sums to their bounds"),
};

const Option *option_named(const char *name)
{
    for (int i = 0; i < COUNT_OF(all_options); i++)
        if (!strcmp(all_options[i].name, name))
            return &all_options[i];
    return NULL;
}

static const char *parse_choice(Job *job, Choice choice)
{
    if (strchr(choice.value, '|') ||
        !strstr(format(job, "|%s|", choice.option->value), format(job, "|%s|", choice.value)))
        refuse(job, "--%s takes one of %s, not '%s'", choice.option->name, choice.option->value,
               choice.value);
    return choice.value;
}

static double parse_number(Job *job, Choice choice)
{
    const Option *option = choice.option;
    char *end;
    double value = strtod(choice.value, &end);
    bool whole = option->kind == ONE_INTEGER;
    if (*end || !(value >= option->low && value <= option->high) || (whole && value != floor(value)))
        refuse(job, "--%s takes a %s from %.0f %s, not '%s'", option->name, whole ? "whole number" : "number",
               option->low, isinf(option->high) ? "up" : format(job, "to %.0f", option->high), choice.value);
    return value;
}

static int64_t parse_byte_count(Job *job, Choice choice)
{
    static const char units[] = "KMG";
    char *end;
    double value = strtod(choice.value, &end);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit) {
        value = ldexp(value, 10 * (int)(unit - units + 1));
        end += !strcmp(end + 1, "iB") ? 3 : !strcmp(end + 1, "B") ? 2 : 1;
    }
    if (*end || !(value >= 1 && value < 0x1p62))
        refuse(job, "--%s takes a size such as 50000, 64K or 2M, not '%s'", choice.option->name,
               choice.value);
    return (int64_t)value;
}

static void add_setting(Job *job, SettingList *settings, Choice choice)
{
    const char *equals = strchr(choice.value, '=');
    if (!equals)
        refuse(job, "--%s takes %s, not '%s'", choice.option->name, choice.option->value, choice.value);
    Setting setting = {copy_string(job, choice.value, (size_t)(equals - choice.value)), equals + 1, false};
    PUSH(job, *settings, setting);
}

static void add_once(Job *job, StringList *names, const char *name)
{
    for (int i = 0; i < names->count; i++)
        if (!strcmp(names->items[i], name))
            return;
    PUSH(job, *names, name);
}

static void add_words(Job *job, StringList *words, const char *text)
{
    StringList parts = {0};
    push_parts(job, &parts, text, ",");
    for (int i = 0; i < parts.count; i++)
        add_once(job, words, parts.items[i]);
}

static void apply_choice(Job *job, Options *options, Choice choice)
{
    const Option *option = choice.option;
    void *field = (char *)options + option->field;
    if (option->kind != NO_VALUE && !*choice.value && field != &options->passes)
        refuse(job, "--%s needs a value: %s", option->name, option->value);
    switch (option->kind) {
    case NO_VALUE: *(bool *)field = true; break;
    case ONE_TEXT:
    case ONE_PATH: *(const char **)field = choice.value; break;
    case ONE_CHOICE: *(const char **)field = parse_choice(job, choice); break;
    case SOME_WORDS: add_words(job, field, choice.value); break;
    case SOME_NAMES: add_once(job, field, choice.value); break;
    case SOME_PATHS:
    case SOME_TENSORS: PUSH(job, *(StringList *)field, choice.value); break;
    case SOME_SETTINGS: add_setting(job, field, choice); break;
    case ONE_INTEGER: *(int64_t *)field = (int64_t)parse_number(job, choice); break;
    case ONE_BYTE_COUNT: *(int64_t *)field = parse_byte_count(job, choice); break;
    case ONE_REAL: *(double *)field = parse_number(job, choice); break;
    }
}

/* Such as "--dtype" or "--shape x". NULL if the option takes any number of values. */
static const char *choice_subject(Job *job, Choice choice)
{
    const char *name = choice.option->name;
    switch (choice.option->kind) {
    case SOME_WORDS:
    case SOME_NAMES:
    case SOME_PATHS:
    case SOME_TENSORS: return NULL;
    case SOME_SETTINGS: return format(job, "--%s %.*s", name, (int)strcspn(choice.value, "="), choice.value);
    default: return format(job, "--%s", name);
    }
}

/* Numbers are the same however they are spelled. */
static bool mean_the_same(Job *job, Choice a, Choice b)
{
    switch (a.option->kind) {
    case NO_VALUE: return true;
    case ONE_INTEGER:
    case ONE_REAL: return parse_number(job, a) == parse_number(job, b);
    case ONE_BYTE_COUNT: return parse_byte_count(job, a) == parse_byte_count(job, b);
    default: return !strcmp(a.value, b.value);
    }
}

/* The choice that came before with the same subject, or NULL. */
static const Choice *note_subject(Job *job, Table *firsts, Choice *choice)
{
    const char *subject = choice_subject(job, *choice);
    const Choice *first = subject ? table_get(firsts, subject) : NULL;
    if (subject && !first)
        table_set(job, firsts, subject, choice);
    return first;
}

const char *find_conflict(Job *job, ChoiceList choices)
{
    Table firsts = {0};
    for (int i = 0; i < choices.count; i++) {
        Choice choice = choices.items[i];
        const Choice *first = note_subject(job, &firsts, &choices.items[i]);
        if (first && !mean_the_same(job, *first, choice))
            return format(job, "--%s is given twice, as '%s' and as '%s'; %s", choice.option->name,
                          first->value, choice.value,
                          strchr(choice.option->value, ',') ? "join them with a comma" : "give one");
    }
    return NULL;
}

static ChoiceList without_repeats(Job *job, ChoiceList choices)
{
    Table firsts = {0};
    ChoiceList distinct = {0};
    for (int i = 0; i < choices.count; i++)
        if (!note_subject(job, &firsts, &choices.items[i]))
            PUSH(job, distinct, choices.items[i]);
    return distinct;
}

/* Each look-up refuses a name that it does not know. */
static void check_names(Job *job, const Options *options)
{
    if (options->passes)
        passes_named(job, options->passes);
    for (int i = 0; i < options->targets.count; i++)
        if (!is_target_group(options->targets.items[i]))
            target_named(job, options->targets.items[i]);
}

Options apply_choices(Job *job, ChoiceList choices)
{
    const char *conflict = find_conflict(job, choices);
    if (conflict)
        refuse(job, "%s", conflict);
    choices = without_repeats(job, choices);
    Options options = {
        .choices = choices,
        .alpha = default_pass_options.alpha,
        .threads = 1,
        .favor = "speed",
        .tolerance = {NAN, NAN},
        .format = "text",
        .seconds = 1,
    };
    for (int i = 0; i < choices.count; i++)
        apply_choice(job, &options, choices.items[i]);
    if (!options.targets.count)
        PUSH(job, options.targets, "native");
    check_names(job, &options);
    return options;
}
