#include "import/onnx/neural/windows.h"
#include "ops/activation.h"
#include "ops/common.h"
#include "ops/heads.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/padding.h"
#include "ops/rearrange.h"

#include <inttypes.h>
#include <math.h>

/* From [B, L, heads * E] to [B, L, heads, E]. */
static Node *split_heads(OnnxNode *node, Node *x, const char *attribute)
{
    onnx_expect_rank(node, "an input whose heads are joined", x, 3);
    Shape shape = x->type.shape;
    int64_t heads = onnx_int(node, attribute, 0);
    if (heads <= 0 || fixed_dim(node->job, shape, 2, "the channels of attention") % heads)
        refuse(node->job, "'%s' must divide the last dimension of %s", attribute,
               shape_text(node->job, shape));
    return op_split_axis(node->graph, x, 2, heads, -1);
}

/* [B, heads, L, E], from either of the two forms. */
static Node *heads_first(OnnxNode *node, int index, const char *attribute)
{
    Node *x = onnx_input(node, index);
    onnx_ignore(node, attribute);
    return x->type.shape.rank == 4 ? x : build_move_axis(node->graph, split_heads(node, x, attribute), 2, 1);
}

static Node *scaled_scores(OnnxNode *node, Node *query, Node *key)
{
    Graph *graph = node->graph;
    Node *scores = op_scaled_scores(graph, query, key, onnx_real(node, "scale", usual_score_scale(query)));
    return onnx_element(node, "softmax_precision", F32) == F64 ? build_cast(graph, scores, F64) : scores;
}

static Node *with_past(OnnxNode *node, Node *x, int index)
{
    Node *past = onnx_optional_input(node, index);
    return past ? build_concat(node->graph, (Node *[]){past, x}, 2, 2) : x;
}

/* Keys beyond the end of a short mask are hidden, but in opset 23 a mask of one key is broadcast. */
static Node *apply_mask(OnnxNode *node, Node *scores, Node *mask)
{
    Graph *graph = node->graph;
    Element element = scores->type.element;
    if (mask->type.element == BOOL)
        mask = op_hide(graph, build_unary(graph, FN_NOT, mask), build_real(graph, element, 0));
    mask = build_cast(graph, mask, element);
    int last = mask->type.shape.rank - 1;
    if (last >= 0 && (node->opset >= 24 || shape_channels(mask->type.shape) != 1)) {
        OpenPad pad = {0};
        pad.after[last] = length_subtract(node->job, axis_length(scores, -1), axis_length(mask, -1));
        require_at_most(graph, axis_length(mask, -1), axis_length(scores, -1));
        /* Before opset 24, a run in which the mask has one key would broadcast it. */
        if (node->opset < 24 && axis_length(mask, -1)->low < 2)
            require_equal(graph, axis_length(mask, -1), axis_length(scores, -1));
        mask = op_open_pad(graph, mask, &pad, BORDER_CONSTANT, build_real(graph, element, -INFINITY));
    }
    return build_binary(graph, FN_ADD, scores, mask);
}

static Node *masked_scores(OnnxNode *node, Node *scores, const Length *past_length)
{
    Graph *graph = node->graph;
    Shape shape = scores->type.shape;
    Node *keys = op_coordinates(graph, shape, 3);
    if (onnx_has_input(node, 3))
        scores = apply_mask(node, scores, onnx_input(node, 3));
    bool is_causal = onnx_flag(node, "is_causal", false);
    if (onnx_has_input(node, 6)) {
        if (onnx_has_input(node, 4))
            refuse(node->job, "it cannot have both past_key and nonpad_kv_seqlen");
        Node *lengths = op_along_axis(graph, build_cast(graph, onnx_input(node, 6), I32), 0, 4);
        scores = op_hide(graph, build_binary(graph, FN_LESS_EQUAL, lengths, keys), scores);
        Node *earlier = op_with_length(graph, FN_SUB, lengths, axis_length(scores, 2));
        Node *queries = op_coordinates(graph, shape, 2);
        Node *newest = build_binary(graph, FN_ADD, queries, earlier);
        if (is_causal)
            scores = op_hide(graph, build_binary(graph, FN_LESS, newest, keys), scores);
    } else if (is_causal) {
        scores = build_select(graph, op_causal_mask(graph, shape, past_length), scores,
                              build_real(graph, scores->type.element, -INFINITY));
    }
    onnx_expect_shape(node, "the masked scores", scores, shape);
    return scores;
}

