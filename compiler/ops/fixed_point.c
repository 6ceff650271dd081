#include "ops/fixed_point.h"

#include "support/numbers.h"

#include <math.h>

Multiplier fixed_multiplier(Job *job, double factor)
{
    if (!(fabs(factor) < 0x1p31 - 1))
        refuse(job, "the scales ask for a factor of %g, and integer arithmetic needs one below 2^31", factor);
    int exponent = 0;
    int64_t mantissa = llround(ldexp(frexp(factor, &exponent), 31));
    if (mantissa == INT64_C(1) << 31) {
        mantissa /= 2;
        exponent++;
    }
    return exponent < -31 ? (Multiplier){0, 0} : (Multiplier){(int32_t)mantissa, exponent};
}

static Node *scalar_if_uniform(Graph *graph, const Tensor *values)
{
    return tensor_is_uniform(values) ? build_integer(graph, I32, tensor_integer(values, 0))
                                     : build_const(graph, values);
}

Node *fixed_scale_channels(Graph *graph, Node *x, const Multiplier *multipliers, int64_t count, int64_t zero,
                           Codes codes)
{
    bool wide = x->type.element == I64;
    Tensor *mantissas = tensor_new(graph->job, I32, SHAPE(count));
    Tensor *shifts = tensor_new(graph->job, I32, SHAPE(count));
    for (int64_t i = 0; i < count; i++) {
        int64_t mantissa = multipliers[i].mantissa;
        int shift = (wide ? 15 : 31) - multipliers[i].exponent;
        if (shift < 0)
            refuse(graph->job, "the scales ask for a factor past 2^15, which a 64-bit sum cannot take");
        tensor_set_integer(mantissas, i,
                           wide ? min64(round_shift(mantissa, 16, ROUND_HALF_UP), INT16_MAX) : mantissa);
        tensor_set_integer(shifts, i, shift);
    }
    codes.rounding = wide ? ROUND_HALF_UP : ROUND_TWICE;
    Node *multiplier = scalar_if_uniform(graph, mantissas);
    Node *shift = scalar_if_uniform(graph, shifts);
    return build_rescale(graph, x, multiplier, shift, build_integer(graph, I32, zero), codes);
}

Node *fixed_scale_to(Graph *graph, Node *x, Multiplier multiplier, int64_t zero, Codes codes)
{
    return fixed_scale_channels(graph, x, &multiplier, 1, zero, codes);
}

Node *fixed_scale(Graph *graph, Node *x, Multiplier multiplier)
{
    return fixed_scale_to(graph, x, multiplier, 0, all_codes(I32, ROUND_TWICE));
}

static int fraction_bits(const Node *x)
{
    return element_bits(x->type.element) - 1;
}

static Node *shifted_product(Graph *graph, Node *a, Node *b, int shift, Rounding rounding)
{
    Node *count = build_integer(graph, I32, shift);
    return build_rescale(graph, a, b, count, build_integer(graph, I32, 0),
                         all_codes(a->type.element, rounding));
}

Node *fixed_product(Graph *graph, Node *a, Node *b)
{
    return shifted_product(graph, a, b, fraction_bits(a), ROUND_HALF_UP);
}

Node *fixed_shift(Graph *graph, Node *x, int exponent)
{
    if (!exponent)
        return x;
    Node *factor = build_integer(graph, exponent < 31 ? I32 : I64, INT64_C(1) << clamp64(exponent, 0, 31));
    return shifted_product(graph, x, factor, exponent < 0 ? -exponent : 0, ROUND_HALF_AWAY);
}

/* Constants are first rounded to 32 bits, and then to x's width. */
static int64_t constant_like(const Node *x, double value, int integer_bits)
{
    return round_shift(llround(ldexp(value, 31 - integer_bits)), 31 - fraction_bits(x), ROUND_HALF_AWAY);
}

static Node *times(Graph *graph, Node *x, int64_t code)
{
    return fixed_product(graph, x, build_integer(graph, x->type.element, code));
}

static Node *plus(Graph *graph, Node *x, int64_t code)
{
    return build_with_number(graph, FN_ADD, x, (double)code);
}

static Node *subtracted_from(Graph *graph, int64_t code, Node *x)
{
    return build_binary(graph, FN_SUB, build_integer(graph, x->type.element, code), x);
}

static Node *unless_zero(Graph *graph, Node *x, Node *usually, int64_t at_zero)
{
    Node *is_zero = build_with_number(graph, FN_EQUAL, x, 0);
    return build_select(graph, is_zero, build_integer(graph, usually->type.element, at_zero), usually);
}

