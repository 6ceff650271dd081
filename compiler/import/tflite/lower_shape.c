/* Operators that make shapes, or change only a shape. */
#include "import/tflite/step.h"

#include "ops/arithmetic.h"
#include "ops/common.h"
#include "ops/rearrange.h"

#include <math.h>

static Shape listed_in_options(Step *step)
{
    FlatVector listed = flat_vector(step->options, 0, 4);
    Shape values = {0};
    for (int i = 0; i < listed.count; i++)
        shape_append(step->job, &values, flat_integer_at(listed, i));
    return values;
}

/* Older files keep the shape in the options, where [0] stands for a scalar. */
static Shape requested_shape(Step *step)
{
    const Node *listed = step_optional_input(step, 1);
    if (listed && listed->type.shape.rank == 1 && listed->type.element == I32)
        return step_integers(step, 1);
    Shape shape = listed_in_options(step);
    return shape_equal(shape, SHAPE(0)) ? SCALAR_SHAPE : shape;
}

static Node *reshaped(Step *step, Node *x)
{
    return op_reshape(step->graph, x, requested_shape(step));
}

static Node *squeezed(Step *step, Node *x)
{
    Shape listed = listed_in_options(step);
    unsigned axes = 0;
    for (int i = 0; i < listed.rank; i++)
        axes |= 1U << shape_axis(step->job, x->type.shape, listed.dims[i]);
    for (int axis = 0; axis < x->type.shape.rank && !listed.rank; axis++)
        axes |= (unsigned)(x->type.shape.dims[axis] == 1) << axis;
    return op_drop_axes(step->graph, x, axes);
}

/* These two also take a complex tensor, since the converter puts them after a Fourier transform. */
static Node *lower_reshape(Step *step)
{
    Node *(*change)(Step *, Node *) = step->variant ? squeezed : reshaped;
    Value x = step_value(step, 0);
    if (!x.imaginary)
        return change(step, step_input(step, 0));
    x.node = change(step, x.node);
    x.imaginary = change(step, x.imaginary);
    step_set_value(step, 0, x);
    return NULL;
}

static Node *lower_expand_dims(Step *step)
{
    Node *x = step_input(step, 0);
    Shape longer = x->type.shape;
    shape_append(step->job, &longer, 1);
    return op_insert_axes(step->graph, x, 1U << step_axis(step, 1, longer));
}

static Node *lower_identity(Step *step)
{
    return step_input(step, 0);
}

static Node *shape_as_output(Step *step, Shape shape)
{
    return build_integers(step->graph, step_output_type(step, 0).element, shape.dims, shape.rank);
}

static Node *lower_shape(Step *step)
{
    return shape_as_output(step, step_input(step, 0)->type.shape);
}

static Node *lower_broadcast_args(Step *step)
{
    Shape first = step_shape(step, 0);
    return shape_as_output(step, shape_broadcast(step->job, first, step_shape(step, 1)));
}

static Node *lower_rank(Step *step)
{
    return build_integer(step->graph, I32, step_input(step, 0)->type.shape.rank);
}

/* The variant is the input that holds the values, and the other holds the shape. */
static Node *lower_broadcast(Step *step)
{
    Node *x = step_input(step, step->variant);
    if (step->variant)
        require_output_codes(step, x, 0);
    return build_broadcast(step->graph, x, step_shape(step, !step->variant));
}

static Node *lower_zeros_like(Step *step)
{
    Type type = step_input(step, 0)->type;
    return build_broadcast(step->graph, build_integer(step->graph, type.element, 0), type.shape);
}

static const Tensor *one_number(Step *step, int index)
{
    const Tensor *value = step_constant(step, index);
    if (tensor_count(value) != 1)
        refuse(step->job, "input %d must hold one number, not %s", index, type_text(step->job, value->type));
    return value;
}

/* Floats are summed step by step, as in the reference. */
static Node *float_range(Step *step, float value, float limit, float delta)
{
    float count = ceilf((limit - value) / delta);
    if (!(count >= 0 && count <= (double)MAX_ELEMENTS))
        refuse(step->job, "a range cannot cover %g in steps of %g", limit - value, delta);
    Tensor *values = table_tensor(step->job, F32, SHAPE((int64_t)count));
    for (int64_t i = 0; i < (int64_t)count; i++) {
        tensor_set_real(values, i, value);
        value += delta;
    }
    return build_const(step->graph, values);
}

static Node *lower_range(Step *step)
{
    const Tensor *start = one_number(step, 0);
    const Tensor *limit = one_number(step, 1);
    const Tensor *delta = one_number(step, 2);
    if (is_integer(start->type.element))
        return op_integer_range(step->graph, start->type.element, tensor_integer(start, 0),
                                tensor_integer(limit, 0), tensor_integer(delta, 0));
    return float_range(step, (float)tensor_real(start, 0), (float)tensor_real(limit, 0),
                       (float)tensor_real(delta, 0));
}

const Builtin tflite_shape_builtins[] = {
    {"BROADCAST_ARGS", lower_broadcast_args, 0},
    {"BROADCAST_TO", lower_broadcast, 0},
    {"DENSIFY", lower_identity, 0},
    {"EXPAND_DIMS", lower_expand_dims, 0},
    {"FILL", lower_broadcast, 1},
    {"RANGE", lower_range, 0},
    {"RANK", lower_rank, 0},
    {"RESHAPE", lower_reshape, false},
    {"SHAPE", lower_shape, 0},
    {"SQUEEZE", lower_reshape, true},
    {"ZEROS_LIKE", lower_zeros_like, 0},
    {0},
};
