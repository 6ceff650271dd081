/* Dots and windows. One that ONNX has no operator for is unfolded, and becomes a matrix product or a
 * reduction. */
#include "export/rewrite/rewrite.h"
#include "ir/interpret.h"
#include "ir/view.h"
#include "ops/dynamic.h"

/* x, padded, as [batches, groups, n, spatial..., taps..., channels of a group]. */
static Node *unfolded(Graph *graph, Node *x, const Node *node, Dot dot, Node *padding)
{
    Shape input = x->type.shape;
    int rank = dot.geometry.rank;
    int first = input.rank - 1 - rank;
    Pad pad = {0};
    bool is_padded = false;
    for (int k = 0; k < rank; k++) {
        pad.before[first + k] = dot.geometry.axes[k].before;
        pad.after[first + k] = dot.geometry.axes[k].after;
        is_padded |= pad.before[first + k] || pad.after[first + k];
    }
    x = is_padded ? rewrite_pad(graph, build_pad(graph, x, padding, pad)) : x;
    View dense = view_dense(x->type.shape);
    int64_t image = shape_product(x->type.shape, first, input.rank);
    int64_t images = shape_product(input, dot.batch_rank, first);
    int64_t depth = shape_channels(input) / dot.groups;
    Shape shape = SHAPE(shape_product(input, 0, dot.batch_rank), dot.groups, images);
    View view = {0, {images * image, depth, image}};
    shape.rank += 2 * rank + 1;
    for (int k = 0; k < rank; k++) {
        shape.dims[3 + k] = node->type.shape.dims[first + k];
        view.strides[3 + k] = dense.strides[first + k] * dot.geometry.axes[k].stride;
        shape.dims[3 + rank + k] = dot.geometry.axes[k].size;
        view.strides[3 + rank + k] = dense.strides[first + k] * dot.geometry.axes[k].dilation;
    }
    shape.dims[shape.rank - 1] = depth;
    view.strides[shape.rank - 1] = 1;
    return build_view(graph, x, shape, view);
}

/* ONNX Runtime's pools need an input under each window. */
static bool suits_a_pool(const Node *node)
{
    const Geometry *geometry = &node->window.geometry;
    for (int k = 0; k < geometry->rank; k++) {
        Slide slide = geometry->axes[k];
        if (slide.before >= slide.size || slide.after >= slide.size ||
            (slide.dilation > 1 && (slide.before || slide.after)))
            return false;
    }
    Element element = node->inputs[0]->type.element;
    bool has_kernel = is_float(element) ? element != F64 && node->window.reduction != REDUCE_MIN
                                        : element_size(element) == 1 && node->window.reduction == REDUCE_MAX;
    return has_kernel && shape_count(node->inputs[0]->type.shape);
}

Node *rewrite_window(Graph *graph, Node *node)
{
    Window window = node->window;
    Node *x = node->inputs[0];
    if (suits_a_pool(node)) {
        x = is_float(x->type.element) ? build_cast(graph, x, F32) : x;
        return build_cast(graph, build_window(graph, x, window.reduction, window.geometry, NO_ELEMENT),
                          node->type.element);
    }
    Tensor *start = tensor_new(graph->job, x->type.element, SCALAR_SHAPE);
    tensor_set(start, 0, reduction_start(window.reduction, x->type.element));
    x = x->type.element == BF16 ? build_cast(graph, x, F32) : x;
    x = unfolded(graph, x, node, (Dot){.geometry = window.geometry, .groups = 1},
                 build_cast(graph, build_const(graph, start), x->type.element));
    int64_t channels = shape_channels(x->type.shape);
    x = build_reshape(
        graph, x,
        SHAPE(shape_count(node->type.shape) / channels, geometry_tap_count(&window.geometry), channels));
    Node *y = build_reduce(graph, x, window.reduction, 1U << 1,
                           is_float(x->type.element) ? NO_ELEMENT : node->type.element);
    return build_reshape(graph, build_cast(graph, rewrite_reduce(graph, y), node->type.element),
                         node->type.shape);
}

static Node *multiply_unfolded(Graph *graph, Node *x, Node *weights, const Node *node)
{
    Dot dot = node->dot;
    Element element = x->type.element;
    int64_t batches = shape_product(x->type.shape, 0, dot.batch_rank);
    int64_t outputs = shape_channels(node->type.shape);
    int64_t terms = shape_count(weights->type.shape) / batches / outputs;
    int64_t pixels = shape_count(node->type.shape) / batches / outputs;
    x = unfolded(graph, x, node, dot, build_integer(graph, element, 0));
    x = build_reshape(graph, x, SHAPE(batches, dot.groups, pixels, terms));
    weights = build_reshape(graph, weights, SHAPE(batches, dot.groups, outputs / dot.groups, terms));
    Node *y = build_dot(graph, x, weights, NULL, (Dot){.groups = 1, .batch_rank = 2}, element);
    return build_reshape(graph, build_move_axis(graph, y, 1, 2), node->type.shape);
}

/* Without VNNI, ONNX Runtime's products with signed bytes saturate, and only constant ones can be made
 * unsigned. */
static bool multiplies_bytes(const Node *node)
{
    Element input = node->inputs[0]->type.element;
    const Node *weights = node->inputs[1];
    return node->type.element == I32 && element_size(input) == 1 &&
           element_size(weights->type.element) == 1 &&
           (weights->is_constant || weights->type.element != I8) &&
           node->dot.input_zero >= element_min(input) && node->dot.input_zero <= element_max(input);
}

