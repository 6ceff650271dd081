#include "passes/cancellation.h"

#include "ir/interpret.h"
#include "passes/constants.h"

#include <math.h>

enum { FEW_BITS = 4 };

typedef struct RowOfWeights {
    double sum, size; /* of the weights, and of their magnitudes */
    bool has_few_digits;
} RowOfWeights;

static RowOfWeights summarize_row(const Tensor *weights, int64_t row)
{
    int64_t length = tensor_count(weights) / weights->type.shape.dims[0];
    RowOfWeights summary = {.has_few_digits = true};
    for (int64_t i = row * length; i < (row + 1) * length; i++) {
        double weight = tensor_get(weights, i).real;
        summary.sum += weight;
        summary.size += fabs(weight);
        if (summary.has_few_digits) {
            int exponent;
            double digits = ldexp(frexp(weight, &exponent), FEW_BITS);
            summary.has_few_digits = digits == trunc(digits);
        }
    }
    return summary;
}

static bool has_cancelling_row(const Node *dot, bool counts_exact_products)
{
    if (!is_float(dot->type.element) || dot->dot.batch_rank)
        return false;
    /* An open part of a constant has other rows at each size. */
    if (!dot->inputs[1]->is_constant)
        return node_behind_views(dot->inputs[1])->is_constant;
    const Tensor *weights = plain_constant(dot->inputs[1]);
    const Tensor *bias = dot_bias(dot) ? node_value(dot_bias(dot)) : NULL;
    for (int64_t row = 0; weights && row < weights->type.shape.dims[0]; row++) {
        RowOfWeights summary = summarize_row(weights, row);
        if (fabs(summary.sum) < summary.size * 0x1p-22)
            return true;
        bool has_both_signs = fabs(summary.sum) < summary.size;
        bool has_large_bias = bias && summary.size > 0 && fabs(tensor_real(bias, row)) > summary.size;
        if (counts_exact_products && summary.has_few_digits && (has_both_signs || has_large_bias))
            return true;
    }
    return false;
}

bool dot_takes_differences(const Node *dot)
{
    return has_cancelling_row(dot, false);
}

bool dot_may_cancel_exactly(const Node *dot)
{
    return has_cancelling_row(dot, true);
}
