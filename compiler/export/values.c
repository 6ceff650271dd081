#include "export/values.h"

#include "ir/interpret.h"

AxisOrder plain_order(void)
{
    AxisOrder order;
    for (int k = 0; k < MAX_RANK; k++)
        order.axes[k] = k;
    return order;
}

AxisOrder channels_first(int rank)
{
    AxisOrder order = plain_order();
    for (int k = 1; k < rank; k++)
        order.axes[k] = k == 1 ? rank - 1 : k - 1;
    return order;
}

Shape shape_in_order(Shape shape, AxisOrder order)
{
    Shape result = {.rank = shape.rank};
    for (int k = 0; k < shape.rank; k++)
        result.dims[k] = shape.dims[order.axes[k]];
    return result;
}

int place_of_axis(AxisOrder order, int axis)
{
    int place = 0;
    while (order.axes[place] != axis)
        place++;
    return place;
}

Value ordered_value(const char *name, Shape shape, AxisOrder order)
{
    return (Value){.shape = shape, .order = order, .name = name, .stored = shape_in_order(shape, order)};
}

Value named_value(const char *name, Type type)
{
    return ordered_value(name, type.shape, plain_order());
}

Value constant_value(const Tensor *tensor)
{
    Value value = named_value(NULL, tensor->type);
    value.constant = tensor;
    return value;
}

Value value_like(Value like, const char *name)
{
    return (Value){.shape = like.shape, .order = like.order, .name = name, .stored = like.stored};
}

bool is_plain_constant(Value value)
{
    return value.constant && !value.scale;
}

bool has_one_scale(Value value)
{
    return value.scale && !value.scale->type.shape.rank;
}

/* An axis of size 1 may stand anywhere. */
bool lies_in_order(Value value, AxisOrder order)
{
    for (int k = 0, last_place = -1; k < value.shape.rank; k++) {
        if (value.shape.dims[order.axes[k]] == 1)
            continue;
        int place = place_of_axis(value.order, order.axes[k]);
        if (place < last_place)
            return false;
        last_place = place;
    }
    return true;
}

/* The stored tensor gets an axis for each of the value's. */
static Value with_own_axes(Draft *draft, Value value)
{
    Shape shape = shape_in_order(value.shape, value.order);
    if (value.constant)
        value.constant = tensor_reshaped(draft->file->job, value.constant, shape);
    else if (!shape_equal(shape, value.stored))
        value.name = draft_add(
            draft,
            (Operator){.op = "Reshape",
                       .inputs = INPUTS(value.name, draft_integers(draft, shape.dims, shape.rank)),
                       .attributes = {{.name = shape_count(shape) ? NULL : "allowzero", .integer = 1}}});
    value.stored = shape;
    return value;
}

static const Tensor *transposed_tensor(Job *job, const Tensor *tensor, const int64_t *sources)
{
    Shape shape = tensor->type.shape;
    int64_t strides[MAX_RANK];
    shape_strides(shape, strides);
    Node source = {.op = OP_CONST, .type = tensor->type};
    Node view = {.op = OP_VIEW, .type = {tensor->type.element, shape, NULL}, .inputs = (Node *[]){&source}};
    for (int k = 0; k < shape.rank; k++) {
        view.type.shape.dims[k] = shape.dims[sources[k]];
        view.view.strides[k] = strides[sources[k]];
    }
    return interpret_node(job, &view, &tensor);
}

Value reordered(Draft *draft, Value value, AxisOrder order)
{
    if (!lies_in_order(value, order)) {
        int rank = value.shape.rank;
        int64_t sources[MAX_RANK] = {0};
        for (int k = 0; k < rank; k++)
            sources[k] = place_of_axis(value.order, order.axes[k]);
        value = with_own_axes(draft, value);
        if (value.constant)
            value.constant = transposed_tensor(draft->file->job, value.constant, sources);
        else
            value.name = draft_add(
                draft, (Operator){.op = "Transpose",
                                  .inputs = INPUTS(value.name),
                                  .attributes = {{.name = "perm", .integers = sources, .count = rank}}});
        value.stored = shape_in_order(value.shape, order);
    }
    value.order = order;
    return value;
}

static const char *elements_name(Draft *draft, Value value)
{
    return value.constant ? draft_constant(draft, value.constant) : value.name;
}

Value dequantized(Draft *draft, Value value)
{
    if (!value.scale)
        return value;
    Attribute axis = {0};
    if (!has_one_scale(value)) {
        value = with_own_axes(draft, value);
        axis = (Attribute){.name = "axis", .integer = place_of_axis(value.order, value.axis)};
    }
    const char *codes = elements_name(draft, value);
    const char *scale = draft_constant(draft, value.scale);
    const char *zero = NULL; /* i32 codes have none */
    if (value.zero->type.element != I32)
        zero =
            value.constant ? draft_zero_point(draft, value.zero, codes) : draft_constant(draft, value.zero);
    return value_like(value, draft_add(draft, (Operator){.op = "DequantizeLinear",
                                                         .inputs = INPUTS(codes, scale, zero),
                                                         .attributes = {axis}}));
}

const char *stored_name(Draft *draft, Value value)
{
    return elements_name(draft, dequantized(draft, value));
}

const char *name_in_order(Draft *draft, Value value, AxisOrder order)
{
    return stored_name(draft, with_own_axes(draft, reordered(draft, value, order)));
}

const char *plain_name(Draft *draft, Value value)
{
    return name_in_order(draft, value, plain_order());
}

const char *codes_in_order(Draft *draft, Value value, AxisOrder order)
{
    value.scale = NULL;
    return name_in_order(draft, value, order);
}

const Tensor *value_tensor(Draft *draft, Value value)
{
    return with_own_axes(draft, reordered(draft, value, plain_order())).constant;
}
