/* Operators that make shapes, or change only a shape. */
#include "import/tflite/operation.h"

#include "ops/arithmetic.h"
#include "ops/common.h"
#include "ops/rearrange.h"
#include "ops/runs.h"

#include <math.h>

static Shape listed_in_options(Operation *op)
{
    FlatVector listed = flat_vector(op->options, 0, 4);
    Shape values = {0};
    for (int i = 0; i < listed.count; i++)
        shape_append(op->job, &values, flat_integer_at(listed, i));
    return values;
}

/* Older files keep the shape in the options, where [0] stands for a scalar. */
static Shape requested_shape(Operation *op)
{
    const Node *listed = operation_optional_input(op, 1);
    if (listed && listed->type.shape.rank == 1 && listed->type.element == I32)
        return operation_integers(op, 1);
    Shape shape = listed_in_options(op);
    return shape_equal(shape, SHAPE(0)) ? SCALAR_SHAPE : shape;
}

static Node *reshaped(Operation *op, Node *x)
{
    return op_reshape(op->graph, x, requested_shape(op));
}

static Node *squeezed(Operation *op, Node *x)
{
    Shape listed = listed_in_options(op);
    unsigned axes = 0;
    for (int i = 0; i < listed.rank; i++)
        axes |= 1U << shape_axis(op->job, x->type.shape, listed.dims[i]);
    for (int axis = 0; axis < x->type.shape.rank && !listed.rank; axis++)
        axes |= (unsigned)(x->type.shape.dims[axis] == 1) << axis;
    return op_drop_axes(op->graph, x, axes);
}

/* These two also take a complex tensor, since the converter puts them after a Fourier transform. */
static Node *lower_reshape(Operation *op)
{
    Node *(*change)(Operation *, Node *) = op->variant ? squeezed : reshaped;
    Value x = operation_value(op, 0);
    if (!x.imaginary)
        return change(op, operation_input(op, 0));
    x.node = change(op, x.node);
    x.imaginary = change(op, x.imaginary);
    operation_set_value(op, 0, x);
    return NULL;
}

static Node *lower_expand_dims(Operation *op)
{
    Node *x = operation_input(op, 0);
    Shape longer = x->type.shape;
    shape_append(op->job, &longer, 1);
    return op_insert_axes(op->graph, x, 1U << operation_axis(op, 1, longer));
}

static Node *lower_identity(Operation *op)
{
    return operation_input(op, 0);
}

static Node *shape_as_output(Operation *op, Shape shape)
{
    return build_integers(op->graph, operation_output_type(op, 0).element, shape.dims, shape.rank);
}

static Node *lower_shape(Operation *op)
{
    return shape_as_output(op, operation_input(op, 0)->type.shape);
}

static Node *lower_broadcast_args(Operation *op)
{
    Shape first = operation_shape(op, 0);
    return shape_as_output(op, shape_broadcast(op->job, first, operation_shape(op, 1)));
}

static Node *lower_rank(Operation *op)
{
    return build_integer(op->graph, I32, operation_input(op, 0)->type.shape.rank);
}

/* The variant is the input that holds the values, and the other holds the shape. */
static Node *lower_broadcast(Operation *op)
{
    Node *x = operation_input(op, op->variant);
    if (op->variant)
        require_output_codes(op, x, 0);
    return build_broadcast(op->graph, x, operation_shape(op, !op->variant));
}

static Node *lower_zeros_like(Operation *op)
{
    Type type = operation_input(op, 0)->type;
    return build_broadcast(op->graph, build_integer(op->graph, type.element, 0), type.shape);
}

static const Tensor *one_number(Operation *op, int index)
{
    const Tensor *value = operation_constant(op, index);
    if (tensor_count(value) != 1)
        refuse(op->job, "input %d must hold one number, not %s", index, type_text(op->job, value->type));
    return value;
}

/* Floats are summed step by step, as in the reference. */
static Node *float_range(Operation *op, float value, float limit, float delta)
{
    float count = ceilf((limit - value) / delta);
    if (!(count >= 0 && count <= (double)MAX_ELEMENTS))
        refuse(op->job, "a range cannot cover %g in steps of %g", limit - value, delta);
    Tensor *values = table_tensor(op->job, F32, SHAPE((int64_t)count));
    for (int64_t i = 0; i < (int64_t)count; i++) {
        tensor_set_real(values, i, value);
        value += delta;
    }
    return build_const(op->graph, values);
}

static Node *lower_range(Operation *op)
{
    Bound bounds[] = {{operation_input(op, 0), 0}, {operation_input(op, 1), 0}};
    bool moves = !bounds[0].tensor->is_constant;
    for (int k = 0; k < 2; k++)
        moves = moves && is_integer(bounds[k].tensor->type.element) &&
                shape_count(bounds[k].tensor->type.shape) == 1;
    Node *range =
        moves ? op_range_from(op->graph, bounds[0], bounds[1], tensor_integer(one_number(op, 2), 0)) : NULL;
    if (range)
        return range;
    const Tensor *start = one_number(op, 0);
    const Tensor *limit = one_number(op, 1);
    const Tensor *delta = one_number(op, 2);
    if (is_integer(start->type.element))
        return op_integer_range(op->graph, start->type.element, tensor_integer(start, 0),
                                tensor_integer(limit, 0), tensor_integer(delta, 0));
    return float_range(op, (float)tensor_real(start, 0), (float)tensor_real(limit, 0),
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