static Node *lower_attention(OnnxNode *node)
{
    Graph *graph = node->graph;
    Node *query = heads_first(node, 0, "q_num_heads");
    Node *new_keys = heads_first(node, 1, "kv_num_heads");
    Node *keys = with_past(node, new_keys, 4);
    Node *values = with_past(node, heads_first(node, 2, "kv_num_heads"), 5);
    onnx_set_output(node, 1, keys);
    onnx_set_output(node, 2, values);

    Node *stages[4] = {scaled_scores(node, query, keys)};
    stages[1] = op_soft_cap(graph, stages[0], onnx_real(node, "softcap", 0));
    stages[2] = masked_scores(node, stages[1],
                              length_subtract(node->job, axis_length(keys, 2), axis_length(new_keys, 2)));
    bool may_hide_all = onnx_has_input(node, 3) || onnx_has_input(node, 6);
    stages[3] = may_hide_all ? op_softmax_of_visible(graph, stages[2]) : op_softmax(graph, stages[2], -1);
    int64_t shown = onnx_int(node, "qk_matmul_output_mode", 0);
    if (shown < 0 || shown >= COUNT_OF(stages))
        refuse(node->job, "'qk_matmul_output_mode' must be 0 to 3, not %" PRId64, shown);
    onnx_set_output(node, 3, build_cast(graph, stages[shown], query->type.element));

    if (onnx_has_input(node, 6))
        values = op_clear_unused(graph, values, onnx_input(node, 6));
    Node *y = build_cast(graph, op_grouped_product(graph, stages[3], values), query->type.element);
    return onnx_input(node, 0)->type.shape.rank == 4 ? y : op_join_heads(graph, y);
}

static Node *modified(OnnxNode *node, const char *name, Node *x)
{
    if (!onnx_has(node, name))
        return x;
    Node *y = onnx_apply_body(node, name, &x, 1);
    onnx_expect_shape(node, name, y, x->type.shape);
    return build_cast(node->graph, y, x->type.element);
}

static Node *lower_flex_attention(OnnxNode *node)
{
    static const char *const names[] = {"Q", "K", "V"};
    for (int i = 0; i < COUNT_OF(names); i++)
        onnx_expect_rank(node, names[i], onnx_input(node, i), 4);
    Graph *graph = node->graph;
    Node *values = onnx_input(node, 2);
    Node *scores = scaled_scores(node, onnx_input(node, 0), onnx_input(node, 1));
    scores = build_cast(graph, scores, onnx_element(node, "softmax_precision", scores->type.element));
    Node *weights = modified(node, "prob_mod", op_softmax(graph, modified(node, "score_mod", scores), -1));
    return build_cast(graph, op_grouped_product(graph, op_widen(graph, weights), values),
                      values->type.element);
}

/* [B, L, 1, half] */
static Node *rotation_table(OnnxNode *node, int index, int64_t half)
{
    Node *table = onnx_input(node, index);
    if (onnx_has_input(node, 3))
        table = build_gather(node->graph, table, onnx_input(node, 3), 0, 0);
    Shape shape = table->type.shape;
    onnx_expect_shape(node, "the cache, at the positions", table,
                      shape_joined(node->job, shape_part(node->job, shape, 0, 2), SHAPE(half)));
    return op_insert_axes(node->graph, table, 1U << 2);
}

static Node *lower_rotary_embedding(OnnxNode *node)
{
    Graph *graph = node->graph;
    Node *input = onnx_input(node, 0);
    bool joined = input->type.shape.rank != 4;
    onnx_ignore(node, "num_heads");
    Node *x = joined ? split_heads(node, input, "num_heads") : build_move_axis(graph, input, 1, 2);
    Shape shape = x->type.shape;
    int64_t width = onnx_int(node, "rotary_embedding_dim", 0);
    width = width ? width : fixed_dim(node->job, shape, 3, "the channels of a head");
    if (width < 0 || width > shape.dims[3] || width % 2)
        refuse(node->job, "cannot rotate %" PRId64 " of a head's %" PRId64 " channels in pairs", width,
               shape.dims[3]);
    Node *cosines = rotation_table(node, 1, width / 2);
    Node *y = op_rotate(graph, x, cosines, rotation_table(node, 2, width / 2),
                        onnx_flag(node, "interleaved", false));
    return joined ? op_merge_axes(graph, y, 2, 4) : build_move_axis(graph, y, 2, 1);
}

/* Each is [B, T, groups, ...]; the last two may be NULL. */
typedef struct Tokens {
    Node *queries, *keys, *values, *decays, *rates;
} Tokens;

/* The token at `time`, as a row [B, groups, 1, E] or as a column [B, groups, E, 1]. */
static Node *token_vector(Graph *body, Node *all, Node *time, bool column)
{
    return op_insert_axes(body, build_gather(body, all, time, 1, 0), 1U << (column ? 3 : 2));
}

