/* From a graph to C. */
#ifndef TENON_BACKEND_BACKEND_H
#define TENON_BACKEND_BACKEND_H

#include "backend/plan/options.h"
#include "ir/size_members.h"
#include "support/files.h"

/* One step of the generated run function. */
typedef struct EmittedLayer {
    const Layer *layer;
    const Node *anchor; /* the dot, window, ... at its heart */
    const Node *result; /* both are NULL for a plain copy */
    const char *kernel; /* how it is computed, in a few words */
    int64_t macs;
    double cycles; /* by the model that chooses kernels: good for comparing, and the same on every machine */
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

/* One run function. */
typedef struct EmittedEntry {
    const Graph *graph;
    const char *prefix; /* the function is PREFIX_run */
    const SizeMembers *interface;
    const int64_t *kept_offsets; /* of the int32_t in the context that holds each kept size */
    int first_layer, end_layer;  /* the layers are numbered on from entry to entry */
    int64_t macs;
    Slices slices; /* none without --resumable */
} EmittedEntry;

typedef struct Emitted {
    struct Module *module;
    OutputFileList
        files; /* NAME.h first, then NAME.c and any further C, then the runtime headers they need */
    LIST(EmittedEntry) entries;
    LIST(EmittedLayer) layers;
    LIST(EmittedBuffer) buffers;
    int64_t macs, weight_bytes, context_bytes;
    double cycles;
    int64_t golden_bytes; /* of the self-test */
} Emitted;

/* The graphs have been through the default passes. Planning rewrites them further, but keeps their functions.
 */
Emitted *emit_entries(GraphList graphs, const EmitOptions *options);

/* The same without the files, which takes no packing of weights. */
Emitted *plan_entries(GraphList graphs, const EmitOptions *options);

/* Those two, for a lone entry. */
Emitted *emit_model(Graph *graph, const EmitOptions *options);
Emitted *plan_model(Graph *graph, const EmitOptions *options);

/* The whole plan as text, for people. */
const char *plan_text(Job *job, const Emitted *emitted);

#endif
