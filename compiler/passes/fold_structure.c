/* Rules for the nodes that move or combine elements. The node is never empty, though an operand may be. */
#include "passes/fold.h"

#include "ir/build.h"
#include "ir/interpret.h"
#include "ir/learned.h"
#include "ir/open_views.h"
#include "ir/view.h"
#include "passes/constants.h"
#include "support/numbers.h"

static bool is_empty(const Node *node)
{
    return !shape_count(node->type.shape);
}

static Node *build_filled(Graph *graph, const Node *like, Scalar value)
{
    Tensor *scalar = tensor_new(graph->job, like->type.element, SCALAR_SHAPE);
    tensor_set(scalar, 0, value);
    return build_shaped_like(graph, build_const(graph, scalar), like);
}

/* A view that is not yet a node. */
typedef struct Viewing {
    Node *x;
    Shape shape;
    View view;
} Viewing;

/* Views `part` instead, if the view stays inside the box of x that `part` fills from `corner`. */
static bool enter_box(Viewing *viewing, Node *part, const int64_t *corner)
{
    Shape whole = viewing->x->type.shape;
    View outer = view_dense(whole);
    View inner = view_dense(part->type.shape);
    View view = {0};
    for (int digit = 0; digit < whole.rank; digit++) {
        int64_t least = viewing->view.offset / outer.strides[digit] % whole.dims[digit] - corner[digit];
        int64_t most = least;
        view.offset += least * inner.strides[digit];
        for (int axis = 0; axis < viewing->shape.rank; axis++) {
            int64_t reach = viewing->shape.dims[axis] - 1;
            int64_t step = reach ? viewing->view.strides[axis] / outer.strides[digit] % whole.dims[digit] : 0;
            *(step < 0 ? &least : &most) += step * reach;
            view.strides[axis] += step * inner.strides[digit];
        }
        if (least < 0 || most >= part->type.shape.dims[digit])
            return false;
    }
    if (shape_any_open(part->type.shape) &&
        !view_stays_inside(part->graph->job, part->type.shape, viewing->shape, view))
        return false;
    *viewing = (Viewing){part, viewing->shape, view};
    return true;
}

/* The last of a loop's stacked rows is what it carries out, if the body gives one value as both. */
static bool enter_last_trip(Viewing *viewing)
{
    const Node *x = viewing->x;
    Node *loop = x->inputs[0];
    if (loop->op != OP_LOOP || x->result_index < loop->loop.carried_count || loop->loop.length)
        return false;
    const Port *outputs = loop->bodies[0]->outputs.items;
    for (int i = 0; i < loop->loop.carried_count; i++) {
        if (outputs[i].node != outputs[x->result_index].node)
            continue;
        Shape row = x->type.shape;
        row.dims[0] = 1;
        return enter_box(viewing, build_reshape(x->graph, build_result(x->graph, loop, i), row),
                         (int64_t[MAX_RANK]){loop->loop.trips - 1});
    }
    return false;
}

/* Views an operand of x instead, if one has all the elements. */
static bool look_behind(Viewing *viewing)
{
    const Node *x = viewing->x;
    View composed;
    if (x->op == OP_VIEW && view_compose(x->type.shape, x->view, viewing->shape, viewing->view, &composed)) {
        *viewing = (Viewing){x->inputs[0], viewing->shape, composed};
        return true;
    }
    if (x->op == OP_RESULT)
        return enter_last_trip(viewing);
    int64_t corner[MAX_RANK] = {0};
    for (int k = 0; x->op == OP_CONCAT && k < x->input_count; k++) {
        if (enter_box(viewing, x->inputs[k], corner))
            return true;
        if (shape_open(&x->inputs[k]->type.shape, x->concat_axis))
            return false; /* where the next part starts depends on the run */
        corner[x->concat_axis] += x->inputs[k]->type.shape.dims[x->concat_axis];
    }
    return x->op == OP_PAD && enter_box(viewing, x->inputs[0], x->pad.before);
}

static Node *simplify_view(Graph *graph, Node *node)
{
    enum { MAX_STEPS_BACK = 256 };
    Viewing viewing = {node->inputs[0], node->type.shape, node->view};
    if (shape_equal(viewing.shape, viewing.x->type.shape) && view_is_contiguous(viewing.shape, viewing.view))
        return viewing.x;
    int steps = 0;
    while (steps < MAX_STEPS_BACK && look_behind(&viewing))
        steps++;
    return steps ? build_view(graph, viewing.x, viewing.shape, viewing.view) : node;
}

Node *build_open_reshape(Graph *graph, Node *x, Shape shape)
{
    Shape source = x->type.shape;
    if (shape_count(shape) == shape_count(source) &&
        view_stays_inside(graph->job, source, shape, view_dense(shape)))
        return build_reshape(graph, x, shape);
    return graph_add(graph, (Node){.op = OP_RESHAPE, .type.shape = shape, .inputs = &x, .input_count = 1});
}

