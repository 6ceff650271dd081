/* A matrix product with weights in blocks, as ONNX Runtime's MatMulNBits. */
#include "export/nodes.h"
#include "ir/view.h"
#include "support/numbers.h"

/* Its blocks are powers of two. A longer one is written as several with the same scale. */
enum { SHORTEST_BLOCK = 16, LONGEST_BLOCK = 256 };

/* At this level ONNX Runtime rounds each block of the input to symmetric bytes, and multiplies integers. */
enum { ACCURACY_OF_BYTES = 4 };

/* The dequantize behind an operand, if that has a scale for each run of its last axis. */
static const Node *dequantized_blocks(const Node *operand)
{
    const Node *node = node_is_reshape(operand) ? operand->inputs[0] : operand;
    bool matches = node_is_map(node, FN_DEQUANTIZE) && shape_channels(node->inputs[1]->type.shape) == 1 &&
                   shape_count(node->inputs[1]->type.shape) > 1 &&
                   shape_channels(operand->type.shape) % shape_channels(node->type.shape) == 0;
    return matches ? node : NULL;
}

/* Whether op_round_rows() has already rounded the input as ACCURACY_OF_BYTES would. */
static bool is_rounded_to_bytes(const Node *x, int64_t block)
{
    const Node *real = dequantized_blocks(x);
    if (!real || shape_channels(real->type.shape) != block)
        return false;
    const Node *codes = real->inputs[0];
    const Node *span = real->inputs[1];
    if (!node_is_map(codes, FN_QUANTIZE) || codes->map.low != -INT8_MAX || codes->map.high != INT8_MAX ||
        codes->inputs[1] != span || !node_is_map(span, FN_MAX) || !node_is_map(span->inputs[0], FN_MUL))
        return false;
    const Node *step = span->inputs[0]->inputs[1];
    span = span->inputs[0]->inputs[0];
    return step->op == OP_CONST && tensor_real(step->constant, 0) == (float)(1.0 / INT8_MAX) &&
           span->op == OP_REDUCE && span->reduce.reduction == REDUCE_MAX &&
           node_is_map(span->inputs[0], FN_ABS) && span->inputs[0]->inputs[0] == codes->inputs[0];
}

static Interval range_of(const Tensor *tensor, Interval range)
{
    for (int64_t i = 0, count = tensor_count(tensor); i < count; i++) {
        int64_t code = tensor_integer(tensor, i);
        range = (Interval){min64(range.low, code), max64(range.high, code)};
    }
    return range;
}

/* Codes are stored without a sign, the first in the low bits. Each row starts a byte. */
static const char *packed_rows(Draft *draft, const Tensor *codes, Shape shape, int bits, int64_t added)
{
    int64_t length = shape_channels(shape);
    int64_t row_bytes = divide_up(length * bits, 8);
    shape.dims[shape.rank - 1] = row_bytes;
    Tensor *packed = tensor_new(draft->file->job, U8, shape);
    uint8_t *bytes = packed->data;
    for (int64_t i = 0, count = tensor_count(codes); i < count; i++) {
        int64_t bit = i % length * bits;
        bytes[i / length * row_bytes + bit / 8] |= (uint8_t)((tensor_integer(codes, i) + added) << bit % 8);
    }
    return draft_constant(draft, packed);
}

/* A scale or a zero point for each `block` weights. */
static const Tensor *per_block(Draft *draft, const Node *real, int index, const Value *values, int64_t block)
{
    const Tensor *given = value_tensor(draft, operand_value(real, index, values));
    Shape shape = real->type.shape;
    shape.dims[shape.rank - 1] /= block;
    int64_t strides[MAX_RANK];
    shape_broadcast_strides(given->type.shape, shape, strides);
    Tensor *result = tensor_new(draft->file->job, given->type.element, SHAPE(shape_count(shape)));
    int64_t place[MAX_RANK] = {0};
    for (int64_t i = 0; i < tensor_count(result); i++, shape_next_index(&shape, place)) {
        int64_t at = 0;
        for (int axis = 0; axis < shape.rank; axis++)
            at += place[axis] * strides[axis];
        tensor_set(result, i, tensor_get(given, at));
    }
    return result;
}

bool write_blocked_dot(Draft *draft, const Node *dot, const Value *values, Value *result)
{
    const Node *real = dequantized_blocks(dot->inputs[1]);
    if (!real || dot->dot.geometry.rank || dot->dot.batch_rank || dot->dot.groups > 1)
        return false;
    for (int k = 0; k < real->input_count; k++)
        if (!is_plain_constant(operand_value(real, k, values)))
            return false;
    Value x = operand_value(dot, 0, values);
    int64_t depth = shape_channels(x.shape);
    int64_t outputs = shape_channels(dot->type.shape);
    int64_t block = common_divisor(shape_channels(real->type.shape), LONGEST_BLOCK);
    if (block < SHORTEST_BLOCK || element_size(real->inputs[0]->type.element) > 1)
        return false;
    const Tensor *codes = value_tensor(draft, operand_value(real, 0, values));
    const Tensor *zeros = per_block(draft, real, 2, values, block);
    Interval range = range_of(zeros, range_of(codes, (Interval){0, 0}));
    bool has_sign = is_signed(codes->type.element);
    int bits = 2;
    while (range.low < element_min(integer_element(has_sign, bits)) ||
           range.high > element_max(integer_element(has_sign, bits)))
        bits *= 2;
    /* A whole row of bytes is better served by Gemm. */
    if (shape_channels(real->type.shape) == depth && (bits == 8 || x.scale))
        return false;
    int64_t middle = INT64_C(1) << (bits - 1);
    int64_t added = has_sign ? middle : 0;
    const char *inputs[7] = {
        plain_name(draft, reshaped(draft, x, SHAPE(shape_count(x.shape) / depth, depth)))};
    inputs[1] = packed_rows(draft, codes, SHAPE(outputs, depth / block, block), bits, added);
    inputs[2] =
        draft_constant(draft, tensor_reshaped(draft->file->job, per_block(draft, real, 1, values, block),
                                              SHAPE(outputs, depth / block)));
    if (!tensor_is_uniform(zeros) || tensor_integer(zeros, 0) + added != middle)
        inputs[3] = packed_rows(draft, zeros, SHAPE(outputs, depth / block), bits, added);
    if (dot->input_count == 3) {
        inputs[3] = inputs[3] ? inputs[3] : "";
        inputs[4] = "";
        inputs[5] = plain_name(draft, operand_value(dot, 2, values));
    }
    Operator product = {
        .op = "MatMulNBits",
        .inputs = inputs,
        .attributes = {{.name = "K", .integer = depth},
                       {.name = "N", .integer = outputs},
                       {.name = "bits", .integer = bits},
                       {.name = "block_size", .integer = block},
                       {.name = "accuracy_level",
                        .integer = is_rounded_to_bytes(dot->inputs[0], block) ? ACCURACY_OF_BYTES : 0}},
        .domain = MICROSOFT_DOMAIN};
    Shape rows = SHAPE(shape_count(x.shape) / depth, outputs);
    *result = reshaped(draft, ordered_value(draft_add(draft, product), rows, plain_order()), dot->type.shape);
    return true;
}
