/* Operators that only move data. */
#include "import/tflite/step.h"

static Node *lower_reshape(Step *step)
{
    Node *x = step_input(step, 0);
    Shape shape = step_integers(step, 1);
    for (int axis = 0; axis < shape.rank; axis++) {
        if (shape.dims[axis] != -1)
            continue;
        shape.dims[axis] = 1;
        shape_check(step->job, shape);
        shape.dims[axis] = shape_count(shape) ? shape_count(x->type.shape) / shape_count(shape) : 0;
    }
    return build_reshape(step->graph, x, shape);
}

static Node *lower_transpose(Step *step)
{
    Node *x = step_input(step, 0);
    Shape listed = step_integers(step, 1);
    require_rank(step, x, listed.rank);
    int order[MAX_RANK] = {0};
    for (int i = 0; i < listed.rank; i++)
        order[i] = shape_axis(step->job, x->type.shape, listed.dims[i]);
    return build_transpose(step->graph, x, order);
}

static Node *lower_pad(Step *step)
{
    Node *x = step_input(step, 0);
    Shape amounts = step_integers(step, 1);
    require_rank(step, x, amounts.rank / 2);
    Pad pad = {0};
    for (int i = 0; i < amounts.rank; i++)
        (i % 2 ? pad.after : pad.before)[i / 2] = amounts.dims[i];
    int64_t zero = is_quantized(x) ? quantized_affine(step->job, x->type.quantization).zero : 0;
    return build_pad(step->graph, x, build_integer(step->graph, x->type.element, zero), pad);
}

const Builtin tflite_shape_builtins[] = {
    {"RESHAPE", lower_reshape, 0},
    {"TRANSPOSE", lower_transpose, 0},
    {"PAD", lower_pad, 0},
    {0},
};