bool node_joins_rows(const Node *node)
{
    if (node->op != OP_RESHAPE)
        return false;
    const Shape *source = &node->inputs[0]->type.shape;
    const Shape *shape = &node->type.shape;
    return shape->rank && source->rank > shape->rank &&
           shape_axes_equal(source, source->rank - 1, shape, shape->rank - 1);
}

static Node *simplify_reshape(Graph *graph, Node *node)
{
    Node *x = node->inputs[0];
    while (x->op == OP_RESHAPE || node_is_reshape(x))
        x = x->inputs[0];
    return x == node->inputs[0] ? node : build_open_reshape(graph, x, node->type.shape);
}

static Node *simplify_pad(Graph *graph, Node *node)
{
    Node *x = node->inputs[0];
    if (shape_equal(x->type.shape, node->type.shape))
        return x;
    if (is_empty(x))
        return build_shaped_like(graph, build_reshape(graph, node->inputs[1], SCALAR_SHAPE), node);
    if (x->op != OP_PAD || x->inputs[1] != node->inputs[1])
        return node;
    Pad pad = node->pad;
    for (int axis = 0; axis < node->type.shape.rank; axis++) {
        pad.before[axis] += x->pad.before[axis];
        pad.after[axis] += x->pad.after[axis];
    }
    return build_pad(graph, x->inputs[0], node->inputs[1], pad);
}

static Node *simplify_concat(Graph *graph, Node *node)
{
    enum { MAX_FLATTENED_PARTS = 64 }; /* keeps a long chain of joins from taking quadratic time */
    NodeList parts = {0};
    bool changed = false;
    for (int k = 0; k < node->input_count; k++) {
        Node *part = node->inputs[k];
        bool is_nested = part->op == OP_CONCAT && part->concat_axis == node->concat_axis &&
                         part->use_count == 1 && part->input_count < MAX_FLATTENED_PARTS;
        changed = changed || is_nested || is_empty(part);
        for (int i = 0; is_nested && i < part->input_count; i++)
            PUSH(graph->job, parts, part->inputs[i]);
        if (!is_nested && !is_empty(part))
            PUSH(graph->job, parts, part);
    }
    if (parts.count == 1)
        return parts.items[0];
    return changed ? build_concat(graph, parts.items, parts.count, node->concat_axis) : node;
}

static int64_t gathered_index(const Tensor *indices, int64_t at, int64_t size)
{
    int64_t index = tensor_integer(indices, at);
    return clamp64(index < 0 ? index + size : index, 0, size - 1);
}

/* A table of codes with scales for each row stays so: only the rows that are looked up become floats. Where a
 * row has several blocks, a reshape joins them. */
static Node *gather_the_codes(Graph *graph, Node *node)
{
    const Node *rows = node->inputs[0];
    const Node *table = node_is_reshape(rows) ? rows->inputs[0] : rows;
    Shape shape = table->type.shape;
    if (!node_is_map(table, FN_DEQUANTIZE) || !table->is_constant || node->gather.axis || !shape.rank ||
        shape.dims[0] != rows->type.shape.dims[0] ||
        shape.rank + node->inputs[1]->type.shape.rank > MAX_RANK ||
        !shape_equal(table->inputs[0]->type.shape, shape) ||
        shape_count(node->type.shape) > shape_count(shape))
        return node;
    bool by_row[3];
    for (int k = 0; k < 3; k++) {
        Shape own = table->inputs[k]->type.shape;
        by_row[k] = own.rank == shape.rank && own.dims[0] > 1;
        if (!by_row[k] && (k < 2 || own.rank))
            return node;
    }
    Node *operands[3];
    for (int k = 0; k < 3; k++)
        operands[k] =
            by_row[k] ? build_gather(graph, table->inputs[k], node->inputs[1], 0, 0) : table->inputs[k];
    if (operands[0]->op == OP_GATHER)
        operands[0]->gather.compression = node->gather.compression;
    return build_reshape(graph, build_like(graph, table, operands), node->type.shape);
}

/* Constant indices at even steps are a slice. */
static Node *simplify_gather(Graph *graph, Node *node)
{
    Node *x = node->inputs[0];
    if (node->gather.batch_rank)
        return node;
    const Tensor *indices = node_value(node->inputs[1]);
    if (!indices)
        return gather_the_codes(graph, node);
    int64_t size = x->type.shape.dims[node->gather.axis];
    int64_t count = tensor_count(indices);
    const Length *open = shape_open(&x->type.shape, node->gather.axis);
    for (int64_t i = 0; i < count && open; i++)
        if (tensor_integer(indices, i) < 0 || tensor_integer(indices, i) >= open->low)
            return node;
    int64_t first = gathered_index(indices, 0, size);
    int64_t step = count > 1 ? gathered_index(indices, 1, size) - first : 1;
    for (int64_t i = 2; i < count; i++)
        if (gathered_index(indices, i, size) != first + i * step)
            return node;
    return build_reshape(graph, build_slice(graph, x, node->gather.axis, first, count, step),
                         node->type.shape);
}