/* For x in [-1/4, 0): the Taylor series around -1/8, to the fourth power. */
static Node *exp_of_small(Graph *graph, Node *x)
{
    int64_t at_center = constant_like(x, exp(-0.125), 0);
    Node *t = plus(graph, x, constant_like(x, 0.125, 0));
    Node *square = fixed_product(graph, t, t);
    Node *cube = fixed_product(graph, square, t);
    Node *series = fixed_shift(graph, fixed_product(graph, square, square), -2);
    series = times(graph, build_binary(graph, FN_ADD, series, cube), constant_like(x, 1.0 / 3, 0));
    series = fixed_shift(graph, build_binary(graph, FN_ADD, series, square), -1);
    series = times(graph, build_binary(graph, FN_ADD, series, t), at_center);
    return plus(graph,
                build_with_number(graph, FN_MIN, series, (double)(element_max(x->type.element) - at_center)),
                at_center);
}

Node *fixed_exp(Graph *graph, Node *x, int integer_bits)
{
    int point = fraction_bits(x) - integer_bits;
    int64_t quarter = INT64_C(1) << (point - 2);
    Node *small = plus(graph, build_with_number(graph, FN_AND, x, (double)(quarter - 1)), -quarter);
    Node *rest = build_binary(graph, FN_SUB, small, x);
    Node *result = exp_of_small(graph, fixed_shift(graph, small, integer_bits));
    for (int power = -2; power < integer_bits && power <= 4; power++) {
        Node *bit = build_with_number(graph, FN_AND, rest, ldexp(1, point + power));
        Node *scaled = times(graph, result, constant_like(x, exp(-ldexp(1, power)), 0));
        result = build_select(graph, build_with_number(graph, FN_EQUAL, bit, 0), result, scaled);
    }
    if (integer_bits > 5) {
        Node *vanishes = build_with_number(graph, FN_LESS, x, ldexp(-32, point));
        result = build_select(graph, vanishes, build_integer(graph, x->type.element, 0), result);
    }
    return unless_zero(graph, x, result, element_max(x->type.element));
}

/* 2 / (1 + x) with 2 integer bits, by three steps of Newton's method. */
static Node *twice_reciprocal(Graph *graph, Node *x)
{
    Node *half = plus(graph, build_with_number(graph, FN_SHIFT_RIGHT, x, 1), constant_like(x, 0.5, 0));
    Node *guess =
        plus(graph, times(graph, half, constant_like(x, -32.0 / 17, 2)), constant_like(x, 48.0 / 17, 2));
    for (int step = 0; step < 3; step++) {
        Node *error = subtracted_from(graph, constant_like(x, 1, 2), fixed_product(graph, half, guess));
        guess = build_binary(graph, FN_ADD, guess, fixed_shift(graph, fixed_product(graph, guess, error), 2));
    }
    return guess;
}

Node *fixed_reciprocal(Graph *graph, Node *x)
{
    return fixed_shift(graph, twice_reciprocal(graph, x), 1);
}

static Node *exp_of_minus_magnitude(Graph *graph, Node *x, int integer_bits)
{
    return fixed_exp(graph, build_unary(graph, FN_NEG, build_unary(graph, FN_ABS, x)), integer_bits);
}

/* Extends a function from positive x, given the sum of its values at x and at -x. */
static Node *mirrored(Graph *graph, Node *x, Node *if_positive, int64_t sum)
{
    Node *is_negative = build_with_number(graph, FN_LESS, x, 0);
    Node *either = build_select(graph, is_negative, subtracted_from(graph, sum, if_positive), if_positive);
    return unless_zero(graph, x, either, divide_up(sum, 2));
}

Node *fixed_sigmoid(Graph *graph, Node *x, int integer_bits)
{
    Node *if_positive = fixed_reciprocal(graph, exp_of_minus_magnitude(graph, x, integer_bits));
    return mirrored(graph, x, if_positive, element_max(x->type.element));
}

Node *fixed_tanh(Graph *graph, Node *x, int integer_bits)
{
    Node *ratio = twice_reciprocal(graph, exp_of_minus_magnitude(graph, x, integer_bits + 1));
    return mirrored(graph, x, fixed_shift(graph, plus(graph, ratio, -constant_like(x, 1, 2)), 2), 0);
}

Normalized fixed_normalize(Graph *graph, Node *x)
{
    Node *length = build_unary(graph, FN_BIT_LENGTH, x);
    Node *aligned = build_binary(graph, FN_SHIFT_LEFT, x, subtracted_from(graph, 32, length));
    return (Normalized){build_with_number(graph, FN_AND, aligned, INT32_MAX), length};
}
