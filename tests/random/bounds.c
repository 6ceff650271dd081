#include "bounds.h"

#include "ir/interpret.h"

#include <float.h>
#include <math.h>

/* What a step may lose, as a share of its terms. For f32 that is 128 roundings: enough for a long dot, a
 * polynomial or Winograd's method, and far less than a sum that drifts or cancels. */
static double share_lost(Element element)
{
    return element == BF16 ? 0x1p-6 : element == F16 ? 0x1p-9 : 0x1p-16;
}

static double lost_to_underflow(Element element)
{
    return element == F16 ? 0x1p-22 : FLT_MIN;
}

static double largest_safe(Element element)
{
    return element == F16 ? 0x1p15 : FLT_MAX / 4;
}

static double size_at(const Tensor *values, int64_t at)
{
    double size = fabs(tensor_real(values, at));
    return isfinite(size) ? size : 0;
}

static double bound_at(const Bounds *bounds, const Node *node, int64_t at)
{
    return bounds->bounds[node->id] ? tensor_real(bounds->bounds[node->id], at) : 0;
}

/* A node's bounds times one number, plus its finite sizes times another. */
static Tensor *blend(const Bounds *bounds, const Node *node, bool with_bounds, double share)
{
    Tensor *result = tensor_new(bounds->job, F64, node->type.shape);
    for (int64_t at = 0, count = tensor_count(result); at < count; at++)
        tensor_set_real(result, at,
                        (with_bounds ? bound_at(bounds, node, at) : 0) +
                            share * size_at(bounds->values[node->id], at));
    return result;
}

static Tensor *evaluate_in_f64(const Bounds *bounds, Node node, const Tensor *const *operands)
{
    node.type.element = F64;
    const Tensor *result = interpret_node(bounds->job, &node, operands);
    return tensor_from_data(bounds->job, F64, node.type.shape, result->data);
}

static Reduction *reduction_of(Node *node)
{
    return node->op == OP_REDUCE    ? &node->reduce.reduction
           : node->op == OP_WINDOW  ? &node->window.reduction
           : node->op == OP_SCATTER ? &node->scatter
                                    : NULL;
}

/* Moves or combines the operands' bounds as the node does their values. The generator's factors are at most
 * 1, so a product errs no more than a sum. */
static Tensor *bound_structure(const Bounds *bounds, const Node *node)
{
    Node like = *node;
    Reduction *reduction = reduction_of(&like);
    bool adds = reduction && *reduction <= REDUCE_PRODUCT;
    if (reduction && *reduction != REDUCE_REPLACE)
        *reduction = adds ? REDUCE_SUM : REDUCE_MAX;
    const Tensor **operands = NEW_ARRAY(bounds->job, const Tensor *, node->input_count);
    for (int k = 0; k < node->input_count; k++) {
        const Node *operand = node->inputs[k];
        operands[k] = is_float(operand->type.element)
                          ? blend(bounds, operand, true, adds ? share_lost(node->type.element) : 0)
                          : bounds->values[operand->id];
    }
    Tensor *result = evaluate_in_f64(bounds, like, operands);
    Element element = node->type.element;
    for (int64_t at = 0, count = tensor_count(result); at < count; at++) {
        double bound = fmax(tensor_real(result, at), 0);
        if (adds && bound > 0)
            bound = bound > share_lost(element) * largest_safe(element) ? INFINITY
                                                                        : bound + lost_to_underflow(element);
        tensor_set_real(result, at, bound);
    }
    return result;
}

static bool is_exact_and_whole(const Bounds *bounds, const Node *node)
{
    const Tensor *values = bounds->values[node->id];
    for (int64_t at = 0, count = tensor_count(values); at < count; at++)
        if (bound_at(bounds, node, at) != 0 || fmod(tensor_real(values, at), 1) != 0 ||
            size_at(values, at) > 0x1p17)
            return false;
    return true;
}

