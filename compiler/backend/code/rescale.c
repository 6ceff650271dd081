/* FN_RESCALE as C: in 32 bits wherever the intervals allow, and with no clamp that cannot act. */
#include "backend/code/expression.h"
#include "backend/code/values.h"
#include "backend/target/machine.h"
#include "ir/intervals.h"

#include <math.h>

typedef struct Range {
    double low, high;
} Range;

typedef struct Bounds {
    Range x, multiplier, shift, zero;
    Range product, result; /* the result before its clamp */
} Bounds;

static Range range_of(const Node *node)
{
    Interval interval = node_interval(node);
    return (Range){(double)interval.low, (double)interval.high};
}

static Range multiplied(Range a, Range b)
{
    double corners[] = {a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high};
    return (Range){fmin(fmin(corners[0], corners[1]), fmin(corners[2], corners[3])),
                   fmax(fmax(corners[0], corners[1]), fmax(corners[2], corners[3]))};
}

static bool fits_32_bits(Range range)
{
    return range.low >= INT32_MIN && range.high <= INT32_MAX;
}

static bool is_only(Range range, double value)
{
    return range.low == value && range.high == value;
}

static Bounds find_bounds(const Node *node)
{
    Bounds bounds = {.x = range_of(node->inputs[0]),
                     .multiplier = range_of(node->inputs[1]),
                     .shift = range_of(node->inputs[2]),
                     .zero = range_of(node->inputs[3])};
    bounds.product = multiplied(bounds.x, bounds.multiplier);
    Range scale = {exp2(-fmin(fmax(bounds.shift.high, 0), 62)), exp2(-fmin(fmax(bounds.shift.low, 0), 62))};
    Range scaled = multiplied(bounds.product, scale);
    double slack = is_only(bounds.shift, 0) ? 0 : 0x1p-20; /* for the doubles' own rounding */
    bounds.result =
        (Range){floor(scaled.low - slack) + bounds.zero.low, ceil(scaled.high + slack) + bounds.zero.high};
    if (fmax(-bounds.product.low, bounds.product.high) > 0x1.8p62)
        bounds.result = (Range){-INFINITY, INFINITY};
    return bounds;
}

typedef struct Spelling {
    const char *scalar, *vector;
} Spelling;

static Code *spell(const Expression *e, Spelling spelling, Code *a, Code *b, Code *c)
{
    return code_pattern(e->job, e->lanes > 1 ? spelling.vector : spelling.scalar, "012", (Code *[]){a, b, c});
}

static const Spelling plus = {"($0 + $1)", "tn_add($0, $1)"};
static const Spelling minus = {"($0 - $1)", "tn_sub($0, $1)"};
static const Spelling times = {"($0 * $1)", "tn_mul($0, $1)"};
static const Spelling at_least = {"tn_clamp32($0, $1, INT32_MAX)", "tn_max($0, $1)"};
static const Spelling at_most = {"tn_clamp32($0, INT32_MIN, $1)", "tn_min($0, $1)"};
static const Spelling shifted_down = {"($0 >> ($1 & 31))", "($0 >> ($1 & 31))"};
static const Spelling shifted_up = {"(int32_t)((uint32_t)$0 << ($1 & 31))", "tn_shift_left($0, $1 & 31)"};
static const Spelling high_product = {"tn_high_product32($0, $1)", "tn_high_product($0, $1)"};
static const Spelling has_low_word = {"((uint32_t)$0 * (uint32_t)$1 != 0)", "((tn_mul($0, $1) != 0) & 1)"};
static const Spelling q31_product = {"tn_q31_product32($0, $1)", "tn_q31_product($0, $1)"};
static const Spelling nearest = {"tn_shift_nearest32($0, $1 & 31, $2)",
                                 "tn_shift_nearest_lanes($0, $1 & 31, $2)"};

/* x / 2^shift for a shift of 0 to 31, or NULL for a rounding that is rare. */
static Code *shifted(const Expression *e, Rounding rounding, Code *x, Code *shift)
{
    switch (rounding) {
    case ROUND_FLOOR: return spell(e, shifted_down, x, shift, NULL);
    case ROUND_TWICE:
    case ROUND_HALF_UP: return spell(e, nearest, x, shift, integer_literal(e->job, 1, e->lanes));
    case ROUND_HALF_AWAY: return spell(e, nearest, x, shift, CODE(e->job, "($0 >> 31) + 1", x));
    case ROUND_HALF_EVEN:
        return spell(e, nearest, x, shift, CODE(e->job, "$0 & 1", spell(e, shifted_down, x, shift, NULL)));
    default: return NULL;
    }
}

