#include "ops/filter_bank.h"

#include "ir/learned.h"
#include "ops/common.h"
#include "ops/rearrange.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <math.h>

static Node *with(Function function, Node *x, int64_t number)
{
    Graph *graph = x->graph;
    return build_binary(graph, function, x, as_literal(build_integer(graph, x->type.element, number)));
}

static Node *taken_from(int64_t number, Node *x)
{
    return with(FN_ADD, build_unary(x->graph, FN_NEG, x), number);
}

/* In the type of x. */
static Node *combined(Function function, Node *x, Node *y)
{
    return build_binary(x->graph, function, x, build_cast(x->graph, y, x->type.element));
}

/* In `graph`, so that what follows from it is built there. */
static Node *as_type(Graph *graph, Node *x, Element element)
{
    return build_cast(graph, graph_capture(graph, x), element);
}

static Node *extreme(Node *x, Reduction reduction)
{
    return build_reshape(x->graph, build_reduce(x->graph, x, reduction, 1, NO_ELEMENT), SCALAR_SHAPE);
}

/* The reference's running peak wraps at -32768. It then forgets all before, and the samples after that for as
 * long as they are negative and rise. */
static Node *peak_after_wrapping(Graph *graph, Node *samples)
{
    int64_t count = shape_count(samples->type.shape);
    Node *zero = as_literal(build_integer(graph, I32, 0));
    Node *places = build_iota(graph, I32, count);
    Node *wraps = with(FN_EQUAL, graph_capture(graph, samples), INT16_MIN);
    Node *last_wrap = extreme(build_select(graph, wraps, places, zero), REDUCE_MAX);
    Node *padded = build_pad(graph, samples, as_literal(build_integer(graph, I16, 0)), (Pad){.before = {1}});
    Node *x = build_slice(graph, padded, 0, 1, count, 1);
    Node *rises = combined(FN_LESS, build_slice(graph, padded, 0, 0, count, 1), x);
    Node *is_skipped = combined(FN_AND, rises, with(FN_LESS, x, 0));
    is_skipped = combined(FN_OR, is_skipped, combined(FN_LESS_EQUAL, places, last_wrap));
    Node *end = as_literal(build_integer(graph, I32, count));
    Node *first = extreme(build_select(graph, is_skipped, end, places), REDUCE_MIN);
    Node *sizes = build_unary(graph, FN_ABS, as_type(graph, samples, I32));
    return extreme(build_select(graph, combined(FN_LESS, places, first), zero, sizes), REDUCE_MAX);
}

Node *op_spare_bits(Graph *graph, Node *x)
{
    Node *peak = extreme(build_unary(graph, FN_ABS, as_type(graph, x, I32)), REDUCE_MAX);
    Node *fits = with(FN_LESS_EQUAL, peak, INT16_MAX);
    Graph *usual = graph_new_body(graph);
    Graph *clipped = graph_new_body(graph);
    graph_add_output(usual, "peak", peak);
    graph_add_output(clipped, "peak", peak_after_wrapping(clipped, x));
    peak = build_result(graph, build_branch(graph, fits, usual, clipped), 0);
    Node *spare = taken_from(15, build_unary(graph, FN_BIT_LENGTH, peak));
    return with(FN_MIN, with(FN_MAX, combined(FN_MUL, spare, with(FN_MIN, peak, 1)), 0), 15);
}

typedef LIST(int64_t) Integers;

static Node *as_vector(Graph *graph, Element element, Integers values)
{
    return build_integers(graph, element, values.items, values.count);
}