/* Every partial sum is a whole number that f32 holds, and the passes promise to leave such a dot as it is. */
static bool takes_exact_differences(const Bounds *bounds, const Node *dot)
{
    if (dot->type.element != F32 || dot->input_count == 3 || dot->dot.batch_rank ||
        !dot->inputs[1]->is_constant || !is_exact_and_whole(bounds, dot->inputs[1]) ||
        !is_exact_and_whole(bounds, dot->inputs[0]))
        return false;
    const Tensor *weights = bounds->values[dot->inputs[1]->id];
    int64_t length = shape_product(weights->type.shape, 1, weights->type.shape.rank);
    double sum = 0;
    double size = 0;
    for (int64_t at = 0; at < tensor_count(weights); at++) {
        sum += tensor_real(weights, at);
        size = (at % length ? size : 0) + size_at(weights, at);
        if (size > 64 || ((at + 1) % length == 0 && sum != 0))
            return false;
    }
    return true;
}

static bool holds_infinity(const Tensor *values)
{
    for (int64_t at = 0, count = tensor_count(values); at < count; at++)
        if (isinf(tensor_real(values, at)))
            return true;
    return false;
}

static Tensor *bound_dot(const Bounds *bounds, const Node *dot)
{
    if (takes_exact_differences(bounds, dot))
        return NULL;
    const Node *x = dot->inputs[0];
    const Node *weights = dot->inputs[1];
    Element element = dot->type.element;
    double share = share_lost(weights->type.element);
    Node unbiased = *dot;
    unbiased.input_count = 2;
    Tensor *result =
        evaluate_in_f64(bounds, unbiased,
                        (const Tensor *[]){blend(bounds, x, true, share), blend(bounds, weights, false, 1)});
    const Tensor *from_weights =
        bounds->bounds[weights->id]
            ? evaluate_in_f64(bounds, unbiased,
                              (const Tensor *[]){blend(bounds, x, true, 1), bounds->bounds[weights->id]})
            : NULL;
    /* Helium takes each subnormal product as zero. */
    double terms =
        (double)shape_product(weights->type.shape, dot->dot.batch_rank + 1, weights->type.shape.rank);
    double underflow = lost_to_underflow(element) + terms * FLT_MIN;
    bool signs_may_change = bounds->may_regroup && holds_infinity(bounds->values[x->id]);
    for (int64_t at = 0, count = tensor_count(result); at < count; at++) {
        double bound = tensor_real(result, at) + (from_weights ? tensor_real(from_weights, at) : 0);
        if (!(bound <= share * largest_safe(element)) ||
            (signs_may_change && !isfinite(tensor_real(bounds->values[dot->id], at))))
            bound = INFINITY;
        if (dot->input_count == 3) {
            const Node *bias = dot->inputs[2];
            int64_t channel = at % shape_channels(dot->type.shape);
            bound += bound_at(bounds, bias, channel) +
                     (bound > 0 ? share * size_at(bounds->values[bias->id], channel) : 0);
        }
        tensor_set_real(result, at, bound > 0 ? bound + underflow : 0);
    }
    return result;
}

/* One element of a map. */
typedef struct Operands {
    Element elements[MAX_OPERANDS];
    Scalar values[MAX_OPERANDS];
    double bounds[MAX_OPERANDS];
} Operands;

/* How far the result moves at the corners of the box in which the operands lie. */
static double spread_of(const Node *map, const Operands *operands)
{
    double sum = 0;
    for (int k = 0; k < map->input_count; k++)
        sum += operands->bounds[k];
    if (sum == 0 || isinf(sum) || node_is_map(map, FN_SIN) || node_is_map(map, FN_COS))
        return sum;
    if (node_is_map(map, FN_DIV) && fabs(operands->values[1].real) <= operands->bounds[1])
        return INFINITY;
    double middle = function_apply(&map->map, F64, operands->elements, operands->values).real;
    double spread = 0;
    for (unsigned corner = 0; corner < 1U << map->input_count; corner++) {
        Scalar values[MAX_OPERANDS];
        for (int k = 0; k < map->input_count; k++) {
            values[k] = operands->values[k];
            if (operands->bounds[k] != 0)
                values[k].real += corner >> k & 1 ? operands->bounds[k] : -operands->bounds[k];
        }
        double moved = function_apply(&map->map, F64, operands->elements, values).real;
        if (moved != middle && !(isnan(moved) && isnan(middle)))
            spread = isfinite(moved - middle) ? fmax(spread, fabs(moved - middle)) : INFINITY;
    }
    return spread;
}

