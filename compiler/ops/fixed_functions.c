/* Exponentials, logarithms and reciprocals in fixed point. */
#include "ops/fixed_point.h"

#include "support/numbers.h"

#include <math.h>

static int64_t largest(int bits)
{
    return (INT64_C(1) << (bits - 1)) - 1;
}

/* A constant is first rounded to 32 bits, and then to its width. */
static int64_t code_of(double value, int bits, int integer_bits)
{
    return round_shift(llround(ldexp(value, 31 - integer_bits)), 32 - bits, ROUND_HALF_AWAY);
}

static Node *add(Graph *graph, Node *a, Node *b)
{
    return build_binary(graph, FN_ADD, a, b);
}

static Node *with(Graph *graph, Function function, Node *x, int64_t code)
{
    return build_binary(graph, function, x, build_integer(graph, I32, code));
}

static Node *subtracted_from(Graph *graph, int64_t code, Node *x)
{
    return build_binary(graph, FN_SUB, build_integer(graph, I32, code), x);
}

static Node *replaced_if(Graph *graph, Node *condition, int64_t code, Node *otherwise)
{
    return build_select(graph, condition, build_integer(graph, I32, code), otherwise);
}

/* Ties go up. */
static Node *rounded_shift(Graph *graph, Node *x, int count)
{
    return with(graph, FN_SHIFT_RIGHT, with(graph, FN_ADD, x, INT64_C(1) << (count - 1)), count);
}

/* A product of 16-bit values fits in its lane. */
static Node *product(Graph *graph, Node *a, Node *b, int bits)
{
    return bits == 32 ? fixed_product(graph, a, b)
                      : rounded_shift(graph, build_binary(graph, FN_MUL, a, b), bits - 1);
}

static Node *times(Graph *graph, Node *x, double value, int bits, int integer_bits)
{
    return product(graph, x, build_integer(graph, I32, code_of(value, bits, integer_bits)), bits);
}

/* x * 2^count, for an x that can be too large but not too small. */
static Node *saturating_shift(Graph *graph, Node *x, int count, int bits)
{
    return bits == 32 ? fixed_shift(graph, x, count)
                      : with(graph, FN_MIN, with(graph, FN_SHIFT_LEFT, x, count), largest(bits));
}

/* For x in [-1/4, 0): the Taylor series around -1/8, to the fourth power. */
static Node *exp_of_small(Graph *graph, Node *x, int bits)
{
    int64_t at_center = code_of(exp(-0.125), bits, 0);
    Node *t = with(graph, FN_ADD, x, code_of(0.125, bits, 0));
    Node *square = product(graph, t, t, bits);
    Node *cube = product(graph, square, t, bits);
    Node *series = rounded_shift(graph, product(graph, square, square, bits), 2);
    series = times(graph, add(graph, series, cube), 1.0 / 3, bits, 0);
    series = rounded_shift(graph, add(graph, series, square), 1);
    series = times(graph, add(graph, series, t), exp(-0.125), bits, 0);
    return with(graph, FN_ADD, with(graph, FN_MIN, series, largest(bits) - at_center), at_center);
}

Node *fixed_exp(Graph *graph, Node *x, FixedFormat format)
{
    int bits = format.bits;
    int point = bits - 1 - format.integer_bits;
    int64_t quarter = INT64_C(1) << (point - 2);
    Node *small = with(graph, FN_OR, x, -quarter);
    Node *rest = build_binary(graph, FN_SUB, small, x);
    Node *result = exp_of_small(graph, with(graph, FN_MUL, small, 1 << format.integer_bits), bits);
    for (int power = -2; power < format.integer_bits && power <= 4; power++) {
        Node *is_clear = with(graph, FN_EQUAL, with(graph, FN_AND, rest, INT64_C(1) << (point + power)), 0);
        result = build_select(graph, is_clear, result, times(graph, result, exp(-ldexp(1, power)), bits, 0));
    }
    if (format.integer_bits > 5)
        result = replaced_if(graph, with(graph, FN_LESS, x, -(INT64_C(32) << point)), 0, result);
    return replaced_if(graph, with(graph, FN_EQUAL, x, 0), largest(bits), result);
}

