#include "backend/code/expression.h"

#include "backend/code/values.h"
#include "backend/target/machine.h"
#include "ir/interpret.h"
#include "ir/intervals.h"
#include "ir/learned.h"

#include <math.h>

/* $0 to $3 are the operands, $f is libm's suffix, and $u is the unsigned type in which integers wrap. */
typedef struct Patterns {
    const char *real, *reals, *integer, *integers;
} Patterns;

static const Patterns patterns[FUNCTION_COUNT] = {
    [FN_ADD] = {"$0 + $1", "$0 + $1", "($u)$0 + ($u)$1", "tn_add($0, $1)"},
    [FN_SUB] = {"$0 - $1", "$0 - $1", "($u)$0 - ($u)$1", "tn_sub($0, $1)"},
    [FN_MUL] = {"TN_PRODUCT($0, $1)", "TN_PRODUCT($0, $1)", "($u)$0 * ($u)$1", "tn_mul($0, $1)"},
    [FN_DIV] = {"$0 / $1", "$0 / $1", NULL, NULL},
    [FN_REM] = {"fmod$f($0, $1)", NULL, NULL, NULL},
    [FN_POW] = {"pow$f($0, $1)", NULL, "tn_power($0, $1)", NULL},
    [FN_MIN] = {"$0 < $1 || isnan($0) ? $0 : $1", "tn_minimum($0, $1)", "$0 < $1 ? $0 : $1",
                "tn_min($0, $1)"},
    [FN_MAX] = {"$0 > $1 || isnan($0) ? $0 : $1", "tn_maximum($0, $1)", "$0 > $1 ? $0 : $1",
                "tn_max($0, $1)"},
    [FN_NEG] = {"-$0", "-$0", "0 - ($u)$0", "tn_sub(tn_ints_of(0), $0)"},
    [FN_ABS] = {"fabs$f($0)", "tn_abs($0)", "$0 > 0 ? ($u)$0 : 0 - ($u)$0",
                "tn_max($0, tn_sub(tn_ints_of(0), $0))"},
    [FN_SQRT] = {"sqrt$f($0)", "tn_sqrt($0)", NULL, NULL},
    [FN_EXP] = {"exp$f($0)", "tn_exp($0)", NULL, NULL},
    [FN_LOG] = {"log$f($0)", "tn_log($0)", NULL, NULL},
    [FN_SIGMOID] = {"1 / (1 + exp$f(-$0))", "tn_sigmoid($0)", NULL, NULL},
    [FN_TANH] = {"tanh$f($0)", "tn_tanh($0)", NULL, NULL},
    [FN_ERF] = {"erf$f($0)", "tn_erf($0)", NULL, NULL},
    [FN_ATAN2] = {"atan2$f($0, $1)", NULL, NULL, NULL},
    [FN_FMA] = {"fma$f($0, $1, $2)", "tn_exact_fma($0, $1, $2)", NULL, NULL},
    [FN_EQUAL] = {"$0 == $1", "tn_equal($0, $1) & 1", "$0 == $1", "($0 == $1) & 1"},
    [FN_LESS] = {"$0 < $1", "tn_less($0, $1) & 1", "$0 < $1", "($0 < $1) & 1"},
    [FN_LESS_EQUAL] = {"$0 <= $1", "tn_less_equal($0, $1) & 1", "$0 <= $1", "($0 <= $1) & 1"},
    [FN_AND] = {NULL, NULL, "$0 & $1", "$0 & $1"},
    [FN_OR] = {NULL, NULL, "$0 | $1", "$0 | $1"},
    [FN_XOR] = {NULL, NULL, "$0 ^ $1", "$0 ^ $1"},
    [FN_NOT] = {NULL, NULL, "~$0", "~$0"},
    [FN_BIT_LENGTH] = {NULL, NULL, "$0 > 0 ? tn_bit_length((uint64_t)$0) : 0", "tn_bit_lengths($0)"},
    [FN_SELECT] = {"$0 ? $1 : $2", "tn_choose_floats($0 != 0, $1, $2)", "$0 ? $1 : $2",
                   "tn_choose($0 != 0, $1, $2)"},
};

