/* Convolutions, matrix products and pools, in the forms that ONNX Runtime fuses with their quantizers. */
#include "export/nodes.h"

#include <math.h>

/* ONNX's windows have one batch axis, and at least one spatial axis. */
typedef struct Sliding {
    Shape input, result;
    int rank;
    int64_t sizes[MAX_SPATIAL_RANK], strides[MAX_SPATIAL_RANK], dilations[MAX_SPATIAL_RANK];
    int64_t pads[2 * MAX_SPATIAL_RANK];
} Sliding;

static Shape with_one_batch_axis(Shape shape, int spatial_rank)
{
    int first = shape.rank - 1 - spatial_rank;
    Shape result = SHAPE(shape_product(shape, 0, first > 0 ? first : 0));
    for (int axis = first; axis < shape.rank; axis++)
        result.dims[result.rank++] = axis < 0 ? 1 : shape.dims[axis];
    return result;
}

/* Further batch axes become spatial ones where there is room, so that they need not move. */
static Sliding sliding_of(const Node *node, const Geometry *own)
{
    Shape input = node->inputs[0]->type.shape;
    int rank = input.rank - 2 > own->rank && input.rank - 2 <= MAX_SPATIAL_RANK ? input.rank - 2 : own->rank;
    rank = rank ? rank : 1;
    Sliding sliding = {with_one_batch_axis(input, rank), with_one_batch_axis(node->type.shape, rank),
                       .rank = rank};
    for (int k = 0, added = rank - own->rank; k < rank; k++) {
        Slide slide = k < added ? (Slide){1, 1, 1, 0, 0} : own->axes[k - added];
        sliding.sizes[k] = slide.size;
        sliding.strides[k] = slide.stride;
        sliding.dilations[k] = slide.dilation;
        sliding.pads[k] = slide.before;
        sliding.pads[rank + k] = slide.after;
    }
    return sliding;
}

/* `operation` has its inputs, and perhaps a first attribute. */
static Value write_sliding(Draft *draft, const Node *node, const Sliding *sliding, Operator operation)
{
    int rank = sliding->rank;
    operation.attributes[1] = (Attribute){.name = "kernel_shape", .integers = sliding->sizes, .count = rank};
    operation.attributes[2] = (Attribute){.name = "strides", .integers = sliding->strides, .count = rank};
    operation.attributes[3] = (Attribute){.name = "pads", .integers = sliding->pads, .count = 2 * rank};
    for (int k = 0; k < rank; k++) /* QLinearAveragePool does not know this one */
        if (sliding->dilations[k] > 1)
            operation.attributes[4] =
                (Attribute){.name = "dilations", .integers = sliding->dilations, .count = rank};
    Value y = ordered_value(draft_add(draft, operation), sliding->result, channels_first(rank + 2));
    return reshaped(draft, y, node->type.shape);
}

static const char *image_name(Draft *draft, Value x, Shape shape)
{
    return name_in_order(draft, reshaped(draft, x, shape), channels_first(shape.rank));
}

static Value write_pool(Draft *draft, const Node *node, const Value *values, Operator pool)
{
    Sliding sliding = sliding_of(node, &node->window.geometry);
    pool.inputs = INPUTS(image_name(draft, operand_value(node, 0, values), sliding.input));
    return write_sliding(draft, node, &sliding, pool);
}

Value write_average(Draft *draft, const Node *window, const Value *values)
{
    return write_pool(
        draft, window, values,
        (Operator){.op = "AveragePool", .attributes = {{.name = "count_include_pad", .integer = 1}}});
}

Value write_window(Draft *draft, const Node *node, const Value *values)
{
    if (node->window.reduction == REDUCE_MAX)
        return write_pool(draft, node, values, (Operator){.op = "MaxPool"});
    Value average = write_average(draft, node, values);
    float size = (float)geometry_tap_count(&node->window.geometry);
    const char *factor = draft_constant(draft, tensor_from_data(draft->file->job, F32, SCALAR_SHAPE, &size));
    return value_like(average,
                      draft_add(draft, (Operator){.op = "Mul", .inputs = INPUTS(average.name, factor)}));
}

static const Tensor *filled(Job *job, Element element, Shape shape, int64_t number)
{
    return recoded_tensor(job, tensor_new(job, element, shape), element, number);
}

/* Integer weights of their own get a zero point too, though they have no scale. */
static Value weights_of(Draft *draft, const Node *dot, const Value *values)
{
    Job *job = draft->file->job;
    Value weights = operand_value(dot, 1, values);
    if (dot->type.element == I32)
        weights.zero = filled(job, dot->inputs[1]->type.element, SCALAR_SHAPE, 0);
    if (draft->file->options->unsigned_weights && weights.constant && weights.constant->type.element == I8 &&
        (weights.scale || dot->type.element == I32)) {
        weights.constant = recoded_tensor(job, weights.constant, U8, -INT8_MIN);
        weights.zero = recoded_tensor(job, weights.zero, U8, -INT8_MIN);
    }
    return weights;
}

static bool multiplies_codes(Value x, Value weights)
{
    return has_one_scale(x) && (has_one_scale(weights) || (weights.scale && !weights.axis));
}

/* The bias in steps of the sum, if it is a whole number of them as nearly as f32 can tell. */
static bool find_bias_codes(Draft *draft, Value x, Value weights, Value *bias)
{
    Job *job = draft->file->job;
    if (!multiplies_codes(x, weights) || !is_plain_constant(*bias))
        return false;
    Tensor *codes = tensor_new(job, I32, bias->shape);
    Tensor *scales = tensor_new(job, F32, weights.scale->type.shape);
    for (int64_t i = 0; i < tensor_count(codes); i++) {
        int64_t at = has_one_scale(weights) ? 0 : i;
        tensor_set_real(scales, at, tensor_real(x.scale, 0) * tensor_real(weights.scale, at));
        double steps = tensor_real(bias->constant, i) / tensor_real(scales, at);
        if (!(fabs(steps - rint(steps)) <= 0x1p-21 * fabs(steps) && fabs(steps) <= INT32_MAX))
            return false;
        tensor_set_real(codes, i, rint(steps));
    }
    *bias = constant_value(codes);
    bias->scale = scales;
    bias->zero = tensor_new(job, I32, scales->type.shape);
    return true;
}

