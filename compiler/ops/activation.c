#include "ops/activation.h"

#include "ops/common.h"

#include <math.h>

static Node *times(Graph *graph, Node *x, double number)
{
    return number == 1 ? x : build_with_number(graph, FN_MUL, x, number);
}

static Node *plus(Graph *graph, Node *x, double number)
{
    return build_with_number(graph, FN_ADD, x, number);
}

/* x times a gate that was computed in a type at least as wide. */
static Node *gated(Graph *graph, Node *x, Node *wide, Node *gate)
{
    return build_cast(graph, build_binary(graph, FN_MUL, wide, gate), x->type.element);
}

static Node *where_negative(Graph *graph, Node *x, Node *replacement)
{
    return build_select(graph, build_with_number(graph, FN_LESS, x, 0), replacement, x);
}

Node *op_relu(Graph *graph, Node *x)
{
    return build_clamp(graph, x, 0, INFINITY);
}

Node *op_leaky_relu(Graph *graph, Node *x, double slope)
{
    Node *wide = op_widen(graph, x);
    return build_cast(graph, op_prelu(graph, wide, build_real(graph, wide->type.element, slope)),
                      x->type.element);
}

Node *op_prelu(Graph *graph, Node *x, Node *slope)
{
    return where_negative(graph, x, build_binary(graph, FN_MUL, x, slope));
}

Node *op_thresholded_relu(Graph *graph, Node *x, double threshold)
{
    Node *above = build_binary(graph, FN_LESS, build_real(graph, x->type.element, threshold), x);
    return build_select(graph, above, x, build_real(graph, x->type.element, 0));
}

/* gamma * (x, or alpha * (exp(rate * x) - 1) where x is negative) */
static Node *exponential_unit(Graph *graph, Node *x, double alpha, double rate, double gamma)
{
    Node *wide = op_widen(graph, x);
    Node *tail = times(graph, build_unary(graph, FN_EXPM1, times(graph, wide, rate)), alpha);
    return build_cast(graph, times(graph, where_negative(graph, wide, tail), gamma), x->type.element);
}

Node *op_elu(Graph *graph, Node *x, double alpha)
{
    return exponential_unit(graph, x, alpha, 1, 1);
}

Node *op_celu(Graph *graph, Node *x, double alpha)
{
    return exponential_unit(graph, x, alpha, 1 / alpha, 1);
}

Node *op_selu(Graph *graph, Node *x, double alpha, double gamma)
{
    return exponential_unit(graph, x, alpha, 1, gamma);
}

Node *op_gelu(Graph *graph, Node *x)
{
    Node *wide = op_widen(graph, x);
    Node *erf = build_unary(graph, FN_ERF, times(graph, wide, M_SQRT1_2));
    return gated(graph, x, wide, plus(graph, times(graph, erf, 0.5), 0.5));
}

/* (1 + tanh(u)) / 2 is sigmoid(2 u). */
Node *op_gelu_tanh(Graph *graph, Node *x)
{
    double linear = 2 * sqrt(2 / M_PI);
    Node *wide = op_widen(graph, x);
    Node *square = build_binary(graph, FN_MUL, wide, wide);
    Node *cubic =
        build_binary(graph, FN_MUL, wide, plus(graph, times(graph, square, 0.044715 * linear), linear));
    return gated(graph, x, wide, build_unary(graph, FN_SIGMOID, cubic));
}

Node *op_silu(Graph *graph, Node *x)
{
    return op_swish(graph, x, 1);
}

Node *op_swish(Graph *graph, Node *x, double alpha)
{
    Node *wide = op_widen(graph, x);
    return gated(graph, x, wide, build_unary(graph, FN_SIGMOID, times(graph, wide, alpha)));
}

Node *op_mish(Graph *graph, Node *x)
{
    Node *wide = op_widen(graph, x);
    return gated(graph, x, wide, build_unary(graph, FN_TANH, op_softplus(graph, wide)));
}

/* max(x, 0) + log(1 + exp(-|x|)) cannot overflow. */
Node *op_softplus(Graph *graph, Node *x)
{
    Node *wide = op_widen(graph, x);
    Node *small = build_unary(graph, FN_EXP, build_unary(graph, FN_NEG, build_unary(graph, FN_ABS, wide)));
    Node *y = build_binary(graph, FN_ADD, op_relu(graph, wide), build_unary(graph, FN_LOG1P, small));
    return build_cast(graph, y, x->type.element);
}

Node *op_softsign(Graph *graph, Node *x)
{
    Node *wide = op_widen(graph, x);
    Node *y = build_binary(graph, FN_DIV, wide, plus(graph, build_unary(graph, FN_ABS, wide), 1));
    return build_cast(graph, y, x->type.element);
}

Node *op_hard_sigmoid(Graph *graph, Node *x, double slope, double offset)
{
    Node *line = plus(graph, times(graph, op_widen(graph, x), slope), offset);
    return build_cast(graph, build_clamp(graph, line, 0, 1), x->type.element);
}

Node *op_hard_swish(Graph *graph, Node *x)
{
    Node *wide = op_widen(graph, x);
    return gated(graph, x, wide, op_hard_sigmoid(graph, wide, 1.0 / 6, 0.5));
}

typedef struct Exponentials {
    Node *shifted, *values, *sum;
} Exponentials;

static Exponentials exponentials(Graph *graph, Node *x, int axis)
{
    unsigned axes = 1U << shape_axis(graph->job, x->type.shape, axis);
    Node *wide = op_widen(graph, x);
    Node *shifted =
        build_binary(graph, FN_SUB, wide, build_reduce(graph, wide, REDUCE_MAX, axes, NO_ELEMENT));
    Node *values = build_unary(graph, FN_EXP, shifted);
    return (Exponentials){shifted, values, build_reduce(graph, values, REDUCE_SUM, axes, NO_ELEMENT)};
}

Node *op_softmax(Graph *graph, Node *x, int axis)
{
    Exponentials terms = exponentials(graph, x, axis);
    return gated(graph, x, terms.values, op_reciprocal(graph, terms.sum));
}

Node *op_log_softmax(Graph *graph, Node *x, int axis)
{
    Exponentials terms = exponentials(graph, x, axis);
    Node *y = build_binary(graph, FN_SUB, terms.shifted, build_unary(graph, FN_LOG, terms.sum));
    return build_cast(graph, y, x->type.element);
}
