/* Rescaling to a few bits is a staircase over the sum. Any rising formula that agrees with it on both sides
 * of every threshold is the same function, so each channel gets a search for one of two cheap formulas:
 *
 *   float   The sum starts at the bits of a float near 2^23, so it needs no conversion. One fused
 *           multiply-add onto another such float rounds it to an integer, which is then its low bits.
 *   floor   The high word of one 32-bit product, shifted down.
 *
 * Both compute floor((sum + start) * slope + half) + base. `start` costs nothing, since it joins the bias;
 * and because start * slope takes all kinds of fractions, it also sets the phase of the staircase. */
#include "backend/lower/lower.h"
#include "backend/target/sum_rescale.h"
#include "ir/build.h"
#include "ir/interpret.h"
#include "ir/intervals.h"
#include "support/numbers.h"

#include <math.h>
#include <string.h>

enum {
    MOST_THRESHOLDS = 255,        /* between the 256 values of a byte */
    MOST_PHASE_TRIES = 1 << 15,   /* a guess, which bounds the time for one channel */
    BINADE = 1 << 23,             /* floats from here to twice this are one apart */
    BINADE_BITS = 0x4B000000,     /* that float's bits */
    MIDDLE = BINADE + BINADE / 2, /* a result of either sign can be added to it without leaving the binade */
    MIDDLE_BITS = BINADE_BITS + BINADE / 2,
};

/* One channel's rescale, as the sums at which its result goes up by one. */
typedef struct Staircase {
    Interval sums; /* that are possible */
    int64_t multiplier, shift;
    int64_t bottom; /* the result for the least sum */
    int count;
    Interval unclamped; /* the sums on which a formula must be exact; beyond them the clamp acts */
    int64_t thresholds[MOST_THRESHOLDS]; /* the least sum that gives bottom + 1 + i */
} Staircase;

/* floor((sum + start) * slope / 2^shift + half) + base */
typedef struct Line {
    int64_t slope, shift, start, base;
} Line;

static int64_t channel_value(Node *constant, int64_t channel)
{
    const Tensor *values = node_value(constant);
    return tensor_integer(values, tensor_count(values) == 1 ? 0 : channel);
}

static int64_t rescaled(const Staircase *staircase, const Map *map, int64_t zero, int64_t sum)
{
    return clamp64(round_shift(sum * staircase->multiplier, staircase->shift, map->rounding) + zero, map->low,
                   map->high);
}

/* Finds each threshold by bisection, first near where the last one predicts it. False if the rescale falls,
 * or is too steep to fit. */
static bool measure_staircase(const Node *rescale, Interval sums, int64_t channel, Staircase *staircase)
{
    const Map *map = &rescale->map;
    int64_t zero = channel_value(rescale->inputs[3], channel);
    staircase->sums = sums;
    staircase->multiplier = channel_value(rescale->inputs[1], channel);
    staircase->shift = clamp64(channel_value(rescale->inputs[2], channel), 0, 62);
    staircase->bottom = rescaled(staircase, map, zero, sums.low);
    staircase->count = (int)(rescaled(staircase, map, zero, sums.high) - staircase->bottom);
    double spacing = ldexp(1, (int)staircase->shift) / (double)max64(staircase->multiplier, 1);
    if (staircase->multiplier < 0 || (staircase->count && spacing <= 2))
        return false;
    for (int i = 0; i < staircase->count; i++) {
        int64_t level = staircase->bottom + 1 + i;
        int64_t below = i ? staircase->thresholds[i - 1] : sums.low;
        int64_t above = sums.high;
        if (i && spacing < (double)(above - below) - 3) {
            above = below + (int64_t)spacing + 3;
            below = max64(below, above - 6);
            if (rescaled(staircase, map, zero, below) >= level ||
                rescaled(staircase, map, zero, above) < level) {
                below = sums.low;
                above = sums.high;
            }
        }
        while (above - below > 1) {
            int64_t middle = below + (above - below) / 2;
            *(rescaled(staircase, map, zero, middle) >= level ? &above : &below) = middle;
        }
        staircase->thresholds[i] = above;
    }
    if (staircase->count)
        staircase->unclamped = (Interval){
            staircase->bottom > map->low ? sums.low : staircase->thresholds[0] - 1,
            staircase->bottom + staircase->count < map->high ? sums.high
                                                             : staircase->thresholds[staircase->count - 1]};
    return true;
}