/* ONNX Runtime rounds the float weights of an operator that stands between two quantizers, and looks for
 * those through pools, casts and the like. It does not look through a Sum of one term. */
static const char *input_name(Draft *draft, const char *name, const Node *dot, Value weights)
{
    bool is_at_risk = draft->file->has_dequantizers && dot->type.element == F32 && is_plain_constant(weights);
    return is_at_risk ? draft_add(draft, (Operator){.op = "Sum", .inputs = INPUTS(name)}) : name;
}

static void add_zero_points(Draft *draft, const Node *dot, Value weights, const char **inputs)
{
    inputs[2] = draft_constant(
        draft, filled(draft->file->job, dot->inputs[0]->type.element, SCALAR_SHAPE, dot->dot.input_zero));
    inputs[3] = draft_zero_point(draft, weights.zero, inputs[1]);
}

static Value write_convolution(Draft *draft, const Node *dot, Value x, Value weights, const Value *bias)
{
    Sliding sliding = sliding_of(dot, &dot->dot.geometry);
    Shape kernel = SHAPE(weights.shape.dims[0]);
    for (int k = 0; k < sliding.rank; k++)
        kernel.dims[kernel.rank++] = sliding.sizes[k];
    kernel.dims[kernel.rank++] = shape_channels(weights.shape);
    const char *inputs[5] = {input_name(draft, image_name(draft, x, sliding.input), dot, weights)};
    inputs[1] = image_name(draft, weights, kernel);
    if (dot->type.element == I32)
        add_zero_points(draft, dot, weights, inputs);
    else if (bias)
        inputs[2] = plain_name(draft, *bias);
    return write_sliding(draft, dot, &sliding,
                         (Operator){.op = dot->type.element == I32 ? "ConvInteger" : "Conv",
                                    .inputs = inputs,
                                    .attributes = {{.name = "group", .integer = dot->dot.groups}}});
}

static Shape as_matrices(Shape shape, int batch_rank)
{
    Shape matrices = shape;
    matrices.rank = batch_rank + 2;
    matrices.dims[batch_rank] = shape_product(shape, batch_rank, shape.rank - 1);
    matrices.dims[batch_rank + 1] = shape_channels(shape);
    return matrices;
}

static Value write_matrix_product(Draft *draft, const Node *dot, Value x, Value weights, const Value *bias)
{
    int batch_rank = dot->dot.batch_rank;
    const char *rows = plain_name(draft, reshaped(draft, x, as_matrices(x.shape, batch_rank)));
    const char *inputs[5] = {input_name(draft, rows, dot, weights)};
    Operator product = {.op = dot->type.element == I32 ? "MatMulInteger" : "MatMul", .inputs = inputs};
    AxisOrder order = plain_order();
    if (!batch_rank && dot->type.element == F32) {
        product.op = "Gemm";
        product.attributes[0] = (Attribute){.name = "transB", .integer = 1};
    } else {
        order.axes[batch_rank] = batch_rank + 1;
        order.axes[batch_rank + 1] = batch_rank;
    }
    inputs[1] = name_in_order(draft, weights, order);
    if (dot->type.element == I32)
        add_zero_points(draft, dot, weights, inputs);
    else if (bias)
        inputs[2] = plain_name(draft, *bias);
    Value y =
        ordered_value(draft_add(draft, product), as_matrices(dot->type.shape, batch_rank), plain_order());
    return reshaped(draft, y, dot->type.shape);
}

/* A product per pixel is a convolution if its input lies as ONNX's images do. */
static bool is_convolution(const Node *dot, Value x)
{
    int rank = x.shape.rank;
    return dot->dot.geometry.rank || dot->dot.groups > 1 ||
           (!dot->dot.batch_rank && dot->type.element == F32 && rank - 2 <= MAX_SPATIAL_RANK &&
            !lies_in_order(x, plain_order()) && lies_in_order(x, channels_first(rank)));
}

static Value add_bias(Draft *draft, Value y, Value bias)
{
    const char *sums = name_in_order(draft, y, y.order);
    const char *terms = name_in_order(draft, raised_to_rank(draft, bias, y.shape.rank), y.order);
    return ordered_value(draft_add(draft, (Operator){.op = "Add", .inputs = INPUTS(sums, terms)}), y.shape,
                         y.order);
}

Value write_dot(Draft *draft, const Node *node, const Value *values)
{
    Value y;
    if (write_blocked_dot(draft, node, values, &y))
        return y;
    Value x = operand_value(node, 0, values);
    Value weights = weights_of(draft, node, values);
    bool has_bias = node->input_count == 3;
    Value bias = has_bias ? operand_value(node, 2, values) : (Value){0};
    /* ONNX Runtime would round a bias that lies between the steps of the sum, so that one is added later. */
    bool takes_bias =
        has_bias && node->type.element == F32 && !node->dot.batch_rank &&
        (find_bias_codes(draft, x, weights, &bias) || bias.scale || !multiplies_codes(x, weights));
    y = (is_convolution(node, x) ? write_convolution : write_matrix_product)(draft, node, x, weights,
                                                                             takes_bias ? &bias : NULL);
    return has_bias && !takes_bias ? add_bias(draft, y, bias) : y;
}
