/* Applies --dtype, and then removes the casts that only promote: the constant takes the tensor's type
 * instead. */
#include "ir/build.h"
#include "ir/interpret.h"
#include "passes/constants.h"
#include "passes/passes.h"
#include "passes/types.h"

/* `node` in a narrower float type with no cast at run time, if that loses nothing. */
static Node *narrow_operand(Graph *graph, Node *node, Element element)
{
    if (!is_float(node->type.element))
        return node;
    if (node_is_widening(node) && node->inputs[0]->type.element == element)
        return node->inputs[0];
    const Tensor *value = node_is_broadcast(node) ? NULL : plain_constant(node);
    if (!value || !tensor_survives(value, element))
        return NULL;
    return build_const(graph, tensor_converted(graph->job, value, element));
}

/* One step on widened operands, rounded back, is that step in the narrow type: half types compute in f32. */
static Node *demote(Graph *graph, const Node *cast)
{
    const Node *step = cast->inputs[0];
    Element element = cast->type.element;
    bool is_one_step = step->op == OP_VIEW || step->op == OP_DOT || step->op == OP_PAD ||
                       step->op == OP_CONCAT ||
                       (step->op == OP_MAP && function_info[step->map.function].signature != TAKES_MIXED);
    if (!is_one_step || step->use_count > 1 || step->type.element != F32 || element_bits(element) != 16 ||
        !is_float(element))
        return NULL;
    Node **operands = NEW_ARRAY(graph->job, Node *, step->input_count);
    for (int k = 0; k < step->input_count; k++) {
        Node *operand = step->inputs[k];
        operands[k] = operand->type.element == element ? operand : narrow_operand(graph, operand, element);
        if (!operands[k])
            return NULL;
    }
    Node prototype = *step;
    prototype.type.element = element;
    return build_like(graph, &prototype, operands);
}

/* A dot of half types can give f32 by itself, so its weights need not be widened. */
static Node *narrow_dot(Graph *graph, Node *dot)
{
    Node *x = dot->inputs[0];
    if (dot->type.element != F32 || !node_is_widening(x) || !is_float(x->inputs[0]->type.element))
        return dot;
    Node *weights = narrow_operand(graph, dot->inputs[1], x->inputs[0]->type.element);
    return weights ? build_dot_like(graph, dot, x->inputs[0], weights, dot_bias(dot)) : dot;
}

static Node *remove_cast(Graph *graph, Node *node, void *argument)
{
    const PassOptions *options = argument;
    if (node->op == OP_DOT && !node->is_constant && !options->dtype)
        return narrow_dot(graph, node);
    if (!node_is_map(node, FN_CAST))
        return node;
    Node *x = node->inputs[0];
    if (x->type.element == node->type.element)
        return x;
    if (node->is_constant)
        return node_is_broadcast(x) || is_quantized_constant(x) ? node : build_const(graph, node_value(node));
    if (node_is_widening(x) && x->inputs[0]->type.element == node->type.element)
        return x->inputs[0];
    Node *demoted = demote(graph, node);
    return demoted ? demoted : node;
}

static void remove_casts(Graph *graph, void *options)
{
    graph_rewrite(graph, remove_cast, options);
}

void propagate_types(Graph *graph, const PassOptions *options)
{
    convert_floats(graph, options->dtype);
    graph_visit_nested(graph, remove_casts, (void *)options);
}
