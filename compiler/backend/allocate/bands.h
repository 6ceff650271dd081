/* Steps that take turns, a band of rows at a time.
 *
 * A tensor that stays inside such a chain needs only a window of rows, and the chain's result may overwrite
 * the rows of its input that are done with. No single call writes where it reads, so the order in which a
 * kernel works, and how threads share it, does not matter. */
#ifndef TENON_BACKEND_ALLOCATE_BANDS_H
#define TENON_BACKEND_ALLOCATE_BANDS_H

#include "backend/allocate/allocate.h"

/* How a place moves through its buffer, in elements. The band that starts at a row of a slab touches nothing
 * outside the `span` elements from first + slab * slab_stride + row * stride, which never goes back. */
typedef struct Track {
    Buffer *buffer;
    int64_t first, span, stride, slab_stride;
    int64_t offset, row_stride; /* the place's own, at row 0 */
} Track;

/* A kernel that is called once for each band. A last band that would pass the end is moved back. */
typedef struct Stage {
    Step *step;     /* of the first band */
    int step_index; /* of the plan's step that it is part of */
    int64_t rows, height;
    int64_t slabs;      /* each with that many rows, such as the heads of attention; mostly 1 */
    LIST(Track) tracks; /* by Place.band_operand - 1; the output is first */
} Stage;

typedef LIST(Stage *) StageList;

/* A buffer that holds only some rows of its tensor, and has to move them at times. */
typedef struct RowWindow {
    Buffer *buffer;
    int writer; /* a step's index */
} RowWindow;

struct Chain {
    int first_step, end_step;
    StageList stages;
    LIST(RowWindow) windows;

    /* Turn by turn: a stage's number, then the offset of each of its tracks; or the count of stages plus a
     * window's number, then where to move its rows, from where, and how many bytes. */
    LIST(int64_t) turns;
};

/* Of a turn that starts with this number. */
int turn_length(const Chain *chain, int64_t number);

/* The rest is for the planner's own files. */

/* Finer bands need less memory, and coarser ones waste less time. */
typedef struct Grade {
    int64_t least_pixels;
    int slack;          /* windows are this many times as large as they must be, and so slide less often */
    int64_t band_bytes; /* if not 0, bands are for the cache, and take about this much of each tensor */
} Grade;

/* stages.c: stages that together do the step's work. May be none. */
StageList cut_into_stages(const Entry *entry, int step_index, Grade grade);
int64_t band_count(const Stage *stage);
int64_t largest_place_bytes(Step *step); /* of those that are not constant */
Step *copy_step(Job *job, const Step *step);
Node *node_with_dim(Job *job, const Node *node, int axis, int64_t size);
Stage *new_stage(Job *job, Step *band, int step_index, int64_t rows, int64_t height);
int first_long_axis(Shape shape);         /* the rank, if there is none */
Geometry *geometry_of(Node *anchor);      /* of a dot or a window */
int spatial_axis(Node *anchor, int axis); /* negative for one before its spatial axes */

/* partial_sums.c: the same for a step that sums over the rows of its input. */
StageList cut_into_partial_sums(Entry *entry, int step_index);

typedef struct ChainCost {
    int64_t saved_bytes;  /* of the buffers that are live in the chain's steps; may be negative */
    int64_t moved_bytes;  /* roughly, in sliding the windows */
    int64_t cached_bytes; /* of tensors too large for the cache, whose windows are not */
} ChainCost;

/* turns.c */
ChainCost measure_chain(const Entry *entry, const Chain *chain, int slack);
void write_turns(Entry *entry, Chain *chain, int slack);

/* bands.c: the chains for the plan's options, with their buffers' lifetimes extended over them. */
typedef struct ChainChoice {
    Chain *chain;
    int slack;
} ChainChoice;

typedef LIST(ChainChoice) ChainChoices;

ChainChoices choose_chains(Entry *entry);

#endif
