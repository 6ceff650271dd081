/* How a tensor's values repeat along an axis. */
#ifndef TENON_IR_PERIODS_H
#define TENON_IR_PERIODS_H

#include "ir/tensor.h"

/* Whether it has the same bits at two positions along the axis. */
bool tensor_rows_equal(const Tensor *tensor, int axis, int64_t a, int64_t b);

/* A tensor as `blocks` runs of `length` elements, each of which stands `repeats` times in a row. */
typedef struct Periods {
    int64_t blocks, repeats, length;
    const Tensor *values; /* each run once */
} Periods;

/* Along the axis that repeats most. If none does, `values` is the tensor itself. */
Periods tensor_periods(Job *job, const Tensor *tensor);

#endif
