#include "ir/sums.h"

#include "ir/borders.h"
#include "ir/interpret.h"
#include "ir/interval_math.h"
#include "ir/intervals.h"

bool node_is_sum(const Node *node)
{
    return is_integer(node->type.element) &&
           (node->op == OP_DOT || node_is_map(node, FN_ADD) || node_is_map(node, FN_SUB) ||
            (node->op == OP_WINDOW && node->window.reduction == REDUCE_SUM) ||
            (node->op == OP_REDUCE && node->reduce.reduction == REDUCE_SUM));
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
    Interval bias = node->input_count == 3 ? operand_interval(node->inputs[2], output) : interval_of(0);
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

/* The fewest and the most terms in one output. For a dot, a term is all the channels under a tap. */
static Interval term_counts(const Node *node)
{
    if (node->op == OP_REDUCE) {
        Shape shape = node->inputs[0]->type.shape;
        int64_t terms = 1;
        for (int axis = 0; axis < shape.rank; axis++)
            terms *= node->reduce.axes >> axis & 1 ? shape.dims[axis] : 1;
        return (Interval){node->reduce.running ? 1 : terms, terms};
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
    Interval product = interval_multiply(interval_subtract(x, interval_of(node->dot.input_zero)), weights);
    Interval terms = interval_scale(term_counts(node), shape_channels(node->inputs[1]->type.shape));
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
    if (weights->is_constant && weights->type.element != U64 && shape_count(weights->type.shape))
        return constant_dot_bounds(node, node_value(weights));
    return single_bound(node, dot_of_ranges(node, operand_hull(node->inputs[0]), operand_hull(weights)));
}

/* A sum along the last axis, whose channels differ. */
static SumBounds sum_across_channels(const Node *node)
{
    const Node *x = node->inputs[0];
    int64_t repeats = term_counts(node).high / x->interval_count;
    SumBounds bounds = new_bounds(node, node->reduce.running ? x->interval_count : 1);
    Interval sum = {0};
    for (int64_t channel = 0; channel < x->interval_count; channel++) {
        sum = interval_add(sum, interval_scale(operand_interval(x, channel), repeats));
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

/* The range of the type that a value had before it was widened, through at most `steps` of arithmetic. */
static Interval range_of_type(const Node *node, int steps)
{
    Interval whole = element_interval(node->type.element);
    for (;; node = node->inputs[0]) {
        Interval range = element_interval(node->type.element);
        whole = interval_within(range, whole) ? range : whole;
        bool converts = node_is_map(node, FN_CAST) && !is_float(node->inputs[0]->type.element) &&
                        interval_within(element_interval(node->inputs[0]->type.element), range);
        if (node->op == OP_PAD && !interval_within(node_interval(node->inputs[1]), interval_of(0)))
            return whole;
        if (!converts && node->op != OP_VIEW && node->op != OP_GATHER && node->op != OP_PAD)
            break;
    }
    if (node->op == OP_CONST) { /* folding has widened it, so take the least usual type that holds it */
        Interval values = node_interval(node);
        bool needs_no_sign = values.low >= 0 && bit_length((uint64_t)values.high) % 8 == 0 && values.high;
        int bits = interval_signed_bits(values) - needs_no_sign;
        Interval least = element_interval(integer_element(!needs_no_sign, (int)round_up(bits, 8)));
        return interval_within(least, whole) ? least : whole;
    }
    if (!steps || !node_is_map(node, FN_MUL))
        return whole;
    Interval product = interval_multiply(range_of_type(node->inputs[0], steps - 1),
                                         range_of_type(node->inputs[1], steps - 1));
    return interval_within(product, whole) ? product : whole;
}

int sum_bits_from_types(const Node *node)
{
    Interval x = range_of_type(node->inputs[0], 1);
    if (node->op == OP_DOT)
        return bits_for(dot_of_ranges(node, x, range_of_type(node->inputs[1], 0)));
    if (node->op != OP_MAP)
        return bits_for(interval_multiply(x, term_counts(node)));
    const Node *other = node->inputs[1];
    Interval y = other->is_constant ? operand_hull(other) : range_of_type(other, 1);
    return bits_for(node_is_map(node, FN_ADD) ? interval_add(x, y) : interval_subtract(x, y));
}
