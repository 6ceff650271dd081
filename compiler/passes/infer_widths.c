/* Puts the intervals to use: narrower arithmetic, fewer clamps, and no work for what is known. */
#include "ir/build.h"
#include "ir/interpret.h"
#include "ir/interval_math.h"
#include "ir/intervals.h"
#include "ir/learned.h"
#include "ir/sums.h"
#include "passes/constants.h"
#include "passes/passes.h"
#include "passes/widths.h"

typedef Node *Rule(Graph *graph, Node *node); /* NULL where it does not apply */

static int64_t channel_count(const Node *node)
{
    int64_t count = 1;
    for (int k = 0; k < node->input_count; k++)
        count = max64(count, node->inputs[k]->interval_count);
    return count;
}

static Node *replace_known(Graph *graph, Node *node)
{
    for (int64_t channel = 0; channel < node->interval_count; channel++)
        if (!interval_is_point(node->intervals[channel]))
            return NULL;
    Tensor *values = tensor_new(graph->job, node->type.element,
                                node->interval_count == 1 ? SCALAR_SHAPE : SHAPE(node->interval_count));
    for (int64_t channel = 0; channel < node->interval_count; channel++)
        tensor_set_integer(values, channel, node->intervals[channel].low);
    return build_shaped_like(graph, build_const(graph, values), node);
}

static bool is_never_above(const Node *node, const Node *a, const Node *b)
{
    for (int64_t channel = 0, count = channel_count(node); channel < count; channel++)
        if (node_channel_interval(a, channel).high > node_channel_interval(b, channel).low)
            return false;
    return true;
}

static Node *drop_idle_bound(Graph *graph, Node *node)
{
    if (node->op != OP_MAP || node->type.element == U64)
        return NULL;
    if (node_is_map(node, FN_ABS) && node_interval(node->inputs[0]).low >= 0)
        return node->inputs[0];
    for (int k = 0; k < 2 && (node_is_map(node, FN_MIN) || node_is_map(node, FN_MAX)); k++)
        if (is_never_above(node, node->inputs[k], node->inputs[!k]))
            return build_shaped_like(graph, node->inputs[node_is_map(node, FN_MIN) ? k : !k], node);
    return NULL;
}

/* A bound that is never passed moves out to the type's own. */
static Node *open_idle_range(Graph *graph, Node *node)
{
    if (!node_is_map(node, FN_RESCALE) || has_learned_range(node))
        return NULL;
    Interval reach = map_unlimited_interval(node, 0);
    for (int64_t channel = 1, count = channel_count(node); channel < count; channel++)
        reach = interval_hull(reach, map_unlimited_interval(node, channel));
    Node opened = *node;
    opened.map.low = reach.low >= node->map.low ? element_min(node->type.element) : node->map.low;
    opened.map.high = reach.high <= node->map.high ? element_max(node->type.element) : node->map.high;
    bool changed = opened.map.low != node->map.low || opened.map.high != node->map.high;
    return changed ? build_like(graph, &opened, node->inputs) : NULL;
}

/* The narrowest node with the same values, behind casts between integers. */
static Node *behind_casts(Node *node)
{
    while (node_is_map(node, FN_CAST) && is_integer(node->type.element) &&
           is_integer(node->inputs[0]->type.element) && node->inputs[0]->type.element != U64 &&
           element_bits(node->inputs[0]->type.element) < element_bits(node->type.element) &&
           interval_fits(node_interval(node->inputs[0]), node->type.element))
        node = node->inputs[0];
    return node;
}

static bool fits_32_bits(const Node *node)
{
    return interval_fits(node_interval(node), I32);
}

/* `node` as i32, if that takes no work at run time, or less than it did. */
static Node *as_32_bits(Graph *graph, Node *node)
{
    Node *source = behind_casts(node);
    bool is_cheap = node->is_constant || element_bits(source->type.element) <= 32;
    return is_cheap && fits_32_bits(node) ? build_cast(graph, source, I32) : NULL;
}

