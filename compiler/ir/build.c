#include "ir/build.h"

#include "ir/folding_limits.h"
#include "ir/infer.h"
#include "ir/learned.h"
#include "ir/open_views.h"
#include "ir/trees.h"
#include "ir/view.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <math.h>

#define OPERANDS(...) \
    .inputs = (Node *[]){__VA_ARGS__}, .input_count = (int)(sizeof((Node *[]){__VA_ARGS__}) / sizeof(Node *))

Node *build_const(Graph *graph, const Tensor *tensor)
{
    return graph_add(graph, (Node){.op = OP_CONST, .type = tensor->type, .constant = tensor});
}

/* Readers and passes work out integers of 32 bits or fewer from scales and zero points. */
static Node *build_number(Graph *graph, const Tensor *tensor)
{
    Element element = tensor->type.element;
    Node *node = build_const(graph, tensor);
    node->is_literal = is_float(element) || element_bits(element) > 32 || graph_model(graph)->is_lowered;
    return node;
}

Node *build_real(Graph *graph, Element element, double value)
{
    Tensor *tensor = tensor_new(graph->job, element, SCALAR_SHAPE);
    tensor_set_real(tensor, 0, value);
    return build_number(graph, tensor);
}

Node *build_integer(Graph *graph, Element element, int64_t value)
{
    Tensor *tensor = tensor_new(graph->job, element, SCALAR_SHAPE);
    tensor_set_integer(tensor, 0, value);
    return build_number(graph, tensor);
}

Node *build_integers(Graph *graph, Element element, const int64_t *values, int64_t count)
{
    Tensor *tensor = tensor_new(graph->job, element, SHAPE(count));
    for (int64_t i = 0; i < count; i++)
        tensor_set_integer(tensor, i, values[i]);
    return build_const(graph, tensor);
}

Node *build_iota(Graph *graph, Element element, int64_t count)
{
    Tensor *tensor = generated_tensor(graph->job, "a table", element, SHAPE(count));
    for (int64_t i = 0; i < count; i++)
        tensor_set_integer(tensor, i, i);
    return as_literal(build_const(graph, tensor));
}

Node *build_unary(Graph *graph, Function function, Node *x)
{
    return graph_add(graph, (Node){.op = OP_MAP, OPERANDS(x), .map.function = function});
}

Node *build_binary(Graph *graph, Function function, Node *a, Node *b)
{
    return graph_add(graph, (Node){.op = OP_MAP, OPERANDS(a, b), .map.function = function});
}

Node *build_with_number(Graph *graph, Function function, Node *x, double number)
{
    return build_binary(graph, function, x, build_real(graph, x->type.element, number));
}

Node *build_with_integer(Graph *graph, Function function, Node *x, int64_t number)
{
    return build_binary(graph, function, x, build_integer(graph, x->type.element, number));
}

Node *build_select(Graph *graph, Node *condition, Node *if_true, Node *if_false)
{
    return graph_add(graph,
                     (Node){.op = OP_MAP, OPERANDS(condition, if_true, if_false), .map.function = FN_SELECT});
}

static Node *convert(Graph *graph, Function function, Node *x, Element element)
{
    if (x->type.element == element)
        return x;
    return graph_add(graph,
                     (Node){.op = OP_MAP, .type.element = element, OPERANDS(x), .map.function = function});
}

Node *build_cast(Graph *graph, Node *x, Element element)
{
    return convert(graph, FN_CAST, x, element);
}

Node *build_bitcast(Graph *graph, Node *x, Element element)
{
    return convert(graph, FN_BITCAST, x, element);
}

Node *build_round(Graph *graph, Node *x, Rounding rounding)
{
    return graph_add(graph,
                     (Node){.op = OP_MAP, OPERANDS(x), .map = {.function = FN_ROUND, .rounding = rounding}});
}

