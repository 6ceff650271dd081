#include "import/tflite/decoding.h"

#include "import/tensors/stored.h"
#include "import/tflite/flatbuffer.h"
#include "ir/folding_limits.h"
#include "support/numbers.h"

#include <inttypes.h>

static _Noreturn void refuse_damage(const Encoded *encoded, const char *cause)
{
    refuse(encoded->job, FLAT_DAMAGE "the compressed tensor '%s' %s", encoded->name, cause);
}

/* Past the end they are zeros. */
static int64_t peek_bits(Bytes codes, int64_t at, int count)
{
    int64_t bits = 0;
    for (int64_t bit = at; bit < at + count; bit++)
        bits = 2 * bits + (bit / 8 < (int64_t)codes.size ? codes.data[bit / 8] >> (7 - bit % 8) & 1 : 0);
    return bits;
}

static void require_code_bits(const Encoded *encoded, int64_t bits)
{
    if (divide_up(bits, 8) > (int64_t)encoded->codes.size)
        refuse_damage(encoded, format(encoded->job, "is %s, and its %zu bytes of codes end too soon",
                                      type_text(encoded->job, encoded->type), encoded->codes.size));
}

static Tensor *new_result(const Encoded *encoded)
{
    Type type = encoded->type;
    Element element = type.element;
    if (element != F32 && element != BOOL &&
        (!is_signed(element) || element_bits(element) < 8 || is_float(element)))
        refuse(encoded->job,
               "the compressed tensor '%s' is of %s, which TensorFlow Lite Micro does not decode",
               encoded->name, element_name(encoded->job, element));
    Tensor *result = generated_tensor(encoded->job, "a compressed tensor", element, type.shape);
    result->type.quantization = type.quantization;
    return result;
}

static const Tensor *table_values(const Encoded *encoded)
{
    Element element = encoded->type.element;
    return tensor_from_packed(encoded->job, element,
                              SHAPE((int64_t)encoded->tables.size / element_size(element)),
                              encoded->tables.data);
}

int axis_of_scales(Type type)
{
    return type.quantization && tensor_count(type.quantization->scale) > 1 ? type.quantization->axis
                                                                           : ONE_TABLE;
}

/* The index along that axis of an element. */
static int64_t channel_of(Shape shape, int axis, int64_t element)
{
    return axis == ONE_TABLE ? 0 : element / shape_product(shape, axis + 1, shape.rank) % shape.dims[axis];
}

const Tensor *decode_by_tables(Encoded encoded, int bits, int axis, int64_t length)
{
    enum { MOST_BITS = 7 };
    Job *job = encoded.job;
    if (bits < 1 || bits > MOST_BITS)
        refuse_damage(&encoded, format(job, "has codes of %d bits, and not of 1 to %d", bits, MOST_BITS));
    require_code_bits(&encoded, shape_count(encoded.type.shape) * bits);
    Tensor *result = new_result(&encoded);
    const Tensor *values = table_values(&encoded);
    int64_t tables = axis == ONE_TABLE ? 1 : encoded.type.shape.dims[axis];
    if (tables * length > tensor_count(values))
        refuse_damage(&encoded, format(job, "needs %" PRId64 " values for its tables, and has %" PRId64,
                                       tables * length, tensor_count(values)));
    for (int64_t i = 0; i < tensor_count(result); i++) {
        int64_t code = peek_bits(encoded.codes, i * bits, bits);
        if (code >= length)
            refuse_damage(&encoded, format(job, "has the code %" PRId64 ", and tables of %" PRId64 " values",
                                           code, length));
        tensor_set(result, i, tensor_get(values, channel_of(encoded.type.shape, axis, i) * length + code));
    }
    return result;
}

const Tensor *decode_pruned(Encoded encoded)
{
    require_code_bits(&encoded, shape_count(encoded.type.shape));
    Tensor *result = new_result(&encoded);
    const Tensor *values = table_values(&encoded);
    const Quantization *quantization = encoded.type.quantization;
    for (int64_t i = 0, next = 0; i < tensor_count(result); i++) {
        int64_t zero = quantization
                           ? tensor_integer(quantization->zero_point,
                                            channel_of(encoded.type.shape, axis_of_scales(encoded.type), i))
                           : 0;
        if (zero && encoded.type.element != I8)
            refuse(encoded.job, "the pruned tensor '%s' has a zero point, which only int8 may have",
                   encoded.name);
        if (!peek_bits(encoded.codes, i, 1))
            tensor_set_integer(result, i, zero);
        else if (next < tensor_count(values))
            tensor_set(result, i, tensor_get(values, next++));
        else
            refuse_damage(&encoded,
                          format(encoded.job, "keeps more elements than the %" PRId64 " that it has", next));
    }
    return result;
}

/* From its highest bit down, an entry has: whether it holds a value; a count of four bits; and that value, or
 * how far on the next table is. The count is of the bits that belong to the code, or one less than the next
 * table takes. */
static int64_t next_symbol(const Encoded *encoded, int bits, int entry_size, int64_t *at)
{
    int value_bits = 8 * entry_size - 5;
    for (int64_t position = 0;;) {
        position += peek_bits(encoded->codes, *at, bits);
        if ((position + 1) * entry_size > (int64_t)encoded->tables.size)
            refuse_damage(encoded,
                          format(encoded->job, "has a code that leads to entry %" PRId64 " of a table of %zu",
                                 position, encoded->tables.size / (size_t)entry_size));
        int64_t entry = (int64_t)read_little_endian(encoded->tables.data + position * entry_size, entry_size);
        int count = (int)(entry >> value_bits & 15);
        bool holds_value = entry >> (value_bits + 4);
        entry &= (INT64_C(1) << value_bits) - 1;
        *at += holds_value ? min64(count, bits) : bits;
        require_code_bits(encoded, *at);
        if (holds_value)
            return entry;
        position += entry;
        bits = count + 1;
    }
}

const Tensor *decode_huffman(Encoded encoded, int bits, int entry_size)
{
    Element element = encoded.type.element;
    if (element != I8 && (element != I16 || entry_size < 4))
        refuse(encoded.job, "the tensor '%s' is of %s, which a Huffman table of %d-bit entries cannot give",
               encoded.name, element_name(encoded.job, element), 8 * entry_size);
    Tensor *result = new_result(&encoded);
    for (int64_t i = 0, at = 0; i < tensor_count(result); i++)
        tensor_set(result, i, (Scalar){.integer = next_symbol(&encoded, bits, entry_size, &at)});
    return result;
}