/* 2 / (1 + x) with 2 integer bits, for x in [0, 1), by three steps of Newton's method. */
static Node *two_over_one_plus(Graph *graph, Node *x, int bits)
{
    Node *half = with(graph, FN_ADD, with(graph, FN_SHIFT_RIGHT, x, 1), code_of(0.5, bits, 0));
    Node *guess = with(graph, FN_ADD, times(graph, half, -32.0 / 17, bits, 2), code_of(48.0 / 17, bits, 2));
    for (int step = 0; step < 3; step++) {
        Node *error = subtracted_from(graph, code_of(1, bits, 2), product(graph, half, guess, bits));
        guess = add(graph, guess, with(graph, FN_MUL, product(graph, guess, error, bits), 4));
    }
    return guess;
}

static Node *one_over_one_plus(Graph *graph, Node *x, int bits)
{
    return saturating_shift(graph, two_over_one_plus(graph, x, bits), 1, bits);
}

static Node *exp_of_minus_magnitude(Graph *graph, Node *x, FixedFormat format)
{
    return fixed_exp(graph, build_unary(graph, FN_NEG, build_unary(graph, FN_ABS, x)), format);
}

/* Extends a function from positive x, given the sum of its values at x and at -x. */
static Node *mirrored(Graph *graph, Node *x, Node *if_positive, int64_t sum)
{
    Node *if_negative = subtracted_from(graph, sum, if_positive);
    Node *either = build_select(graph, with(graph, FN_LESS, x, 0), if_negative, if_positive);
    return replaced_if(graph, with(graph, FN_EQUAL, x, 0), divide_up(sum, 2), either);
}

Node *fixed_sigmoid(Graph *graph, Node *x, FixedFormat format)
{
    Node *if_positive = one_over_one_plus(graph, exp_of_minus_magnitude(graph, x, format), format.bits);
    return mirrored(graph, x, if_positive, largest(format.bits));
}

Node *fixed_tanh(Graph *graph, Node *x, FixedFormat format)
{
    int bits = format.bits;
    FixedFormat doubled = {bits, format.integer_bits + 1};
    Node *ratio = two_over_one_plus(graph, exp_of_minus_magnitude(graph, x, doubled), bits);
    return mirrored(graph, x,
                    saturating_shift(graph, with(graph, FN_SUB, ratio, code_of(1, bits, 2)), 2, bits), 0);
}

/* How far a positive value can be shifted left. */
static Node *headroom(Graph *graph, Node *x)
{
    return subtracted_from(graph, 31, build_unary(graph, FN_BIT_LENGTH, x));
}

Factor fixed_reciprocal(Graph *graph, Node *x)
{
    Node *room = headroom(graph, x);
    Node *fraction = with(graph, FN_AND, build_binary(graph, FN_SHIFT_LEFT, x, room), (1 << 30) - 1);
    Node *mantissa = one_over_one_plus(graph, add(graph, fraction, fraction), 32);
    return (Factor){mantissa, subtracted_from(graph, 30, room)};
}

/* For x in [1/4, 1) with 3 integer bits, by five steps of Newton's method. */
static Node *reciprocal_root_of_fraction(Graph *graph, Node *x)
{
    Node *half = rounded_shift(graph, x, 1);
    Node *guess = build_integer(graph, I32, code_of(1, 32, 3));
    for (int step = 0; step < 5; step++) {
        Node *cube = fixed_shift(graph, fixed_product(graph, fixed_product(graph, guess, guess), guess), 6);
        Node *grown = times(graph, guess, 1.5, 32, 3);
        guess = fixed_shift(graph, build_binary(graph, FN_SUB, grown, fixed_product(graph, half, cube)), 3);
    }
    return guess;
}

