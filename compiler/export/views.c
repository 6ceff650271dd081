/* A strided view as a slice, a new order of the axes and a broadcast; or, failing that, as a gather. */
#include "export/values.h"
#include "ir/view.h"
#include "support/numbers.h"

#include <stdlib.h>

/* Where the value's elements are in the tensor that holds them. */
static View memory_view(Value value)
{
    View dense = view_dense(shape_in_order(value.shape, value.order));
    View view = {0};
    for (int k = 0; k < value.shape.rank; k++)
        view.strides[value.order.axes[k]] = dense.strides[k];
    return view;
}

/* The longest stride comes first. Axes of size 1 stay where they are. */
static AxisOrder order_of_strides(Shape shape, View view)
{
    AxisOrder order = plain_order();
    for (int a = 0; a < shape.rank; a++) {
        for (int b = a + 1; b < shape.rank && shape.dims[a] != 1; b++) {
            int first = order.axes[a];
            if (shape.dims[b] != 1 && llabs(view.strides[order.axes[b]]) > llabs(view.strides[first])) {
                order.axes[a] = order.axes[b];
                order.axes[b] = first;
            }
        }
    }
    return order;
}

/* The steps that a view takes through memory, the longest first, with neighbours joined where they can be. */
typedef struct Walk {
    int count;
    int64_t offset, sizes[MAX_RANK], strides[MAX_RANK];
} Walk;

static Walk walk_of(Shape shape, View view, AxisOrder order, bool joins)
{
    Walk walk = {.offset = view.offset};
    for (int k = 0; k < shape.rank; k++) {
        int64_t size = shape.dims[order.axes[k]];
        int64_t stride = view.strides[order.axes[k]];
        if (size == 1)
            continue;
        if (joins && walk.count && walk.strides[walk.count - 1] == stride * size)
            size *= walk.sizes[--walk.count];
        walk.sizes[walk.count] = size;
        walk.strides[walk.count++] = stride;
    }
    return walk;
}

typedef struct Slicing {
    Shape source, result;
    int64_t starts[MAX_RANK], steps[MAX_RANK];
} Slicing;

/* Whether each step of the walk runs along an axis of its own, if memory has the shape `source`. */
static bool find_slicing(const Walk *walk, Shape source, Slicing *slicing)
{
    View dense = view_dense(source);
    *slicing = (Slicing){.source = source, .result.rank = source.rank};
    int found = 0;
    for (int axis = 0; axis < source.rank; axis++) {
        int64_t unit = dense.strides[axis];
        bool runs = found < walk->count && source.dims[axis] > 1 && walk->strides[found] % unit == 0;
        slicing->starts[axis] = walk->offset / unit % source.dims[axis];
        slicing->steps[axis] = runs ? walk->strides[found] / unit : 1;
        slicing->result.dims[axis] = runs ? walk->sizes[found++] : 1;
        int64_t last = slicing->starts[axis] + slicing->steps[axis] * (slicing->result.dims[axis] - 1);
        if (last < 0 || last >= source.dims[axis])
            return false;
    }
    return found == walk->count;
}

/* A shape for memory that has an axis for each step, if any has. */
static Shape shape_for_walk(const Walk *walk, int64_t count)
{
    Shape shape = {0};
    for (int k = 0; k < walk->count && shape.rank < MAX_RANK - 1; k++) {
        int64_t unit = common_divisor(count, walk->strides[k]);
        shape.dims[shape.rank++] = count / unit;
        count = unit;
    }
    if (count > 1 || !shape.rank)
        shape.dims[shape.rank++] = count;
    return shape;
}

static const char *memory_as(Draft *draft, Value value, Shape shape)
{
    value.shape = shape;
    value.order = plain_order();
    return codes_in_order(draft, value, value.order);
}

static const char *write_slice(Draft *draft, Value value, const Slicing *slicing)
{
    enum { STARTS, ENDS, AXES, STEPS, LIST_COUNT };
    int64_t lists[LIST_COUNT][MAX_RANK] = {0};
    int count = 0;
    for (int axis = 0; axis < slicing->source.rank; axis++) {
        int64_t step = slicing->steps[axis];
        int64_t end = slicing->starts[axis] + step * slicing->result.dims[axis];
        if (step == 1 && slicing->result.dims[axis] == slicing->source.dims[axis])
            continue;
        lists[STARTS][count] = slicing->starts[axis];
        lists[ENDS][count] = end < 0 ? INT64_MIN : end; /* or it would count from the other end */
        lists[AXES][count] = axis;
        lists[STEPS][count++] = step;
    }
    const char *inputs[2 + LIST_COUNT] = {memory_as(draft, value, slicing->source)};
    for (int k = 0; k < LIST_COUNT; k++)
        inputs[1 + k] = draft_integers(draft, lists[k], count);
    return draft_add(draft, (Operator){.op = "Slice", .inputs = inputs});
}