Node *build_clamp(Graph *graph, Node *x, double low, double high)
{
    if (low != -INFINITY)
        x = build_with_number(graph, FN_MAX, x, low);
    return high == INFINITY ? x : build_with_number(graph, FN_MIN, x, high);
}

Node *build_dequantize(Graph *graph, Node *code, Node *scale, Node *zero)
{
    return graph_add(graph, (Node){.op = OP_MAP, OPERANDS(code, scale, zero), .map.function = FN_DEQUANTIZE});
}

Codes all_codes(Element element, Rounding rounding)
{
    return (Codes){element, rounding, element_min(element), element_max(element)};
}

Node *build_quantize(Graph *graph, Node *x, Node *scale, Node *zero, Codes codes)
{
    return graph_add(graph, (Node){.op = OP_MAP,
                                   .type.element = codes.element,
                                   OPERANDS(x, scale, zero),
                                   .map = {FN_QUANTIZE, codes.rounding, codes.low, codes.high}});
}

Node *build_rescale(Graph *graph, Node *x, Node *multiplier, Node *shift, Node *zero, Codes codes)
{
    return graph_add(graph, (Node){.op = OP_MAP,
                                   .type.element = codes.element,
                                   OPERANDS(x, multiplier, shift, zero),
                                   .map = {FN_RESCALE, codes.rounding, codes.low, codes.high}});
}

Node *build_view(Graph *graph, Node *x, Shape shape, View view)
{
    Node prototype = {.op = OP_VIEW, .type.shape = shape, .inputs = &x, .input_count = 1, .view = view};
    shape = prototype.type.shape = infer_type(graph->job, &prototype).shape;
    for (;;) {
        if (shape_equal(shape, x->type.shape) && view_is_contiguous(shape, prototype.view))
            return x;
        if (x->op != OP_VIEW || !view_compose(x->type.shape, x->view, shape, prototype.view, &view))
            return graph_add(graph, prototype);
        Shape source = x->inputs[0]->type.shape;
        if (shape_any_open(source) && !view_stays_inside(graph->job, source, shape, view))
            return graph_add(graph, prototype);
        prototype.view = view;
        x = x->inputs[0];
    }
}

static Node *reshape_open(Graph *graph, Node *x, Shape shape)
{
    Job *job = graph->job;
    Shape source = x->type.shape;
    const Length *open = shape_any_open(source) ? shape_any_open(source) : shape_any_open(shape);
    bool has_lengths = shapes_hold_the_same(job, source, shape);
    if (shape_count(shape) == shape_count(source)) {
        Shape viewed = shape;
        if (find_view_lengths(job, source, &viewed, view_dense(shape)) &&
            (has_lengths ? shape_equal(viewed, shape) : shapes_hold_the_same(job, source, viewed)))
            return build_view(graph, x, viewed, view_dense(shape));
        has_lengths = has_lengths || find_joined_lengths(job, source, &shape);
    }
    if (graph_model(graph)->is_rewritten) /* no rewrite gains by two copies */
        refuse_open(job, open, "cannot reshape %s to %s in place", shape_text(job, source),
                    shape_text(job, shape));
    return graph_add(graph, (Node){.op = OP_RESHAPE, .type.shape = shape, OPERANDS(x)});
}

Node *build_reshape(Graph *graph, Node *x, Shape shape)
{
    Job *job = graph->job;
    shape_check_within(job, shape, max64(shape_count(x->type.shape), MAX_ELEMENTS));
    if (shape_any_open(shape) || shape_any_open(x->type.shape))
        return reshape_open(graph, x, shape);
    if (shape_count(shape) != shape_count(x->type.shape))
        refuse(job, "cannot reshape %s to %s", shape_text(job, x->type.shape), shape_text(job, shape));
    return build_view(graph, x, shape, view_dense(shape));
}