Factor fixed_reciprocal_root(Graph *graph, Node *x)
{
    /* Bring x into [2^27, 2^29) by a power of four. */
    Node *pairs = with(graph, FN_SUB, with(graph, FN_SHIFT_RIGHT, headroom(graph, x), 1), 1);
    Node *raised = build_binary(graph, FN_SHIFT_LEFT, x, add(graph, pairs, pairs));
    Node *scaled =
        build_select(graph, with(graph, FN_LESS, pairs, 0), with(graph, FN_SHIFT_RIGHT, x, 2), raised);
    Node *root = reciprocal_root_of_fraction(graph, with(graph, FN_SHIFT_RIGHT, scaled, 1));
    Node *excess = with(graph, FN_MAX, with(graph, FN_SUB, pairs, 11), 0);
    Node *mantissa = build_binary(graph, FN_SHIFT_LEFT, times(graph, root, sqrt(0.5), 32, 0), excess);
    return (Factor){replaced_if(graph, with(graph, FN_LESS_EQUAL, x, 1), INT32_MAX, mantissa),
                    with(graph, FN_MAX, subtracted_from(graph, 11, pairs), 0)};
}

/* log(r * 2^(1/4)) for r near 2^(-1/4), as a ratio of two cubics. */
static Node *log_near_center(Graph *graph, Node *r, int integer_bits)
{
    double root = sqrt(sqrt(2));
    int64_t center = code_of(1 / root, 32, 0);
    Node *mean = with(graph, FN_ADD, with(graph, FN_SHIFT_RIGHT, r, 1), divide_up(center, 2));
    Node *q = with(graph, FN_MUL, with(graph, FN_SUB, r, center), 2);
    Node *square = fixed_product(graph, q, q);
    Node *cubic = times(graph, fixed_product(graph, q, square), root * 11 / 240, 32, 0);
    Node *above = add(graph, fixed_product(graph, q, r), cubic);
    Node *quadratic = add(graph, q, times(graph, square, root / 20, 32, 0));
    Node *below = fixed_product(graph, mean, with(graph, FN_ADD, quadratic, code_of(2 / root - root, 32, 0)));
    below = add(graph, below, times(graph, q, root / 4, 32, 0));
    return fixed_product(graph, fixed_shift(graph, above, -integer_bits),
                         one_over_one_plus(graph, below, 32));
}

Node *fixed_log(Graph *graph, Node *x, int integer_bits, int result_integer_bits)
{
    /* x = r * 2^(power + 1/4), where the power is a multiple of a half. Of two candidates, the smaller r
     * wins. */
    int sum_bits = result_integer_bits + 1;
    int64_t quarter = code_of(0.25, 32, sum_bits);
    Node *rooms[] = {headroom(graph, x), headroom(graph, times(graph, x, sqrt(0.5), 32, 0))};
    Node *aligned = build_binary(graph, FN_SHIFT_LEFT, x, rooms[0]);
    Node *rs[] = {fixed_shift(graph, times(graph, aligned, sqrt(0.5), 32, 0), 1),
                  replaced_if(graph, build_binary(graph, FN_LESS, rooms[0], rooms[1]), INT32_MAX, aligned)};
    Node *powers[2];
    for (int i = 0; i < 2; i++)
        powers[i] = subtracted_from(graph, (4 * integer_bits - 3 + 2 * i) * quarter,
                                    with(graph, FN_MUL, rooms[i], 4 * quarter));
    Node *whole = times(graph, build_binary(graph, FN_MAX, powers[0], powers[1]), log(2), 32, 0);
    Node *part = log_near_center(graph, build_binary(graph, FN_MIN, rs[0], rs[1]), sum_bits);
    return fixed_shift(graph, add(graph, whole, part), 1);
}
