/* The quantized forms of ONNX Runtime's fused transformer layers, and the float layers that come with them.
 */
#include "import/onnx/quantized/quantizers.h"

#include "import/onnx/neural/windows.h"
#include "ops/activation.h"
#include "ops/common.h"
#include "ops/matmul.h"
#include "ops/normalization.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

/* One third of [batch, steps, 3 * hidden], as [batch, heads, steps, hidden / heads]. */
static Node *heads_of(Graph *graph, Node *projected, int third, int64_t heads)
{
    const int64_t *dims = projected->type.shape.dims;
    Node *part = build_slice(graph, projected, 2, third * (dims[2] / 3), dims[2] / 3, 1);
    return build_move_axis(
        graph, build_reshape(graph, part, SHAPE(dims[0], dims[1], heads, dims[2] / 3 / heads)), 2, 1);
}

/* Which keys may be attended to, shaped to broadcast against [batch, heads, queries, keys]. */
static Node *visible_keys(OnnxNode *node, Node *mask, int64_t batch, int64_t keys)
{
    Graph *graph = node->graph;
    Shape shape = mask->type.shape;
    if (shape.rank == 2 || shape.rank == 3) {
        onnx_expect_shape(node, "mask_index", mask,
                          shape.rank == 2 ? SHAPE(batch, keys) : SHAPE(batch, shape.dims[1], keys));
        mask = build_reshape(graph, mask, SHAPE(batch, 1, shape.rank == 2 ? 1 : shape.dims[1], keys));
        return build_binary(graph, FN_LESS, build_integer(graph, mask->type.element, 0), mask);
    }
    bool has_starts = shape_equal(shape, SHAPE(2 * batch));
    if (!has_starts)
        onnx_expect_shape(node, "mask_index", mask, SHAPE(batch));
    Node *positions = build_iota(graph, mask->type.element, keys);
    Node *visible = build_binary(graph, FN_LESS, positions,
                                 op_along_axis(graph, build_slice(graph, mask, 0, 0, batch, 1), 0, 4));
    if (!has_starts)
        return visible;
    Node *starts = op_along_axis(graph, build_slice(graph, mask, 0, batch, batch, 1), 0, 4);
    return build_binary(graph, FN_AND, visible, build_binary(graph, FN_LESS_EQUAL, starts, positions));
}

static Node *masked_scores(OnnxNode *node, Node *scores)
{
    Graph *graph = node->graph;
    const int64_t *dims = scores->type.shape.dims;
    double filter = onnx_real(node, "mask_filter_value", -10000);
    if (onnx_has_input(node, 5))
        scores = build_select(graph, visible_keys(node, onnx_input(node, 5), dims[0], dims[3]), scores,
                              build_with_number(graph, FN_ADD, scores, filter));
    if (!onnx_flag(node, "unidirectional", false))
        return scores;
    Node *latest =
        build_with_number(graph, FN_ADD, build_iota(graph, I32, dims[2]), (double)(dims[3] - dims[2]));
    Node *is_past = build_binary(graph, FN_LESS_EQUAL, build_iota(graph, I32, dims[3]),
                                 op_along_axis(graph, latest, 0, 2));
    return build_select(graph, is_past, scores, build_real(graph, scores->type.element, -FLT_MAX));
}

static Node *with_past(OnnxNode *node, Node *current, int side)
{
    if (!onnx_has_input(node, 8))
        return current;
    Node *past = onnx_input(node, 8);
    const int64_t *dims = current->type.shape.dims;
    Shape shape = SHAPE(dims[0], dims[1], past->type.shape.dims[3], dims[3]);
    onnx_expect_shape(node, "past", past, SHAPE(2, dims[0], dims[1], shape.dims[2], dims[3]));
    past = build_reshape(node->graph, build_slice(node->graph, past, 0, side, 1, 1), shape);
    return build_concat(node->graph, (Node *[]){past, current}, 2, 2);
}

