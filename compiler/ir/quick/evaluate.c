#include "ir/quick/evaluate.h"

#include "ir/interpret.h"
#include "ir/quick/dot.h"
#include "ir/quick/maps.h"
#include "support/numbers.h"

#include <math.h>
#include <string.h>

/* Of at most 32 bits. */
static inline int64_t integer_at(OperandRun run, Element element, int64_t index)
{
    switch (element) {
    case I8: return ((const int8_t *)run.first)[index * run.step];
    case I16: return ((const int16_t *)run.first)[index * run.step];
    default: return ((const int32_t *)run.first)[index * run.step];
    }
}

static bool is_plain_integer(Element element)
{
    return element == I8 || element == I16 || element == I32;
}

/* The forms that the quantizer puts around its dots. */
static bool is_plain_scaling(const Node *node)
{
    Element result = node->type.element;
    bool gives_codes = result == I8 || result == I16;
    unsigned floats; /* a bit for each operand */
    if (node_is_map(node, FN_RESCALE) && node->map.rounding == ROUND_HALF_UP && gives_codes)
        floats = 0;
    else if (node_is_map(node, FN_QUANTIZE) && node->map.rounding == ROUND_HALF_EVEN && gives_codes)
        floats = 3;
    else if (node_is_map(node, FN_DEQUANTIZE) && result == F32)
        floats = 2;
    else
        return false;
    for (int k = 0; k < node->input_count; k++) {
        Element element = node->inputs[k]->type.element;
        if (floats >> k & 1 ? element != F32 : !is_plain_integer(element))
            return false;
    }
    return true;
}

static inline float float_at(OperandRun run, int64_t index)
{
    return ((const float *)run.first)[index * run.step];
}

static inline void store_code(const Node *node, void *results, int64_t index, int64_t code)
{
    code = clamp64(code, node->map.low, node->map.high);
    if (node->type.element == I8)
        ((int8_t *)results)[index] = (int8_t)code;
    else
        ((int16_t *)results)[index] = (int16_t)code;
}

static void quantize_run(const Node *node, void *results, const OperandRun *runs, int64_t count)
{
    const float far = 0x1p40F; /* past every code, whatever the zero point */
    for (int64_t i = 0; i < count; i++) {
        float steps = float_at(runs[0], i) / float_at(runs[1], i);
        steps = steps > far ? far : steps > -far ? steps : -far;
        store_code(node, results, i, llrintf(steps) + integer_at(runs[2], node->inputs[2]->type.element, i));
    }
}

static void dequantize_run(const Node *node, float *results, const OperandRun *runs, int64_t count)
{
    Element codes = node->inputs[0]->type.element;
    Element zeros = node->inputs[2]->type.element;
    for (int64_t i = 0; i < count; i++)
        results[i] =
            (float)(integer_at(runs[0], codes, i) - integer_at(runs[2], zeros, i)) * float_at(runs[1], i);
}

static void rescale_run(const Node *node, void *results, const OperandRun *runs, int64_t count)
{
    Element elements[MAX_OPERANDS];
    for (int k = 0; k < MAX_OPERANDS; k++)
        elements[k] = node->inputs[k]->type.element;
    for (int64_t i = 0; i < count; i++) {
        int64_t product = integer_at(runs[0], elements[0], i) * integer_at(runs[1], elements[1], i);
        int64_t shift = clamp64(integer_at(runs[2], elements[2], i), 0, 62);
        int64_t rounded = (product + (INT64_C(1) << shift >> 1)) >> shift;
        store_code(node, results, i, rounded + integer_at(runs[3], elements[3], i));
    }
}

static bool map_run(const Node *node, void *results, const OperandRun *runs, int64_t count)
{
    if (is_plain_scaling(node)) {
        if (node->map.function == FN_RESCALE)
            rescale_run(node, results, runs, count);
        else if (node->map.function == FN_QUANTIZE)
            quantize_run(node, results, runs, count);
        else
            dequantize_run(node, results, runs, count);
        return true;
    }
    if (node->map.function != FN_SELECT)
        return map_floats(node->map.function, results, runs[0], runs[node->input_count - 1], count);
    for (int64_t i = 0; i < count; i++) {
        OperandRun chosen = runs[((const uint8_t *)runs[0].first)[i * runs[0].step] ? 1 : 2];
        ((float *)results)[i] = float_at(chosen, i);
    }
    return true;
}

