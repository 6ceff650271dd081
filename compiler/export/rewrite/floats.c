/* The functions of floats that ONNX lacks, and half types, which ONNX Runtime lacks kernels for. */
#include "export/rewrite/rewrite.h"

#include <math.h>

static Node *both(Graph *graph, Node *a, Node *b)
{
    return build_binary(graph, FN_AND, a, b);
}

Node *rounds_up(Graph *graph, Fraction fraction, Rounding rounding)
{
    Node *is_positive = build_unary(graph, FN_NOT, fraction.is_negative);
    Node *on_tie = fraction.is_half;
    switch (rounding) {
    case ROUND_FLOOR:
    case ROUND_CEILING: return build_integer(graph, BOOL, rounding == ROUND_CEILING);
    case ROUND_TOWARD_ZERO: return fraction.is_negative;
    case ROUND_AWAY: return is_positive;
    case ROUND_HALF_EVEN: on_tie = both(graph, on_tie, fraction.has_odd_floor); break;
    case ROUND_HALF_AWAY: on_tie = both(graph, on_tie, is_positive); break;
    case ROUND_HALF_TOWARD_ZERO: on_tie = both(graph, on_tie, fraction.is_negative); break;
    default: break;
    }
    return build_binary(graph, FN_OR, fraction.is_past_half, on_tie);
}

Node *rounded_real(Graph *graph, Node *x, Rounding rounding)
{
    if (rounding == ROUND_HALF_EVEN || rounding == ROUND_FLOOR || rounding == ROUND_CEILING)
        return build_round(graph, x, rounding);
    Node *below = build_round(graph, x, ROUND_FLOOR);
    Node *half = build_with_number(graph, FN_ADD, below, 0.5);
    Fraction fraction = {.is_past_half = build_binary(graph, FN_LESS, half, x)};
    fraction.is_half = build_binary(graph, FN_EQUAL, half, x);
    fraction.is_negative = build_with_number(graph, FN_LESS, x, 0);
    Node *goes_up = rounds_up(graph, fraction, rounding);
    return build_select(graph, goes_up, build_round(graph, x, ROUND_CEILING), below);
}

/* tanh(x / 2) (exp(x) + 1), in which nothing cancels. */
static Node *exp_minus_one(Graph *graph, Node *x)
{
    Node *ratio = build_unary(graph, FN_TANH, build_with_number(graph, FN_MUL, x, 0.5));
    return build_binary(graph, FN_MUL, ratio,
                        build_with_number(graph, FN_ADD, build_unary(graph, FN_EXP, x), 1));
}

/* log(1 + x), corrected by what the sum lost of x. */
static Node *log_one_plus(Graph *graph, Node *x)
{
    Node *sum = build_with_number(graph, FN_ADD, x, 1);
    Node *correction = build_binary(graph, FN_DIV, x, build_with_number(graph, FN_SUB, sum, 1));
    Node *y = build_binary(graph, FN_MUL, build_unary(graph, FN_LOG, sum), correction);
    y = build_select(graph, build_with_number(graph, FN_EQUAL, sum, 1), x, y);
    return build_select(graph, build_with_number(graph, FN_EQUAL, x, INFINITY), x, y);
}

/* The reciprocal shows the sign of a zero. */
static Node *has_sign_bit(Graph *graph, Node *x)
{
    Node *reciprocal = build_binary(graph, FN_DIV, build_real(graph, x->type.element, 1), x);
    return build_with_number(graph, FN_LESS, build_binary(graph, FN_ADD, x, reciprocal), 0);
}

static Node *angle(Graph *graph, Node *y, Node *x)
{
    Node *height = build_unary(graph, FN_ABS, y);
    Node *width = build_unary(graph, FN_ABS, x);
    Node *slope = build_binary(graph, FN_DIV, height, width);
    Node *diagonal = build_cast(graph, build_cast(graph, height, BOOL), x->type.element); /* or the origin */
    slope = build_select(graph, build_binary(graph, FN_EQUAL, height, width), diagonal, slope);
    Node *result = build_unary(graph, FN_ATAN, slope);
    Node *mirrored = build_binary(graph, FN_SUB, build_real(graph, x->type.element, M_PI), result);
    result = build_select(graph, has_sign_bit(graph, x), mirrored, result);
    Node *negated = build_unary(graph, FN_NEG, result);
    return build_select(graph, has_sign_bit(graph, y), negated, result);
}

/* A product of two f32 is exact in f64. */
static Node *multiply_add(Graph *graph, Node *const *operands)
{
    Node *wide[3];
    for (int k = 0; k < COUNT_OF(wide); k++)
        wide[k] = build_cast(graph, operands[k], F64);
    return build_binary(graph, FN_ADD, build_binary(graph, FN_MUL, wide[0], wide[1]), wide[2]);
}

static Node *apply_function(Graph *graph, Node *node, Node *const *operands)
{
    switch (node->map.function) {
    case FN_EXPM1: return exp_minus_one(graph, operands[0]);
    case FN_LOG1P: return log_one_plus(graph, operands[0]);
    case FN_ATAN2: return angle(graph, operands[0], operands[1]);
    case FN_FMA: return multiply_add(graph, operands);
    case FN_ROUND: return rounded_real(graph, operands[0], node->map.rounding);
    default: break;
    }
    if (operands[0] == node->inputs[0])
        return node;
    return operands[1] ? build_binary(graph, node->map.function, operands[0], operands[1])
                       : build_unary(graph, node->map.function, operands[0]);
}

Node *rewrite_float_map(Graph *graph, Node *node)
{
    Node *operands[MAX_OPERANDS] = {0};
    for (int k = 0; k < node->input_count; k++)
        operands[k] = in_working_element(graph, node->inputs[k]);
    return build_cast(graph, apply_function(graph, node, operands), node->type.element);
}
