/* Elementwise operators, which work in whatever order their operand lies. */
#include "export/nodes.h"
#include "import/onnx/onnx.h"
#include "ir/interpret.h"

#include <math.h>

static const char *const number_ops[FUNCTION_COUNT] = {
    [FN_ADD] = "Add",
    [FN_SUB] = "Sub",
    [FN_MUL] = "Mul",
    [FN_DIV] = "Div",
    [FN_REM] = "Mod",
    [FN_POW] = "Pow",
    [FN_MIN] = "Min",
    [FN_MAX] = "Max",
    [FN_NEG] = "Neg",
    [FN_ABS] = "Abs",
    [FN_SQRT] = "Sqrt",
    [FN_EXP] = "Exp",
    [FN_LOG] = "Log",
    [FN_SIGMOID] = "Sigmoid",
    [FN_TANH] = "Tanh",
    [FN_ERF] = "Erf",
    [FN_SIN] = "Sin",
    [FN_COS] = "Cos",
    [FN_TAN] = "Tan",
    [FN_ASIN] = "Asin",
    [FN_ACOS] = "Acos",
    [FN_ATAN] = "Atan",
    [FN_SINH] = "Sinh",
    [FN_COSH] = "Cosh",
    [FN_ASINH] = "Asinh",
    [FN_ACOSH] = "Acosh",
    [FN_ATANH] = "Atanh",
    [FN_EQUAL] = "Equal",
    [FN_LESS] = "Less",
    [FN_LESS_EQUAL] = "LessOrEqual",
    [FN_AND] = "BitwiseAnd",
    [FN_OR] = "BitwiseOr",
    [FN_XOR] = "BitwiseXor",
    [FN_NOT] = "BitwiseNot",
    [FN_SHIFT_LEFT] = "BitShift",
    [FN_SHIFT_RIGHT] = "BitShift",
    [FN_SELECT] = "Where",
    [FN_CAST] = "Cast",
};

static const char *const bool_ops[FUNCTION_COUNT] = {
    [FN_AND] = "And", [FN_OR] = "Or", [FN_XOR] = "Xor", [FN_NOT] = "Not"};

static const char *const rounding_ops[ROUNDING_COUNT] = {
    [ROUND_HALF_EVEN] = "Round", [ROUND_FLOOR] = "Floor", [ROUND_CEILING] = "Ceil"};

static Operator operator_of(const Node *node)
{
    Function function = node->map.function;
    Operator operation = {.op = number_ops[function]};
    if (node->type.element == BOOL && bool_ops[function])
        operation.op = bool_ops[function];
    if (function == FN_ROUND)
        operation.op = rounding_ops[node->map.rounding];
    if (function == FN_REM)
        operation.attributes[0] = (Attribute){.name = "fmod", .integer = 1};
    if (function == FN_SHIFT_LEFT || function == FN_SHIFT_RIGHT)
        operation.attributes[0] =
            (Attribute){.name = "direction", .text = function == FN_SHIFT_LEFT ? "LEFT" : "RIGHT"};
    if (function == FN_CAST)
        operation.attributes[0] =
            (Attribute){.name = "to", .integer = onnx_encode_element(stored_element(node->type.element))};
    ASSERT(operation.op);
    return operation;
}

static bool is_number(Value value)
{
    return is_plain_constant(value) && shape_count(value.shape) == 1;
}

/* NaN unless the node is an f32 map whose second operand is one number. */
static double number_in(const Node *node, const Value *values)
{
    bool has_one = node->op == OP_MAP && node->input_count == 2 && node->type.element == F32 &&
                   is_number(operand_value(node, 1, values)) &&
                   shape_equal(node->type.shape, node->inputs[0]->type.shape);
    return has_one ? tensor_real(operand_value(node, 1, values).constant, 0) : NAN;
}

static bool is_reduction(const Node *node, Reduction reduction)
{
    return node->op == OP_REDUCE && node->reduce.reduction == reduction && !node->reduce.running;
}

/* How many terms the node adds up, if it is a sum; otherwise 0. */
static int64_t term_count(const Node *node)
{
    if (node->op == OP_WINDOW && node->window.reduction == REDUCE_SUM)
        return geometry_tap_count(&node->window.geometry);
    return is_reduction(node, REDUCE_SUM)
               ? shape_count(node->inputs[0]->type.shape) / shape_count(node->type.shape)
               : 0;
}

static bool is_mean(const Node *node, const Value *values)
{
    double count = (double)term_count(node->inputs[0]);
    double number = number_in(node, values);
    return count && (node_is_map(node, FN_DIV) ? number == count
                                               : node_is_map(node, FN_MUL) && number == (float)(1 / count));
}

