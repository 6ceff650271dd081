/* A bias is the same as a column of weights against a column of ones, under a tap that padding never reaches.
 */
#include "ir/borders.h"
#include "ir/build.h"
#include "ir/interpret.h"
#include "ir/interval_math.h"
#include "passes/bias.h"
#include "passes/constants.h"
#include "passes/passes.h"

static bool is_plain_full_dot(const Node *node)
{
    return node->op == OP_DOT && !node->is_constant && node->dot.groups == 1 && dot_has_plain_constants(node);
}

/* -1 if there is none. */
static int64_t tap_always_inside(const Node *dot)
{
    const TapUse *uses = dot_tap_uses(dot);
    for (int64_t tap = 0; tap < geometry_tap_count(&dot->dot.geometry); tap++)
        if (uses[tap] == TAP_ALWAYS)
            return tap;
    return -1;
}

static bool holds_exactly(Job *job, const Tensor *values, Element element)
{
    const Tensor *converted = tensor_converted(job, values, element);
    for (int64_t i = 0; i < tensor_count(values); i++)
        if (tensor_real(converted, i) != tensor_real(values, i))
            return false;
    return true;
}

/* NULL if the bias or the code for 1 does not fit. */
static Node *build_dot_with_column(Graph *graph, const Node *dot)
{
    if (!is_plain_full_dot(dot) || dot->input_count != 3)
        return NULL;
    Node *x = dot->inputs[0];
    Node *weights = dot->inputs[1];
    const Tensor *bias = node_value(dot->inputs[2]);
    int64_t one = dot->dot.input_zero + 1;
    int64_t tap = tap_always_inside(dot);
    if (tap < 0 || !holds_exactly(graph->job, bias, weights->type.element) ||
        !(is_float(x->type.element) || interval_fits(interval_of(one), x->type.element)))
        return NULL;

    Shape shape = weights->type.shape;
    shape.dims[shape.rank - 1] = 1;
    Tensor *column = tensor_new(graph->job, weights->type.element, shape);
    for (int64_t row = 0; row < tensor_count(bias); row++)
        tensor_set(column, row * geometry_tap_count(&dot->dot.geometry) + tap, tensor_get(bias, row));
    Node *wider = build_concat(graph, (Node *[]){weights, build_const(graph, column)}, 2, shape.rank - 1);

    shape = x->type.shape;
    shape.dims[shape.rank - 1] = 1;
    Node *ones = build_broadcast(graph, build_integer(graph, x->type.element, one), shape);
    return build_dot_like(graph, dot, build_concat(graph, (Node *[]){x, ones}, 2, shape.rank - 1),
                          build_const(graph, node_value(wider)), NULL);
}

static Node *move_bias(Graph *graph, Node *node, void *unused)
{
    (void)unused;
    ChannelMap match;
    bool is_added_after = match_channel_map(node, &match);
    const Node *dot = is_added_after ? build_biased_dot(graph, &match) : node;
    Node *moved = dot ? build_dot_with_column(graph, dot) : NULL;
    return !moved ? node : is_added_after ? build_in_place_of(graph, &match, moved) : moved;
}

void bias_to_column(Graph *graph, const PassOptions *options)
{
    (void)options;
    graph_rewrite(graph, move_bias, NULL);
}

/* The one value of the last channels of `x`, if a join or a pad puts it there; `rest` is then the others. */
static bool split_constant_channels(Graph *graph, Node *x, Node **rest, Scalar *value)
{
    int last = x->type.shape.rank - 1;
    Node *constant = NULL;
    if (x->op == OP_CONCAT && x->concat_axis == last && x->input_count > 1)
        constant = node_behind_views(x->inputs[x->input_count - 1]);
    else if (x->op == OP_PAD && !x->pad.before[last] &&
             shape_product(x->type.shape, 0, last) == shape_product(x->inputs[0]->type.shape, 0, last))
        constant = x->inputs[1];
    if (!constant || !constant->is_constant || !tensor_is_uniform(node_value(constant)))
        return false;
    *value = tensor_get(node_value(constant), 0);
    *rest = x->op == OP_PAD || x->input_count == 2 ? x->inputs[0]
                                                   : build_concat(graph, x->inputs, x->input_count - 1, last);
    return shape_count((*rest)->type.shape) && !shape_equal((*rest)->type.shape, x->type.shape);
}

/* The bias with the weights from `first_column` on; NULL if their share varies at the borders, or overflows.
 */
static Tensor *bias_with_columns(Job *job, const Node *dot, int64_t first_column, Scalar value)
{
    const Tensor *weights = node_value(dot->inputs[1]);
    const TapUse *uses = dot_tap_uses(dot);
    int64_t taps = geometry_tap_count(&dot->dot.geometry);
    int64_t depth = shape_channels(weights->type.shape);
    bool is_real = is_float(dot->type.element);
    Interval steps = interval_subtract(interval_of(value.integer), interval_of(dot->dot.input_zero));
    Tensor *bias = copy_of_bias(job, dot);
    for (int64_t row = 0; row < tensor_count(bias); row++) {
        Scalar sum = tensor_get(bias, row);
        for (int64_t i = 0; i < taps * depth; i++) {
            Scalar weight = tensor_get(weights, row * taps * depth + i);
            if (i % depth < first_column || uses[i / depth] == TAP_NEVER)
                continue;
            Interval total = interval_add(interval_of(sum.integer), interval_scale(steps, weight.integer));
            Scalar next = is_real ? (Scalar){.real = sum.real + value.real * weight.real}
                                  : (Scalar){.integer = total.low};
            bool changes = is_real ? value.real * weight.real != 0 : next.integer != sum.integer;
            if ((changes && uses[i / depth] == TAP_SOMETIMES) ||
                !(is_real || interval_fits(total, dot->type.element)))
                return NULL;
            sum = next;
        }
        tensor_set(bias, row, sum);
    }
    return tensor_is_finite(bias) ? bias : NULL;
}

static Node *move_column(Graph *graph, Node *node, void *unused)
{
    (void)unused;
    Node *rest;
    Scalar value;
    if (!is_plain_full_dot(node) || !split_constant_channels(graph, node->inputs[0], &rest, &value))
        return node;
    int64_t depth = shape_channels(rest->type.shape);
    const Tensor *bias = bias_with_columns(graph->job, node, depth, value);
    if (!bias)
        return node;
    Node *weights = build_const(graph, node_value(build_slice(graph, node->inputs[1], -1, 0, depth, 1)));
    return build_dot_like(graph, node, rest, weights, build_const(graph, bias));
}

void column_to_bias(Graph *graph, const PassOptions *options)
{
    (void)options;
    graph_rewrite(graph, move_column, NULL);
}
