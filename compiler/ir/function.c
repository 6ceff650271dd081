#include "ir/function.h"

#include "support/numbers.h"

#include <math.h>

const FunctionInfo function_info[FUNCTION_COUNT] = {
    [FN_ADD] = {"add", 2, TAKES_NUMBERS},
    [FN_SUB] = {"sub", 2, TAKES_NUMBERS},
    [FN_MUL] = {"mul", 2, TAKES_NUMBERS},
    [FN_DIV] = {"div", 2, TAKES_NUMBERS},
    [FN_REM] = {"rem", 2, TAKES_NUMBERS},
    [FN_POW] = {"pow", 2, TAKES_NUMBERS},
    [FN_MIN] = {"min", 2, TAKES_NUMBERS},
    [FN_MAX] = {"max", 2, TAKES_NUMBERS},
    [FN_NEG] = {"neg", 1, TAKES_NUMBERS},
    [FN_ABS] = {"abs", 1, TAKES_NUMBERS},
    [FN_SQRT] = {"sqrt", 1, TAKES_FLOATS},
    [FN_EXP] = {"exp", 1, TAKES_FLOATS},
    [FN_EXPM1] = {"expm1", 1, TAKES_FLOATS},
    [FN_LOG] = {"log", 1, TAKES_FLOATS},
    [FN_LOG1P] = {"log1p", 1, TAKES_FLOATS},
    [FN_SIGMOID] = {"sigmoid", 1, TAKES_FLOATS},
    [FN_TANH] = {"tanh", 1, TAKES_FLOATS},
    [FN_ERF] = {"erf", 1, TAKES_FLOATS},
    [FN_SIN] = {"sin", 1, TAKES_FLOATS},
    [FN_COS] = {"cos", 1, TAKES_FLOATS},
    [FN_TAN] = {"tan", 1, TAKES_FLOATS},
    [FN_ASIN] = {"asin", 1, TAKES_FLOATS},
    [FN_ACOS] = {"acos", 1, TAKES_FLOATS},
    [FN_ATAN] = {"atan", 1, TAKES_FLOATS},
    [FN_ATAN2] = {"atan2", 2, TAKES_FLOATS},
    [FN_SINH] = {"sinh", 1, TAKES_FLOATS},
    [FN_COSH] = {"cosh", 1, TAKES_FLOATS},
    [FN_ASINH] = {"asinh", 1, TAKES_FLOATS},
    [FN_ACOSH] = {"acosh", 1, TAKES_FLOATS},
    [FN_ATANH] = {"atanh", 1, TAKES_FLOATS},
    [FN_FMA] = {"fma", 3, TAKES_FLOATS},
    [FN_ROUND] = {"round", 1, TAKES_FLOATS},
    [FN_EQUAL] = {"equal", 2, COMPARES},
    [FN_LESS] = {"less", 2, COMPARES},
    [FN_LESS_EQUAL] = {"less_equal", 2, COMPARES},
    [FN_AND] = {"and", 2, TAKES_BITS},
    [FN_OR] = {"or", 2, TAKES_BITS},
    [FN_XOR] = {"xor", 2, TAKES_BITS},
    [FN_NOT] = {"not", 1, TAKES_BITS},
    [FN_SHIFT_LEFT] = {"shift_left", 2, TAKES_INTEGERS},
    [FN_SHIFT_RIGHT] = {"shift_right", 2, TAKES_INTEGERS},
    [FN_BIT_LENGTH] = {"bit_length", 1, TAKES_INTEGERS},
    [FN_SELECT] = {"select", 3, TAKES_MIXED},
    [FN_CAST] = {"cast", 1, TAKES_MIXED},
    [FN_BITCAST] = {"bitcast", 1, TAKES_MIXED},
    [FN_LOOKUP] = {"lookup", 2, TAKES_MIXED},
    [FN_QUANTIZE] = {"quantize", 3, TAKES_MIXED},
    [FN_DEQUANTIZE] = {"dequantize", 3, TAKES_MIXED},
    [FN_RESCALE] = {"rescale", 4, TAKES_MIXED},
};