/* The x of which the node is a softmax along one axis, as op_softmax() builds it; otherwise NULL. */
static const Node *softmax_operand(const Node *node, const Value *values, int *axis)
{
    if (!node_is_map(node, FN_MUL) || !node_is_map(node->inputs[0], FN_EXP) ||
        !node_is_map(node->inputs[1], FN_DIV))
        return NULL;
    const Node *shifted = node->inputs[0]->inputs[0];
    Value one = operand_value(node->inputs[1], 0, values);
    const Node *sum = node->inputs[1]->inputs[1];
    if (!is_number(one) || tensor_real(one.constant, 0) != 1 || !is_reduction(sum, REDUCE_SUM) ||
        sum->inputs[0] != node->inputs[0] || !node_is_map(shifted, FN_SUB) ||
        __builtin_popcount(sum->reduce.axes) != 1 || !shape_equal(shifted->type.shape, node->type.shape))
        return NULL;
    const Node *largest = shifted->inputs[1];
    *axis = __builtin_ctz(sum->reduce.axes);
    bool matches = is_reduction(largest, REDUCE_MAX) && largest->reduce.axes == sum->reduce.axes &&
                   largest->inputs[0] == shifted->inputs[0];
    return matches ? shifted->inputs[0] : NULL;
}

static Value write_softmax(Draft *draft, Value x, int axis)
{
    Operator softmax = {.op = "Softmax",
                        .inputs = INPUTS(name_in_order(draft, x, x.order)),
                        .attributes = {{.name = "axis", .integer = place_of_axis(x.order, axis)}}};
    return ordered_value(draft_add(draft, softmax), x.shape, x.order);
}

static const char *number_name(Draft *draft, Value number)
{
    return draft_constant(draft, tensor_reshaped(draft->file->job, number.constant, SCALAR_SHAPE));
}

static Value write_clip(Draft *draft, const Node *node, const Value *values)
{
    Value x = dequantized(draft, operand_value(node->inputs[0], 0, values));
    const char *inputs[4] = {stored_name(draft, x)};
    inputs[1] = number_name(draft, operand_value(node->inputs[0], 1, values));
    inputs[2] = number_name(draft, operand_value(node, 1, values));
    return value_like(x, draft_add(draft, (Operator){.op = "Clip", .inputs = inputs}));
}

/* That of the first operand that is as large as the result, and not constant. */
static AxisOrder leading_order(Draft *draft, const Node *node, const Value *values)
{
    Shape shape = node->type.shape;
    for (int k = 0; k < node->input_count; k++) {
        Value operand = operand_value(node, k, values);
        if (!operand.constant && shape_count(operand.shape) == shape_count(shape))
            return raised_to_rank(draft, operand, shape.rank).order;
    }
    return plain_order();
}

static Value write_plain_map(Draft *draft, const Node *node, const Value *values)
{
    Shape shape = node->type.shape;
    const char *inputs[MAX_OPERANDS + 1] = {0};
    Operator operation = operator_of(node);
    operation.inputs = inputs;
    int tensors = 0;
    for (int k = 0; k < node->input_count; k++)
        tensors += !is_number(operand_value(node, k, values));
    Value result = ordered_value(NULL, shape, leading_order(draft, node, values));
    for (int k = 0; k < node->input_count; k++) {
        Value operand = raised_to_rank(draft, operand_value(node, k, values), shape.rank);
        if (is_number(operand)) {
            inputs[k] = number_name(draft, operand);
        } else if (tensors == 1) { /* then a reshape can wait */
            result = dequantized(draft, operand);
            inputs[k] = stored_name(draft, result);
        } else {
            inputs[k] = name_in_order(draft, operand, result.order);
        }
    }
    return value_like(result, draft_add(draft, operation));
}

Value write_map(Draft *draft, const Node *node, const Value *values)
{
    const Node *first = node->inputs[0];
    Value x = operand_value(node, 0, values);
    if (node_is_map(node, FN_QUANTIZE))
        return write_quantize(draft, node, values);
    if (node_is_map(node, FN_DEQUANTIZE))
        return write_dequantize(draft, node, values);
    if (node_is_map(node, FN_CAST) &&
        stored_element(first->type.element) == stored_element(node->type.element))
        return x;
    if (is_mean(node, values))
        return first->op == OP_WINDOW ? write_average(draft, first, values)
                                      : write_reduction(draft, first, "ReduceMean", values);
    int axis = 0;
    const Node *scores = softmax_operand(node, values, &axis);
    if (scores)
        return write_softmax(draft, values[scores->id], axis);
    if (node_is_map(node, FN_MIN) && node_is_map(first, FN_MAX) &&
        number_in(first, values) <= number_in(node, values))
        return write_clip(draft, node, values);
    if (node_is_map(node, FN_MAX) && number_in(node, values) == 0) {
        x = dequantized(draft, x);
        return value_like(
            x, draft_add(draft, (Operator){.op = "Relu", .inputs = INPUTS(stored_name(draft, x))}));
    }
    return write_plain_map(draft, node, values);
}