/* One side of every band. Bands differ in width, so each sum is the difference of two running ones. */
static Node *sum_slopes(Graph *graph, Node *x, FilterBank bank, const Tensor *weights, int64_t first_slope)
{
    Job *job = graph->job;
    Integers bins = {0};
    Integers factors = {0};
    Integers ends = {0};
    Element element = U16;
    PUSH(job, ends, 0);
    for (int64_t slope = first_slope; slope < first_slope + bank.bands; slope++) {
        int64_t width = tensor_integer(bank.widths, slope);
        int64_t bin = tensor_integer(bank.first_bins, slope);
        int64_t at = tensor_integer(bank.first_weights, slope);
        if (width > 0 && (min64(bin, at) < 0 ||
                          at + width > min64(tensor_count(bank.weights), tensor_count(bank.unweights))))
            refuse(job, "channel %" PRId64 " lies outside the weights", slope);
        for (; width > 0; width--, bin++, at++) {
            if (!tensor_integer(bank.weights, at) && !tensor_integer(bank.unweights, at))
                continue;
            if (bin >= shape_count(x->type.shape))
                refuse(job, "channel %" PRId64 " lies outside the spectrum", slope);
            PUSH(job, bins, bin);
            PUSH(job, factors, tensor_integer(weights, at));
            element = tensor_integer(weights, at) < 0 ? I16 : element;
        }
        PUSH(job, ends, bins.count);
    }
    Node *zero = as_literal(build_integer(graph, I64, 0));
    if (!bins.count)
        return build_broadcast(graph, zero, SHAPE(bank.bands));
    Node *values = build_gather(graph, x, as_literal(as_vector(graph, I32, bins)), 0, 0);
    Node *terms = build_rescale(graph, values, as_vector(graph, element, factors), zero, zero,
                                all_codes(I64, ROUND_FLOOR));
    Node *totals = build_pad(graph, build_running(graph, terms, REDUCE_SUM, 0), zero, (Pad){.before = {1}});
    totals = build_gather(graph, totals, as_literal(as_vector(graph, I32, ends)), 0, 0);
    Node *later = build_slice(graph, totals, 0, 1, bank.bands, 1);
    return combined(FN_SUB, later, build_slice(graph, totals, 0, 0, bank.bands, 1));
}

Node *op_filter_bank(Graph *graph, Node *x, FilterBank bank)
{
    if (min64(tensor_count(bank.widths),
              min64(tensor_count(bank.first_bins), tensor_count(bank.first_weights))) <= bank.bands)
        refuse(graph->job, "%" PRId64 " channels need %" PRId64 " starts and widths", bank.bands,
               bank.bands + 1);
    int64_t terms = 0;
    for (int64_t slope = 0; slope <= bank.bands; slope++)
        terms += max64(tensor_integer(bank.widths, slope), 0);
    if (terms > MAX_FILTER_TERMS)
        refuse(graph->job, "its channels' widths together pass the limit of %d", MAX_FILTER_TERMS);
    Node *rising = sum_slopes(graph, x, bank, bank.unweights, 0);
    return build_cast(graph, combined(FN_ADD, rising, sum_slopes(graph, x, bank, bank.weights, 1)), U64);
}

/* x - root * root, which is small enough for i64. */
static Node *shortfall(Node *x, Node *root)
{
    return build_cast(x->graph, combined(FN_SUB, x, combined(FN_MUL, root, root)), I64);
}

/* Within about 1 of the root of x, which has 63 or 64 bits. It is Newton's method, with divisions of 32 bits,
 * which microcontrollers have: two steps on the top 30 bits of x, and two on all of it. */
static Node *estimate_root(Graph *graph, Node *x)
{
    Node *top = build_cast(graph, with(FN_SHIFT_RIGHT, x, 34), I32);
    Node *coarse = with(FN_ADD, with(FN_SHIFT_RIGHT, top, 16), 14336);
    for (int step = 0; step < 2; step++)
        coarse = with(FN_SHIFT_RIGHT, combined(FN_ADD, coarse, combined(FN_DIV, top, coarse)), 1);
    Node *root = with(FN_SHIFT_LEFT, build_cast(graph, coarse, U64), 17);
    for (int dropped = 2; dropped >= 0; dropped -= 2) {
        Node *rest = build_cast(graph, with(FN_SHIFT_RIGHT, shortfall(x, root), 18 + dropped), I32);
        root = combined(FN_ADD, root, with(FN_SHIFT_LEFT, combined(FN_DIV, rest, coarse), dropped));
    }
    return root;
}

