/* No accumulator wraps: it moves to 64 bits, with the arithmetic that follows it, or the model is refused. */
#include "ir/build.h"
#include "ir/interval_math.h"
#include "ir/intervals.h"
#include "ir/learned.h"
#include "ir/sums.h"
#include "passes/constants.h"
#include "passes/widths.h"
#include "support/table.h"

#include <inttypes.h>
#include <math.h>

/* Whether the values came from a narrower type than `element`. */
static bool was_narrower(const Node *node, Element element)
{
    for (int step = 0; element_bits(node->type.element) >= element_bits(element); step++) {
        bool moves = node->op == OP_VIEW || node->op == OP_PAD || node->op == OP_GATHER;
        bool shifts = node->op == OP_MAP && node_is_sum(node) && node->inputs[1]->is_constant;
        if (step == MAX_NESTING)
            return false;
        if (!moves && !shifts && !node_is_widening(node))
            return false;
        node = node->inputs[0];
    }
    return true;
}

/* A sum of i32 values in i32 is the source model's own arithmetic, which wraps by definition, as a lone add
 * does. An accumulator is a sum of narrower values, a constant multiple of one, or such sums added to a bias
 * or to each other. */
static bool is_accumulator(Node *node, int steps)
{
    Element element = node->type.element;
    if (!steps || !is_integer(element))
        return false;
    if (node->op != OP_MAP)
        return node_is_sum(node) && (element_bits(element) < 32 || was_narrower(node->inputs[0], element) ||
                                     is_accumulator(node_behind_views(node->inputs[0]), steps - 1));
    if (node->input_count != 2)
        return false;
    if (node->inputs[0]->is_constant == node->inputs[1]->is_constant)
        return node_is_sum(node) && is_accumulator(node_behind_views(node->inputs[0]), steps / 2) &&
               is_accumulator(node_behind_views(node->inputs[1]), steps / 2);
    Node *x = node_behind_views(node->inputs[node->inputs[0]->is_constant]);
    if (node_is_sum(node))
        return is_accumulator(x, steps - 1);
    return node_is_map(node, FN_MUL) && was_narrower(x, element);
}

static bool could_overflow(Node *node)
{
    Element element = node->type.element;
    if (!is_accumulator(node, MAX_NESTING))
        return false;
    Interval wrapped = node_interval(node);
    bool is_clearly_inside = node->op != OP_MAP && !node->is_constant && wrapped.low > element_min(element);
    return !is_clearly_inside && !interval_fits(sum_bounds(node).hull, element);
}

/* Bytes less their zero points count as such in a wider type too. */
static double magnitude_of_any(const Node *operand, bool has_zero)
{
    Element element = operand->type.element;
    Interval whole = element_interval(element);
    if (element_bits(element) > 8 &&
        interval_within(node_interval(operand), (Interval){-UINT8_MAX, UINT8_MAX}))
        return UINT8_MAX;
    return has_zero ? (double)whole.high - (double)whole.low : fmax(-(double)whole.low, (double)whole.high);
}

/* With other weights and another zero point, and a bias that takes up to half of its type's range. */
static bool could_ever_overflow(Node *node)
{
    int bits = element_bits(node->type.element);
    if (node->op != OP_DOT || node->is_constant || bits == 64 || !is_accumulator(node, MAX_NESTING))
        return false;
    Shape weights = node->inputs[1]->type.shape;
    double terms = (double)shape_product(weights, node->dot.batch_rank + 1, weights.rank);
    return terms * magnitude_of_any(node->inputs[0], true) * magnitude_of_any(node->inputs[1], false) >=
           ldexp(1, bits - 2);
}