/* The same for a value that is at neither end of its type, and a shift of at least 1. */
static Code *shifted_with_room(const Expression *e, Rounding rounding, Code *x, Code *shift)
{
    if (rounding != ROUND_HALF_UP && rounding != ROUND_HALF_AWAY)
        return shifted(e, rounding, x, shift);
    return CODE(e->job, "tn_shift_$0_$3($1, $2)", rounding_names[rounding], x, shift,
                e->lanes > 1 ? "lanes" : "inside");
}

/* TFLite's way: a shift up, a Q31 product, and a shift down. */
static Code *rounded_twice(const Expression *e, const Bounds *bounds)
{
    Code *x = e->operands[0];
    Code *shift = e->operands[2];
    Code *zero = integer_literal(e->job, 0, e->lanes);
    Code *excess = spell(e, minus, shift, integer_literal(e->job, 31, e->lanes), NULL);
    Range raised = multiplied(bounds->x, (Range){1, exp2(fmax(31 - bounds->shift.low, 0))});
    if (!fits_32_bits(raised) || (raised.low == INT32_MIN && bounds->multiplier.low == INT32_MIN))
        return NULL;
    if (bounds->shift.low < 31) {
        x = spell(e, shifted_up, x, spell(e, at_least, spell(e, minus, zero, excess, NULL), zero, NULL),
                  NULL);
        excess = spell(e, at_least, excess, zero, NULL);
    }
    x = spell(e, q31_product, x, e->operands[1], NULL);
    /* A clamp at the zero point hides which way the ties of negative values go. */
    bool hides_ties = e->lanes > 1 && (double)e->node->map.low >= bounds->zero.high && !e->job->is_updatable;
    if (bounds->shift.low > 31 && bounds->multiplier.low >= 0)
        return shifted_with_room(e, hides_ties ? ROUND_HALF_UP : ROUND_HALF_AWAY, x, excess);
    return bounds->shift.high <= 31 ? x : shifted(e, ROUND_HALF_AWAY, x, excess);
}

/* The product's high word, and below it one bit that tells whether the low word has any: all that ties need.
 */
static Code *rounded_by_high_word(const Expression *e, const Bounds *bounds)
{
    Code *x = e->operands[0];
    Code *zero = integer_literal(e->job, 0, e->lanes);
    Code *one = integer_literal(e->job, 1, e->lanes);
    Code *excess = spell(e, minus, e->operands[2], integer_literal(e->job, 33, e->lanes), NULL);
    Range raised = multiplied(bounds->x, (Range){1, exp2(fmax(33 - bounds->shift.low, 0))});
    /* Twice the high word overflows only if both factors are lowest, and updatable code bounds just one. */
    bool is_multiplier_safe = e->job->is_updatable && bounds->multiplier.low > INT32_MIN;
    if (!fits_32_bits(raised) || (raised.low == INT32_MIN && !is_multiplier_safe))
        return NULL;
    if (bounds->shift.low < 33) {
        x = spell(e, shifted_up, x, spell(e, at_least, spell(e, minus, zero, excess, NULL), zero, NULL),
                  NULL);
        excess = spell(e, at_least, excess, zero, NULL);
    }
    Code *high = spell(e, shifted_up, spell(e, high_product, x, e->operands[1], NULL), one, NULL);
    Code *sticky = spell(e, has_low_word, x, e->operands[1], NULL);
    return shifted(e, e->node->map.rounding, CODE(e->job, "($0 | $1)", high, sticky),
                   spell(e, plus, excess, integer_literal(e->job, 2, e->lanes), NULL));
}

static Code *rounded_in_32_bits(const Expression *e, const Bounds *bounds)
{
    Rounding rounding = e->node->map.rounding;
    Code *x = e->operands[0];
    Code *multiplier = e->operands[1];
    if (!node_fits_lanes(e->node) || !fits_32_bits(bounds->result) || bounds->shift.low < 0 ||
        bounds->shift.high > 62)
        return NULL;
    if (fits_32_bits(bounds->product) && bounds->shift.high <= 31) {
        x = is_only(bounds->multiplier, 1) ? x : spell(e, times, x, multiplier, NULL);
        bool has_room =
            bounds->shift.low >= 1 && bounds->product.low > INT32_MIN && bounds->product.high < INT32_MAX;
        return is_only(bounds->shift, 0)
                   ? x
                   : (has_room ? shifted_with_room : shifted)(e, rounding, x, e->operands[2]);
    }
    if (rounding == ROUND_TWICE || (rounding == ROUND_HALF_UP && bounds->shift.high <= 31))
        return rounded_twice(e, bounds);
    if ((rounding == ROUND_FLOOR && bounds->shift.low >= 32) ||
        (rounding == ROUND_HALF_UP && bounds->shift.low > 32))
        return shifted_with_room(
            e, rounding, spell(e, high_product, x, multiplier, NULL),
            spell(e, minus, e->operands[2], integer_literal(e->job, 32, e->lanes), NULL));
    return rounded_by_high_word(e, bounds);
}

