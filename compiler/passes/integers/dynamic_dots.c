/* Float dots whose input is quantized at run time, with a scale for each row or for each block of a row. */
#include "ir/interpret.h"
#include "ir/view.h"
#include "ops/dynamic.h"
#include "passes/integers/affine.h"
#include "support/numbers.h"

/* Smaller blocks would spend more on their scales than integers save. Longer sums of bytes could pass 32
 * bits. */
enum { LEAST_BLOCK = 16, MOST_TERMS = INT32_MAX / (UINT8_MAX * UINT8_MAX) };

/* The codes have the node's shape. None if it is not a dequantize of bytes, or a view that their scales can
 * follow. */
static Quantized as_quantized(Graph *graph, const Node *node, int depth)
{
    if (node_is_map(node, FN_DEQUANTIZE) && element_size(node->inputs[0]->type.element) == 1 &&
        shape_equal(node->inputs[0]->type.shape, node->type.shape))
        return (Quantized){node->inputs[0], node->inputs[1], node->inputs[2]};
    Quantized inner = node->op == OP_VIEW && depth < MAX_NESTING
                          ? as_quantized(graph, node->inputs[0], depth + 1)
                          : (Quantized){0};
    Node **factors[] = {&inner.scale, &inner.zero};
    for (int k = 0; inner.codes && k < COUNT_OF(factors); k++) {
        Shape shape = {0};
        View view = {0};
        if (!view_of_broadcast(node, (*factors[k])->type.shape, &shape, &view))
            return (Quantized){0};
        *factors[k] = build_view(graph, *factors[k], shape, view);
    }
    inner.codes = inner.codes ? build_view(graph, inner.codes, node->type.shape, node->view) : NULL;
    return inner;
}

/* Whether one scale and zero point serve all of the axes from `first` on. */
static bool is_uniform_from(Quantized x, int first)
{
    int rank = x.codes ? x.codes->type.shape.rank : 0;
    return x.codes &&
           !((varying_axes(x.scale->type.shape, rank) | varying_axes(x.zero->type.shape, rank)) >> first);
}

/* As narrow_dot() looks for it. */
static Node *centered(Graph *graph, Quantized x)
{
    if (node_is_zero(x.zero))
        return x.codes;
    return build_binary(graph, FN_SUB, build_cast(graph, x.codes, I16), build_cast(graph, x.zero, I16));
}

static bool has_small_zero(Quantized x)
{
    Element element = x.codes->type.element;
    const Tensor *zero = node_value(x.zero);
    for (int64_t i = 0; zero && i < tensor_count(zero); i++)
        if (tensor_integer(zero, i) < element_min(element) || tensor_integer(zero, i) > element_max(element))
            return false;
    return zero || x.zero->type.element == element;
}

static Node *finish(Graph *graph, const Node *dot, Node *y)
{
    y = build_reshape(graph, y, dot->type.shape);
    return build_plus_bias(graph, y, dot);
}

static Node *multiply_rows(Graph *graph, Node *dot, Quantized x, Quantized w)
{
    Node *sums = build_dot(graph, centered(graph, x), centered(graph, w), NULL, dot->dot, I32);
    Node *w_scale =
        build_reshape(graph, build_cast(graph, w.scale, F32), along_outputs(dot, w.scale->type.shape));
    Node *y = build_dequantize(graph, sums, x.scale, build_integer(graph, I32, 0));
    return finish(graph, dot, build_binary(graph, FN_MUL, y, w_scale));
}

/* From [rows..., blocks, n] to [blocks, rows, n]. Rows that are open along several axes keep those. */
static Node *blocks_first(Graph *graph, Node *x, Shape rows, int64_t blocks, int64_t n)
{
    shape_append(graph->job, &rows, blocks);
    shape_append(graph->job, &rows, n);
    return build_move_axis(graph, build_reshape(graph, x, rows), -2, 0);
}

static Shape rows_of(Job *job, Shape shape)
{
    Shape rows = {0};
    int first = (int)min64(first_long_axis(shape), shape.rank - 1);
    shape_append_axes(job, &rows, shape, first, shape.rank - 1);
    for (int axis = 1; axis < rows.rank; axis++)
        if (shape_open(&rows, axis))
            return rows;
    Shape joined = {0};
    shape_append_length(job, &joined, shape_length_product(job, rows, 0, rows.rank));
    return joined;
}

/* From anything that broadcasts to `blocked`, but for its last axis. */
static Node *factors_by_block(Graph *graph, Node *factors, Shape blocked, Shape rows)
{
    if (shape_count(factors->type.shape) == 1)
        return build_reshape(graph, factors, SCALAR_SHAPE);
    blocked.dims[blocked.rank - 1] = 1;
    return blocks_first(graph, build_broadcast(graph, factors, blocked), rows, blocked.dims[blocked.rank - 2],
                        1);
}

