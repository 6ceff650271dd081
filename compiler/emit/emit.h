/* From a graph to C. */
#ifndef TENON_EMIT_EMIT_H
#define TENON_EMIT_EMIT_H

#include "ir/graph.h"
#include "support/files.h"

typedef struct Target Target;

/* "native" is the best that this machine has. Refuses an unknown name, and lists the known ones. */
const Target *target_named(Job *job, const char *name);
StringList target_names(Job *job);              /* "native" first */
const char *target_name(const Target *target);  /* never "native" */
const char *target_flags(const Target *target); /* for the C compiler, separated by spaces */
bool target_runs_here(const Target *target);    /* with no emulator */

typedef enum Favor { FAVOR_SPEED, FAVOR_RAM, FAVOR_FLASH } Favor;

/* A float may be off by fixed + share * |wanted|. */
typedef struct Allowance {
    double fixed, share;
} Allowance;

/* A tensor for each port, with the values of all the steps. Inputs and integer outputs have their port's
 * element type, and float outputs have f32 unless the port has f64. */
typedef struct GoldenCase {
    const char *name;
    int64_t steps;
    const Tensor **inputs, **outputs;
    const Allowance *allowances; /* for each output */
} GoldenCase;

typedef LIST(GoldenCase) GoldenCaseList;

typedef struct EmitOptions {
    const char *name; /* a C identifier: the prefix of every symbol, and the stem of NAME.h and NAME.c */
    const Target *target;
    int threads; /* 0 or 1: no OpenMP */
    Favor favor;
    bool overlay_io;
    bool one_source; /* the constants go into NAME.c too */
    int64_t max_ram; /* 0: no limit */
    /* NAME_run calls `void NAME_after_layer(int index)`, which the user defines, after each of `layers`. */
    bool layer_hook;
    GoldenCaseList self_test; /* for NAME_self_test, if there are any */
} EmitOptions;

/* One step of the generated run function. */
typedef struct EmittedLayer {
    const Layer *layer;
    const Node *anchor; /* the dot, window, ... at its heart */
    const Node *result; /* both are NULL for a plain copy */
    const char *kernel; /* how it is computed, in a few words */
    int64_t macs;
    int64_t weight_bytes;
    int64_t live_bytes;   /* of the context; bytes that two buffers share count once */
    int accumulator_bits; /* 0 unless it sums integers */
    const Node *sum;      /* then the node of the given graph that does, which planning may have replaced */
} EmittedLayer;

/* A part of the context, and the layers during which it is live. */
typedef struct EmittedBuffer {
    const char *name;
    int64_t offset, size;
    int first_layer, last_layer;
} EmittedBuffer;

typedef struct Emitted {
    OutputFileList
        files; /* NAME.h first, then NAME.c and any further C, then the runtime headers they need */
    LIST(EmittedLayer) layers;
    LIST(EmittedBuffer) buffers;
    int64_t macs, weight_bytes, context_bytes;
    int64_t golden_bytes; /* of the self-test */
} Emitted;

/* The graph has been through the default passes. Planning rewrites it further, but keeps its function. */
Emitted *emit_model(Graph *graph, const EmitOptions *options);

#endif
