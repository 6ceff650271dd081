/* Reorders float products so that they take fewer multiplies. */
#include "passes/passes.h"

#include "ir/build.h"
#include "ir/interpret.h"
#include "ir/learned.h"
#include "ir/view.h"
#include "passes/cancellation.h"
#include "passes/constants.h"
#include "passes/layout/dots.h"

static bool is_plain_product(const Node *node)
{
    return node->op == OP_DOT && node->dot.groups == 1 && !node->dot.compression &&
           node->inputs[1]->type.element == F32 && dot_has_plain_constants(node);
}

/* Two dots with nothing between them are one, if the second is pointwise. */
static Node *join_dots(Graph *graph, Node *second)
{
    Node *first = second->inputs[0];
    if (!is_plain_product(second) || !dot_is_pointwise(second) || !is_plain_product(first) ||
        first->use_count > 1 || graph_is_updatable(graph) || dot_may_cancel_exactly(first))
        return second;
    Shape kernel = first->inputs[1]->type.shape;
    int64_t middle = kernel.dims[0];
    int64_t terms = shape_count(kernel) / middle;
    int64_t outputs = kernel.dims[0] = shape_channels(second->type.shape);
    if (outputs * terms > middle * (terms + outputs) || outputs * terms > MAX_FOLDING_STEPS / 8 / middle)
        return second;
    Node *matrix = build_reshape(graph, second->inputs[1], SHAPE(outputs, middle));
    Node *columns =
        build_move_axis(graph, build_reshape(graph, first->inputs[1], SHAPE(middle, terms)), 0, 1);
    Node *weights = build_dot(graph, matrix, columns, NULL, (Dot){.groups = 1}, NO_ELEMENT);
    Node *bias = dot_bias(second);
    if (dot_bias(first))
        bias = build_dot(graph, dot_bias(first), matrix, bias, (Dot){.groups = 1}, NO_ELEMENT);
    if (!tensor_is_finite(node_value(weights)))
        return second;
    return build_dot_like(graph, first, first->inputs[0], build_reshape(graph, weights, kernel), bias);
}

/* A factor per row, such as a softmax ends with, is applied to the product if that has fewer columns. */
static Node *scale_rows_afterward(Graph *graph, Node *node)
{
    Node *input = node->inputs[0];
    Node *x = node_is_reshape(input) && input->use_count == 1 ? input->inputs[0] : input;
    if ((!node_is_map(x, FN_MUL) && !node_is_map(x, FN_DIV)) || x->use_count > 1 || x->type.element != F32 ||
        dot_bias(node) || !dot_is_pointwise(node) ||
        shape_channels(input->type.shape) != shape_channels(x->type.shape) ||
        shape_channels(node->type.shape) >= shape_channels(x->type.shape))
        return node;
    Node *rows = x->inputs[0];
    Node *factors = x->inputs[1];
    if (!node_is_map(rows, FN_EXP) || shape_channels(factors->type.shape) != 1 ||
        !shape_equal(rows->type.shape, x->type.shape))
        return node;
    if (x != input) {
        Shape each[] = {x->type.shape, input->type.shape};
        for (int i = 0; i < COUNT_OF(each); i++)
            each[i].dims[each[i].rank - 1] = 1;
        factors = build_reshape(graph, build_broadcast(graph, factors, each[0]), each[1]);
        rows = build_reshape(graph, rows, input->type.shape);
    }
    return build_binary(graph, x->map.function, build_dot_like(graph, node, rows, node->inputs[1], NULL),
                        factors);
}

static Node *reorder_product(Graph *graph, Node *node, void *options)
{
    if (node->op != OP_DOT || node->is_constant)
        return node;
    Node *joined = join_dots(graph, node);
    return joined != node || ((const PassOptions *)options)->keeps_softmaxes
               ? joined
               : scale_rows_afterward(graph, node);
}

void reorder_products(Graph *graph, const PassOptions *options)
{
    graph_rewrite(graph, reorder_product, (void *)options);
}