static _Noreturn void refuse_overflow(Job *job, const Layer *layer, Interval sums, Element element)
{
    const char *place = *layer->name ? format(job, "in the layer '%s', a", layer->name) : "a";
    if (interval_is_unbounded(sums))
        refuse(job, "%s sum could overflow 64 bits; use narrower inputs or smaller weights", place);
    refuse(job,
           "%s sum can reach %" PRId64
           ", which needs %d bits, but it is used as %s; sum into i64, rescale the "
           "sum before it is used, or use narrower inputs or smaller weights",
           place, sums.high >= ~sums.low ? sums.high : sums.low, interval_signed_bits(sums),
           element_name(job, element));
}

/* A widened value reaches its users through a cast back to its old type: a stopgap. Users that can take 64
 * bits skip it, and one that is left at the end must lose nothing. */
typedef struct Widening {
    NodeList stopgaps;
    Table is_stopgap;
    bool constants_only;
    bool is_for_any_weights;
} Widening;

static Node *build_stopgap(Graph *graph, Node *wide, const Node *like, Widening *widening)
{
    Node **key = NEW(graph->job, Node *);
    *key = build_cast(graph, wide, like->type.element);
    infer_node_intervals(*key);
    if (widening->is_for_any_weights || !interval_fits(node_interval(wide), like->type.element))
        table_set_bytes(graph->job, &widening->is_stopgap, (const void *)key, sizeof(Node *), *key);
    PUSH(graph->job, widening->stopgaps, *key);
    return *key;
}

static Node *wide_value(const Widening *widening, Node *node)
{
    return table_get_bytes(&widening->is_stopgap, (const void *)&node, sizeof(Node *)) ? node->inputs[0]
                                                                                       : NULL;
}

static bool takes_any_integer(const Node *node)
{
    return node_is_map(node, FN_RESCALE) || node_is_map(node, FN_DEQUANTIZE) || node_is_map(node, FN_CAST);
}

static bool follows_into_64_bits(const Node *node)
{
    static const bool follows[FUNCTION_COUNT] = {
        [FN_ADD] = true,   [FN_SUB] = true,  [FN_MUL] = true,        [FN_DIV] = true,
        [FN_MIN] = true,   [FN_MAX] = true,  [FN_NEG] = true,        [FN_ABS] = true,
        [FN_EQUAL] = true, [FN_LESS] = true, [FN_LESS_EQUAL] = true, [FN_SHIFT_RIGHT] = true};
    if (node->op == OP_WINDOW || node->op == OP_REDUCE)
        return (node->op == OP_WINDOW ? node->window.reduction : node->reduce.reduction) == REDUCE_SUM;
    return node->op == OP_VIEW || node->op == OP_DOT || (node->op == OP_MAP && follows[node->map.function]);
}

static Node *widen_node(Graph *graph, Node *node, void *argument)
{
    Widening *widening = argument;
    if (widening->stopgaps.count && node->op != OP_CONST)
        node->value = NULL; /* it may have been computed from a sum that wrapped */
    bool reads_wide = false;
    for (int k = 0; k < node->input_count; k++)
        reads_wide = reads_wide || wide_value(widening, node->inputs[k]);
    bool is_concerned = reads_wide ? takes_any_integer(node) || follows_into_64_bits(node)
                                   : (node->is_constant || !widening->constants_only) && could_overflow(node);
    bool must_follow_types = !reads_wide && widening->is_for_any_weights && could_ever_overflow(node);
    if (!is_concerned && !must_follow_types)
        return node;
    if (widening->is_for_any_weights && !reads_wide && !must_follow_types && node->op == OP_DOT &&
        !node->is_constant && node->type.element == I32)
        refuse(graph->job,
               "in the layer '%s', a bias past 2^30 makes the sum need 64 bits, and code that is updatable "
               "has 32; use a smaller bias, or --weights-file",
               node->layer->name);
    if (!reads_wide && element_bits(node->type.element) == 64)
        refuse_overflow(graph->job, node->layer, UNBOUNDED, I64);
    Node *operands[MAX_OPERANDS];
    for (int k = 0; k < node->input_count; k++) {
        Node *wide = wide_value(widening, node->inputs[k]);
        bool keeps_type = takes_any_integer(node) || (node->op == OP_DOT ? k < 2 : node->op != OP_MAP);
        operands[k] = wide ? wide : keeps_type ? node->inputs[k] : build_cast(graph, node->inputs[k], I64);
        if (!wide && operands[k] != node->inputs[k])
            infer_node_intervals(operands[k]);
    }
    if (takes_any_integer(node) || !is_integer(node->type.element)) {
        Node *result = build_like(graph, node, operands);
        result->type.quantization = node->type.quantization;
        infer_node_intervals(result);
        return result;
    }
    Node prototype = *node;
    prototype.type.element = I64;
    Node *wide = build_like(graph, &prototype, operands);
    infer_node_intervals(wide);
    return node->type.element == I64 ? wide : build_stopgap(graph, wide, node, widening);
}

