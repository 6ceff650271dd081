/* Random maps. Floats are kept where every function is well conditioned, so that a tolerance can be tight. */
#include "generate.h"

#include <math.h>

static Value any_operand(Generator *generator, Value x)
{
    return operand_like(generator, x.node->type.element, x.node->type.shape, true);
}

static Value binary(Generator *generator, Function function, Value a, Value b)
{
    bool swaps = one_in(&generator->dice, 3);
    return derived(build_binary(generator->graph, function, (swaps ? b : a).node, (swaps ? a : b).node), a,
                   b);
}

static Value comparison(Generator *generator, Value x)
{
    Value other = any_operand(generator, x);
    Value result = binary(generator, (Function)between(&generator->dice, FN_EQUAL, FN_LESS_EQUAL), x, other);
    result.jumps |= is_float(x.node->type.element);
    return result;
}

static Value selection(Generator *generator, Value x)
{
    Value condition = operand_like(generator, BOOL, x.node->type.shape, true);
    Value other = any_operand(generator, x);
    Value result = derived(build_select(generator->graph, condition.node, x.node, other.node), x, other);
    result.jumps |= condition.jumps;
    return result;
}

static Value smooth_function(Generator *generator, Value x)
{
    static const struct {
        Function function;
        double low, high;
    } domains[] = {
        {FN_SQRT, 0.25, 9},     {FN_EXP, -9, 1.5},   {FN_EXPM1, -9, 1.5},    {FN_LOG, 0.5, 9},
        {FN_LOG1P, -0.5, 9},    {FN_SIGMOID, -9, 9}, {FN_TANH, -9, 9},       {FN_ERF, -9, 9},
        {FN_SIN, -9, 9},        {FN_COS, -9, 9},     {FN_TAN, -1, 1},        {FN_ASIN, -0.75, 0.75},
        {FN_ACOS, -0.75, 0.75}, {FN_ATAN, -9, 9},    {FN_SINH, -1.5, 1.5},   {FN_COSH, -1.5, 1.5},
        {FN_ASINH, -9, 9},      {FN_ACOSH, 1.25, 9}, {FN_ATANH, -0.75, 0.75}};
    int64_t which = between(&generator->dice, 0, COUNT_OF(domains) - 1);
    Node *inside = build_clamp(generator->graph, x.node, domains[which].low, domains[which].high);
    return (Value){build_unary(generator->graph, domains[which].function, inside), 4, true, x.jumps};
}

static Value float_arithmetic(Generator *generator, Value x)
{
    Graph *graph = generator->graph;
    Function function =
        (Function)ANY_OF(&generator->dice, FN_ADD, FN_ADD, FN_SUB, FN_MUL, FN_MUL, FN_DIV, FN_POW, FN_ATAN2);
    Value other = any_operand(generator, x);
    Value result;
    if (function == FN_POW) {
        Node *base = build_clamp(graph, x.node, 0.75, 1.5);
        result = derived(build_with_number(graph, FN_POW, base, (double)between(&generator->dice, -4, 8) / 2),
                         x, x);
        result.size = 5;
    } else if (function == FN_DIV || function == FN_ATAN2) {
        Node *divisor = build_with_number(graph, FN_ADD, build_unary(graph, FN_ABS, other.node), 1);
        result = derived(build_binary(graph, function, x.node, divisor), x, other);
    } else {
        result = binary(generator, function, x, other);
        result.size = function == FN_MUL ? x.size * other.size : x.size + other.size;
    }
    result.is_rounded = true;
    return result;
}

static Value float_threshold(Generator *generator, Value x)
{
    Graph *graph = generator->graph;
    Dice *dice = &generator->dice;
    Rounding rounding =
        (Rounding)ANY_OF(dice, ROUND_HALF_EVEN, ROUND_HALF_AWAY, ROUND_HALF_UP, ROUND_HALF_TOWARD_ZERO,
                         ROUND_FLOOR, ROUND_CEILING, ROUND_TOWARD_ZERO, ROUND_AWAY);
    Element codes = (Element)ANY_OF(dice, I8, I8, U8, I4, I16, I32);
    x.jumps = true;
    switch (between(dice, 0, 5)) {
    case 0: return derived(build_round(graph, x.node, rounding), x, x);
    case 1: return derived(build_cast(graph, x.node, one_in(dice, 4) ? BOOL : codes), x, x);
    case 2: return derived(build_with_number(graph, FN_REM, x.node, 0.75), x, x);
    case 3: return comparison(generator, x);
    default: break;
    }
    double step = ldexp((double)ANY_OF(dice, 16, 17, 23), (int)-between(dice, 4, 12));
    Node *scale = build_real(graph, x.node->type.element, step);
    Node *zero = random_constant(generator, (Element)ANY_OF(dice, I8, U8), SCALAR_SHAPE, 0);
    return derived(build_quantize(graph, x.node, scale, zero, random_codes(dice, codes, rounding)), x, x);
}