Node *build_transpose(Graph *graph, Node *x, const int *order)
{
    Shape source = x->type.shape;
    Shape shape = source;
    View dense = view_dense(source);
    View view = {0};
    unsigned taken = 0;
    for (int axis = 0; axis < source.rank; axis++) {
        int from = order[axis];
        if (from < 0 || from >= source.rank || taken >> from & 1)
            refuse(graph->job, "a transpose must name each axis of %s once", shape_text(graph->job, source));
        taken |= 1U << from;
        shape_copy_axis(&shape, axis, &source, from);
        view.strides[axis] = dense.strides[from];
    }
    return build_view(graph, x, shape, view);
}

Node *build_move_axis(Graph *graph, Node *x, int from, int to)
{
    from = shape_axis(graph->job, x->type.shape, from);
    to = shape_axis(graph->job, x->type.shape, to);
    int order[MAX_RANK] = {0};
    for (int axis = 0, next = 0; axis < x->type.shape.rank; axis++) {
        next += next == from;
        order[axis] = axis == to ? from : next++;
    }
    return build_transpose(graph, x, order);
}

Node *build_slice(Graph *graph, Node *x, int axis, int64_t start, int64_t count, int64_t step)
{
    Shape shape = x->type.shape;
    axis = shape_axis(graph->job, shape, axis);
    int64_t size = shape.dims[axis];
    start = count ? start : 0;
    step = count > 1 ? step : 1;
    bool inside =
        count >= 0 && count <= MAX_ELEMENTS && start >= 0 && start < size && step >= -size && step <= size;
    int64_t last = inside ? start + (count - 1) * step : -1;
    if (count && (last < 0 || last >= size))
        refuse(graph->job,
               "a slice of %" PRId64 " from %" PRId64 " in steps of %" PRId64 " leaves axis %d of %s", count,
               start, step, axis, shape_text(graph->job, shape));
    View view = view_dense(shape);
    view.offset = start * view.strides[axis];
    view.strides[axis] *= step;
    shape.dims[axis] = count;
    return build_view(graph, x, shape, view);
}

Node *build_broadcast(Graph *graph, Node *x, Shape shape)
{
    Job *job = graph->job;
    if (!shape_equal(shape_broadcast(job, x->type.shape, shape), shape))
        refuse_shapes(job, shape_broadcast(job, x->type.shape, shape), shape, "cannot broadcast %s to %s",
                      shape_text(job, x->type.shape), shape_text(job, shape));
    View view = {0};
    shape_broadcast_strides(x->type.shape, shape, view.strides);
    return build_view(graph, x, shape, view);
}

Node *build_pad(Graph *graph, Node *x, Node *value, Pad pad)
{
    return graph_add(graph, (Node){.op = OP_PAD, OPERANDS(x, value), .pad = pad});
}

Node *build_concat(Graph *graph, Node *const *parts, int count, int axis)
{
    return graph_add(
        graph, (Node){.op = OP_CONCAT, .inputs = (Node **)parts, .input_count = count, .concat_axis = axis});
}

Node *build_gather(Graph *graph, Node *x, Node *indices, int axis, int batch_rank)
{
    return graph_add(
        graph, (Node){.op = OP_GATHER, OPERANDS(x, indices), .gather = {axis, batch_rank, UNCOMPRESSED}});
}

Node *build_scatter(Graph *graph, Node *x, Node *indices, Node *updates, Reduction reduction)
{
    return graph_add(graph, (Node){.op = OP_SCATTER, OPERANDS(x, indices, updates), .scatter = reduction});
}

Node *build_reduce(Graph *graph, Node *x, Reduction reduction, unsigned axes, Element element)
{
    return graph_add(
        graph,
        (Node){.op = OP_REDUCE, .type.element = element, OPERANDS(x), .reduce = {reduction, axes, false}});
}

Node *build_running(Graph *graph, Node *x, Reduction reduction, int axis)
{
    unsigned axes = 1U << shape_axis(graph->job, x->type.shape, axis);
    return graph_add(graph, (Node){.op = OP_REDUCE, OPERANDS(x), .reduce = {reduction, axes, true}});
}

