#include "import/language/packing.h"

#include "support/numbers.h"

static Type packed_type(Type type)
{
    int64_t size = divide_up(shape_count(type.shape) * element_bits(type.element), 8);
    return (Type){.element = U8, .shape = SHAPE(size)};
}

Tensor *pack_bits(Job *job, const Tensor *tensor)
{
    Tensor *packed = tensor_new(job, U8, packed_type(tensor->type).shape);
    uint8_t *bytes = packed->data;
    int width = element_bits(tensor->type.element);
    for (int64_t i = 0, count = tensor_count(tensor), at = 0; i < count; i++) {
        uint64_t bits = (uint64_t)tensor_get(tensor, i).integer;
        for (int bit = 0; bit < width; bit++, at++)
            bytes[at / 8] |= (uint8_t)((bits >> bit & 1) << at % 8);
    }
    return packed;
}

Tensor *unpack_bits(Job *job, const Tensor *bytes, Type type)
{
    if (is_float(type.element))
        refuse(job, "only integers and bool are packed, not %s", element_name(job, type.element));
    if (!type_equal(bytes->type, packed_type(type)))
        refuse(job, "%s is packed as %s, not as %s", type_text(job, type), type_text(job, packed_type(type)),
               type_text(job, bytes->type));
    Tensor *tensor = tensor_new(job, type.element, type.shape);
    const uint8_t *data = bytes->data;
    int width = element_bits(type.element);
    for (int64_t i = 0, count = tensor_count(tensor), at = 0; i < count; i++) {
        uint64_t bits = 0;
        for (int bit = 0; bit < width; bit++, at++)
            bits |= (uint64_t)(data[at / 8] >> at % 8 & 1) << bit;
        tensor_set(tensor, i, scalar_from_bits(bits, type.element));
    }
    return tensor;
}
