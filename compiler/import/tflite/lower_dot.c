/* Convolutions and matrix products. */
#include "import/tflite/step.h"

#include "support/numbers.h"

static Node *weighted_sum(Step *step, Node *x, Node *weights, Node *bias, Dot dot, int activation)
{
    Graph *graph = step->graph;
    if (is_quantized(x))
        return quantized_dot(graph, x, weights, bias, dot, step_encoding(step, activation));
    return step_activate(step, op_add_bias(graph, build_dot(graph, x, weights, NULL, dot, NO_ELEMENT), bias),
                         activation);
}

/* Options list the width before the height. */
static Dot planar_dot(Step *step, const Node *x, const Node *weights, int stride_field, int dilation_field)
{
    Geometry geometry = geometry_unit(step->job, 2);
    for (int i = 0; i < 2; i++) {
        geometry.axes[i].size = weights->type.shape.dims[1 + i];
        geometry.axes[i].stride = flat_int(step->options, stride_field + 1 - i);
        geometry.axes[i].dilation = flat_integer(step->options, dilation_field + 1 - i, 4, 1);
    }
    return (Dot){.geometry = geometry_padded(step->job, geometry, x->type.shape, step_padding(step, 0)),
                 .groups = shape_channels(x->type.shape) / max64(shape_channels(weights->type.shape), 1)};
}

static Node *lower_conv(Step *step)
{
    enum { STRIDES = 1, ACTIVATION = 3, DILATIONS };
    Node *x = step_input(step, 0);
    Node *weights = step_input(step, 1);
    require_rank(step, x, 4);
    require_rank(step, weights, 4);
    Dot dot = planar_dot(step, x, weights, STRIDES, DILATIONS);
    return weighted_sum(step, x, weights, step_optional_input(step, 2), dot, ACTIVATION);
}

/* The weights with their output axis first, and their quantization to match. */
static Node *outputs_first(Step *step, Node *weights, const int *order)
{
    Node *moved = build_transpose(step->graph, weights, order);
    if (!weights->type.quantization)
        return moved;
    Quantization *quantization = NEW(step->job, Quantization);
    *quantization = *weights->type.quantization;
    for (int axis = 0; axis < weights->type.shape.rank && quantization->scale->type.shape.rank; axis++)
        if (order[axis] == weights->type.quantization->axis)
            quantization->axis = axis;
    return quantized_as(step->graph, moved, quantization);
}

static Node *lower_depthwise(Step *step)
{
    enum { STRIDES = 1, ACTIVATION = 4, DILATIONS };
    Node *x = step_input(step, 0);
    require_rank(step, x, 4);
    require_rank(step, step_input(step, 1), 4);
    Node *weights = outputs_first(step, step_input(step, 1), (int[]){3, 1, 2, 0});
    Dot dot = planar_dot(step, x, weights, STRIDES, DILATIONS);
    return weighted_sum(step, x, weights, step_optional_input(step, 2), dot, ACTIVATION);
}

static Node *lower_fully_connected(Step *step)
{
    enum { ACTIVATION, WEIGHTS_FORMAT, KEEP_AXES };
    Node *x = step_input(step, 0);
    Node *weights = step_input(step, 1);
    require_rank(step, weights, 2);
    if (flat_byte(step->options, WEIGHTS_FORMAT))
        refuse(step->job, "shuffled weights are not supported; convert the model with the default format");
    int64_t depth = shape_channels(weights->type.shape);
    if (!flat_byte(step->options, KEEP_AXES)) {
        Node *rows =
            build_reshape(step->graph, x, SHAPE(shape_count(x->type.shape) / max64(depth, 1), depth));
        x = quantized_as(step->graph, rows, x->type.quantization);
    }
    return weighted_sum(step, x, weights, step_optional_input(step, 2), (Dot){.groups = 1}, ACTIVATION);
}

const Builtin tflite_dot_builtins[] = {
    {"CONV_2D", lower_conv, 0},
    {"DEPTHWISE_CONV_2D", lower_depthwise, 0},
    {"FULLY_CONNECTED", lower_fully_connected, 0},
    {0},
};
