/* Functions of one tensor. On a quantized one, each is a table with an entry per code. */
#include "import/language/exact.h"

#include "ops/activation.h"
#include "ops/arithmetic.h"
#include "ops/common.h"
#include "ops/quantized.h"

#include <math.h>

/* These follow the primitives' own functions. */
enum {
    ROUND = FUNCTION_COUNT,
    FLOOR,
    CEIL,
    SIGN,
    RECIPROCAL,
    RSQRT,
    LEAKY_RELU,
    ELU,
    SELU,
    GELU,
    SILU,
    MISH,
    SOFTPLUS,
    SOFTSIGN,
    HARD_SIGMOID,
    HARD_SWISH,
};

static Node *lower(const Invocation *call, Node *x)
{
    Graph *graph = call->graph;
    int variant = call->called->variant;
    if (variant != FN_ABS && variant != SIGN && !is_float(x->type.element))
        fail_expecting(call->translator, argument(call, "x"), "floats or a quantized tensor");
    switch (variant) {
    case ROUND:
        return build_round(graph, x,
                           choice_argument(call, "rounding", rounding_names, ROUND_TWICE, ROUND_HALF_EVEN));
    case FLOOR: return build_round(graph, x, ROUND_FLOOR);
    case CEIL: return build_round(graph, x, ROUND_CEILING);
    case SIGN: return op_sign(graph, x);
    case RECIPROCAL: return op_reciprocal(graph, x);
    case RSQRT: return op_reciprocal(graph, build_unary(graph, FN_SQRT, x));
    case LEAKY_RELU: return op_leaky_relu(graph, x, real_argument(call, "slope", 0.01));
    case ELU: return op_elu(graph, x, real_argument(call, "alpha", 1));
    case SELU: return op_selu(graph, x, 1.6732632423543772, 1.0507009873554805);
    case GELU: return flag_argument(call, "approximate", false) ? op_gelu_tanh(graph, x) : op_gelu(graph, x);
    case SILU: return op_silu(graph, x);
    case MISH: return op_mish(graph, x);
    case SOFTPLUS: return op_softplus(graph, x);
    case SOFTSIGN: return op_softsign(graph, x);
    case HARD_SIGMOID:
        return op_hard_sigmoid(graph, x, real_argument(call, "slope", 1.0 / 6),
                               real_argument(call, "offset", 0.5));
    case HARD_SWISH: return op_hard_swish(graph, x);
    default: return build_unary(graph, variant, x);
    }
}

static Node *narrow_codes(const Invocation *call)
{
    Node *x = tensor_argument(call, "x");
    if (element_bits(x->type.element) > 16 || tensor_count(x->type.quantization->scale) != 1)
        fail_expecting(call->translator, argument(call, "x"),
                       "at most 16 bits, with one scale; use quantize(x, to = ...) first");
    return x;
}

static Value apply_function(Invocation *call)
{
    Graph *graph = call->graph;
    const Value *value = argument(call, "x");
    if (value->kind == VALUE_NUMBER && call->called->variant == FN_SQRT)
        return real_value(sqrt(as_real(call->translator, value)));
    if (!is_quantized(value))
        return tensor_value(lower(call, tensor_argument(call, "x")));
    Node *x = narrow_codes(call);
    Encoding result = encoding_of(required_type(call, SCALAR_SHAPE));
    Node *values = lower(call, quantized_to_real(graph, quantized_every_code(graph, x)));
    return tensor_value(quantized_lookup(graph, x, quantized_from_real(graph, values, result)));
}

/* With no type asked for, the codes keep their meaning, and the bounds move to the nearest codes. */
static Value clamp_quantized(const Invocation *call, const Value *x, double low, double high)
{
    Graph *graph = call->graph;
    Type own = x->node->type;
    Type type = requested_type(call, own.shape);
    if (type.quantization)
        return exact_round(call, exact_of(call, x), type, low, high);
    Node *y = x->node;
    const double bounds[] = {low, high};
    for (int side = 0; side < 2; side++)
        if (!isinf(bounds[side]))
            y = build_binary(graph, side ? FN_MIN : FN_MAX, y, nearest_codes(call, bounds[side], own));
    Value result = with_quantization(call, y, own.quantization);
    result.bound = low <= 0 && high >= 0 ? x->bound : 0;
    return result;
}