static Node *lower_attention(OnnxNode *node)
{
    Graph *graph = node->graph;
    Node *x = onnx_input(node, 0);
    Node *w = onnx_input(node, 1);
    onnx_expect_rank(node, "input", x, 3);
    onnx_expect_rank(node, "weight", w, 2);
    int64_t heads = onnx_int(node, "num_heads", 0);
    int64_t width = w->type.shape.dims[1];
    if (heads < 1 || heads > width || width % (3 * heads))
        refuse(node->job, "%" PRId64 " columns do not make queries, keys and values of %" PRId64 " heads",
               width, heads);
    if (onnx_flag(node, "do_rotary", false) || onnx_flag(node, "past_present_share_buffer", false))
        refuse(node->job,
               "rotary embeddings and shared buffers are not supported here; quantize the model unfused");
    x = op_center(graph, x, onnx_zero_point(node, 6, x->type.element));
    w = op_center(graph, w, onnx_zero_point(node, 7, w->type.element));
    Node *projected = op_scale_sums(graph, op_matmul(graph, x, w), onnx_scale(node, 3), onnx_scale(node, 4));
    projected = op_add_bias(graph, projected, op_widen(graph, onnx_input(node, 2)));

    Node *keys = with_past(node, heads_of(graph, projected, 1, heads), 0);
    Node *values = with_past(node, heads_of(graph, projected, 2, heads), 1);
    const int64_t *dims = keys->type.shape.dims;
    Node *present = build_concat(graph, (Node *[]){keys, values}, 2, 0);
    onnx_set_output(node, 1, build_reshape(graph, present, SHAPE(2, dims[0], dims[1], dims[2], dims[3])));
    double scale = onnx_real(node, "scale", 0);
    Node *scores = op_matmul(graph, heads_of(graph, projected, 0, heads), build_move_axis(graph, keys, 2, 3));
    scores = build_with_number(graph, FN_MUL, scores, scale == 0 ? 1 / sqrt((double)dims[3]) : scale);
    Node *y = op_matmul(graph, op_softmax(graph, masked_scores(node, scores), -1), values);
    y = build_reshape(graph, build_move_axis(graph, y, 1, 2),
                      SHAPE(dims[0], x->type.shape.dims[1], width / 3));
    return build_cast(graph, y, onnx_input(node, 2)->type.element);
}

/* The floats behind one of QEmbedLayerNormalization's tables, or behind some rows of it. */
static Node *embedded(OnnxNode *node, int index, Node *rows)
{
    Node *codes = onnx_input(node, index);
    codes = rows ? build_gather(node->graph, codes, rows, 0, 0) : codes;
    return build_dequantize(node->graph, codes, onnx_scale(node, index + 6),
                            onnx_zero_point(node, index + 11, codes->type.element));
}

static Node *normalized(OnnxNode *node, Node *x, Node *scale, Node *bias)
{
    Norm norm = {scale, bias, onnx_real(node, "epsilon", 1e-12F)};
    return op_layer_norm(node->graph, x, axes_from(node->job, x->type.shape, -1), norm);
}

static Node *lower_embedding(OnnxNode *node)
{
    Graph *graph = node->graph;
    Node *words = onnx_input(node, 0);
    onnx_expect_rank(node, "input_ids", words, 2);
    Shape batch = SHAPE(words->type.shape.dims[0]);
    Node *sum = embedded(node, 2, words);
    sum = build_binary(graph, FN_ADD, sum,
                       embedded(node, 3, build_iota(graph, I32, words->type.shape.dims[1])));
    if (onnx_has_input(node, 1))
        sum = build_binary(graph, FN_ADD, sum, embedded(node, 4, onnx_input(node, 1)));
    Node *lengths = build_broadcast(graph, build_integer(graph, I32, 0), batch);
    if (onnx_has_input(node, 7)) {
        Node *kept = build_cast(graph, build_with_number(graph, FN_EQUAL, onnx_input(node, 7), 1), I32);
        lengths = build_reshape(graph, build_reduce(graph, kept, REDUCE_SUM, 1U << 1, NO_ELEMENT), batch);
    }
    onnx_set_output(node, 1, lengths);
    Node *scale = embedded(node, 5, NULL);
    return normalized(node, sum, scale, embedded(node, 6, NULL));
}

static Node *lower_skip_layer_norm(OnnxNode *node)
{
    Graph *graph = node->graph;
    Element element = onnx_input(node, 0)->type.element;
    Node *sum = op_widen(graph, onnx_input(node, 0));
    sum = build_binary(graph, FN_ADD, sum, op_widen(graph, onnx_input(node, 1)));
    if (onnx_has_input(node, 4))
        sum = op_add_bias(graph, sum, op_widen(graph, onnx_input(node, 4)));
    onnx_set_output(node, 3, build_cast(graph, sum, element));
    return build_cast(graph, normalized(node, sum, onnx_input(node, 2), onnx_optional_input(node, 3)),
                      element);
}

static Node *lower_bias_gelu(OnnxNode *node)
{
    Node *x = op_add_bias(node->graph, onnx_input(node, 0), onnx_optional_input(node, 1));
    return node->variant ? op_gelu_tanh(node->graph, x) : op_gelu(node->graph, x);
}

const OnnxOperator onnx_transformer_operators[] = {
    {MICROSOFT, "BiasGelu", lower_bias_gelu, false},
    {MICROSOFT, "FastGelu", lower_bias_gelu, true},
    {MICROSOFT, "QAttention", lower_attention, 0},
    {MICROSOFT, "QEmbedLayerNormalization", lower_embedding, 0},
    {MICROSOFT, "SkipLayerNormalization", lower_skip_layer_norm, 0},
    {0},
};