/* The positions are sums of short vectors, so that the file stays small. */
static const char *write_gather(Draft *draft, Value value, const Walk *walk)
{
    const char *positions = NULL;
    for (int k = walk->count - 1; k >= 0; k--) {
        Shape column = SHAPE(walk->sizes[k]);
        while (column.rank < walk->count - k)
            column.dims[column.rank++] = 1;
        Tensor *steps = tensor_new(draft->file->job, I64, column);
        for (int64_t i = 0; i < walk->sizes[k]; i++)
            tensor_set_integer(steps, i, (k ? 0 : walk->offset) + i * walk->strides[k]);
        const char *name = draft_constant(draft, steps);
        positions =
            positions ? draft_add(draft, (Operator){.op = "Add", .inputs = INPUTS(name, positions)}) : name;
    }
    const char *flat = memory_as(draft, value, SHAPE(shape_count(value.shape)));
    return draft_add(draft, (Operator){.op = "Gather", .inputs = INPUTS(flat, positions)});
}

/* The view is of memory, and repeats no element by a stride of 0. */
static Value picked(Draft *draft, Value value, Shape shape, View view)
{
    AxisOrder order = order_of_strides(shape, view);
    Walk apart = walk_of(shape, view, order, false);
    Walk joined = walk_of(shape, view, order, true);
    int64_t count = shape_count(value.shape);
    Value result = value;
    result.shape = shape;
    result.order = order;
    if (shape_count(shape) == count && joined.count <= 1 && !joined.offset) {
        if (!value.scale || has_one_scale(value))
            return result;
        int64_t stride = memory_view(value).strides[value.axis];
        for (result.axis = 0; result.axis < shape.rank; result.axis++)
            if (shape.dims[result.axis] == value.shape.dims[value.axis] &&
                view.strides[result.axis] == stride)
                return result;
    }
    if (value.scale && !has_one_scale(value))
        return picked(draft, dequantized(draft, value), shape, view);
    Slicing slicing;
    result.constant = NULL;
    if (find_slicing(&apart, value.stored, &slicing) ||
        find_slicing(&joined, shape_for_walk(&joined, count), &slicing) ||
        find_slicing(&apart, shape_for_walk(&apart, count), &slicing)) {
        result.name = write_slice(draft, value, &slicing);
        result.stored = slicing.result;
    } else {
        result.name = write_gather(draft, value, &joined);
        result.stored = (Shape){.rank = joined.count};
        for (int k = 0; k < joined.count; k++)
            result.stored.dims[k] = joined.sizes[k];
    }
    return result;
}

Value viewed(Draft *draft, Value value, Shape shape, View view)
{
    View in_memory;
    if (!view_compose(value.shape, memory_view(value), shape, view, &in_memory)) {
        value = reordered(draft, value, plain_order());
        in_memory = view;
    }
    Shape distinct = shape;
    for (int axis = 0; axis < shape.rank; axis++)
        distinct.dims[axis] = in_memory.strides[axis] ? shape.dims[axis] : 1;
    value = picked(draft, value, distinct, in_memory);
    if (shape_equal(distinct, shape))
        return value;
    const char *source = codes_in_order(draft, value, value.order);
    value.shape = shape;
    value.stored = shape_in_order(shape, value.order);
    value.constant = NULL;
    value.name = draft_add(
        draft, (Operator){.op = "Expand",
                          .inputs = INPUTS(source, draft_integers(draft, value.stored.dims, shape.rank))});
    return value;
}

Value reshaped(Draft *draft, Value value, Shape shape)
{
    return shape_equal(value.shape, shape) ? value : viewed(draft, value, shape, view_dense(shape));
}

Value raised_to_rank(Draft *draft, Value value, int rank)
{
    Shape shape = {.rank = rank};
    int added = rank - value.shape.rank;
    for (int axis = 0; axis < rank; axis++)
        shape.dims[axis] = axis < added ? 1 : value.shape.dims[axis - added];
    return reshaped(draft, value, shape);
}
