#include "passes/guards.h"

#include "ir/build.h"
#include "ir/interpret.h"
#include "ops/convolution.h"
#include "passes/constants.h"
#include "support/numbers.h"

/* Equal terms, the worst case, lose about 1e-8 of an f32 sum for each. */
enum { MOST_F32_UPDATES = 1024 };

Node *confine_outside_values(Graph *graph, Node *node, void *unused)
{
    (void)unused;
    Element element = node->type.element;
    bool is_from_outside =
        node->op == OP_INPUT ? !graph->parent : node->op == OP_RESULT && node->inputs[0]->op == OP_CALL;
    if (!is_from_outside || element_bits(element) == 8 * element_size(element) ||
        !shape_count(node->type.shape))
        return node;
    /* build_cast() would see nothing to do. A cast to bool tests for zero, and a bitcast always wraps. */
    return graph_add(graph, (Node){.op = OP_MAP,
                                   .type.element = element,
                                   .inputs = &node,
                                   .input_count = 1,
                                   .map.function = element == BOOL ? FN_CAST : FN_BITCAST});
}

typedef struct TapRange {
    int64_t first, count;
} TapRange;

static TapRange taps_inside(Slide slide, int64_t input_size, int64_t output)
{
    int64_t start = output * slide.stride - slide.before;
    int64_t first = divide_up(max64(-start, 0), slide.dilation);
    int64_t end = min64(divide_up(max64(input_size - start, 0), slide.dilation), slide.size);
    return first < end ? (TapRange){first, end - first} : (TapRange){0, 0};
}

/* A box of a dot's result, and what it reads. */
typedef struct Region {
    Node *x, *weights;
    Dot dot;
    Shape shape;
} Region;

/* The region has no padding along the spatial axes before `i`. */
static Node *build_region(Graph *graph, const Node *dot, Region whole, int i)
{
    Element element = dot->type.element;
    Node *bias = dot_bias(dot);
    if (!shape_count(whole.weights->type.shape))
        return build_broadcast(graph, bias ? bias : build_real(graph, element, 0), whole.shape);
    if (i == whole.dot.geometry.rank)
        return build_dot(graph, whole.x, whole.weights, bias, whole.dot, element);
    Slide slide = whole.dot.geometry.axes[i];
    int axis = spatial_axis(whole.shape, &whole.dot.geometry, i);
    int64_t size = whole.x->type.shape.dims[axis];
    NodeList parts = {0};
    for (int64_t output = 0, end = 0; output < whole.shape.dims[axis]; output = end) {
        TapRange taps = taps_inside(slide, size, output);
        while (++end < whole.shape.dims[axis]) {
            TapRange next = taps_inside(slide, size, end);
            if (next.first != taps.first || next.count != taps.count)
                break;
        }
        Region part = whole;
        part.shape.dims[axis] = end - output;
        part.weights =
            build_slice(graph, whole.weights, dot->dot.batch_rank + 1 + i, taps.first, taps.count, 1);
        part.dot.geometry.axes[i] = (Slide){taps.count, slide.stride, slide.dilation, 0, 0};
        if (taps.count)
            part.x = build_slice(
                graph, whole.x, axis, output * slide.stride - slide.before + taps.first * slide.dilation,
                (end - output - 1) * slide.stride + (taps.count - 1) * slide.dilation + 1, 1);
        Node *built = build_region(graph, dot, part, i + 1);
        PUSH(graph->job, parts, built);
    }
    return build_concat(graph, parts.items, parts.count, axis);
}

Node *split_borders(Graph *graph, Node *node, void *unused)
{
    (void)unused;
    if (node->op != OP_DOT || node->is_constant || !shape_count(node->type.shape))
        return node;
    bool pads = false;
    for (int i = 0; i < node->dot.geometry.rank; i++)
        pads = pads || node->dot.geometry.axes[i].before || node->dot.geometry.axes[i].after;
    if (!pads || !dot_has_nonfinite_weights(node))
        return node;
    if (node_any_open(node))
        refuse(
            graph->job,
            "layer '%s' pads an open shape, and has weights that are not finite; fix its sizes with --size",
            node->layer->name);
    return build_region(graph, node, (Region){node->inputs[0], node->inputs[1], node->dot, node->type.shape},
                        0);
}

static int64_t most_updates_to_a_row(Job *job, const Node *scatter)
{
    int64_t updates = shape_count(scatter->inputs[1]->type.shape);
    if (!scatter->inputs[1]->is_constant)
        return updates;
    const Tensor *indices = node_value(scatter->inputs[1]);
    int64_t rows = scatter->type.shape.dims[0];
    int64_t *counts = NEW_ARRAY(job, int64_t, rows);
    int64_t most = 0;
    for (int64_t i = 0; i < updates; i++) {
        int64_t row = tensor_integer(indices, i);
        if (row >= -rows && row < rows)
            most = max64(most, ++counts[row < 0 ? row + rows : row]);
    }
    return most;
}

Node *widen_long_scatters(Graph *graph, Node *node, void *unused)
{
    (void)unused;
    Element element = node->type.element;
    if (node->op != OP_SCATTER || node->scatter != REDUCE_SUM || node->is_constant || !is_float(element))
        return node;
    int64_t terms = most_updates_to_a_row(graph->job, node);
    Element wide = terms > MOST_F32_UPDATES ? F64 : terms > 1 ? F32 : element;
    if (element_bits(wide) <= element_bits(element))
        return node;
    Node *x = build_cast(graph, node->inputs[0], wide);
    Node *updates = build_cast(graph, node->inputs[2], wide);
    return build_cast(graph, build_scatter(graph, x, node->inputs[1], updates, REDUCE_SUM), element);
}
