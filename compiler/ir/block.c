#include "ir/block.h"

#include "support/numbers.h"
#include "tenon_qtensor.h"

#include <math.h>

_Static_assert(MAX_RANK == TENON_QTENSOR_MAX_RANK, "a block holds any shape");

static tenon_qformat format_of(Type type)
{
    const Quantization *quantization = type.quantization;
    tenon_qformat layout = {
        .bits = element_bits(type.element), .is_signed = is_signed(type.element), .rank = type.shape.rank};
    for (int axis = 0; axis < type.shape.rank; axis++)
        layout.dims[axis] = (uint32_t)type.shape.dims[axis];
    if (quantization->scale->type.shape.rank) {
        layout.scheme = quantization->block_size ? TENON_PER_BLOCK : TENON_PER_CHANNEL;
        layout.axis = quantization->axis;
        layout.block_size = (uint32_t)clamp64(quantization->block_size, 0, MAX_ELEMENTS);
    }
    for (int64_t i = 0, count = tensor_count(quantization->zero_point); i < count; i++)
        layout.has_zero_points |= tensor_integer(quantization->zero_point, i) != 0;
    return layout;
}

static Shape shape_of(const tenon_qformat *layout)
{
    Shape shape = {.rank = layout->rank};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = layout->dims[axis];
    return shape;
}

static Shape shape_of_scales(const tenon_qformat *layout)
{
    if (layout->scheme != TENON_PER_BLOCK)
        return layout->scheme == TENON_PER_CHANNEL ? SHAPE(layout->dims[layout->axis]) : SCALAR_SHAPE;
    Shape shape = shape_of(layout);
    shape.dims[layout->axis] = divide_up(shape.dims[layout->axis], layout->block_size);
    return shape;
}

bool tensor_fits_block(const Tensor *tensor)
{
    const Quantization *quantization = tensor->type.quantization;
    if (!quantization || !is_integer(tensor->type.element))
        return false;
    tenon_qformat layout = format_of(tensor->type);
    if (!tenon_qtensor_size(&layout))
        return false;
    Shape shape = shape_of_scales(&layout);
    bool fits = type_equal(quantization->scale->type, (Type){.element = F32, .shape = shape}) &&
                type_equal(quantization->zero_point->type, (Type){.element = I32, .shape = shape});
    for (int64_t i = 0, count = shape_count(shape); fits && i < count; i++)
        fits = tensor_real(quantization->scale, i) > 0 && isfinite(tensor_real(quantization->scale, i));
    return fits;
}

Bytes tensor_to_block(Job *job, const Tensor *tensor)
{
    ASSERT(tensor_fits_block(tensor));
    const Quantization *quantization = tensor->type.quantization;
    tenon_qformat layout = format_of(tensor->type);
    size_t size = tenon_qtensor_size(&layout);
    tenon_qtensor block;
    tenon_qtensor_make(&block, &layout, allocate(job, size, 1), size);
    for (size_t i = 0; i < block.count; i++)
        tenon_qtensor_set_code(&block, i, (int32_t)tensor_integer(tensor, (int64_t)i));
    for (size_t i = 0; i < block.group_count; i++)
        tenon_qtensor_set_group(&block, i, (float)tensor_real(quantization->scale, (int64_t)i),
                                (int32_t)tensor_integer(quantization->zero_point, (int64_t)i));
    return (Bytes){block.block, size};
}

Tensor *tensor_from_block(Job *job, Bytes bytes)
{
    tenon_qtensor block;
    tenon_status status = tenon_qtensor_open(&block, bytes.data, bytes.size);
    if (status != TENON_OK)
        refuse(job, "cannot read a quantized tensor: %s", tenon_status_text(status));
    if (block.size != bytes.size)
        refuse(job, "a quantized tensor of %zu bytes is followed by %zu more", block.size,
               bytes.size - block.size);
    const tenon_qformat *layout = &block.format;
    Tensor *tensor = tensor_new(job, integer_element(layout->is_signed, layout->bits), shape_of(layout));
    Tensor *scale = tensor_new(job, F32, shape_of_scales(layout));
    Tensor *zero_point = tensor_new(job, I32, scale->type.shape);
    for (size_t i = 0; i < block.count; i++)
        tensor_set_integer(tensor, (int64_t)i, tenon_qtensor_code(&block, i));
    for (size_t i = 0; i < block.group_count; i++) {
        tensor_set_real(scale, (int64_t)i, tenon_qtensor_scale(&block, i));
        tensor_set_integer(zero_point, (int64_t)i, tenon_qtensor_zero_point(&block, i));
    }
    Quantization *quantization = NEW(job, Quantization);
    *quantization = (Quantization){scale, zero_point, layout->axis, layout->block_size};
    tensor->type.quantization = quantization;
    return tensor;
}