static const Patterns roundings[ROUNDING_COUNT] = {
    [ROUND_HALF_EVEN] = {.real = "rint$f($0)", .reals = "tn_round_half_even($0)"},
    [ROUND_HALF_AWAY] = {.real = "round$f($0)", .reals = "tn_round_half_away($0)"},
    [ROUND_HALF_UP] = {.real = "tn_round_half_up($0)", .reals = "tn_round_ties_up($0)"},
    [ROUND_HALF_TOWARD_ZERO] = {.real = "tn_round_half_toward_zero($0)"},
    [ROUND_FLOOR] = {.real = "floor$f($0)", .reals = "tn_round_floor($0)"},
    [ROUND_CEILING] = {.real = "ceil$f($0)", .reals = "-tn_round_floor(-($0))"},
    [ROUND_TOWARD_ZERO] = {.real = "trunc$f($0)", .reals = "tn_round_toward_zero($0)"},
    [ROUND_AWAY] = {.real = "tn_round_away($0)"},
};

static Code *fill_for_type(Job *job, const char *pattern, Code *const operands[MAX_OPERANDS], Element element)
{
    Code *all[] = {operands[0],
                   operands[1],
                   operands[2],
                   operands[3],
                   code_text(job, element == F64 ? "" : "f"),
                   code_text(job, fits_lanes(element) ? "uint32_t" : "uint64_t")};
    return pattern ? code_pattern(job, pattern, "0123fu", all) : NULL;
}

static const char *pattern_for(const Patterns *row, Element element, int lanes)
{
    if (is_float(element))
        return lanes > 1 ? row->reals : row->real;
    return lanes > 1 ? row->integers : row->integer;
}

static Element operand_element(const Expression *e, int index)
{
    return e->node->inputs[index]->type.element;
}

static Code *fill(const Expression *e, const char *pattern)
{
    return fill_for_type(e->job, pattern, e->operands, operand_element(e, 0));
}

/* Cuts a value of 32 or 64 bits down to an integer type. */
static Code *wrapped(Job *job, Code *value, Element element, int lanes)
{
    int bits = element_bits(element);
    if (!value || (lanes > 1 && bits == 32))
        return value;
    if (element == I32 || bits == 64)
        return CODE(job, "($0)($1)", value_type(element, 1), value);
    if (is_signed(element) && lanes > 1)
        return CODE(job, "tn_wrap_lanes($0, $1)", value, bits);
    if (is_signed(element))
        return CODE(job, "($0)tn_wrap_signed((uint64_t)($1), $2)", value_type(element, 1), value, bits);
    return CODE(job, "($0)(($1) & $2)", value_type(element, lanes), value, element_max(element));
}

static bool lies_in(double low, double high, Element element)
{
    return low >= fmax((double)element_min(element), -0x1p52) &&
           high <= fmin((double)element_max(element), 0x1p52);
}

static bool may_wrap(const Node *node)
{
    Interval a = node_interval(node->inputs[0]);
    Interval b = node_interval(node->inputs[node->input_count - 1]);
    double corners[] = {(double)a.low * (double)b.low, (double)a.low * (double)b.high,
                        (double)a.high * (double)b.low, (double)a.high * (double)b.high};
    Element element = node->type.element;
    switch (node->map.function) {
    case FN_ADD: return !lies_in((double)a.low + (double)b.low, (double)a.high + (double)b.high, element);
    case FN_SUB: return !lies_in((double)a.low - (double)b.high, (double)a.high - (double)b.low, element);
    case FN_MUL:
        return !lies_in(fmin(fmin(corners[0], corners[1]), fmin(corners[2], corners[3])),
                        fmax(fmax(corners[0], corners[1]), fmax(corners[2], corners[3])), element);
    case FN_CAST: return !lies_in((double)a.low, (double)a.high, element);
    case FN_NEG:
    case FN_ABS:
    case FN_DIV:
    case FN_POW:
    case FN_NOT:
    case FN_SHIFT_LEFT: return true;
    default: return false;
    }
}