static Value float_map(Generator *generator, Value x)
{
    Dice *dice = &generator->dice;
    switch (between(dice, 0, 7)) {
    case 0: return derived(build_unary(generator->graph, one_in(dice, 2) ? FN_NEG : FN_ABS, x.node), x, x);
    case 1: {
        Value other = any_operand(generator, x);
        return binary(generator, one_in(dice, 2) ? FN_MIN : FN_MAX, x, other);
    }
    case 2: return smooth_function(generator, x);
    case 3: return selection(generator, x);
    case 4:
    case 5: return float_threshold(generator, x);
    default: return float_arithmetic(generator, x);
    }
}

static Value rescaling(Generator *generator, Value x)
{
    Dice *dice = &generator->dice;
    Graph *graph = generator->graph;
    Shape shape = x.node->type.shape;
    Value multiplier = operand_like(generator, (Element)ANY_OF(dice, I32, I32, I16, I8, I64), shape, true);
    Value shift = {.node =
                       build_integer(graph, I32, between(dice, -1, element_bits(x.node->type.element) + 33))};
    shift = one_in(dice, 3) ? operand_like(generator, I8, shape, true) : shift;
    Node *zero = random_constant(generator, (Element)ANY_OF(dice, I8, U8, I8, I32), SCALAR_SHAPE, 0);
    Element element = (Element)ANY_OF(dice, I8, U8, I16, I32, I4, I64);
    Codes codes = random_codes(dice, element, (Rounding)between(dice, 0, ROUNDING_COUNT - 1));
    x.jumps |= shift.jumps;
    return derived(build_rescale(graph, x.node, multiplier.node, shift.node, zero, codes), x, multiplier);
}

static Value to_float(Generator *generator, Value x)
{
    Graph *graph = generator->graph;
    int bits = element_bits(x.node->type.element);
    Node *codes = bits > 12 || x.node->type.element == BOOL ? build_cast(graph, x.node, I8) : x.node;
    Node *scale = random_constant(generator, generator->real, SCALAR_SHAPE,
                                  ldexp(2, -element_bits(codes->type.element)));
    if (one_in(&generator->dice, 3))
        return (Value){build_binary(graph, FN_MUL, build_cast(graph, codes, generator->real), scale), 2, true,
                       x.jumps};
    Node *zero = random_constant(generator, codes->type.element, SCALAR_SHAPE, 0);
    return (Value){build_dequantize(graph, codes, scale, zero), 2, true, x.jumps};
}

static Value look_up(Generator *generator, Value x)
{
    Node *index = element_bits(x.node->type.element) > 10 ? build_cast(generator->graph, x.node, I8) : x.node;
    Node *table = random_constant(generator, random_element(generator),
                                  SHAPE(1 << element_bits(index->type.element)), 2);
    x.size = 2;
    return derived(build_binary(generator->graph, FN_LOOKUP, index, table), x, x);
}

static Value integer_map(Generator *generator, Value x)
{
    Dice *dice = &generator->dice;
    Graph *graph = generator->graph;
    Element element = x.node->type.element;
    Element other = random_element(generator);
    switch (between(dice, 0, 13)) {
    case 0:
        return derived(
            build_unary(graph, (Function)ANY_OF(dice, FN_NEG, FN_ABS, FN_NOT, FN_BIT_LENGTH), x.node), x, x);
    case 1: return comparison(generator, x);
    case 2: return selection(generator, x);
    case 3: return derived(build_cast(graph, x.node, one_in(dice, 2) ? I32 : I64), x, x);
    case 4: return is_float(other) ? to_float(generator, x) : derived(build_cast(graph, x.node, other), x, x);
    case 5:
        return derived(
            build_bitcast(graph, x.node, integer_element(!is_signed(element), element_bits(element))), x, x);
    case 6: return rescaling(generator, x);
    case 7: return look_up(generator, x);
    case 8: return to_float(generator, x);
    default: break;
    }
    Function function = (Function)(one_in(dice, 3) || element == BOOL
                                       ? ANY_OF(dice, FN_AND, FN_OR, FN_XOR, FN_SHIFT_LEFT, FN_SHIFT_RIGHT)
                                       : between(dice, FN_ADD, FN_MAX));
    Value operand = any_operand(generator, x);
    return binary(generator, function, x, operand);
}

Value random_map(Generator *generator, Value x)
{
    return is_float(x.node->type.element) ? float_map(generator, x) : integer_map(generator, x);
}