const char *const rounding_names[ROUNDING_COUNT] = {
    [ROUND_HALF_EVEN] = "half_even",
    [ROUND_HALF_AWAY] = "half_away",
    [ROUND_HALF_UP] = "half_up",
    [ROUND_HALF_TOWARD_ZERO] = "half_toward_zero",
    [ROUND_FLOOR] = "floor",
    [ROUND_CEILING] = "ceiling",
    [ROUND_TOWARD_ZERO] = "toward_zero",
    [ROUND_AWAY] = "away",
    [ROUND_TWICE] = "twice",
};

/* Whether a value with a fraction goes to the whole number above it. `past_half` is -1, 0 (a tie) or 1. */
static bool rounds_up(Rounding rounding, int past_half, bool negative, bool floor_is_odd)
{
    switch (rounding) {
    case ROUND_HALF_EVEN: return past_half ? past_half > 0 : floor_is_odd;
    case ROUND_HALF_AWAY: return past_half ? past_half > 0 : !negative;
    case ROUND_HALF_UP: return past_half >= 0;
    case ROUND_HALF_TOWARD_ZERO: return past_half ? past_half > 0 : negative;
    case ROUND_FLOOR: return false;
    case ROUND_CEILING: return true;
    case ROUND_TOWARD_ZERO: return negative;
    case ROUND_AWAY: return !negative;
    default: BUG("a rounding that takes two steps");
    }
}

double round_real(double value, Rounding rounding)
{
    double below = floor(value);
    if (!(below < value))
        return value;
    int past_half = (value > below + 0.5) - (value < below + 0.5);
    return copysign(below + rounds_up(rounding, past_half, value < 0, (int64_t)below & 1), value);
}

int64_t round_shift(int64_t value, int64_t shift, Rounding rounding)
{
    shift = clamp64(shift, 0, 62);
    if (rounding == ROUND_TWICE)
        return round_shift(round_shift(value, min64(shift, 31), ROUND_HALF_UP), shift - 31, ROUND_HALF_AWAY);
    int64_t below = value >> shift;
    int64_t one = INT64_C(1) << shift;
    int64_t fraction = value & (one - 1);
    if (!fraction)
        return below;
    return below + rounds_up(rounding, (2 * fraction > one) - (2 * fraction < one), value < 0, below & 1);
}

static double apply_real(const Map *map, double a, double b)
{
    switch (map->function) {
    case FN_ADD: return a + b;
    case FN_SUB: return a - b;
    case FN_MUL: return a * b;
    case FN_DIV: return a / b;
    case FN_REM: return fmod(a, b);
    case FN_POW: return pow(a, b);
    case FN_MIN: return a < b || isnan(a) ? a : b;
    case FN_MAX: return a > b || isnan(a) ? a : b;
    case FN_NEG: return -a;
    case FN_ABS: return fabs(a);
    case FN_SQRT: return sqrt(a);
    case FN_EXP: return exp(a);
    case FN_EXPM1: return expm1(a);
    case FN_LOG: return log(a);
    case FN_LOG1P: return log1p(a);
    case FN_SIGMOID: return 1 / (1 + exp(-a));
    case FN_TANH: return tanh(a);
    case FN_ERF: return erf(a);
    case FN_SIN: return sin(a);
    case FN_COS: return cos(a);
    case FN_TAN: return tan(a);
    case FN_ASIN: return asin(a);
    case FN_ACOS: return acos(a);
    case FN_ATAN: return atan(a);
    case FN_ATAN2: return atan2(a, b);
    case FN_SINH: return sinh(a);
    case FN_COSH: return cosh(a);
    case FN_ASINH: return asinh(a);
    case FN_ACOSH: return acosh(a);
    case FN_ATANH: return atanh(a);
    case FN_ROUND: return round_real(a, map->rounding);
    default: BUG("no function of floats");
    }
}

static uint64_t integer_power(uint64_t base, uint64_t exponent)
{
    uint64_t power = 1;
    for (; exponent; exponent >>= 1, base *= base)
        power *= exponent & 1 ? base : 1;
    return power;
}

static bool integer_less(Element element, uint64_t a, uint64_t b)
{
    return is_signed(element) ? (int64_t)a < (int64_t)b : a < b;
}