/* Finds `start` within `starts` and `base` for the line's slope. Ties are avoided, so any rounding of them
 * will do. */
static bool find_phase(const Staircase *staircase, Interval starts, bool adds_half, Line *line)
{
    if (!staircase->count) {
        *line = (Line){0, line->shift, starts.low, staircase->bottom};
        return starts.low <= starts.high;
    }
    /* In units of 2^-shift, what (first threshold + start) * slope may leave above a whole number. */
    int64_t one = INT64_C(1) << line->shift;
    int64_t first = staircase->thresholds[0];
    Interval phases = {(first - staircase->unclamped.low) * line->slope - one + adds_half,
                       (int64_t)((uint64_t)staircase->count * (uint64_t)one -
                                 (uint64_t)(staircase->unclamped.high - first) * (uint64_t)line->slope) -
                           1};
    for (int i = 0; i < staircase->count; i++) {
        int64_t lack = (int64_t)((uint64_t)i * (uint64_t)one -
                                 (uint64_t)(staircase->thresholds[i] - first) * (uint64_t)line->slope);
        phases.low = max64(phases.low, lack + adds_half);
        phases.high = min64(phases.high, lack + line->slope - 1);
    }
    if (phases.low > phases.high || starts.low > starts.high)
        return false;
    int64_t half = adds_half ? one / 2 : 0;
    int64_t start = starts.low;
    for (int tries = 0; tries < MOST_PHASE_TRIES && start <= starts.high; tries++) {
        int64_t product = (first + start) * line->slope + half;
        int64_t phase = product & (one - 1);
        if (phase >= phases.low && phase <= phases.high) {
            line->start = start;
            line->base = staircase->bottom + 1 - (product >> line->shift);
            return true;
        }
        start += divide_up((phase < phases.low ? 0 : one) + phases.low - phase, line->slope);
    }
    return false;
}

/* Tries the channel's own slope, rounded to `bits` significant bits, and then its neighbours. */
static bool find_line(const Staircase *staircase, Interval starts, int bits, bool adds_half, Line *line)
{
    int spare = bit_length((uint64_t)staircase->multiplier) - bits;
    int64_t slope = spare > 0 ? round_shift(staircase->multiplier, spare, ROUND_HALF_UP)
                              : staircase->multiplier << -spare;
    int64_t shift = staircase->count ? staircase->shift - spare : 32;
    static const int nudges[] = {0, 1, -1, 2, -2};
    for (int i = 0; i < COUNT_OF(nudges) && shift <= 61; i++) {
        *line = (Line){.slope = slope + nudges[i], .shift = shift};
        if (line->slope >> bits == 0 && find_phase(staircase, starts, adds_half, line))
            return true;
    }
    return false;
}

static bool fit_float(const Staircase *staircase, Line *line)
{
    /* The thresholds must lie in one binade. Beyond them it is enough that the bits stay a positive, normal
     * float. */
    Interval starts = {BINADE, BINADE};
    if (staircase->count)
        starts = (Interval){BINADE - staircase->unclamped.low, 2 * BINADE - 1 - staircase->unclamped.high};
    starts.low = max64(starts.low, -(1 << 29) - staircase->sums.low);
    starts.high = min64(starts.high, (1 << 29) - staircase->sums.high);
    return find_line(staircase, starts, 24, true, line);
}

static bool fit_floor(const Staircase *staircase, Line *line)
{
    Interval starts = {INT32_MIN - staircase->sums.low, INT32_MAX - staircase->sums.high};
    starts.low = max64(starts.low, min64(-(1 << 30), starts.high));
    return find_line(staircase, starts, 31, false, line);
}

static bool is_per_channel_constant(Node *node)
{
    return constant_fits(node, I32) && shape_count(node->type.shape) == shape_channels(node->type.shape);
}

typedef struct Fit {
    bool as_float;
    bool in_words; /* the float's low 16 bits are the whole result, before its clamp */
    int64_t channels;
    Line *lines;
} Fit;

static Node *line_constants(Graph *graph, const Fit *fit, Element element,
                            double (*field)(const Line *, bool))
{
    Tensor *values =
        tensor_new(graph->job, element, fit->channels == 1 ? SCALAR_SHAPE : SHAPE(fit->channels));
    for (int64_t channel = 0; channel < fit->channels; channel++)
        tensor_set_real(values, channel, field(&fit->lines[channel], fit->as_float));
    return build_const(graph, values);
}

