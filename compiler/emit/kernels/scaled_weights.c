/* Float weights that are codes times a scale stay codes, and are widened in registers. */
#include "emit/kernels/scaled_weights.h"

#include "ir/interpret.h"
#include "ir/view.h"

enum { LEAST_BLOCK = 16 };

static const Tensor *spread_to(Job *job, Node *constant, Shape shape)
{
    Node view = {.op = OP_VIEW,
                 .type = {.element = constant->type.element, .shape = shape},
                 .inputs = &constant,
                 .input_count = 1};
    shape_broadcast_strides(constant->type.shape, shape, view.view.strides);
    const Tensor *value = node_value(constant);
    return interpret_node(job, &view, &value);
}

static int64_t greatest_common_divisor(int64_t a, int64_t b)
{
    return b ? greatest_common_divisor(b, a % b) : a;
}

bool find_scaled_weights(Job *job, Node *weights, ScaledWeights *found)
{
    Shape shape = weights->type.shape;
    Node *source = node_is_reshape(weights) ? weights->inputs[0] : weights;
    if (!source->is_constant || !node_is_map(source, FN_DEQUANTIZE) || source->type.element == F64 ||
        !shape_count(shape) || element_bits(source->inputs[0]->type.element) > 8)
        return false;
    const Tensor *scales = spread_to(job, source->inputs[1], source->type.shape);
    const Tensor *zeros = spread_to(job, source->inputs[2], source->type.shape);
    int64_t count = shape_count(shape);
    int64_t depth = count / shape.dims[0];
    int64_t block = depth;
    for (int64_t i = 1; i < count; i++)
        if (tensor_get(scales, i).integer != tensor_get(scales, i - 1).integer ||
            tensor_get(zeros, i).integer != tensor_get(zeros, i - 1).integer)
            block = greatest_common_divisor(i, block);
    if (block < depth && (block < LEAST_BLOCK || shape.rank > 2))
        return false;

    Tensor *factors = tensor_new(job, F32, SHAPE(depth / block, 2, shape.dims[0]));
    for (int64_t i = 0; i < count; i += block) {
        int64_t at = i % depth / block * 2 * shape.dims[0] + i / depth;
        tensor_set_real(factors, at, tensor_real(scales, i));
        tensor_set_real(factors, at + shape.dims[0], tensor_real(zeros, i));
    }
    *found = (ScaledWeights){
        tensor_reshaped(job, spread_to(job, source->inputs[0], source->type.shape), shape), factors, block};
    return true;
}