/* On bit patterns, so that overflow wraps. */
static uint64_t apply_integer(Function function, Element element, uint64_t a, uint64_t b)
{
    bool a_negative = integer_less(element, a, 0);
    bool b_negative = integer_less(element, b, 0);
    uint64_t a_size = a_negative ? -a : a;
    uint64_t b_size = b_negative ? -b : b;
    switch (function) {
    case FN_ADD: return a + b;
    case FN_SUB: return a - b;
    case FN_MUL: return a * b;
    case FN_DIV: return !b_size ? 0 : a_negative != b_negative ? -(a_size / b_size) : a_size / b_size;
    case FN_REM: return !b_size ? 0 : a_negative ? -(a_size % b_size) : a_size % b_size;
    case FN_POW: return b_negative && a_size != 1 ? 0 : integer_power(a, b_size);
    case FN_MIN: return integer_less(element, a, b) ? a : b;
    case FN_MAX: return integer_less(element, a, b) ? b : a;
    case FN_NEG: return -a;
    case FN_ABS: return a_size;
    case FN_AND: return a & b;
    case FN_OR: return a | b;
    case FN_XOR: return a ^ b;
    case FN_NOT: return element == BOOL ? !a : ~a;
    case FN_SHIFT_LEFT: return b < 64 ? a << b : 0;
    case FN_SHIFT_RIGHT: return a_negative ? ~(b < 64 ? ~a >> b : 0) : b < 64 ? a >> b : 0;
    case FN_BIT_LENGTH: return a_negative ? 0 : (uint64_t)bit_length(a);
    default: BUG("no function of integers");
    }
}

static bool compare(Function function, Element element, Scalar a, Scalar b)
{
    bool equal = is_float(element) ? a.real == b.real : a.integer == b.integer;
    bool less =
        is_float(element) ? a.real < b.real : integer_less(element, (uint64_t)a.integer, (uint64_t)b.integer);
    return function == FN_EQUAL ? equal : function == FN_LESS ? less : less || equal;
}

static int64_t quantize(const Map *map, Element real, const Scalar *operands)
{
    double ratio = scalar_narrow((Scalar){.real = operands[0].real / operands[1].real}, real).real;
    double code = round_real(ratio, map->rounding) + (double)operands[2].integer;
    return code >= (double)map->high ? map->high : code > (double)map->low ? (int64_t)code : map->low;
}

static Scalar dequantize(Element real, const Scalar *operands)
{
    Scalar steps = {.integer = (int64_t)((uint64_t)operands[0].integer - (uint64_t)operands[2].integer)};
    double product = scalar_cast(steps, I64, real == F64 ? F64 : F32).real * operands[1].real;
    return scalar_narrow((Scalar){.real = product}, real);
}

static Scalar multiply_add(Element real, double a, double b, double c)
{
    return scalar_narrow((Scalar){.real = real == F64 ? fma(a, b, c) : fmaf((float)a, (float)b, (float)c)},
                         real);
}

static int64_t rescale(const Map *map, const Scalar *operands)
{
    int64_t product = (int64_t)((uint64_t)operands[0].integer * (uint64_t)operands[1].integer);
    int64_t rounded = round_shift(product, operands[2].integer, map->rounding);
    return clamp64((int64_t)((uint64_t)rounded + (uint64_t)operands[3].integer), map->low, map->high);
}

Scalar function_apply(const Map *map, Element result, const Element *elements, const Scalar *operands)
{
    Function function = map->function;
    switch (function) {
    case FN_SELECT: return operands[operands[0].integer ? 1 : 2];
    case FN_CAST: return scalar_cast(operands[0], elements[0], result);
    case FN_BITCAST: return scalar_from_bits(scalar_to_bits(operands[0], elements[0]), result);
    case FN_QUANTIZE: return (Scalar){.integer = quantize(map, elements[0], operands)};
    case FN_FMA: return multiply_add(result, operands[0].real, operands[1].real, operands[2].real);
    case FN_DEQUANTIZE: return dequantize(result, operands);
    case FN_RESCALE: return (Scalar){.integer = rescale(map, operands)};
    default: break;
    }
    Scalar a = operands[0];
    Scalar b = operands[function_info[function].operand_count - 1];
    if (function_info[function].signature == COMPARES)
        return (Scalar){.integer = compare(function, elements[0], a, b)};
    if (is_float(result))
        return scalar_narrow((Scalar){.real = apply_real(map, a.real, b.real)}, result);
    return scalar_from_bits(apply_integer(function, result, (uint64_t)a.integer, (uint64_t)b.integer),
                            result);
}