static double own_error(const Node *map, const Operands *operands, double value)
{
    Function function = map->map.function;
    Element element = map->type.element;
    if ((function >= FN_MIN && function <= FN_ABS) || function == FN_SELECT || function == FN_LOOKUP ||
        (function == FN_CAST && element_bits(element) > 16))
        return 0;
    bool overflows = fabs(value) > largest_safe(element);
    double size = isfinite(value) ? fabs(value) : 0;
    for (int k = 0; k < map->input_count; k++) {
        double operand = is_float(operands->elements[k]) ? operands->values[k].real : 0;
        overflows = overflows && isfinite(operand);
        if ((function == FN_ADD || function == FN_SUB) && map->inputs[k]->is_constant)
            size += fmin(fabs(operand), 4); /* an offset that small may join the bias of a dot */
        if ((function == FN_ADD || function == FN_SUB) && fabs(operand) < FLT_MIN)
            size += fabs(operand) / share_lost(element); /* Helium takes it as zero */
    }
    if (function == FN_SIGMOID || function == FN_SIN || function == FN_COS)
        size += 0x1p-6; /* these are only so good where they are near 0 */
    return overflows ? INFINITY : share_lost(element) * size + lost_to_underflow(element);
}

static Tensor *bound_map(const Bounds *bounds, const Node *map)
{
    Shape shape = map->type.shape;
    int count = node_is_map(map, FN_LOOKUP) ? 0 : map->input_count;
    int64_t strides[MAX_OPERANDS][MAX_RANK];
    for (int k = 0; k < count; k++)
        shape_broadcast_strides(map->inputs[k]->type.shape, shape, strides[k]);
    Tensor *result = tensor_new(bounds->job, F64, shape);
    int64_t index[MAX_RANK] = {0};
    for (int64_t at = 0, end = tensor_count(result); at < end; at++, shape_next_index(&shape, index)) {
        Operands operands = {0};
        for (int k = 0; k < count; k++) {
            const Node *operand = map->inputs[k];
            int64_t from = 0;
            for (int axis = 0; axis < shape.rank; axis++)
                from += index[axis] * strides[k][axis];
            operands.elements[k] = is_float(operand->type.element) ? F64 : operand->type.element;
            operands.values[k] = tensor_get(bounds->values[operand->id], from);
            operands.bounds[k] = bound_at(bounds, operand, from);
        }
        tensor_set_real(result, at,
                        spread_of(map, &operands) +
                            own_error(map, &operands, tensor_real(bounds->values[map->id], at)));
    }
    return result;
}

static bool has_unbounded_operand(const Bounds *bounds, const Node *node)
{
    for (int k = 0; k < node->input_count; k++) {
        const Tensor *bound = bounds->bounds[node->inputs[k]->id];
        if (bound && !tensor_is_finite(bound))
            return true;
    }
    return false;
}

static Tensor *bound_roughly(const Bounds *bounds, const Node *node, const Tensor *value)
{
    Tensor *result = tensor_new(bounds->job, F64, node->type.shape);
    bool is_bounded =
        bounds->is_tame && !(node->op == OP_RESULT && has_unbounded_operand(bounds, node->inputs[0]));
    for (int64_t at = 0; at < tensor_count(result); at++) {
        double size = fmax(64, fabs(tensor_real(value, at)));
        tensor_set_real(result, at, is_bounded ? size * share_lost(node->type.element) : INFINITY);
    }
    return result;
}

void follow_node(Bounds *bounds, const Node *node, const Tensor *value)
{
    bounds->values[node->id] = value;
    Tensor **bound = &bounds->bounds[node->id];
    if (!is_float(node->type.element) || node->is_constant || node->op == OP_INPUT)
        *bound = NULL;
    else if (node->op == OP_STATE || node->op == OP_RESULT)
        *bound = bound_roughly(bounds, node, value);
    else if (node->op == OP_MAP)
        *bound = bound_map(bounds, node);
    else if (node->op == OP_DOT)
        *bound = bound_dot(bounds, node);
    else
        *bound = bound_structure(bounds, node);
}
