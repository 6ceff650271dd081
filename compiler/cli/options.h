/* The options of every command, from one table. */
#ifndef TENON_CLI_OPTIONS_H
#define TENON_CLI_OPTIONS_H

#include "host/compare.h"
#include "host/program.h"
#include "import/import.h"

typedef struct Option Option;

/* An option as it was given. */
typedef struct Choice {
    const Option *option;
    const char *value;
} Choice;

typedef LIST(Choice) ChoiceList;

/* To add an option: a field here, a row in options.c, and its name in the commands that take it. */
typedef struct Options {
    StringList operands;
    ChoiceList choices;
    const char *output;
    bool force;

    ImportOptions import;
    SettingList kernels, pulses;
    const char *dtype;
    const char *passes;
    StringList calibration;
    double alpha;

    const char *method, *activation_bits;
    double percentile, max_error;
    int64_t weight_bits, accumulator_bits, block_size, max_size;
    bool weights_only, dynamic, per_tensor, no_equalize, no_bias_correction, integer_io;
    StringList keep_float;

    StringList inputs;
    const char *labels;
    bool perplexity;
    bool stream;

    const char *name;
    StringList targets;
    int64_t threads;
    const char *favor;
    int64_t resumable;
    bool overlay_io;
    int64_t max_ram;
    bool single_file, arduino, weights_file, updatable;
    const char *constants;
    StringList self_test;
    const char *depfile, *stamp, *stored_options;

    bool interpret;
    BuildOptions build;

    Tolerance tolerance;
    int64_t random, seed;
    const char *against;
    bool worst_case, record, layers, verbose;
    const char *format;
    double seconds;

    bool no_float, for_compiler;

    bool json, plan, text;
    const char *html, *worst_input;
} Options;

typedef enum ValueKind {
    NO_VALUE,       /* bool */
    ONE_TEXT,       /* const char * */
    ONE_PATH,       /* const char * */
    ONE_CHOICE,     /* const char *; one of the row's `value`, which are joined by | */
    SOME_WORDS,     /* StringList; repeated, or joined by commas */
    SOME_NAMES,     /* StringList; repeated */
    SOME_PATHS,     /* StringList; repeated */
    SOME_TENSORS,   /* StringList; the tensor files that follow it count too */
    SOME_SETTINGS,  /* SettingList; repeated */
    ONE_INTEGER,    /* int64_t, from `low` to `high` */
    ONE_BYTE_COUNT, /* int64_t; may end in K or M */
    ONE_REAL,       /* double, from `low` to `high` */
} ValueKind;

struct Option {
    const char *name;
    const char *value; /* as --help shows it */
    ValueKind kind;
    size_t field; /* in Options */
    const char *help;
    double low, high;
    char letter;
};

const Option *option_named(const char *name); /* NULL if there is none */

/* What is wrong if two choices give different values to one option, or to one NAME of a NAME=VALUE, or else
 * NULL. Refuses a bad value. */
const char *find_conflict(Job *job, ChoiceList choices);

/* The defaults, changed by each choice in turn. Refuses a bad value, and a conflict. */
Options apply_choices(Job *job, ChoiceList choices);

#endif
