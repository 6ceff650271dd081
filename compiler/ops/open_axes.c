#include "ops/open_axes.h"

const Length *axis_length(const Node *x, int axis)
{
    Job *job = x->graph->job;
    return shape_length(job, x->type.shape, shape_axis(job, x->type.shape, axis));
}

int64_t fixed_dim(Job *job, Shape shape, int axis, const char *what)
{
    axis = shape_axis(job, shape, axis);
    if (shape_open(&shape, axis))
        refuse_open(job, shape.lengths[axis], "%s cannot be open, as in %s", what, shape_text(job, shape));
    return shape.dims[axis];
}

Shape fixed_shape(Job *job, Shape shape, const char *what)
{
    if (shape_any_open(shape))
        refuse_open(job, shape_length_product(job, shape, 0, shape.rank),
                    "%s cannot have an open shape, such as %s", what, shape_text(job, shape));
    return shape;
}

Shape shape_of_lengths(Job *job, const Length *const *lengths, int count)
{
    Shape shape = {0};
    for (int i = 0; i < count; i++)
        shape_append_length(job, &shape, lengths[i]);
    return shape;
}

Shape shape_as_given(Graph *graph, const Length *const *lengths, int count)
{
    Shape shape = {0};
    for (int i = 0; i < count; i++) {
        shape_append(graph->job, &shape, lengths[i]->constant);
        if (length_is_constant(lengths[i]))
            continue;
        require_at_most(graph, length_constant(graph->job, 0), lengths[i]);
        shape_set_length(graph->job, &shape, i, lengths[i]);
    }
    return shape;
}

Shape shape_part(Job *job, Shape shape, int first, int end)
{
    Shape part = {0};
    shape_append_axes(job, &part, shape, first, end);
    return part;
}

Shape shape_joined(Job *job, Shape first, Shape second)
{
    shape_append_axes(job, &first, second, 0, second.rank);
    return first;
}

Shape shape_with_dim(Shape shape, int axis, int64_t dim)
{
    axis += axis < 0 ? shape.rank : 0;
    shape.dims[axis] = dim;
    shape.lengths[axis] = NULL;
    return shape;
}

const Length *length_over_axes(Job *job, Shape shape, unsigned axes)
{
    const Length *product = length_constant(job, 1);
    for (int axis = 0; axis < shape.rank; axis++)
        if (axes >> axis & 1)
            product = length_multiply(job, product, shape_length(job, shape, axis));
    return product;
}

bool lengths_agree(Graph *graph, const Length *a, const Length *b)
{
    if (a == b || length_is_constant(a) || length_is_constant(b))
        return a == b;
    const Length *excess = length_subtract(graph->job, a, b);
    if (excess->low > 0 || excess->high < 0 || length_depends_on_data(graph->job, excess))
        return false;
    require_equal(graph, a, b);
    return true;
}

bool shapes_agree(Graph *graph, Shape a, Shape b)
{
    bool agree = a.rank == b.rank;
    for (int axis = 0; agree && axis < a.rank; axis++)
        agree =
            shape_axes_equal(&a, axis, &b, axis) || (shape_open(&a, axis) && shape_open(&b, axis) &&
                                                     lengths_agree(graph, a.lengths[axis], b.lengths[axis]));
    return agree;
}

static bool are_found(Job *job, const Length *a, const Length *b)
{
    return length_depends_on_data(job, a) && length_depends_on_data(job, b);
}

Node *op_agree_along(Graph *graph, Node *x, int axis, const Length *length)
{
    const Length *own = axis_length(x, axis);
    return own != length && are_found(graph->job, own, length) ? build_cut(graph, x, axis, length) : x;
}

Shape common_shape(Graph *graph, Shape a, Shape b)
{
    Job *job = graph->job;
    for (int back = 1; back <= a.rank && back <= b.rank; back++) {
        const Length *left = shape_open(&a, a.rank - back);
        const Length *right = shape_open(&b, b.rank - back);
        if (!left || !right || !(are_found(job, left, right) || lengths_agree(graph, left, right)))
            continue;
        const Length *common = length_min(job, left, right);
        if (are_found(job, left, right))
            common = length_of_broadcast(job, common, length_max(job, left, right));
        shape_set_length(job, &a, a.rank - back, common);
        shape_copy_axis(&b, b.rank - back, &a, a.rank - back);
    }
    return shape_broadcast(job, a, b);
}

Node *op_expand(Graph *graph, Node *x, Shape shape)
{
    shape = common_shape(graph, x->type.shape, shape);
    int added = shape.rank - x->type.shape.rank;
    for (int axis = 0; axis < x->type.shape.rank; axis++)
        if (shape_open(&x->type.shape, axis))
            x = build_cut(graph, x, axis, shape_length(graph->job, shape, added + axis));
    return build_broadcast(graph, x, shape);
}

Node *op_axis_size(Graph *graph, Shape shape, int axis, Element element)
{
    return build_length(graph, element, shape_length(graph->job, shape, shape_axis(graph->job, shape, axis)));
}

Node *op_with_length(Graph *graph, Function function, Node *x, const Length *length)
{
    return build_binary(graph, function, x, build_length(graph, x->type.element, length));
}

const Length *length_select(Job *job, const Length *truth, const Length *if_true, const Length *if_false)
{
    return length_add(job, if_false, length_multiply(job, truth, length_subtract(job, if_true, if_false)));
}
