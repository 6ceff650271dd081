/* Matrix products. */
#include "import/tflite/products.h"

#include "ops/hybrid.h"
#include "ops/matmul.h"
#include "support/numbers.h"

static Node *lower_fully_connected(Step *step)
{
    enum { ACTIVATION, WEIGHTS_FORMAT, KEEP_AXES, ASYMMETRIC, BIAS_TYPE };
    Graph *graph = step->graph;
    Node *x = step_input(step, 0);
    Node *weights = step_matrix_weights(step, x);
    require_rank(step, weights, 2);
    if (flat_byte(step->options, WEIGHTS_FORMAT))
        refuse(step->job, "shuffled weights are not supported; convert the model with the default format");
    int64_t depth = shape_channels(weights->type.shape);
    if (!flat_byte(step->options, KEEP_AXES))
        x = reshaped_codes(graph, x, SHAPE(shape_count(x->type.shape) / max64(depth, 1), depth));
    Node *bias = step_bias(step, 2, x, weights, BIAS_TYPE);
    if (is_quantized(x))
        return quantized_dot(graph, x, weights, bias, (Dot){.groups = 1}, step_encoding(step, ACTIVATION));
    Node *sums = multiply_rows(graph, x, weights, flat_byte(step->options, ASYMMETRIC));
    return apply_activation(step, graph, op_add_bias(graph, sums, bias), ACTIVATION);
}

static Node *matrices(Step *step, Node *x, int transpose_field)
{
    int rank = x->type.shape.rank;
    if (rank < 2)
        refuse(step->job, "matrices are needed, not %s", type_text(step->job, x->type));
    int order[MAX_RANK] = {0};
    for (int axis = 0; axis < rank; axis++)
        order[axis] = axis < rank - 2 ? axis : 2 * rank - 3 - axis;
    return flat_byte(step->options, transpose_field) ? transposed_codes(step->graph, x, order) : x;
}

static Node *lower_batch_matmul(Step *step)
{
    enum { TRANSPOSE_LEFT, TRANSPOSE_RIGHT, ASYMMETRIC };
    Graph *graph = step->graph;
    Node *a = matrices(step, step_input(step, 0), TRANSPOSE_LEFT);
    Encoding result = step_encoding(step, NO_ACTIVATION);
    Node *b = matrices(step, result.element == I32 ? step_input(step, 1) : step_matrix_weights(step, a),
                       TRANSPOSE_RIGHT);
    if (is_hybrid(a, b) && step_input(step, 1)->type.element == U8)
        refuse_types(step);
    if (is_float(b->type.element))
        return op_matmul(graph, a, b);

    /* The reference gives plain sums of the codes, whatever their zero points. */
    if (result.element == I32)
        return op_matmul_codes(graph, a, b, 0, I32);
    Node *centered = quantized_centered(graph, b, b->type.shape.rank - 1);
    if (is_hybrid(a, b)) {
        Quantized rows = hybrid_quantize(graph, a, -1, !flat_byte(step->options, ASYMMETRIC));
        Node *sums = op_matmul_codes(graph, hybrid_steps(graph, rows), centered, 0, I32);
        return hybrid_finish(graph, sums, rows, b->type.quantization);
    }
    int32_t zero = quantized_affine(step->job, a->type.quantization).zero;
    Node *sums = op_matmul_codes(graph, a, centered, zero, a->type.element == I16 ? I64 : I32);
    bool per_tensor = tensor_count(b->type.quantization->scale) == 1;
    return quantized_finish(graph, sums, a->type.quantization, b->type.quantization, per_tensor, result);
}

const Builtin tflite_matrix_builtins[] = {
    {"BATCH_MATMUL", lower_batch_matmul, 0},
    {"FULLY_CONNECTED", lower_fully_connected, 0},
    {0},
};