static Value clamp(const Invocation *call, double low, double high)
{
    const Value *x = argument(call, "x");
    if (!(low <= high) || low == INFINITY || high == -INFINITY)
        refuse(call->job, "no value lies between %g and %g", low, high);
    if (is_quantized(x))
        return clamp_quantized(call, x, low, high);
    Node *y = tensor_argument(call, "x");
    if (!is_float(y->type.element) && (low != floor(low) || high != floor(high)))
        refuse(call->job, "the bounds of integers must be whole numbers");
    return tensor_value(build_clamp(call->graph, y, low, high));
}

static Value apply_relu(Invocation *call)
{
    return clamp(call, 0, call->called->variant ? (double)call->called->variant : INFINITY);
}

static Value apply_clamp(Invocation *call)
{
    return clamp(call, real_argument(call, "low", -INFINITY), real_argument(call, "high", INFINITY));
}

static Value apply_prelu(Invocation *call)
{
    Node *x = plain_argument(call, "x", NO_ELEMENT);
    return tensor_value(op_prelu(call->graph, x, plain_argument(call, "slope", x->type.element)));
}

static Value apply_softmax(Invocation *call)
{
    Graph *graph = call->graph;
    Node *x = tensor_argument(call, "x");
    int axis = axis_argument(call, "axis", x->type.shape.rank, -1);
    if (!x->type.quantization)
        return tensor_value(op_softmax(graph, x, axis));
    Node *codes = narrow_codes(call);
    Type type = requested_type(call, SCALAR_SHAPE);
    if (!type.quantization && element_bits(x->type.element) > 8)
        type = (Type){.element = I16, .quantization = quantization_per_tensor(call->job, 0x1p-15F, 0)};
    else if (!type.quantization)
        type = (Type){.element = I8, .quantization = quantization_per_tensor(call->job, 0x1p-8F, INT8_MIN)};
    Node *rows = with_quantization(call, build_move_axis(graph, codes, axis, -1), x->type.quantization).node;
    Node *y = build_move_axis(graph, quantized_softmax(graph, rows, 1, encoding_of(type)), -1, axis);
    return with_quantization(call, y, type.quantization);
}

static Value apply_log_softmax(Invocation *call)
{
    Node *x = plain_argument(call, "x", NO_ELEMENT);
    return tensor_value(op_log_softmax(call->graph, x, axis_argument(call, "axis", x->type.shape.rank, -1)));
}

const Operator activation_operators[] = {
    {"relu", "x | to?", apply_relu, 0},
    {"relu6", "x | to?", apply_relu, 6},
    {"clamp", "x low? high? | to?", apply_clamp, 0},
    {"leaky_relu", "x slope? | to?", apply_function, LEAKY_RELU},
    {"prelu", "x slope", apply_prelu, 0},
    {"elu", "x alpha? | to?", apply_function, ELU},
    {"selu", "x | to?", apply_function, SELU},
    {"gelu", "x | approximate? to?", apply_function, GELU},
    {"silu", "x | to?", apply_function, SILU},
    {"mish", "x | to?", apply_function, MISH},
    {"sigmoid", "x | to?", apply_function, FN_SIGMOID},
    {"tanh", "x | to?", apply_function, FN_TANH},
    {"softplus", "x | to?", apply_function, SOFTPLUS},
    {"softsign", "x | to?", apply_function, SOFTSIGN},
    {"hard_sigmoid", "x | slope? offset? to?", apply_function, HARD_SIGMOID},
    {"hard_swish", "x | to?", apply_function, HARD_SWISH},
    {"softmax", "x | axis? to?", apply_softmax, 0},
    {"log_softmax", "x | axis?", apply_log_softmax, 0},
    {"abs", "x | to?", apply_function, FN_ABS},
    {"sign", "x | to?", apply_function, SIGN},
    {"sqrt", "x | to?", apply_function, FN_SQRT},
    {"rsqrt", "x | to?", apply_function, RSQRT},
    {"reciprocal", "x | to?", apply_function, RECIPROCAL},
    {"exp", "x | to?", apply_function, FN_EXP},
    {"log", "x | to?", apply_function, FN_LOG},
    {"erf", "x | to?", apply_function, FN_ERF},
    {"sin", "x | to?", apply_function, FN_SIN},
    {"cos", "x | to?", apply_function, FN_COS},
    {"round", "x | rounding? to?", apply_function, ROUND},
    {"floor", "x | to?", apply_function, FLOOR},
    {"ceil", "x | to?", apply_function, CEIL},
    {0},
};
