#include "ir/sums.h"

#include "ir/borders.h"
#include "ir/interpret.h"
#include "ir/interval_math.h"
#include "ir/intervals.h"
#include "ir/learned.h"

bool node_is_sum(const Node *node)
{
    return is_integer(node->type.element) &&
           (node->op == OP_DOT || node_is_map(node, FN_ADD) || node_is_map(node, FN_SUB) ||
            (node->op == OP_WINDOW && node->window.reduction == REDUCE_SUM) ||
            (node->op == OP_REDUCE && node->reduce.reduction == REDUCE_SUM));
}

bool node_is_add_of_terms(const Node *node)
{
    if (node->op != OP_MAP || !node_is_sum(node) || node->is_constant)
        return false;
    bool first = node->inputs[0]->is_constant;
    return !node->inputs[!first]->is_constant || node_is_map(node->inputs[first], FN_MUL);
}

static Interval operand_interval(const Node *operand, int64_t channel)
{
    Interval interval = node_channel_interval(operand, channel);
    return operand->type.element == U64 && interval.high == INT64_MAX ? UNBOUNDED : interval;
}

static SumBounds new_bounds(const Node *node, int64_t count)
{
    SumBounds bounds = {.channels = NEW_ARRAY(node->graph->job, Interval, count), .count = count};
    bounds.hull = (Interval){INT64_MAX, INT64_MIN};
    for (int64_t i = 0; i < count; i++)
        bounds.channels[i] = bounds.hull;
    return bounds;
}

/* Records what the output at `index` can be. */
static void include(SumBounds *bounds, int64_t channel, int64_t index, Interval sum)
{
    Interval *slot = &bounds->channels[bounds->count == 1 ? 0 : channel];
    *slot = interval_hull(*slot, sum);
    bounds->lowest_at = sum.low < bounds->hull.low ? index : bounds->lowest_at;
    bounds->highest_at = sum.high > bounds->hull.high ? index : bounds->highest_at;
    bounds->hull = interval_hull(bounds->hull, sum);
}

/* The sum over the input channels under one tap. This loop is most of the analysis' time. */
static Interval tap_sum(const Tensor *weights, int64_t start, const Interval *inputs, int64_t depth,
                        bool cannot_overflow)
{
    Interval sum = {0};
    if (cannot_overflow && weights->type.element == I8) {
        const int8_t *row = (const int8_t *)weights->data + start;
        for (int64_t i = 0; i < depth; i++) {
            int64_t swap = (inputs[i].high - inputs[i].low) & -(int64_t)(row[i] < 0);
            sum.low += row[i] * (inputs[i].low + swap);
            sum.high += row[i] * (inputs[i].high - swap);
        }
        return sum;
    }
    for (int64_t i = 0; i < depth; i++)
        sum = interval_add(sum, interval_scale(inputs[i], tensor_integer(weights, start + i)));
    return sum;
}

typedef struct DotProof {
    const Node *node;
    BorderList borders;
    int64_t taps;
    bool *inside;   /* [border, tap] */
    Interval *sums; /* of the current row, per tap */
} DotProof;

static DotProof start_dot_proof(const Node *node)
{
    Job *job = node->graph->job;
    DotProof proof = {node, node_borders(node), geometry_tap_count(&node->dot.geometry), NULL, NULL};
    proof.inside = NEW_ARRAY(job, bool, proof.borders.count *proof.taps);
    proof.sums = NEW_ARRAY(job, Interval, proof.taps);
    for (int64_t i = 0; i < proof.borders.count * proof.taps; i++)
        proof.inside[i] =
            border_has_tap(&proof.borders.items[i / proof.taps], &node->dot.geometry, i % proof.taps);
    return proof;
}

static void include_row(SumBounds *bounds, const DotProof *proof, int64_t row)
{
    const Node *node = proof->node;
    Shape shape = node->type.shape;
    int64_t outputs = shape_channels(shape);
    int64_t output = row % outputs;
    int64_t index = row / outputs * shape_product(shape, node->dot.batch_rank, shape.rank) + output;
    Interval bias = dot_bias(node) ? operand_interval(dot_bias(node), output) : interval_of(0);
    for (int i = 0; i < proof->borders.count; i++) {
        Interval sum = bias;
        for (int64_t tap = 0; tap < proof->taps; tap++)
            if (proof->inside[i * proof->taps + tap])
                sum = interval_add(sum, proof->sums[tap]);
        include(bounds, output, index + proof->borders.items[i].pixel * outputs, sum);
    }
    if (proof->borders.count)
        return;
    for (int64_t tap = 0; tap < proof->taps; tap++)
        bias = interval_add(bias, interval_hull(proof->sums[tap], interval_of(0)));
    include(bounds, output, index, bias);
}

