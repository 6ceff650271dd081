/* Types, quantization and stored values. */
#include "import/tflite/schema.h"

#include "import/tensors/stored.h"
#include "ir/folding_limits.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <math.h>

enum {
    QUANTIZATION_SCALE = 2,
    QUANTIZATION_ZERO_POINT,
    QUANTIZATION_DETAILS_TAG,
    QUANTIZATION_DETAILS,
    QUANTIZATION_AXIS
};

/* In the order of their codes. */
static const struct {
    const char *name;
    Element element;
} tensor_types[] = {
    {"float32", F32}, {"float16", F16},     {"int32", I32},     {"uint8", U8},      {"int64", I64},
    {"string", 0},    {"bool", BOOL},       {"int16", I16},     {"complex64", 0},   {"int8", I8},
    {"float64", F64}, {"complex128", 0},    {"uint64", U64},    {"resource", 0},    {"variant", 0},
    {"uint32", U32},  {"uint16", U16},      {"int4", I4},       {"bfloat16", BF16}, {"int2", KIND_SIGNED | 2},
    {"uint4", U4},    {"float8_e4m3fn", 0}, {"float8_e5m2", 0},
};

static Element read_element(FlatTable tensor)
{
    int code = flat_byte(tensor, TENSOR_TYPE);
    const char *name = flat_string(tensor, TENSOR_NAME);
    if (code < 0 || code >= COUNT_OF(tensor_types))
        refuse(tensor.file->job, "the tensor '%s' has the unknown type %d", name, code);
    if (!tensor_types[code].element)
        refuse(
            tensor.file->job,
            "the tensor '%s' has the type %s; only real numbers and bool are supported, so move this layer "
            "out of the model",
            name, tensor_types[code].name);
    return tensor_types[code].element;
}

static void read_scales(FlatTable parameters, const char *name, Element element, Tensor *scale, Tensor *zero)
{
    Job *job = parameters.file->job;
    FlatVector scales = flat_vector(parameters, QUANTIZATION_SCALE, 4);
    FlatVector zeros = flat_vector(parameters, QUANTIZATION_ZERO_POINT, 8);
    if (zeros.count != scales.count && zeros.count > 1)
        refuse(job, "the tensor '%s' has %d scales and %d zero points", name, scales.count, zeros.count);
    for (int i = 0; i < scales.count; i++) {
        float value = flat_float_at(scales, i);
        int64_t code = zeros.count ? flat_integer_at(zeros, i % zeros.count) : 0;
        if (!isfinite(value) || value < 0)
            refuse(job, "the tensor '%s' has the scale %g, which must be positive and finite", name, value);
        if (code < max64(element_min(element), INT32_MIN) || code > min64(element_max(element), INT32_MAX))
            refuse(job, "the tensor '%s' has the zero point %" PRId64 ", which %s cannot hold", name, code,
                   element_name(job, element));
        tensor_set_real(scale, i, value);
        tensor_set_integer(zero, i, code);
    }
}

const Quantization *tflite_quantization(FlatTable tensor, Element element, Shape shape)
{
    Job *job = tensor.file->job;
    const char *name = flat_string(tensor, TENSOR_NAME);
    FlatTable parameters = flat_table(tensor, TENSOR_QUANTIZATION);
    if (flat_byte(parameters, QUANTIZATION_DETAILS_TAG))
        refuse(job,
               "the tensor '%s' is quantized by a custom scheme, or by blocks though it is no weight; "
               "quantize it per tensor or per channel",
               name);
    FlatVector scales = flat_vector(parameters, QUANTIZATION_SCALE, 4);
    if (!is_integer(element) || !scales.count || (scales.count == 1 && flat_float_at(scales, 0) == 0))
        return NULL;

    /* Some converters gave a bias the axis of its weights. */
    int axis = scales.count == 1 || shape.rank == 1 ? 0 : flat_int(parameters, QUANTIZATION_AXIS);
    if (scales.count > 1 && (axis < 0 || axis >= shape.rank || shape.dims[axis] != scales.count))
        refuse(job, "the tensor '%s' has %d scales along axis %d, but the shape %s", name, scales.count, axis,
               shape_text(job, shape));
    Shape each = scales.count == 1 ? SCALAR_SHAPE : SHAPE(scales.count);
    Tensor *scale = tensor_new(job, F32, each);
    Tensor *zero = tensor_new(job, I32, each);
    read_scales(parameters, name, element, scale, zero);
    Quantization *quantization = NEW(job, Quantization);
    *quantization = (Quantization){.scale = scale, .zero_point = zero, .axis = axis};
    return quantization;
}

FlatTable tflite_blocks(FlatTable tensor)
{
    enum { BLOCKWISE = 2 };
    FlatTable parameters = flat_table(tensor, TENSOR_QUANTIZATION);
    return flat_byte(parameters, QUANTIZATION_DETAILS_TAG) == BLOCKWISE
               ? flat_table(parameters, QUANTIZATION_DETAILS)
               : (FlatTable){tensor.file, 0};
}

static Type type_of_codes(FlatTable tensor)
{
    Type type = {.element = read_element(tensor)};
    FlatVector dims = flat_vector(tensor, TENSOR_SHAPE, 4);
    for (int i = 0; i < dims.count; i++)
        shape_append(tensor.file->job, &type.shape, flat_integer_at(dims, i));
    shape_check(tensor.file->job, type.shape);
    return type;
}

Type tflite_type(FlatTable tensor)
{
    Type type = type_of_codes(tensor);
    type.quantization = tflite_quantization(tensor, type.element, type.shape);
    return type;
}

Bytes tflite_buffer(FlatVector buffers, int index)
{
    if (!index)
        return (Bytes){0};
    FlatVector data = flat_attachment(flat_table_at(buffers, index, "buffer"), BUFFER_DATA, BUFFER_OFFSET);
    return (Bytes){flat_bytes(buffers.file, data.position, data.count), (size_t)data.count};
}

static Bytes stored_bytes(FlatTable tensor, FlatVector buffers)
{
    if (flat_int(tensor, TENSOR_EXTERNAL_BUFFER))
        refuse(tensor.file->job,
               "the tensor '%s' is stored in another file; export the model with its weights inside",
               flat_string(tensor, TENSOR_NAME));
    return tflite_buffer(buffers, flat_int(tensor, TENSOR_BUFFER));
}

const Tensor *tflite_constant(FlatTable tensor, FlatVector buffers)
{
    Job *job = tensor.file->job;
    Bytes stored = stored_bytes(tensor, buffers);
    FlatTable sparsity = flat_table(tensor, TENSOR_SPARSITY);
    if (!stored.size && !sparsity.position)
        return NULL;
    Type type = tflite_blocks(tensor).position ? type_of_codes(tensor) : tflite_type(tensor);
    int bits = packed_bits(type.element);
    Tensor *values = NULL;
    if (sparsity.position) {
        values = generated_tensor(job, "a sparse tensor", type.element, type.shape);
        tflite_densify(
            sparsity,
            tensor_from_packed(job, type.element, SHAPE((int64_t)stored.size * 8 / bits), stored.data),
            values);
    } else {
        int64_t needed = divide_up(shape_count(type.shape) * bits, 8);
        if ((int64_t)stored.size < needed)
            refuse(job, "the tensor '%s' is %s, which takes %" PRId64 " bytes, but the file holds %zu",
                   flat_string(tensor, TENSOR_NAME), type_text(job, type), needed, stored.size);
        values = tensor_from_packed(job, type.element, type.shape, stored.data);
    }
    values->type.quantization = type.quantization;
    return values;
}
