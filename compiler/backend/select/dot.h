/* What the files that select a dot's kernel share. */
#ifndef TENON_BACKEND_SELECT_DOT_H
#define TENON_BACKEND_SELECT_DOT_H

#include "backend/select/selector.h"

typedef struct DepthAxis {
    int64_t size, input_stride, weight_stride;
} DepthAxis;

typedef struct DotChoice {
    Selector *s;
    Tiling *tiling;
    Instruction *instruction;
    bool packs;    /* the weights; else it reads them where they lie */
    Place weights; /* if it packs them, dense in their own shape */
    Layout *layout;
    DepthAxis depth[MAX_SPATIAL_RANK + 1]; /* taps, then the run */
    int run_axis;
    int64_t taps;
    int64_t blocks; /* of a step with a total: each has the whole of that depth */

    /* Each channel stands for one of `true_outputs` of one of several pixels, whose runs are `pixel_stride`
     * apart. */
    int64_t true_outputs, true_run, pixel_stride;

    /* Of a dot that picks its channels: the weight for each position of the run, and each group's elements.
     */
    int64_t *picked_weights;
    Tensor *picked_elements;
} DotChoice;

/* dot.c */
bool has_long_sums(const DotChoice *d);
int64_t
padded_run(const DotChoice *d); /* elements that each tap takes in the depth that the multiplies see */

/* joined_pixels.c */
void join_pixels(DotChoice *d);

/* panel.c */
void choose_input_form(DotChoice *d);
void add_panel(DotChoice *d);

/* picks.c: the first goes before add_depth_axes(), and the second after. */
void cover_picks(DotChoice *d);
void access_picks(const DotChoice *d);

/* prefetch.c */
void choose_prefetching(const DotChoice *d);

#endif
