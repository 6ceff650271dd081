#include "ir/quantization.h"

#include "support/numbers.h"

#include <math.h>

bool quantization_equal(const Quantization *a, const Quantization *b)
{
    return a == b ||
           (a && b && tensor_equal(a->scale, b->scale) && tensor_equal(a->zero_point, b->zero_point) &&
            (!a->scale->type.shape.rank || (a->axis == b->axis && a->block_size == b->block_size)));
}

Shape quantization_shape(Shape shape, int axis, int64_t block_size)
{
    if (!block_size)
        return SHAPE(shape.dims[axis]);
    shape.dims[axis] = divide_up(shape.dims[axis], block_size);
    return shape;
}

int64_t quantization_index(const Quantization *quantization, Shape shape, int64_t position)
{
    if (tensor_count(quantization->scale) == 1)
        return 0;
    int64_t length = shape.dims[quantization->axis];
    int64_t inner = shape_product(shape, quantization->axis + 1, shape.rank);
    int64_t channel = position / inner % length;
    int64_t block_size = quantization->block_size;
    if (!block_size)
        return channel;
    int64_t outer = position % shape_count(shape) / inner / length;
    return (outer * divide_up(length, block_size) + channel / block_size) * inner + position % inner;
}

const char *quantization_fault(Job *job, Type type)
{
    const Quantization *quantization = type.quantization;
    if (!is_integer(type.element))
        return format(job, "only integers can be quantized, not %s", element_name(job, type.element));
    Shape shape = SCALAR_SHAPE;
    if (quantization->scale->type.shape.rank) {
        if (quantization->axis < 0 || quantization->axis >= type.shape.rank || quantization->block_size < 0)
            return format(job, "%s has no such channels or blocks", type_text(job, type));
        shape = quantization_shape(type.shape, quantization->axis, quantization->block_size);
    }
    if (!type_equal(quantization->scale->type, (Type){.element = F32, .shape = shape}) ||
        !type_equal(quantization->zero_point->type, (Type){.element = I32, .shape = shape}))
        return format(job, "the scales and zero points of %s must have the shape %s", type_text(job, type),
                      shape_text(job, shape));
    for (int64_t i = 0, count = shape_count(shape); i < count; i++) {
        double scale = tensor_real(quantization->scale, i);
        if (!(scale > 0) || isinf(scale))
            return format(job, "a scale must be positive and finite, not %g", scale);
    }
    return NULL;
}