static Node *with_bias(Graph *graph, Node *y, Node *bias)
{
    return bias ? build_binary(graph, FN_ADD, y, build_cast(graph, bias, y->type.element)) : y;
}

/* ONNX Runtime is fast with unsigned inputs. Flipping the top bit adds 128. */
static Node *multiply_bytes(Graph *graph, const Node *node, Node *bias)
{
    Dot dot = node->dot;
    Node *x = build_cast(graph, node->inputs[0], U8);
    if (is_signed(node->inputs[0]->type.element)) {
        x = build_with_integer(graph, FN_XOR, x, -INT8_MIN);
        dot.input_zero -= INT8_MIN;
    }
    Node *weights = node->inputs[1];
    weights = build_cast(graph, weights, is_signed(weights->type.element) ? I8 : U8);
    return build_dot(graph, x, weights, bias, dot, I32);
}

Node *rewrite_dot(Graph *graph, Node *node)
{
    Element element = node->type.element;
    Dot dot = node->dot;
    Node *bias = dot_bias(node);
    Element working = is_float(element) ? working_element(element) : I64;
    bool is_matrix_product = !dot.geometry.rank && dot.groups == 1;
    if (!shape_count(node->inputs[0]->type.shape)) {
        Node *y = with_bias(graph, build_integer(graph, working, 0), bias);
        return build_cast(graph, build_broadcast(graph, y, node->type.shape), element);
    }
    if (multiplies_bytes(node) && (is_matrix_product || !dot.batch_rank))
        return multiply_bytes(graph, node, bias);
    Node *x = build_cast(graph, node->inputs[0], working);
    x = dot.input_zero ? build_with_integer(graph, FN_SUB, x, dot.input_zero) : x;
    dot.input_zero = 0;
    Node *weights = build_cast(graph, node->inputs[1], working);
    if (is_matrix_product || (working == F32 && !dot.batch_rank))
        return build_cast(
            graph, build_dot(graph, x, weights, bias ? build_cast(graph, bias, working) : NULL, dot, working),
            element);
    return build_cast(graph, with_bias(graph, multiply_unfolded(graph, x, weights, node), bias), element);
}

/* None unless the node dequantizes bytes to f32, with one scale for each row and a zero point that fits. */
static Quantized quantized_rows(const Node *node)
{
    if (!node_is_map(node, FN_DEQUANTIZE) || node->type.element != F32)
        return (Quantized){0};
    Quantized rows = {node->inputs[0], node->inputs[1], node->inputs[2]};
    bool matches = element_size(rows.codes->type.element) == 1 &&
                   shape_equal(rows.codes->type.shape, node->type.shape) &&
                   shape_channels(rows.scale->type.shape) == 1 && shape_channels(rows.zero->type.shape) == 1;
    if (node_is_zero(rows.zero))
        rows.zero = NULL;
    return matches && (!rows.zero || rows.zero->type.element == rows.codes->type.element) ? rows
                                                                                          : (Quantized){0};
}

/* ONNX Runtime fuses no quantizer whose scales are computed for each row, so the integer product is spelled
 * out. */
static Node *multiply_computed_rows(Graph *graph, Node *node)
{
    enum { MOST_TERMS = INT32_MAX / (UINT8_MAX * UINT8_MAX) };
    Quantized x = quantized_rows(node->inputs[0]);
    Quantized w = quantized_rows(node->inputs[1]);
    if (!x.codes || !w.codes || w.zero || x.scale->is_constant || !w.codes->is_constant ||
        node->dot.geometry.rank || node->dot.batch_rank || node->dot.groups > 1 ||
        shape_channels(x.codes->type.shape) > MOST_TERMS)
        return node;
    Node *sums = build_dot(graph, x.codes, w.codes, NULL, node->dot, I32);
    if (x.zero) {
        Node *totals = build_reduce(graph, w.codes, REDUCE_SUM, 1U << 1, I32);
        totals = build_reshape(graph, build_const(graph, node_value(totals)),
                               SHAPE(shape_channels(node->type.shape)));
        sums = build_binary(graph, FN_SUB, sums,
                            build_binary(graph, FN_MUL, build_cast(graph, x.zero, I32), totals));
    }
    Node *y = build_binary(graph, FN_MUL, build_cast(graph, sums, F32), x.scale);
    y = build_binary(graph, FN_MUL, y,
                     build_reshape(graph, w.scale, SHAPE(shape_count(w.scale->type.shape))));
    return with_bias(graph, y, dot_bias(node));
}

/* Readers add a bias after its dot. */
static Node *take_bias(Graph *graph, Node *node)
{
    Node *dot = node->inputs[0];
    Node *bias = node->inputs[1];
    if (dot->op != OP_DOT || dot->input_count == 3 || dot->use_count > 1 || !bias->is_constant ||
        !shape_equal(bias->type.shape, SHAPE(shape_channels(dot->type.shape))))
        return node;
    graph->layer = dot->layer;
    return build_dot(graph, dot->inputs[0], dot->inputs[1], bias, dot->dot, dot->type.element);
}

Node *prepare_dot(Graph *graph, Node *node, void *unused)
{
    (void)unused;
    if (node->op == OP_DOT)
        return multiply_computed_rows(graph, node);
    return node_is_map(node, FN_ADD) && node->type.element == F32 ? take_bias(graph, node) : node;
}