static void attend_linearly(Graph *body, const Tokens *tokens, Node *time, Node *state)
{
    if (tokens->decays)
        state = build_binary(body, FN_MUL, state, token_vector(body, tokens->decays, time, true));
    Node *value = token_vector(body, tokens->values, time, false);
    if (tokens->rates) {
        Node *recalled = op_matmul(body, token_vector(body, tokens->keys, time, false), state);
        value = build_binary(body, FN_MUL, build_binary(body, FN_SUB, value, recalled),
                             token_vector(body, tokens->rates, time, false));
    }
    state = build_binary(body, FN_ADD, state,
                         build_binary(body, FN_MUL, token_vector(body, tokens->keys, time, true), value));
    graph_add_output(body, "state", state);
    graph_add_output(body, "output", op_matmul(body, build_gather(body, tokens->queries, time, 1, 0), state));
}

static Node *token_input(OnnxNode *node, int index, const char *attribute)
{
    Node *x = split_heads(node, op_widen(node->graph, onnx_input(node, index)), attribute);
    Shape query = onnx_input(node, 0)->type.shape;
    onnx_expect_shape(node, "an input, by heads,", x,
                      shape_joined(node->job, shape_part(node->job, query, 0, 2),
                                   shape_part(node->job, x->type.shape, 2, 4)));
    return x;
}

static Tokens read_tokens(OnnxNode *node)
{
    enum { GATED_DELTA, GATED, DELTA };
    Graph *graph = node->graph;
    int rule = ONNX_CHOICE(node, "update_rule", "gated_delta", "gated", "delta", "linear");
    Tokens tokens = {.queries = token_input(node, 0, "q_num_heads"),
                     .keys = token_input(node, 1, "kv_num_heads"),
                     .values = token_input(node, 2, "kv_num_heads")};
    Shape shape = tokens.queries->type.shape;
    int64_t groups = tokens.keys->type.shape.dims[2];
    double scale = onnx_real(node, "scale", 0);
    Node *queries = build_with_number(graph, FN_MUL, tokens.queries,
                                      scale != 0 ? scale : 1 / sqrt((double)shape.dims[3]));
    tokens.queries =
        op_split_axis(graph, queries, 2, groups, heads_per_group(node->job, shape.dims[2], groups));
    if (rule == GATED_DELTA || rule == GATED)
        tokens.decays = build_unary(graph, FN_EXP, token_input(node, 4, "kv_num_heads"));
    if (rule == GATED_DELTA || rule == DELTA) {
        Node *rates = op_expand(graph, op_widen(graph, onnx_input(node, 5)),
                                shape_part(node->job, tokens.keys->type.shape, 0, 3));
        tokens.rates = split_heads(node, rates, "kv_num_heads");
    }
    return tokens;
}

static Node *lower_linear_attention(OnnxNode *node)
{
    Graph *graph = node->graph;
    onnx_ignore(node, "chunk_size");
    Tokens tokens = read_tokens(node);
    Shape keys = tokens.keys->type.shape;
    Shape shape = SHAPE(keys.dims[0], keys.dims[2], keys.dims[3], shape_channels(tokens.values->type.shape));
    shape_copy_axis(&shape, 0, &keys, 0);
    Element element = onnx_input(node, 0)->type.element;
    Node *past = onnx_has_input(node, 3) ? onnx_input(node, 3) : op_zeros(graph, element, shape);
    onnx_expect_shape(node, "past_state", past, shape);

    Node *state = build_cast(graph, past, tokens.keys->type.element);
    Graph *body = build_loop_body(graph, &state, 1);
    attend_linearly(body, &tokens, body->inputs.items[0].node, body->inputs.items[1].node);
    Node *loop = build_loop(graph, body, &state, loop_of_length(shape_length(node->job, keys, 1), 1));
    onnx_set_output(node, 1, build_cast(graph, build_result(graph, loop, 0), past->type.element));
    return build_cast(graph,
                      op_merge_axes(graph, build_move_axis(graph, build_result(graph, loop, 1), 0, 1), 2, 5),
                      element);
}

const OnnxOperator onnx_attention_operators[] = {
    {"", "Attention", lower_attention, 0, OPEN},
    {"", "LinearAttention", lower_linear_attention, 0, OPEN},
    {"", "RotaryEmbedding", lower_rotary_embedding, 0, OPEN},
    {"ai.onnx.preview", "FlexAttention", lower_flex_attention, 0, OPEN},
    {0},
};
