/* The whole plan of a model: its entries, its state, and one pool of constants. Reports, --max-ram and the
 * printer all read it. */
#ifndef TENON_BACKEND_MODULE_MODULE_H
#define TENON_BACKEND_MODULE_MODULE_H

#include "backend/select/kernel.h"
#include "ir/entries.h"
#include "ir/periods.h"

/* With a file of weights, the context ends in this many bytes that say where it is. */
enum { WEIGHTS_SLOT_BYTES = 16 };

typedef LIST(struct Module *) ModuleList;

typedef struct Module {
    Job *job;
    const EmitOptions *options;
    Catalog *catalog;
    LIST(Entry *) entries; /* they share the context */
    const Entry *largest;  /* the one that needs the most of it */
    BufferList state;      /* each once, as the first entry that has it knows it */
    BufferList pool;       /* each tensor once for each layout, named as in the C, and not yet packed */
    SizeList kept_sizes;   /* the context has an int32_t for each, from this offset on */
    int64_t kept_sizes_offset;
    int64_t progress_offset; /* under --resumable: where the context says how far a run has come */
    HandoverList handovers;
    Table pool_by_key, pool_names;
    int64_t context_bytes, weight_bytes;
    ModuleList
        levels; /* if the target has any. The rest then describes the best of them, but the pool is for all */
    struct Module *whole; /* of a level */
} Module;

/* fit.c: the module that suits the options, for graphs that lower_graph() has been through. */
Module *fit_module(GraphList graphs, const EmitOptions *options);

/* levels.c: the same for a target with levels. They are verified. */
Module *fit_levels(const GraphList *graphs_by_level, const EmitOptions *options);

/* module.c: selects and allocates once, with these aims. */
Module *draft_module(GraphList graphs, const EmitOptions *options, Catalog *catalog, BandAims aims);

/* What the pool holds of a state's values after a reset. */
Periods state_start(Job *job, const Buffer *state);

/* The steps whose kernels do the work of the entry's step: none, itself, or its bands. */
typedef LIST(Step *) StepList;
StepList kernel_steps(const Entry *entry, int step_index);

typedef LIST(const Access *) AccessList;
AccessList kernel_accesses(Job *job, const Kernel *kernel);

/* pool.c: the pool's copy of a constant. If it is new, `layer` and `role` name it. */
const Buffer *pool_constant(Module *module, const Buffer *constant, const char *layer, const char *role);

/* From then on, the level's constants are in the pool of the whole. */
void join_pool(Module *whole, Module *level);

/* Selects kernels again where steps would store one tensor in several layouts. */
void share_weights(const Module *module);

/* pack.c: the constant as it is stored. */
const Tensor *pack_constant(Job *job, const Buffer *constant);

/* The same bytes, a few blocks of channels at a time. */
void stream_constant(Job *job, const Buffer *constant, Sink sink);

/* pack_strips.c: the whole strips of those channels, into bytes that are zero. */
void pack_strips(const Layout *layout, const Tensor *rows, int64_t begin, int64_t end, uint8_t *packed);

/* pack_codes.c: a constant whose layout has a codebook. */
const Tensor *pack_codes(Job *job, const Layout *layout, const Tensor *values);

/* verify.c: aborts if live buffers overlap, an access is out of bounds, a step overwrites what it has yet to
 * read, or an operand lacks its kernel's layout. */
void verify_module(const Module *module);

/* The same, but it returns the first fault, or NULL. */
const char *find_module_fault(const Module *module);

/* slices.c: the room for an entry's variables between slices, and the slices of one run. */
int64_t progress_bytes(const Entry *entry);
Slices count_slices(const Entry *entry);

/* dump.c */
const char *dump_module(Job *job, Module *module);

#endif