/* Whether each operand goes on along `axis` as it does along the `length` elements after it. */
static bool continues_runs(const View *views, const OperandRun *runs, int count, int axis, int64_t length)
{
    for (int k = 0; k < count; k++)
        if (views[k].strides[axis] != runs[k].step * length)
            return false;
    return true;
}

static bool evaluate_map(const Node *node, const Tensor *const *operands, Tensor *result)
{
    Shape outer = result->type.shape;
    View views[MAX_OPERANDS] = {0};
    OperandRun runs[MAX_OPERANDS] = {0};
    int count = node->input_count;
    while (outer.rank && outer.dims[outer.rank - 1] == 1)
        outer.rank--;
    for (int k = 0; k < count; k++) {
        shape_broadcast_strides(operands[k]->type.shape, result->type.shape, views[k].strides);
        runs[k].step = outer.rank ? views[k].strides[outer.rank - 1] : 0;
    }
    int64_t length = 1;
    while (outer.rank &&
           (outer.dims[outer.rank - 1] == 1 || continues_runs(views, runs, count, outer.rank - 1, length)))
        length *= outer.dims[--outer.rank];
    int64_t index[MAX_RANK] = {0};
    char *results = result->data;
    do {
        for (int k = 0; k < count; k++) {
            int64_t offset = 0;
            for (int axis = 0; axis < outer.rank; axis++)
                offset += index[axis] * views[k].strides[axis];
            runs[k].first =
                (const char *)operands[k]->data + offset * element_size(operands[k]->type.element);
        }
        if (!map_run(node, results, runs, length))
            return false;
        results += length * element_size(result->type.element);
    } while (shape_next_index(&outer, index));
    return true;
}

static float reduce_run(Reduction reduction, const float *values, int64_t count, int64_t step)
{
    double sum = 0;
    float chosen = values[0];
    for (int64_t i = 0; i < count && reduction == REDUCE_SUM; i++)
        sum += values[i * step];
    for (int64_t i = 1; i < count && reduction != REDUCE_SUM; i++) {
        float value = values[i * step];
        chosen = isnan(value) || (reduction == REDUCE_MAX ? value > chosen : value < chosen) ? value : chosen;
    }
    return reduction == REDUCE_SUM ? (float)sum : chosen;
}

/* Along axes that are next to each other. */
static bool evaluate_reduce(const Node *node, const Tensor *input, Tensor *result)
{
    Reduce reduce = node->reduce;
    unsigned past_axes = reduce.axes + (reduce.axes & -reduce.axes);
    if (reduce.running || reduce.reduction == REDUCE_PRODUCT || !reduce.axes || past_axes & reduce.axes)
        return false;
    Shape shape = input->type.shape;
    int64_t inner = shape_product(shape, __builtin_ctz(past_axes), shape.rank);
    int64_t count = tensor_count(result);
    int64_t terms = tensor_count(input) / count;
    for (int64_t i = 0; i < count; i++)
        ((float *)result->data)[i] =
            reduce_run(reduce.reduction, (const float *)input->data + i / inner * inner * terms + i % inner,
                       terms, inner);
    return true;
}

static void evaluate_in_scratch(Job *scratch, const Node *node, const Tensor *const *operands, Tensor *result)
{
    if (node_macs(node) && node->type.element != F64)
        quick_dot(scratch, node,
                  (DotOperands){operands[0], operands[1], dot_bias(node) ? operands[2] : NULL, NULL}, result);
    else
        memcpy(result->data, interpret_node(scratch, node, operands)->data, (size_t)type_bytes(node->type));
}

void quick_evaluate(Job *job, const Node *node, const Tensor *const *operands, Tensor *result)
{
    if (!tensor_count(result))
        return;
    if (is_plain_scaling(node) && evaluate_map(node, operands, result))
        return;
    const Tensor *last = operands[node->input_count - 1];
    if (result->type.element == F32 && last->type.element == F32 && tensor_count(last)) {
        if (node->op == OP_MAP && evaluate_map(node, operands, result))
            return;
        if (node->op == OP_REDUCE && evaluate_reduce(node, last, result))
            return;
    }
    Job *scratch = job_temporary(job);
    evaluate_in_scratch(scratch, node, operands, result);
    job_free(scratch);
}