/* The node as [blocks, rows, block], if it is a reshape of such codes or has one scale for each row. */
static Quantized by_block(Graph *graph, Node *node, int64_t block)
{
    int64_t blocks = shape_channels(node->type.shape) / block;
    Shape rows = rows_of(graph->job, node->type.shape);
    Quantized x = as_quantized(graph,
                               node_is_reshape(node) && shape_channels(node->inputs[0]->type.shape) == block
                                   ? node->inputs[0]
                                   : node,
                               0);
    if (!x.codes || !is_uniform_from(x, x.codes->type.shape.rank - 1) || !has_small_zero(x))
        return (Quantized){0};
    Shape shape = x.codes->type.shape;
    if (shape_channels(shape) != block)
        shape_append(graph->job, &shape, 1); /* as one block for each row */
    else if (shape.rank < 2 || shape.dims[shape.rank - 2] != blocks)
        return (Quantized){0};
    Node **factors[] = {&x.scale, &x.zero};
    for (int k = 0; k < COUNT_OF(factors); k++) {
        Shape own = (*factors[k])->type.shape;
        if (shape.rank > x.codes->type.shape.rank) {
            shape_append(graph->job, &own, 1);
            shape.dims[shape.rank - 2] = 1;
        }
        *factors[k] = factors_by_block(graph, build_reshape(graph, *factors[k], own), shape, rows);
    }
    x.codes = blocks_first(graph, x.codes, rows, blocks, block);
    return x;
}

/* From [blocks, outputs, 1] to what broadcasts against the sums. */
static Node *as_outputs(Graph *graph, Node *factors, const Node *sums)
{
    Shape own = factors->type.shape;
    if (!own.rank)
        return factors;
    Shape shape = shape_with_rank(SHAPE(own.dims[1]), sums->type.shape.rank);
    shape.dims[0] = own.dims[0];
    return build_reshape(graph, factors, shape);
}

/* Each block is a product of its own, and the backend adds up their scaled sums in registers. Narrow weights
 * are made unsigned, which is how they unpack soonest, and their zero point then meets the sum of the block's
 * inputs. */
static Node *multiply_blocks(Graph *graph, Node *dot, Quantized x, Quantized w)
{
    Element element = w.codes->type.element;
    int64_t shift = element_bits(element) == 8 ? INT8_MIN - element_min(element) : -element_min(element);
    Element stored = element_bits(element) == 8 ? I8 : integer_element(false, element_bits(element));
    Node *weights = build_cast(
        graph, build_with_number(graph, FN_ADD, build_cast(graph, w.codes, I16), (double)shift), stored);
    Node *zero = build_cast(
        graph, build_with_number(graph, FN_ADD, build_cast(graph, w.zero, I16), (double)shift), stored);
    Node *sums = build_dot(graph, x.codes, weights, NULL, (Dot){.groups = 1, .batch_rank = 1}, I32);
    if (!node_is_zero(zero)) {
        Node *inputs = build_reduce(graph, x.codes, REDUCE_SUM, 1U << (sums->type.shape.rank - 1), I32);
        sums = build_binary(
            graph, FN_SUB, sums,
            build_binary(graph, FN_MUL, inputs, build_cast(graph, as_outputs(graph, zero, sums), I32)));
    }
    Node *y = build_dequantize(graph, sums, x.scale, build_integer(graph, I32, 0));
    y = build_binary(graph, FN_MUL, y, build_cast(graph, as_outputs(graph, w.scale, sums), F32));
    return finish(graph, dot, build_reduce(graph, y, REDUCE_SUM, 1, NO_ELEMENT));
}

static int64_t block_of(const Node *operand)
{
    return shape_channels((node_is_reshape(operand) ? operand->inputs[0] : operand)->type.shape);
}

Node *find_dynamic_dot(Graph *graph, Node *node, void *unused)
{
    (void)unused;
    if (node->op != OP_DOT || node->type.element != F32 || node->is_constant || !node_macs(node) ||
        node->inputs[0]->type.element != F32 || node->dot.groups > 1)
        return node;
    Node *weights = node->inputs[1];
    int batch_rank = node->dot.batch_rank;
    int64_t terms = shape_product(weights->type.shape, batch_rank + 1, weights->type.shape.rank);
    Quantized x = as_quantized(graph, node->inputs[0], 0);
    Quantized w = as_quantized(graph, weights, 0);
    if (is_uniform_from(x, node->type.shape.rank - 1 - node->dot.geometry.rank) &&
        is_uniform_from(w, batch_rank + 1)) {
        bool is_dynamic = !x.scale->is_constant || !w.scale->is_constant;
        return is_dynamic && terms <= MOST_TERMS && has_small_zero(x) && has_small_zero(w)
                   ? multiply_rows(graph, node, x, w)
                   : node;
    }
    int64_t block = min64(block_of(node->inputs[0]), block_of(weights));
    if (node->dot.geometry.rank || batch_rank || !weights->is_constant || block < LEAST_BLOCK ||
        block > MOST_TERMS || terms % block || terms == block)
        return node;
    x = by_block(graph, node->inputs[0], block);
    w = by_block(graph, weights, block);
    return x.codes && w.codes && node_is_zero(x.zero) ? multiply_blocks(graph, node, x, w) : node;
}
