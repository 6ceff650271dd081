/* What is known of each dot's weights. They are read once, here, however many plans are drafted. */
#ifndef TENON_BACKEND_PLAN_WEIGHTS_H
#define TENON_BACKEND_PLAN_WEIGHTS_H

#include "backend/plan/codebook.h"
#include "backend/target/machine.h"
#include "ir/view.h"
#include "support/table.h"

typedef struct Weights {
    WeightFacts facts;
    /* The rest is for constant weights. */
    const Tensor *values;
    View view; /* of `values`, in the weights' shape */

    /* Float weights that are (code - zero) * scale stay codes, and `values` holds those. */
    const Tensor *scales; /* [block, output]; else NULL */
    const Tensor *zeros;  /* likewise */
    bool has_one_zero;    /* so that it can be a literal */
    int64_t block;        /* how many weights of an output share them */
} Weights;

/* Make one with `Catalog catalog = {.job = job}`. */
typedef struct Catalog {
    Job *job;
    Table weights_by_dot, codebooks_by_node, tensors_by_address, tensors_by_bytes;
} Catalog;

const Weights *find_weights(Catalog *catalog, const Node *dot);

/* Of a dot's weights, or of a gather's rows, which are `stored`. NULL unless the node asks for compression,
 * and that saves room. */
const Codebook *choose_codebook(Catalog *catalog, const Node *node, Channels stored);

/* Of a depthwise dot's integer weights, seen through `view`: the most that the magnitudes of the taps from
 * `first` up to `end` sum to in any channel. */
int64_t largest_tap_sum(const Weights *weights, Shape shape, View view, int64_t first, int64_t end);

/* The first tensor seen with this type of element and these bytes. */
const Tensor *first_equal_tensor(Catalog *catalog, const Tensor *tensor);

#endif