static Node *simplify_reduce(Graph *graph, Node *node)
{
    Node *x = node->inputs[0];
    Reduction reduction = node->reduce.reduction;
    int64_t terms = 1;
    for (int axis = 0; axis < x->type.shape.rank; axis++)
        terms *= node->reduce.axes >> axis & 1 ? x->type.shape.dims[axis] : 1;
    if (terms > 1)
        return node;
    if (reduction == REDUCE_ARGMIN || reduction == REDUCE_ARGMAX)
        return build_filled(graph, node, (Scalar){0});
    return terms ? build_cast(graph, x, node->type.element)
                 : build_filled(graph, node, reduction_start(reduction, node->type.element));
}

/* Moves a pad's spatial part into `geometry`, if it fills with what skipped taps amount to.
 * Gives what is left to slide over, or NULL. */
static Node *absorb_pad(Graph *graph, Node *x, Geometry *geometry, Scalar skipped)
{
    const Tensor *value = x->op == OP_PAD ? node_value(x->inputs[1]) : NULL;
    if (!value || (node_is_learned(x->inputs[1]) && !is_float(x->type.element)) || is_empty(x->inputs[0]) ||
        tensor_get(value, 0).integer != skipped.integer)
        return NULL;
    Pad rest = x->pad;
    bool moved = false;
    for (int i = 0; i < geometry->rank; i++) {
        int axis = x->type.shape.rank - 1 - geometry->rank + i;
        Slide *slide = &geometry->axes[i];
        slide->before += rest.before[axis];
        slide->after += rest.after[axis];
        if (max64(slide->before, slide->after) > MAX_ELEMENTS)
            return NULL;
        moved = moved || rest.before[axis] || rest.after[axis];
        rest.before[axis] = rest.after[axis] = 0;
    }
    return moved ? simplify_pad(graph, build_pad(graph, x->inputs[0], x->inputs[1], rest)) : NULL;
}

static Node *simplify_window(Graph *graph, Node *node)
{
    Window window = node->window;
    Node *x = node->inputs[0];
    if (is_empty(x))
        return build_filled(graph, node, reduction_start(window.reduction, node->type.element));
    bool copies = true;
    for (int i = 0; i < window.geometry.rank; i++) {
        Slide slide = window.geometry.axes[i];
        copies = copies && slide.size == 1 && slide.stride == 1 && !slide.before && !slide.after;
    }
    if (copies)
        return build_cast(graph, x, node->type.element);
    x = absorb_pad(graph, x, &window.geometry, reduction_start(window.reduction, x->type.element));
    return x ? build_window(graph, x, window.reduction, window.geometry, node->type.element) : node;
}

static Node *simplify_dot(Graph *graph, Node *node)
{
    Node *bias = dot_bias(node);
    if (is_empty(node->inputs[0]))
        return bias ? build_shaped_like(graph, bias, node) : build_filled(graph, node, (Scalar){0});
    const Node *rows = node->inputs[0];
    if (node_joins_rows(rows) && !node->dot.batch_rank && !node->dot.geometry.rank) {
        Node *product = build_dot_like(graph, node, rows->inputs[0], node->inputs[1], bias);
        return build_open_reshape(graph, product, node->type.shape);
    }
    if (node->inputs[0]->op == OP_PAD && dot_has_nonfinite_weights(node))
        return node;
    Dot dot = node->dot;
    Node *x = absorb_pad(graph, node->inputs[0], &dot.geometry, (Scalar){.integer = dot.input_zero});
    return x ? build_dot(graph, x, node->inputs[1], bias, dot, node->type.element) : node;
}

Node *simplify_structure(Graph *graph, Node *node)
{
    switch (node->op) {
    case OP_VIEW: return simplify_view(graph, node);
    case OP_RESHAPE: return simplify_reshape(graph, node);
    case OP_PAD: return simplify_pad(graph, node);
    case OP_CONCAT: return simplify_concat(graph, node);
    case OP_GATHER: return simplify_gather(graph, node);
    case OP_SCATTER: return is_empty(node->inputs[1]) ? node->inputs[0] : node;
    case OP_REDUCE: return simplify_reduce(graph, node);
    case OP_WINDOW: return simplify_window(graph, node);
    case OP_DOT: return simplify_dot(graph, node);
    default: return node;
    }
}