static double start_of(const Line *line, bool as_float)
{
    return (double)(line->start + (as_float ? BINADE_BITS - BINADE : 0));
}

static double slope_of(const Line *line, bool as_float)
{
    return ldexp((double)line->slope, as_float ? -(int)line->shift : 0);
}

static double base_of(const Line *line, bool as_float)
{
    return (double)(line->base + (as_float ? MIDDLE : 0));
}

static double shift_of(const Line *line, bool as_float)
{
    return as_float ? 0 : (double)line->shift;
}

static bool float_fits_word(const Line *line, int64_t sum)
{
    int32_t bits = (int32_t)(sum + (int64_t)start_of(line, true));
    float real;
    memcpy(&real, &bits, sizeof real);
    return fabs(real * slope_of(line, true) + (double)line->base) < INT16_MAX;
}

static Fit *find_fit(Job *job, const Machine *machine, const Node *rescale, bool is_stored)
{
    const Node *sum = rescale->inputs[0];
    double multiplier;
    if (rescale->is_constant || sum->type.element != I32 || element_bits(rescale->type.element) > 16 ||
        rescale->map.high - rescale->map.low > MOST_THRESHOLDS || !shape_count(sum->type.shape) ||
        !shape_equal(sum->type.shape, rescale->type.shape) ||
        (node_is_uniform(rescale->inputs[1], &multiplier) && multiplier == 1))
        return NULL;
    Fit fit = {.channels = 1};
    for (int k = 1; k < rescale->input_count; k++) {
        if (!is_per_channel_constant(rescale->inputs[k]))
            return NULL;
        fit.channels = max64(fit.channels, shape_count(rescale->inputs[k]->type.shape));
    }
    fit.lines = NEW_ARRAY(job, Line, fit.channels);
    for (int form = !(machine->features & RESCALES_BY_FMA); form <= !!(machine->features & RESCALES_BY_FLOOR);
         form++) {
        fit.as_float = form == 0;
        fit.in_words =
            fit.as_float && machine->features & PACKS_LOW_WORDS && is_stored && saturates_to_bytes(rescale);
        bool fits = true;
        for (int64_t channel = 0; fits && channel < fit.channels; channel++) {
            Staircase staircase;
            Interval sums = fit.channels == 1 ? node_interval(sum) : node_channel_interval(sum, channel);
            fits = measure_staircase(rescale, sums, channel, &staircase) &&
                   (fit.as_float ? fit_float : fit_floor)(&staircase, &fit.lines[channel]);
            fit.in_words = fit.in_words && fits && float_fits_word(&fit.lines[channel], sums.low) &&
                           float_fits_word(&fit.lines[channel], sums.high);
        }
        if (fits) {
            Fit *kept = NEW(job, Fit);
            *kept = fit;
            return kept;
        }
    }
    return NULL;
}

static bool starts_in_bias(const Node *sum)
{
    return sum->op == OP_DOT && sum->use_count == 1 &&
           !shape_open(&sum->type.shape, sum->type.shape.rank - 1);
}

/* Where no line fits, TFLite's two roundings still come to one high product, one add that minds the sign, and
 * one shift. With h = floor(x * multiplier / 2^30) and n = shift - 31, they give
 * (h + 1 + 2^n - (h < 0 ? 2 : 0)) >> (n + 1). */