static void widen_graph(Graph *graph, void *widening)
{
    graph_rewrite(graph, widen_node, widening);
}

typedef struct ModelWidening {
    Graph *model;
    Widening widening;
} ModelWidening;

static void widen_until_proven(void *argument)
{
    Graph *model = ((ModelWidening *)argument)->model;
    Widening widening = ((ModelWidening *)argument)->widening;
    infer_intervals(model);
    for (int known = -1; known < widening.stopgaps.count;) { /* wider sums can make later ones overflow */
        known = widening.stopgaps.count;
        graph_visit_nested(model, widen_graph, &widening);
        if (known < widening.stopgaps.count)
            infer_intervals(model);
    }
    for (int i = 0; i < widening.stopgaps.count; i++) {
        const Node *stopgap = widening.stopgaps.items[i];
        Interval sums = node_interval(stopgap->inputs[0]);
        if (stopgap->use_count && !interval_fits(sums, stopgap->type.element))
            refuse_overflow(model->job, stopgap->layer, sums, stopgap->type.element);
    }
}

static void widen_model(Graph *model, bool constants_only)
{
    Widening widening = {.constants_only = constants_only,
                         .is_for_any_weights = graph_is_updatable(model) && !constants_only};
    with_nothing_learned(model->job, widen_until_proven, &(ModelWidening){model, widening});
    if (graph_is_updatable(model)) /* later passes may not use what was proven of these weights */
        infer_intervals(model);
}

void widen_sums(Graph *model)
{
    widen_model(model, false);
}

/* Only what the sums read is computed. Other constants, such as masks, may be large until they are folded. */
static void note_overflowing_constant(Graph *graph, void *found)
{
    bool *is_summed = NEW_ARRAY(graph->job, bool, graph->nodes.count);
    for (int id = graph->nodes.count - 1; id >= 0; id--) {
        const Node *node = graph->nodes.items[id];
        for (int k = 0; node->is_constant && (is_summed[id] || node_is_sum(node)) && k < node->input_count;
             k++)
            is_summed[node->inputs[k]->id] = true;
    }
    for (int id = 0; id < graph->nodes.count; id++) {
        Node *node = graph->nodes.items[id];
        if (node->is_constant && node_is_sum(node) && could_overflow(node))
            *(bool *)found = true;
        if (*(bool *)found)
            return;
        if (is_summed[id])
            infer_node_intervals(node);
    }
}

static void note_constant_sum(Graph *graph, void *found)
{
    for (int id = 0; id < graph->nodes.count; id++) {
        const Node *node = graph->nodes.items[id];
        *(bool *)found |= node->is_constant && node->op != OP_MAP && node_is_sum(node);
    }
}

void widen_constant_sums(Graph *model)
{
    bool found = false;
    graph_visit_nested(model, note_constant_sum, &found);
    bool overflows = false;
    if (found)
        graph_visit_nested(model, note_overflowing_constant, &overflows);
    if (overflows)
        widen_model(model, true);
}