static const char *shift_pattern(const Expression *e)
{
    Element element = operand_element(e, 0);
    Interval count = node_interval(e->node->inputs[1]);
    int width = fits_lanes(element) ? 32 : 64;
    bool left = e->node->map.function == FN_SHIFT_LEFT;
    if (count.low >= 0 && count.high < width) {
        if (e->lanes > 1)
            return left ? "tn_shift_left($0, $1)" : "$0 >> $1";
        return left ? "($u)$0 << ($1 & 63)" : "$0 >> ($1 & 63)";
    }
    if (e->lanes > 1)
        return NULL;
    if (left)
        return format(e->job, "($u)$1 < %d ? ($u)$0 << ($1 & %d) : 0", width, width - 1);
    return format(e->job, "($u)$1 < %d ? $0 >> ($1 & %d) : $0 >> %d >> 1", width, width - 1, width - 1);
}

static const char *integer_pattern(const Expression *e)
{
    Function function = e->node->map.function;
    Element element = operand_element(e, function == FN_SELECT);
    if (function == FN_SHIFT_LEFT || function == FN_SHIFT_RIGHT)
        return shift_pattern(e);
    if (e->lanes > 1)
        return patterns[function].integers;
    if (function == FN_DIV)
        return element == U64        ? "$1 ? $0 / $1 : 0"
               : fits_lanes(element) ? "tn_divide32($0, $1)"
                                     : "tn_divide64($0, $1)";
    if (function == FN_REM)
        return element == U64 ? "$1 ? $0 % $1 : 0" : "$1 == 0 || $1 == -1 ? 0 : $0 % $1";
    return function == FN_POW && element == U64 ? "tn_power_unsigned($0, $1)" : patterns[function].integer;
}

/* As in a softmax: some values, less the largest of them. */
static bool is_never_positive(const Node *x)
{
    const Node *peak = node_is_map(x, FN_SUB) ? x->inputs[1] : NULL;
    return peak && peak->op == OP_REDUCE && peak->reduce.reduction == REDUCE_MAX && !peak->reduce.running &&
           peak->inputs[0] == x->inputs[0] && peak->type.element == x->inputs[0]->type.element &&
           peak->type.shape.rank == x->type.shape.rank;
}

static const char *real_pattern(const Expression *e)
{
    const Map *map = &e->node->map;
    double bound;
    if (map->function == FN_ROUND)
        return pattern_for(&roundings[map->rounding], F32, e->lanes);
    if ((map->function == FN_MIN || map->function == FN_MAX) && !node_is_learned(e->node->inputs[1]) &&
        node_is_uniform(e->node->inputs[1], &bound) && !isnan(bound)) {
        if (e->lanes > 1)
            return map->function == FN_MAX ? "tn_at_least($0, $1)" : "tn_at_most($0, $1)";
        return map->function == FN_MAX ? "$0 < $1 ? $1 : $0" : "$0 > $1 ? $1 : $0";
    }
    if (map->function == FN_EXP && e->lanes > 1 && is_never_positive(e->node->inputs[0]))
        return "tn_exp_negative($0)";
    if (!patterns[map->function].real && e->lanes == 1)
        return format(e->job, "%s$f($0)", function_info[map->function].name);
    return pattern_for(&patterns[map->function], F32, e->lanes);
}

/* A half type is computed in f32, and rounded where the graph casts to it or a store does. */
static Code *rounded_to(Job *job, Element element, Code *value)
{
    if (element != F16 && element != BF16)
        return value;
    return from_stored(job, element, CODE(job, "tn_$0_to_bits($1)", element_name(job, element), value));
}

static Code *vector_cast(const Expression *e, Element from, Element to)
{
    if (to == F32)
        return is_float(from) ? e->operands[0] : fill(e, "tn_to_floats($0)");
    if (is_float(to) && e->store_saturates)
        return is_float(from) ? e->operands[0] : fill(e, "tn_to_floats($0)");
    if (is_float(to) || element_bits(to) > 24)
        return NULL;
    return CODE(e->job, "tn_codes(tn_round_toward_zero($0), $1, $2) & tn_equal($0, $0)", e->operands[0],
                element_min(to), element_max(to));
}

