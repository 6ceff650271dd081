#include "ir/periods.h"

#include <string.h>

bool tensor_rows_equal(const Tensor *tensor, int axis, int64_t a, int64_t b)
{
    Shape shape = tensor->type.shape;
    int64_t bytes = shape_product(shape, axis + 1, shape.rank) * element_size(tensor->type.element);
    for (int64_t block = 0, blocks = shape_product(shape, 0, axis); block < blocks; block++) {
        const char *start = (const char *)tensor->data + block * shape.dims[axis] * bytes;
        if (memcmp(start + a * bytes, start + b * bytes, (size_t)bytes) != 0)
            return false;
    }
    return true;
}

static bool has_period(const Tensor *tensor, int axis, int64_t period)
{
    int64_t rows = tensor->type.shape.dims[axis];
    bool repeats = rows % period == 0;
    for (int64_t row = period; row < rows && repeats; row++)
        repeats = tensor_rows_equal(tensor, axis, row - period, row);
    return repeats;
}

Periods tensor_periods(Job *job, const Tensor *tensor)
{
    Shape shape = tensor->type.shape;
    Periods best = {1, 1, shape_count(shape), tensor};
    for (int axis = 0; axis < shape.rank; axis++)
        for (int64_t period = 1; shape.dims[axis] / period > best.repeats; period++)
            if (has_period(tensor, axis, period))
                best = (Periods){shape_product(shape, 0, axis), shape.dims[axis] / period,
                                 period * shape_product(shape, axis + 1, shape.rank), NULL};
    if (best.values)
        return best;
    Tensor *values = tensor_new(job, tensor->type.element, SHAPE(best.blocks, best.length));
    int64_t bytes = best.length * element_size(tensor->type.element);
    for (int64_t block = 0; block < best.blocks; block++)
        memcpy((char *)values->data + block * bytes,
               (const char *)tensor->data + block * best.repeats * bytes, (size_t)bytes);
    best.values = values;
    return best;
}