static Node *round_once(Graph *graph, Node *rescale)
{
    Node *x = rescale->inputs[0];
    Node *shift = rescale->inputs[2];
    Node *zero = rescale->inputs[3];
    Interval range = node_interval(x);
    Interval shifts = node_interval(shift);
    if (rescale->map.rounding != ROUND_TWICE || x->type.element != I32 || rescale->is_constant ||
        range.low < -(1 << 29) || range.high >= 1 << 29 || !constant_fits(rescale->inputs[1], I32) ||
        !shift->is_constant || shifts.low < 32 || shifts.high > 50 || !constant_fits(zero, KIND_SIGNED | 9) ||
        !fits_lanes(rescale->type.element) || node_interval(rescale->inputs[1]).low < 0)
        return rescale;
    Node *high = build_rescale(graph, build_with_number(graph, FN_MUL, x, 4), rescale->inputs[1],
                               build_integer(graph, I32, 32), build_integer(graph, I32, 0),
                               all_codes(I32, ROUND_FLOOR));
    Node *n = build_with_number(graph, FN_SUB, build_cast(graph, shift, I32), 31);
    Node *addend = build_with_number(graph, FN_ADD,
                                     build_with_number(graph, FN_MUL, build_cast(graph, zero, I32), 2), 1);
    addend = build_with_number(graph, FN_ADD, build_binary(graph, FN_SHIFT_LEFT, addend, n), 1);
    Node *sign = build_with_number(graph, FN_MUL, build_with_number(graph, FN_SHIFT_RIGHT, high, 31), 2);
    Node *sum = build_binary(graph, FN_ADD, build_binary(graph, FN_ADD, high, addend), sign);
    return build_clamped_like(
        graph, build_binary(graph, FN_SHIFT_RIGHT, sum, build_with_number(graph, FN_ADD, n, 1)), rescale);
}

/* Whether the target has its own code to rescale this dot's sums. That is exact and as cheap as any formula.
 */
static bool is_left_to_requantizer(const Machine *machine, const Node *rescale)
{
    if (!machine->requantizer || !find_sum_rescale(rescale->graph->job, rescale))
        return false;
    return instruction_once_lowered(machine, rescale->inputs[0])->streams;
}

typedef struct Fitting {
    const Machine *machine;
    const Fit **fits; /* by id */
} Fitting;

/* A fit is filed under its rescale, and under the dot whose bias takes its start. */
static Node *apply_fit(Graph *graph, Node *node, void *argument)
{
    const Fitting *fitting = argument;
    const Fit *fit = fitting->fits[node->id];
    if (!fit)
        return node_is_map(node, FN_RESCALE) && fitting->machine->features & RESCALES_BY_FLOOR &&
                       !is_left_to_requantizer(fitting->machine, node)
                   ? round_once(graph, node)
                   : node;
    if (node->op == OP_DOT) {
        Node *bias = build_broadcast(graph, line_constants(graph, fit, I32, start_of),
                                     SHAPE(shape_channels(node->type.shape)));
        set_dot_bias(graph, node, build_plus_bias(graph, bias, node));
        return node;
    }
    Node *sum = node->inputs[0];
    if (!starts_in_bias(sum))
        sum = build_binary(graph, FN_ADD, sum, line_constants(graph, fit, I32, start_of));
    Element parameters = fit->as_float ? F32 : I32;
    Node *slope = line_constants(graph, fit, parameters, slope_of);
    Node *base = line_constants(graph, fit, parameters, base_of);
    if (fit->as_float) {
        Node *operands[] = {build_bitcast(graph, sum, F32), slope, base};
        sum = graph_add(graph,
                        (Node){.op = OP_MAP, .inputs = operands, .input_count = 3, .map.function = FN_FMA});
        sum = build_bitcast(graph, sum, I32);
        sum =
            fit->in_words ? build_cast(graph, sum, I16) : build_with_number(graph, FN_SUB, sum, MIDDLE_BITS);
        return build_clamped_like(graph, sum, node);
    }
    Codes codes = {node->type.element, ROUND_FLOOR, node->map.low, node->map.high};
    return build_rescale(graph, sum, slope, line_constants(graph, fit, I32, shift_of), base, codes);
}

void fit_rescales(Graph *graph, const Machine *machine)
{
    graph_sweep(graph);
    const Fit **fits = NEW_ARRAY(graph->job, const Fit *, graph->nodes.count);
    bool *feeds_map = NEW_ARRAY(graph->job, bool, graph->nodes.count);
    for (int id = graph->nodes.count - 1; id >= 0; id--) {
        const Node *node = graph->nodes.items[id];
        for (int k = 0; k < node->input_count && node->op == OP_MAP; k++)
            feeds_map[node->inputs[k]->id] = true;
        if (!node_is_map(node, FN_RESCALE) || is_left_to_requantizer(machine, node))
            continue;
        fits[id] = find_fit(graph->job, machine, node, !feeds_map[id]);
        if (starts_in_bias(node->inputs[0]))
            fits[node->inputs[0]->id] = fits[id];
    }
    graph_rewrite(graph, apply_fit, &(Fitting){machine, fits});
}