static Code *cast_expression(const Expression *e)
{
    Job *job = e->job;
    Element from = operand_element(e, 0);
    Element to = e->node->type.element;
    if (to == BOOL)
        return fill(e, e->lanes == 1    ? "$0 != 0"
                       : is_float(from) ? "~tn_equal($0, tn_floats_of(0)) & 1"
                                        : "($0 != 0) & 1");
    if (!is_float(from) && !is_float(to))
        return may_wrap(e->node) ? wrapped(job, e->operands[0], to, e->lanes)
                                 : CODE(job, "($0)$1", value_type(to, e->lanes), e->operands[0]);
    if (e->lanes > 1)
        return vector_cast(e, from, to);
    if (from == F64 && element_bits(to) == 16 && is_float(to))
        return rounded_to(job, to, fill(e, "tn_f32_for_half($0)"));
    if (is_float(to))
        return rounded_to(job, to, CODE(job, "($0)$1", value_type(to, 1), e->operands[0]));
    if (to == U64)
        return fill(e, "tn_truncate_unsigned($0)");
    return CODE(job, "($0)tn_truncate($1, $2, $3)", value_type(to, 1), e->operands[0], element_min(to),
                element_max(to));
}

static Code *bitcast_expression(const Expression *e)
{
    Job *job = e->job;
    Element from = operand_element(e, 0);
    Element to = e->node->type.element;
    Code *bits = e->operands[0];
    if (e->lanes > 1 && element_bits(to) == 32)
        return CODE(job, "($0)$1", value_type(to, e->lanes), bits);
    if (e->lanes > 1 && (is_float(from) || is_float(to)))
        return NULL;
    if (is_float(from))
        bits = CODE(job, "tn_$0_to_bits($1)", element_name(job, from), bits);
    if (is_float(to))
        return CODE(job, "tn_$0_from_bits((int$1_t)$2)", element_name(job, to), to == F64 ? 64 : 32, bits);
    return wrapped(job, bits, to, e->lanes);
}

static Code *lookup_expression(const Expression *e)
{
    Job *job = e->job;
    Element index = operand_element(e, 0);
    Element entry = e->node->type.element;
    int64_t first = -element_min(index);
    if (e->lanes == 1) /* the mask is for the idle lanes of a vector */
        return from_stored(job, entry,
                           CODE(job, "$1[((uint32_t)$0 + $2) & $3]", e->operands[0], e->operands[1], first,
                                (1 << element_bits(index)) - 1));
    if (element_bits(index) != 8 || element_size(entry) != 1)
        return NULL;
    Code *bytes =
        fill(e, first ? "tn_lookup_bytes($1, tn_add($0, tn_ints_of(128)))" : "tn_lookup_bytes($1, $0)");
    return is_signed(entry) ? wrapped(job, bytes, I8, e->lanes) : bytes;
}

static bool fits_float_exactly(Interval range)
{
    return range.low >= -(1 << 22) && range.high <= 1 << 22;
}

static Code *quantize_expression(const Expression *e)
{
    Job *job = e->job;
    const Map *map = &e->node->map;
    Element real = operand_element(e, 0);
    bool narrow = real != F64 && fits_float_exactly((Interval){map->low, map->high}) &&
                  fits_float_exactly(node_interval(e->node->inputs[2]));
    const char *rounding = pattern_for(&roundings[map->rounding], real, e->lanes);
    if (e->lanes > 1 && (!narrow || real != F32 || !rounding))
        return NULL;
    if (e->lanes == 1 && real != F64 && map->rounding == ROUND_HALF_EVEN &&
        element_bits(e->node->type.element) <= 16 && constant_fits(e->node->inputs[2], I16))
        rounding = "tn_round_small($0)";
    double scale;
    Code *ratio = fill(e, !node_is_learned(e->node->inputs[1]) &&
                                  node_is_uniform(e->node->inputs[1], &scale) && scale == 1
                              ? "$0"
                              : "$0 / $1");
    ratio = rounded_to(job, real, ratio);
    double zero;
    if (e->lanes > 1 && map->rounding == ROUND_HALF_AWAY && !node_is_learned(e->node->inputs[2]) &&
        node_is_uniform(e->node->inputs[2], &zero) && element_bits(e->node->type.element) <= 16 &&
        constant_fits(e->node->inputs[2], I16))
        return CODE(job, "tn_add(tn_codes(tn_half_further($0), $2, $3), $1)", ratio, e->operands[2],
                    map->low - (int64_t)zero, map->high - (int64_t)zero);
    const char *pattern = e->lanes > 1 ? "tn_codes($0 + tn_to_floats($1), $2, $3)"
                          : narrow     ? "tn_code32((float)$0 + (float)$1, $2, $3)"
                                       : "tn_code64((double)$0 + (double)$1, $2, $3)";
    Code *rounded = fill_for_type(job, rounding, (Code *[MAX_OPERANDS]){ratio}, real);
    return CODE(job, pattern, rounded, e->operands[2], map->low, map->high);
}