Node *op_nearest_root(Graph *graph, Node *x)
{
    x = graph_capture(graph, x);
    Node *bits = build_unary(graph, FN_BIT_LENGTH, build_cast(graph, with(FN_SHIFT_RIGHT, x, 2), I64));
    Node *spare = with(FN_AND, with(FN_SHIFT_RIGHT, taken_from(62, build_cast(graph, bits, I32)), 1), 31);
    Node *positive = with(FN_MAX, x, 1);
    Node *raised = combined(FN_SHIFT_LEFT, positive, with(FN_MUL, spare, 2));
    Node *root = with(FN_MAX, combined(FN_SHIFT_RIGHT, estimate_root(graph, raised), spare), 1);

    /* The nearest root r is the one for which -r < x - r * r <= r. */
    Node *rest = shortfall(x, root);
    root = build_cast(graph, root, I64);
    Node *is_low = combined(FN_LESS, root, rest);
    Node *is_high = with(FN_LESS_EQUAL, combined(FN_ADD, root, rest), 0);
    root = combined(FN_SUB, combined(FN_ADD, root, is_low), is_high);
    Node *is_short = with(FN_LESS_EQUAL, x, UINT32_MAX);
    Node *short_root = with(FN_MIN, root, UINT16_MAX);
    return build_cast(graph, build_select(graph, is_short, short_root, with(FN_MIN, root, UINT32_MAX)), U32);
}

static Node *alternating(Graph *graph, const int64_t *pair, int64_t count)
{
    Tensor *table = table_tensor(graph->job, U64, SHAPE(count));
    for (int64_t i = 0; i < count; i++)
        tensor_set_integer(table, i, pair[i % 2]);
    return build_const(graph, table);
}

Node *op_subtract_noise(Graph *graph, Node *x, Node **noise, Subtraction subtraction)
{
    int64_t count = shape_count(x->type.shape);
    x = graph_capture(graph, x);
    Node *raised = with(FN_SHIFT_LEFT, x, subtraction.noise_bits);
    Node *fresh = combined(FN_MUL, alternating(graph, subtraction.smoothing, count), raised);
    Node *kept = combined(FN_MUL, alternating(graph, subtraction.keeping, count), *noise);
    Node *estimate =
        build_cast(graph, with(FN_SHIFT_RIGHT, combined(FN_ADD, fresh, kept), subtraction.bits), U32);
    Node *clamped = combined(FN_MIN, estimate, raised);
    *noise = subtraction.clamps_noise ? clamped : estimate;
    Node *least = with(FN_MUL, build_cast(graph, x, U64), subtraction.least_remaining);
    least = with(FN_SHIFT_RIGHT, least, subtraction.bits);
    return combined(FN_MAX, with(FN_SHIFT_RIGHT, combined(FN_SUB, raised, clamped), subtraction.noise_bits),
                    least);
}

/* The first `bits` bits after the leading one, in i32. `length` is x's bit length. */
static Node *fraction_of(Node *x, Node *length, int bits)
{
    Graph *graph = x->graph;
    Node *spare = with(FN_AND, taken_from(32, length), 31);
    Node *raised = combined(FN_SHIFT_LEFT, build_bitcast(graph, x, I32), spare);
    return with(FN_AND, with(FN_SHIFT_RIGHT, raised, 31 - bits), (1 << bits) - 1);
}

static Node *looked_up(Node *index, Node *table)
{
    Graph *graph = index->graph;
    Element element = integer_element(false, bit_length((uint64_t)shape_count(table->type.shape)) - 1);
    return build_cast(graph, build_binary(graph, FN_LOOKUP, build_cast(graph, index, element), table), I32);
}