static SumBounds constant_dot_bounds(const Node *node, const Tensor *weights)
{
    int64_t channels = shape_channels(node->inputs[0]->type.shape);
    int64_t depth = shape_channels(weights->type.shape);
    int64_t outputs = shape_channels(node->type.shape);
    Interval *inputs = NEW_ARRAY(node->graph->job, Interval, channels);
    bool cannot_overflow = true;
    for (int64_t i = 0; i < channels; i++) {
        inputs[i] =
            interval_subtract(operand_interval(node->inputs[0], i), interval_of(node->dot.input_zero));
        cannot_overflow = cannot_overflow && interval_signed_bits(inputs[i]) <= 24;
    }
    DotProof proof = start_dot_proof(node);
    SumBounds bounds = new_bounds(node, outputs);
    for (int64_t row = 0; row < shape_product(weights->type.shape, 0, node->dot.batch_rank + 1); row++) {
        const Interval *group = inputs + row % outputs / (outputs / node->dot.groups) * depth;
        for (int64_t tap = 0; tap < proof.taps; tap++)
            proof.sums[tap] =
                tap_sum(weights, (row * proof.taps + tap) * depth, group, depth, cannot_overflow);
        include_row(&bounds, &proof, row);
    }
    return bounds;
}

static Interval axis_interval(const Shape *shape, int axis)
{
    const Length *open = shape_open(shape, axis);
    return open ? (Interval){open->low, open->high} : interval_of(shape->dims[axis]);
}

Interval term_counts(const Node *node)
{
    if (node->op == OP_REDUCE) {
        Shape shape = node->inputs[0]->type.shape;
        Interval terms = interval_of(1);
        for (int axis = 0; axis < shape.rank; axis++)
            if (node->reduce.axes >> axis & 1)
                terms = interval_multiply(terms, axis_interval(&shape, axis));
        return (Interval){node->reduce.running ? 1 : terms.low, terms.high};
    }
    BorderList borders = node_borders(node);
    if (!borders.count)
        return (Interval){0, geometry_tap_count(node_geometry(node))};
    Interval counts = interval_of(borders.items[0].tap_count);
    for (int i = 1; i < borders.count; i++)
        counts = interval_hull(counts, interval_of(borders.items[i].tap_count));
    return counts;
}

static Interval operand_hull(const Node *operand)
{
    Interval hull = node_interval(operand);
    return operand->type.element == U64 && hull.high == INT64_MAX ? UNBOUNDED : hull;
}

/* A dot of anything in `x` with anything in `weights`. */
static Interval dot_of_ranges(const Node *node, Interval x, Interval weights)
{
    Interval zero = has_learned_zero(node) ? element_interval(node->inputs[0]->type.element)
                                           : interval_of(node->dot.input_zero);
    Interval product = interval_multiply(interval_subtract(x, zero), weights);
    const Shape *rows = &node->inputs[1]->type.shape;
    Interval terms = interval_multiply(term_counts(node), axis_interval(rows, rows->rank - 1));
    Interval sum = interval_multiply(product, terms);
    return node->input_count == 3 ? interval_add(sum, operand_hull(node->inputs[2])) : sum;
}

static SumBounds single_bound(const Node *node, Interval sum)
{
    SumBounds bounds = new_bounds(node, 1);
    include(&bounds, 0, 0, sum);
    return bounds;
}

static SumBounds dot_bounds(const Node *node)
{
    Node *weights = node->inputs[1];
    if (weights->is_constant && !graph_is_updatable(node->graph) && weights->type.element != U64 &&
        shape_count(weights->type.shape))
        return constant_dot_bounds(node, node_value(weights));
    return single_bound(node, dot_of_ranges(node, operand_hull(node->inputs[0]), operand_hull(weights)));
}

