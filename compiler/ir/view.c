#include "ir/view.h"

#include "ir/open_views.h"

View view_dense(Shape shape)
{
    View view = {0};
    shape_strides(shape, view.strides);
    return view;
}

bool view_is_contiguous(Shape shape, View view)
{
    View dense = view_dense(shape);
    for (int axis = 0; axis < shape.rank && shape_count(shape); axis++)
        if (shape.dims[axis] != 1 && view.strides[axis] != dense.strides[axis])
            return false;
    return true;
}

bool node_is_reshape(const Node *node)
{
    return node->op == OP_VIEW && view_is_contiguous(node->type.shape, node->view) &&
           shape_count(node->type.shape) == shape_count(node->inputs[0]->type.shape) &&
           shapes_hold_the_same(node->inputs[0]->graph->job, node->type.shape, node->inputs[0]->type.shape);
}

bool node_is_transpose(const Node *node, int *order)
{
    if (node->op != OP_VIEW || node->view.offset || node->type.shape.rank != node->inputs[0]->type.shape.rank)
        return false;
    Shape source = node->inputs[0]->type.shape;
    View dense = view_dense(source);
    unsigned taken = 0;
    for (int axis = 0; axis < source.rank; axis++) {
        int64_t dim = node->type.shape.dims[axis];
        int from = 0;
        while (from < source.rank &&
               (taken >> from & 1 || !shape_axes_equal(&source, from, &node->type.shape, axis) ||
                (dim != 1 && dense.strides[from] != node->view.strides[axis])))
            from++;
        if (from == source.rank)
            return false;
        taken |= 1U << from;
        order[axis] = from;
    }
    return true;
}

/* Drops axes of size 1, and joins neighbours that step through memory as one. */
static void merge_axes(Shape *shape, View *view)
{
    int rank = 0;
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t dim = shape->dims[axis];
        if (dim == 1)
            continue;
        bool joins = rank && view->strides[rank - 1] == view->strides[axis] * dim;
        rank += !joins;
        shape->dims[rank - 1] = joins ? shape->dims[rank - 1] * dim : dim;
        view->strides[rank - 1] = view->strides[axis];
    }
    shape->rank = rank;
}

/* Writes the outer offset and strides as digits of the inner shape. The views compose if no digit carries. */
bool view_compose(Shape inner_shape, View inner, Shape outer_shape, View outer, View *composed)
{
    *composed = (View){.offset = inner.offset};
    if (!shape_count(outer_shape))
        return true;
    merge_axes(&inner_shape, &inner);
    int64_t place = 1;
    for (int digit = inner_shape.rank - 1; digit >= 0; digit--) {
        int64_t base = inner_shape.dims[digit];
        int64_t least = outer.offset / place % base;
        int64_t most = least;
        composed->offset += least * inner.strides[digit];
        for (int axis = 0; axis < outer_shape.rank; axis++) {
            int64_t step = outer_shape.dims[axis] == 1 ? 0 : outer.strides[axis] / place % base;
            *(step < 0 ? &least : &most) += step * (outer_shape.dims[axis] - 1);
            composed->strides[axis] += step * inner.strides[digit];
        }
        if (least < 0 || most >= base)
            return false;
        place *= base;
    }
    return true;
}

int64_t view_offset(Shape shape, View view, int64_t index)
{
    for (int axis = shape.rank - 1; axis >= 0 && index; index /= shape.dims[axis--])
        view.offset += index % shape.dims[axis] * view.strides[axis];
    return view.offset;
}

bool is_term_of_reduction(const NodeList *users, const Node *map)
{
    enum { LONGEST_TERM = 8 };
    NodeList own = users[map->id];
    for (int i = 0; i < LONGEST_TERM && own.count == 1 && own.items[0]->op == OP_MAP; i++)
        own = users[own.items[0]->id];
    int reads = 0;
    for (int k = 0; k < map->input_count; k++)
        reads += map->inputs[k] == map->inputs[0];
    return own.count == 1 && own.items[0]->op == OP_REDUCE && map->inputs[0]->op == OP_VIEW &&
           map->inputs[0]->use_count > reads;
}
