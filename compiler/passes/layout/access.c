#include "passes/layout/access.h"

#include "ir/view.h"

#include <stdlib.h>

static void add_part(Access *access, int64_t size, int64_t stride, int axis)
{
    int part = access->parts.rank++;
    access->parts.dims[part] = size;
    access->view.strides[part] = stride;
    access->axes[part] = axis;
}

Access access_of(Shape shape, View view)
{
    Access access = {.view.offset = view.offset};
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] != 1)
            add_part(&access, shape.dims[axis], view.strides[axis], axis);
    return access;
}

/* Splits each part that runs evenly across multiples of `place`. */
static Access split_at(const Access *access, int64_t place)
{
    Access split = {.view.offset = access->view.offset};
    for (int part = 0; part < access->parts.rank; part++) {
        int64_t size = access->parts.dims[part];
        int64_t stride = access->view.strides[part];
        int64_t inner = stride && place % stride == 0 ? place / llabs(stride) : 1;
        bool has_room = split.parts.rank + access->parts.rank - part < MAX_RANK;
        if (has_room && inner > 1 && inner < size && size % inner == 0) {
            add_part(&split, size / inner, stride * inner, access->axes[part]);
            size = inner;
        }
        add_part(&split, size, stride, access->axes[part]);
    }
    return split;
}

/* Joins the parts of one axis that step through memory as one. */
static Access joined(const Access *access)
{
    Access result = {.view.offset = access->view.offset};
    for (int part = 0; part < access->parts.rank; part++) {
        int64_t size = access->parts.dims[part];
        int64_t stride = access->view.strides[part];
        int last = result.parts.rank - 1;
        if (last >= 0 && result.axes[last] == access->axes[part] &&
            result.view.strides[last] == stride * size)
            size *= result.parts.dims[--result.parts.rank];
        add_part(&result, size, stride, access->axes[part]);
    }
    return result;
}

bool access_through(Access *access, Shape shape, View view)
{
    Access fine = *access;
    int64_t place = 1;
    int64_t next_stride = 0;
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        if (shape.dims[axis] == 1)
            continue;
        if (view.strides[axis] != next_stride)
            fine = split_at(&fine, place);
        place *= shape.dims[axis];
        next_stride = view.strides[axis] * shape.dims[axis];
    }
    View composed;
    if (!view_compose(shape, view, fine.parts, fine.view, &composed))
        return false;
    fine.view = composed;
    *access = joined(&fine);
    return true;
}

Node *access_source(Access *access, Node *x)
{
    for (int depth = 0;
         depth < MAX_NESTING && x->op == OP_VIEW && access_through(access, x->type.shape, x->view); depth++)
        x = x->inputs[0];
    return x;
}

Access access_transposed(const Access *access, const int *order, int rank)
{
    Access result = {.view.offset = access->view.offset};
    for (int axis = 0; axis < rank; axis++)
        for (int part = 0; part < access->parts.rank; part++)
            if (access->axes[part] == order[axis])
                add_part(&result, access->parts.dims[part], access->view.strides[part], axis);
    return result;
}

int64_t access_run(const Access *access)
{
    int64_t run = 1;
    for (int part = access->parts.rank - 1; part >= 0 && access->view.strides[part] == run; part--)
        run *= access->parts.dims[part];
    return run;
}

Node *build_access(Graph *graph, Node *source, const Access *access, Shape shape)
{
    return build_reshape(graph, build_view(graph, source, access->parts, access->view), shape);
}

Node *build_direct_view(Graph *graph, Node *x, Shape shape, View view)
{
    if (!shape_count(shape) || x->is_constant)
        return build_view(graph, x, shape, view);
    Access access = access_of(shape, view);
    Node *source = access_source(&access, x);
    return build_access(graph, source, &access, shape);
}

Node *build_direct_transpose(Graph *graph, Node *x, const int *order)
{
    Shape shape = x->type.shape;
    View dense = view_dense(shape);
    View view = {0};
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = x->type.shape.dims[order[axis]];
        view.strides[axis] = dense.strides[order[axis]];
    }
    return build_direct_view(graph, x, shape, view);
}

Shape with_rank(Shape shape, int rank)
{
    Shape result = {.rank = rank > shape.rank ? rank : shape.rank};
    for (int axis = 0, added = result.rank - shape.rank; axis < result.rank; axis++)
        result.dims[axis] = axis < added ? 1 : shape.dims[axis - added];
    return result;
}

Node *shorten_views(Graph *graph, Node *view)
{
    Node *x = view->inputs[0];
    if (x->op != OP_VIEW || view->is_constant || !shape_count(view->type.shape))
        return view;
    Access access = access_of(view->type.shape, view->view);
    Node *source = access_source(&access, x);
    bool needs_reshape = access.parts.rank > access_of(view->type.shape, view->view).parts.rank;
    bool is_free = view_is_contiguous(view->type.shape, view->view);
    if (source == x || (needs_reshape && is_free && source == x->inputs[0]))
        return view;
    return build_access(graph, source, &access, view->type.shape);
}

Node *build_without_leading_units(Graph *graph, Node *x)
{
    Shape shape = {0};
    for (int axis = 0; axis < x->type.shape.rank; axis++)
        if (shape.rank || x->type.shape.dims[axis] != 1)
            shape.dims[shape.rank++] = x->type.shape.dims[axis];
    return build_reshape(graph, x, shape);
}