Node *build_window(Graph *graph, Node *x, Reduction reduction, Geometry geometry, Element element)
{
    return graph_add(
        graph,
        (Node){.op = OP_WINDOW, .type.element = element, OPERANDS(x), .window = {reduction, geometry}});
}

Node *build_dot(Graph *graph, Node *x, Node *weights, Node *bias, Dot dot, Element element)
{
    Shape shape = weights->type.shape;
    for (int i = 0; i < MAX_SPATIAL_RANK && i < dot.geometry.rank && dot.geometry.rank + 2 <= shape.rank; i++)
        dot.geometry.axes[i].size = shape.dims[shape.rank - 1 - dot.geometry.rank + i];
    Node *inputs[] = {x, weights, bias};
    return graph_add(graph, (Node){.op = OP_DOT,
                                   .type.element = element,
                                   .inputs = inputs,
                                   .input_count = bias ? 3 : 2,
                                   .dot = dot});
}

Node *build_plus_bias(Graph *graph, Node *x, const Node *dot)
{
    return dot_bias(dot) ? build_binary(graph, FN_ADD, x, dot_bias(dot)) : x;
}

Node *build_sort(Graph *graph, Node *x, int64_t count, bool descending)
{
    return graph_add(graph, (Node){.op = OP_SORT, OPERANDS(x), .sort = {count, descending}});
}

Node *build_trees(Graph *graph, Node *const *operands, Reduction reduction)
{
    return graph_add(graph, (Node){.op = OP_TREES,
                                   .inputs = (Node **)operands,
                                   .input_count = TREES_OPERAND_COUNT,
                                   .trees = reduction});
}

Node *build_decode(Graph *graph, Node *bytes, const BlockFormat *format)
{
    return graph_add(graph, (Node){.op = OP_DECODE, OPERANDS(bytes), .format = format});
}

Graph *build_loop_body(Graph *graph, Node *const *first_values, int count)
{
    Graph *body = graph_new_body(graph);
    graph_add_input(body, "iteration", (Type){.element = I64});
    for (int i = 0; i < count; i++)
        graph_add_input(body, "carried", first_values[i]->type);
    return body;
}

static Node *add_with_bodies(Graph *graph, Node prototype)
{
    NodeList operands = {0};
    for (int i = 0; i < prototype.input_count; i++)
        PUSH(graph->job, operands, prototype.inputs[i]);
    for (int side = 0; side < 2 && prototype.bodies[side]; side++) {
        NodeList *captured = &prototype.bodies[side]->captured;
        for (int i = 0; i < captured->count; i++)
            PUSH(graph->job, operands, captured->items[i]);
        captured->count = 0;
    }
    prototype.inputs = operands.items;
    prototype.input_count = operands.count;
    return graph_add(graph, prototype);
}

Node *build_loop(Graph *graph, Graph *body, Node *const *first_values, Loop loop)
{
    return add_with_bodies(graph, (Node){.op = OP_LOOP,
                                         .inputs = (Node **)first_values,
                                         .input_count = loop.carried_count,
                                         .loop = loop,
                                         .bodies = {body}});
}

Node *build_branch(Graph *graph, Node *condition, Graph *if_true, Graph *if_false)
{
    return add_with_bodies(graph,
                           (Node){.op = OP_BRANCH, OPERANDS(condition), .bodies = {if_true, if_false}});
}

Node *build_call(Graph *graph, Node *const *inputs, int count, Call call)
{
    return graph_add(graph,
                     (Node){.op = OP_CALL, .inputs = (Node **)inputs, .input_count = count, .call = call});
}

Node *build_result(Graph *graph, Node *source, int index)
{
    return graph_add(graph, (Node){.op = OP_RESULT, OPERANDS(source), .result_index = index});
}

Node *build_like(Graph *graph, const Node *node, Node *const *inputs)
{
    Node prototype = *node;
    prototype.inputs = (Node **)inputs;
    prototype.type.quantization = NULL;
    return graph_add(graph, prototype);
}
