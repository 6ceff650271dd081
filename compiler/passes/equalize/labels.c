#include "passes/equalize/labels.h"

#include "support/numbers.h"

Shape labels_shape(const Node *node, unsigned axes)
{
    Shape shape = node->type.shape;
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = axes >> axis & 1 ? shape.dims[axis] : 1;
    return shape;
}

int64_t label_count(const Node *node, Labels labels)
{
    return labels.channels ? shape_count(labels_shape(node, labels.axes)) : 0;
}

int only_axis(Labels labels)
{
    return labels.channels && !(labels.axes & (labels.axes - 1)) ? bit_length(labels.axes) - 1 : -1;
}

int64_t label_position(const Node *node, unsigned axes, int64_t position)
{
    int64_t result = 0;
    int64_t stride = 1;
    for (int axis = node->type.shape.rank - 1; axis >= 0; axis--) {
        int64_t length = node->type.shape.dims[axis];
        if (axes >> axis & 1) {
            result += position % length * stride;
            stride *= length;
        }
        position /= length;
    }
    return result;
}

int64_t viewed_position(const Node *view, const int64_t *index)
{
    int64_t position = view->view.offset;
    for (int axis = 0; axis < view->type.shape.rank; axis++)
        position += index[axis] * view->view.strides[axis];
    return position;
}

/* Whether the view's index along `axes` alone decides its operand's index along `operand_axis`. */
static bool axes_decide(const Node *view, unsigned axes, int operand_axis)
{
    Shape operand = view->inputs[0]->type.shape;
    int64_t inner = shape_product(operand, operand_axis + 1, operand.rank);
    int64_t period = inner * operand.dims[operand_axis];
    int64_t least = period;
    int64_t most = period;
    for (int other = 0; other < view->type.shape.rank; other++) {
        int64_t steps = axes >> other & 1 ? 0 : view->type.shape.dims[other] - 1;
        int64_t reach = view->view.strides[other] % period * steps;
        *(reach < 0 ? &least : &most) += reach;
    }
    Shape shape = labels_shape(view, axes);
    int64_t index[MAX_RANK] = {0};
    do {
        int64_t position = viewed_position(view, index);
        if (period > inner && divide_down(least + position, inner) != divide_down(most + position, inner))
            return false;
    } while (shape_next_index(&shape, index));
    return true;
}

static bool axes_decide_labels(const Node *view, unsigned axes, unsigned operand_axes, int64_t most)
{
    bool decides = axes && shape_count(labels_shape(view, axes)) <= most;
    for (int axis = 0; decides && operand_axes >> axis; axis++)
        decides = !(operand_axes >> axis & 1) || axes_decide(view, axes, axis);
    return decides;
}

/* Those along which the label changes, from the first element to the next or to the last. */
static unsigned changing_axes(const Node *view, unsigned operand_axes)
{
    const Node *x = view->inputs[0];
    int64_t first = view->view.offset;
    unsigned axes = 0;
    for (int axis = 0; axis < view->type.shape.rank; axis++) {
        int64_t steps[] = {min64(1, view->type.shape.dims[axis] - 1), view->type.shape.dims[axis] - 1};
        for (int i = 0; i < COUNT_OF(steps); i++)
            if (label_position(x, operand_axes, first + steps[i] * view->view.strides[axis]) !=
                label_position(x, operand_axes, first))
                axes |= 1U << axis;
    }
    return axes;
}

unsigned viewed_axes(const Node *view, unsigned operand_axes, int64_t most)
{
    for (int axis = view->type.shape.rank - 1; axis >= 0; axis--)
        if (axes_decide_labels(view, 1U << axis, operand_axes, most))
            return 1U << axis;
    unsigned axes = changing_axes(view, operand_axes);
    return axes_decide_labels(view, axes, operand_axes, most) ? axes : 0;
}
