/* What the user asks of the backend. */
#ifndef TENON_BACKEND_PLAN_OPTIONS_H
#define TENON_BACKEND_PLAN_OPTIONS_H

#include "backend/target/target.h"

typedef enum Favor { FAVOR_SPEED, FAVOR_RAM, FAVOR_FLASH } Favor;

/* Where the constants go. */
typedef enum Stowage {
    STOW_BY_SIZE, /* as text, unless they are large and the target has an assembler that can include a file */
    STOW_AS_TEXT, /* arrays in C */
    STOW_AS_BINARY, /* files that the assembler includes */
    STOW_APART,     /* NAME.weights, which the program hands to NAME_load */
} Stowage;

/* A float may be off by fixed + share * |wanted|. */
typedef struct Allowance {
    double fixed, share;
} Allowance;

/* A tensor for each port, with the values of all the steps. Inputs and integer outputs have their port's
 * element type, and float outputs have f32 unless the port has f64. */
typedef struct GoldenCase {
    const char *name;
    int entry; /* the index of the one that it tests */
    int64_t steps;
    const Tensor **inputs, **outputs;
    const Allowance *allowances; /* for each output */
    const int64_t *sizes;        /* the members of NAME_sizes, for each step in turn */
} GoldenCase;

typedef LIST(GoldenCase) GoldenCaseList;

/* How a run of an entry falls into slices, at its largest sizes, its most trips and its longer arms. */
typedef struct Slices {
    int64_t count, largest; /* the latter in multiply-adds */
    const struct Layer
        *uncut; /* if that is more than was asked for: the layer that could be cut no further */
} Slices;

typedef struct EmitOptions {
    const char *name; /* a C identifier: the prefix of every symbol, and the stem of NAME.h and NAME.c */
    const Target *target;
    int threads; /* 0 or 1: the code knows nothing of threads */
    Favor favor;
    bool overlay_io;
    bool one_source; /* the constants go into NAME.c too */
    Stowage stowage;
    int64_t max_ram;    /* 0: no limit */
    int64_t slice_work; /* if not 0, a run can pause after about so many multiply-adds */
    /* NAME_run calls `void NAME_after_layer(int index)`, which the user defines, after each of `layers`. */
    bool layer_hook;
    GoldenCaseList self_test; /* for NAME_self_test, if there are any */
} EmitOptions;

#endif