/* A sum along the last axis, whose channels differ. */
static SumBounds sum_across_channels(const Node *node)
{
    const Node *x = node->inputs[0];
    Interval terms = term_counts(node);
    Interval repeats = node->reduce.running
                           ? interval_of(1)
                           : (Interval){terms.low / x->interval_count, terms.high / x->interval_count};
    SumBounds bounds = new_bounds(node, node->reduce.running ? x->interval_count : 1);
    Interval sum = {0};
    for (int64_t channel = 0; channel < x->interval_count; channel++) {
        sum = interval_add(sum, interval_multiply(operand_interval(x, channel), repeats));
        if (node->reduce.running || channel == x->interval_count - 1)
            include(&bounds, channel, node->reduce.running ? channel : 0, sum);
    }
    return bounds;
}

SumBounds sum_bounds(const Node *node)
{
    const Node *x = node->inputs[0];
    if (!shape_count(node->type.shape))
        return single_bound(node, interval_of(0));
    if (node->op == OP_DOT)
        return dot_bounds(node);
    if (node->op == OP_REDUCE && x->interval_count > 1 && node->reduce.axes >> (x->type.shape.rank - 1))
        return sum_across_channels(node);
    int64_t count = max64(max64(x->interval_count, node->inputs[node->input_count - 1]->interval_count), 1);
    Interval terms = node->op == OP_MAP ? interval_of(2) : term_counts(node);
    SumBounds bounds = new_bounds(node, count);
    for (int64_t channel = 0; channel < count; channel++)
        include(&bounds, channel, channel,
                node->op == OP_MAP ? map_unlimited_interval(node, channel)
                                   : interval_multiply(operand_interval(x, channel), terms));
    return bounds;
}

static int bits_for(Interval sum)
{
    return interval_is_unbounded(sum) ? 65 : interval_signed_bits(sum);
}

int sum_proven_bits(const Node *node)
{
    return bits_for(sum_bounds(node).hull);
}

static Interval narrower_of(Interval a, Interval b)
{
    return interval_within(a, b) ? a : b;
}

/* Folding has widened a constant factor, so take the least type of whole bytes that holds it. */
static Interval least_type_holding(Interval values)
{
    bool needs_no_sign = values.low >= 0 && values.high && bit_length((uint64_t)values.high) % 8 == 0;
    int bits = interval_signed_bits(values) - needs_no_sign;
    return element_interval(integer_element(!needs_no_sign, (int)round_up(bits, 8)));
}

static bool passes_values_on(const Node *node)
{
    if (node_is_map(node, FN_CAST))
        return !is_float(node->inputs[0]->type.element) &&
               interval_within(element_interval(node->inputs[0]->type.element),
                               element_interval(node->type.element));
    if (node->op == OP_PAD)
        return interval_within(node_interval(node->inputs[1]), interval_of(0));
    return node->op == OP_VIEW || node->op == OP_GATHER;
}

static Interval arithmetic_from_types(const Node *node, int steps);

/* What the types allow, looking back through at most `steps` of arithmetic. */
static Interval range_from_types(const Node *node, int steps)
{
    while (passes_values_on(node))
        node = node->inputs[0];
    Interval whole = element_interval(node->type.element);
    if (node->op == OP_CONST)
        return narrower_of(least_type_holding(node_interval(node)), whole);
    bool is_arithmetic = node_is_sum(node) || node_is_map(node, FN_MUL);
    return steps && is_arithmetic ? narrower_of(arithmetic_from_types(node, steps - 1), whole) : whole;
}

/* A zero point or a bias counts with its own values. */
static Interval term_from_types(const Node *node, int steps)
{
    return node->is_constant ? operand_hull(node) : range_from_types(node, steps);
}

static Interval arithmetic_from_types(const Node *node, int steps)
{
    if (node->op == OP_MAP && node->map.function != FN_MUL) {
        Interval a = term_from_types(node->inputs[0], steps);
        Interval b = term_from_types(node->inputs[1], steps);
        return node->map.function == FN_ADD ? interval_add(a, b) : interval_subtract(a, b);
    }
    Interval x = range_from_types(node->inputs[0], steps);
    if (node->op == OP_MAP)
        return interval_multiply(x, range_from_types(node->inputs[1], steps));
    if (node->op == OP_DOT)
        return dot_of_ranges(node, x, range_from_types(node->inputs[1], 0));
    return interval_multiply(x, term_counts(node));
}

int sum_bits_from_types(const Node *node)
{
    enum { STEPS = 4 };
    return bits_for(arithmetic_from_types(node, STEPS));
}