static Node *narrow_sum(Graph *graph, Node *node)
{
    if (node->op == OP_MAP || !node_is_sum(node) || node->type.element != I64 || !fits_32_bits(node))
        return NULL;
    Node *operands[3] = {0};
    for (int k = 0; k < node->input_count; k++)
        operands[k] = k == 2 ? as_32_bits(graph, node->inputs[k]) : behind_casts(node->inputs[k]);
    Element terms = operands[0]->type.element;
    if (!operands[node->input_count - 1] || (terms != I32 && element_bits(terms) >= 32))
        return NULL;
    Node narrow = *node;
    narrow.type.element = I32;
    return build_cast(graph, build_like(graph, &narrow, operands), I64);
}

static Node *narrow_map(Graph *graph, Node *node)
{
    if (node->op != OP_MAP || node->type.element != I64 || !fits_32_bits(node))
        return NULL;
    Function function = node->map.function;
    if (function_info[function].signature != TAKES_NUMBERS && function != FN_SHIFT_RIGHT)
        return NULL;
    Node *operands[MAX_OPERANDS];
    for (int k = 0; k < node->input_count; k++)
        if (!(operands[k] = as_32_bits(graph, node->inputs[k])))
            return NULL;
    return build_cast(graph, build_like(graph, node, operands), I64);
}

/* A dot that cannot overflow reads x - c as x, with a larger zero point. */
static Node *absorb_offset(Graph *graph, Node *node)
{
    Node *x = node->op == OP_DOT ? behind_casts(node->inputs[0]) : node;
    if (x == node || x->op != OP_MAP || !node_is_sum(x) || !x->inputs[1]->is_constant ||
        !type_equal(x->type, x->inputs[0]->type) || !interval_is_point(node_interval(x->inputs[1])) ||
        !interval_fits(sum_bounds(x).hull, x->type.element) ||
        !interval_fits(sum_bounds(node).hull, node->type.element))
        return NULL;
    Interval offset = interval_scale(node_interval(x->inputs[1]), node_is_map(x, FN_SUB) ? 1 : -1);
    Interval zero = interval_add(interval_of(node->dot.input_zero), offset);
    Node *codes = behind_casts(x->inputs[0]);
    if (!interval_within(zero, element_interval(codes->type.element)) ||
        element_bits(codes->type.element) > 16)
        return NULL;
    Dot dot = node->dot;
    dot.input_zero = zero.low;
    return build_dot(graph, codes, node->inputs[1], dot_bias(node), dot, node->type.element);
}

static Node *skip_casts(Graph *graph, Node *node)
{
    bool takes_any_integer = node_is_map(node, FN_RESCALE) || node_is_map(node, FN_DEQUANTIZE) ||
                             (node_is_map(node, FN_CAST) && is_integer(node->type.element)) ||
                             (node->op == OP_DOT && is_integer(node->type.element));
    if (!takes_any_integer || behind_casts(node->inputs[0]) == node->inputs[0])
        return NULL;
    Node *operands[MAX_OPERANDS] = {behind_casts(node->inputs[0])};
    for (int k = 1; k < node->input_count; k++)
        operands[k] = node->inputs[k];
    return node_is_map(node, FN_CAST) ? build_cast(graph, operands[0], node->type.element)
                                      : build_like(graph, node, operands);
}

static Node *use_intervals(Graph *graph, Node *node, void *unused)
{
    (void)unused;
    static Rule *const rules[] = {replace_known, drop_idle_bound, absorb_offset,  narrow_sum,
                                  narrow_map,    skip_casts,      open_idle_range};
    if (op_is_leaf(node->op) || node->is_constant || !shape_count(node->type.shape))
        return node;
    int first_new = graph->nodes.count;
    int known = first_new;
    Node *result = node;
    for (int i = 0; i < COUNT_OF(rules) && !op_is_leaf(result->op) && !result->is_constant; i++) {
        Node *better = result->interval_count || rules[i] == skip_casts ? rules[i](graph, result) : NULL;
        for (; known < graph->nodes.count; known++)
            infer_node_intervals(graph->nodes.items[known]);
        if (better && known > first_new && better == graph->nodes.items[graph->nodes.count - 1])
            better->type.quantization = node->type.quantization;
        result = better ? better : result;
    }
    return result;
}

static void narrow_graph(Graph *graph, void *unused)
{
    (void)unused;
    graph_rewrite(graph, use_intervals, NULL);
    if (!graph_is_updatable(graph))
        prune_channels(graph);
}

void infer_widths(Graph *graph, const PassOptions *options)
{
    (void)options;
    widen_sums(graph);
    graph_visit_nested(graph, narrow_graph, NULL);
}