static Code *dequantize_expression(const Expression *e)
{
    Interval code = node_interval(e->node->inputs[0]);
    Interval zero = node_interval(e->node->inputs[2]);
    bool narrow = lies_in((double)code.low - (double)zero.high, (double)code.high - (double)zero.low, I32);
    if (e->lanes > 1)
        return narrow ? fill(e, "TN_PRODUCT(tn_to_floats(tn_sub($0, $2)), $1)") : NULL;
    const char *steps =
        narrow ? "(int32_t)((uint32_t)$0 - (uint32_t)$2)" : "(int64_t)((uint64_t)$0 - (uint64_t)$2)";
    return fill(e, format(e->job, "TN_PRODUCT((%s)%s, $1)", value_type(e->node->type.element, 1), steps));
}

Code *map_expression(const Expression *e)
{
    Function function = e->node->map.function;
    switch (function) {
    case FN_CAST: return cast_expression(e);
    case FN_BITCAST: return bitcast_expression(e);
    case FN_LOOKUP: return lookup_expression(e);
    case FN_QUANTIZE: return quantize_expression(e);
    case FN_DEQUANTIZE: return dequantize_expression(e);
    case FN_RESCALE: return rescale_expression(e);
    default: break;
    }
    if (is_float(operand_element(e, function == FN_SELECT)))
        return fill(e, real_pattern(e));
    const char *pattern = integer_pattern(e);
    Element result = e->node->type.element;
    if (pattern && may_wrap(e->node))
        return wrapped(e->job, fill(e, pattern), result, e->lanes);
    if (pattern && e->lanes == 1 && (function == FN_ADD || function == FN_SUB || function == FN_MUL))
        return fill(e, function == FN_MUL ? "$0 * $1" : patterns[function].real);
    return fill(e, pattern);
}

Code *combination(Job *job, Reduction reduction, Element element, int lanes, Code *a, Code *b)
{
    static const Function functions[REDUCTION_COUNT] = {
        [REDUCE_SUM] = FN_ADD, [REDUCE_PRODUCT] = FN_MUL, [REDUCE_MIN] = FN_MIN, [REDUCE_MAX] = FN_MAX};
    if (reduction == REDUCE_REPLACE)
        return b;
    const char *pattern = pattern_for(&patterns[functions[reduction]], element, lanes);
    Code *value = fill_for_type(job, pattern, (Code *[MAX_OPERANDS]){a, b}, element);
    bool can_wrap = !is_float(element) && (reduction == REDUCE_SUM || reduction == REDUCE_PRODUCT);
    return can_wrap ? wrapped(job, value, element, lanes) : value;
}

Code *comes_before(Job *job, Element element, Code *a, Code *b)
{
    return CODE(job, is_float(element) ? "($0 < $1 || (isnan($1) && !isnan($0)))" : "$0 < $1", a, b);
}

bool has_vector_form(Job *job, Node *map, bool is_stored)
{
    Code *any = code_text(job, "x");
    return map_expression(
        &(Expression){job, map, {any, any, any, any}, .lanes = 2, .store_saturates = is_stored});
}