static Node *gain_for(Graph *graph, Node *noise, Node *gains)
{
    Node *octave = build_cast(graph, build_unary(graph, FN_BIT_LENGTH, noise), I32);
    Node *fraction = fraction_of(noise, octave, 10);
    Node *terms[3];
    for (int power = 0; power < COUNT_OF(terms); power++) {
        int64_t places[64] = {0, 1}; /* below 2 the fraction is 0, and the table has just the values */
        for (int length = 2; length <= 32; length++)
            places[length] = 4 * length - 6 + power;
        Node *indices = as_literal(build_integers(graph, I32, places, COUNT_OF(places)));
        terms[power] = looked_up(octave, build_gather(graph, gains, indices, 0, 0));
    }
    Node *slope = with(FN_SHIFT_RIGHT, combined(FN_MUL, terms[2], fraction), 5);
    slope = combined(FN_ADD, slope, with(FN_MUL, terms[1], 32));
    Node *rise = with(FN_SHIFT_RIGHT, with(FN_ADD, combined(FN_MUL, slope, fraction), 1 << 14), 15);
    return build_cast(graph, build_cast(graph, combined(FN_ADD, rise, terms[0]), I16), U32);
}

/* The ratio to the noise has 12 bits of fraction, and the result 6. It is ratio^2 / 4 below 2, else ratio
 * - 1.
 */
Node *op_control_gain(Graph *graph, Node *x, Node *noise, Node *gains, int64_t shift)
{
    Node *gain = gain_for(graph, graph_capture(graph, noise), gains);
    Node *ratio =
        build_cast(graph, with(FN_SHIFT_RIGHT, combined(FN_MUL, as_type(graph, x, U64), gain), shift), U32);
    Node *is_low = with(FN_LESS, ratio, 2 << 12);
    Node *curved = with(FN_SHIFT_RIGHT, combined(FN_MUL, ratio, ratio), 20);
    return build_select(graph, is_low, curved, with(FN_SUB, with(FN_SHIFT_RIGHT, ratio, 6), 1 << 6));
}

enum { LOG_SEGMENTS = 128, LOG_ONE = 1 << 16 };

/* How far log2(1 + t) lies above t, at the start of each segment or at its end. */
static Node *log_corrections(Graph *graph, bool at_end)
{
    Tensor *table = table_tensor(graph->job, I16, SHAPE(LOG_SEGMENTS));
    for (int i = 0; i < LOG_SEGMENTS; i++) {
        double t = (double)(i + at_end) / LOG_SEGMENTS;
        tensor_set_real(table, i, round(LOG_ONE * (log2(1 + t) - t)));
    }
    return as_literal(build_const(graph, table));
}

static Node *rounded_product(Node *x, int64_t factor)
{
    return with(FN_SHIFT_RIGHT, with(FN_ADD, with(FN_MUL, x, factor), LOG_ONE / 2), 16);
}

Node *op_scaled_log(Graph *graph, Node *x, int64_t shift, int64_t scale)
{
    x = with(FN_MAX, with(FN_SHIFT_LEFT, graph_capture(graph, x), shift), 1);
    Node *length = build_cast(graph, build_unary(graph, FN_BIT_LENGTH, x), I32);
    Node *fraction = fraction_of(x, length, 16);
    Node *segment = with(FN_SHIFT_RIGHT, fraction, 9);
    Node *start = looked_up(segment, log_corrections(graph, false));
    Node *slope = combined(FN_SUB, looked_up(segment, log_corrections(graph, true)), start);
    Node *rise = with(FN_SHIFT_RIGHT, combined(FN_MUL, slope, with(FN_AND, fraction, 511)), 16);
    Node *binary = combined(FN_ADD, with(FN_MUL, with(FN_SUB, length, 1), LOG_ONE), fraction);
    binary = combined(FN_ADD, combined(FN_ADD, binary, start), rise);
    Node *natural = rounded_product(build_cast(graph, binary, I64), lround(LOG_ONE * M_LN2));
    return build_cast(graph, with(FN_MIN, rounded_product(build_cast(graph, natural, U32), scale), INT16_MAX),
                      I16);
}