/* A wide product that fits a word once the bits are gone that its rounding never looks at. */
static Code *rounded_after_narrowing(const Expression *e, const Bounds *bounds)
{
    Job *job = e->job;
    Rounding rounding = e->node->map.rounding;
    int dropped = (int)fmin(bounds->shift.low, 63) - 1;
    double largest = ldexp(fmax(-bounds->product.low, bounds->product.high), -dropped);
    if (e->lanes > 1 || (rounding != ROUND_HALF_UP && rounding != ROUND_HALF_AWAY) || dropped < 0 ||
        bounds->shift.high > fmin(62, dropped + 31) || largest > INT32_MAX - 2 ||
        !fits_32_bits(bounds->result) || !fits_lanes(e->node->type.element) ||
        !fits_lanes(e->node->inputs[3]->type.element))
        return NULL;
    Code *product = CODE(job, "(int64_t)$0 * (int64_t)$1", e->operands[0], e->operands[1]);
    return CODE(job, "tn_shift_half_up_inside((int32_t)($0 >> $1), (int32_t)$2 - $1)",
                CODE(job, rounding == ROUND_HALF_AWAY ? "tn_lower_negative($0)" : "($0)", product), dropped,
                e->operands[2]);
}

static Code *rescaled_in_64_bits(const Expression *e)
{
    Job *job = e->job;
    const Map *map = &e->node->map;
    Code *scaled =
        CODE(job, "tn_shift_$3((int64_t)((uint64_t)$0 * (uint64_t)$1), (int)tn_clamp64((int64_t)$2, 0, 62))",
             e->operands[0], e->operands[1], e->operands[2], rounding_names[map->rounding]);
    return CODE(job, "($0)tn_clamp64((int64_t)((uint64_t)$1 + (uint64_t)$2), $3, $4)",
                value_type(e->node->type.element, 1), scaled, e->operands[3], map->low, map->high);
}

/* Fixed-point code has products that may saturate, for all that the intervals show. These need no wider
 * lanes. */
static Code *saturated_product(const Expression *e, const Bounds *bounds)
{
    Job *job = e->job;
    const Map *map = &e->node->map;
    if (e->in_idle_lanes || !node_fits_lanes(e->node) || !is_only(bounds->zero, 0) || map->low != INT32_MIN ||
        map->high != INT32_MAX || bounds->shift.low != bounds->shift.high || bounds->shift.low < 0 ||
        bounds->shift.low > 32)
        return NULL;
    Code *x = e->operands[0];
    Code *multiplier = e->operands[1];
    if (map->rounding == ROUND_HALF_UP && bounds->shift.low == 32)
        return CODE(job, "tn_sub(tn_high_product($0, $1), tn_mul($0, $1) >> 31)", x, multiplier);
    if (map->rounding == ROUND_HALF_UP && bounds->shift.low == 31)
        return CODE(
            job,
            "tn_choose(($0 == INT32_MIN) & ($1 == INT32_MIN), tn_ints_of(INT32_MAX), tn_q31_product($0, $1))",
            x, multiplier);
    double factor = ldexp(bounds->multiplier.low, -(int)bounds->shift.low);
    if (bounds->multiplier.low != bounds->multiplier.high || factor < 2 || factor != floor(factor))
        return NULL;
    return CODE(job, "tn_choose(($0 > $1) | ($0 < $2), ($0 >> 31) ^ INT32_MAX, tn_mul($0, tn_ints_of($3)))",
                x, INT32_MAX / (int64_t)factor, INT32_MIN / (int64_t)factor, (int64_t)factor);
}

Code *rescale_expression(const Expression *e)
{
    const Map *map = &e->node->map;
    Element element = e->node->type.element;
    Bounds bounds = find_bounds(e->node);
    Code *value = e->in_idle_lanes ? NULL : rounded_in_32_bits(e, &bounds);
    value = value || e->in_idle_lanes ? value : rounded_after_narrowing(e, &bounds);
    if (!value)
        return e->lanes > 1 ? saturated_product(e, &bounds) : rescaled_in_64_bits(e);
    if (!is_only(bounds.zero, 0))
        value = spell(e, plus, value, e->operands[3], NULL);
    if (e->lanes == 1 && bounds.result.low < (double)map->low && bounds.result.high > (double)map->high)
        return CODE(e->job, "tn_clamp32($0, $1, $2)", value, map->low, map->high);
    if (e->store_clamps)
        return value;
    bool saturates = e->store_saturates && element_bits(element) == 8;
    if (bounds.result.low < (double)map->low && !(saturates && map->low == element_min(element)))
        value = spell(e, at_least, value, integer_literal(e->job, map->low, e->lanes), NULL);
    if (bounds.result.high > (double)map->high && !(saturates && map->high == element_max(element)))
        value = spell(e, at_most, value, integer_literal(e->job, map->high, e->lanes), NULL);
    return value;
}
