/* Block weights keep their size. A machine with an instruction for them reads them as they are stored. On any
 * other, and for an input that was not rounded to bytes, maps unpack a few rows at a time. */
#include "backend/lower/lower.h"
#include "ir/interpret.h"
#include "ir/view.h"
#include "ops/blocks.h"
#include "ops/common.h"
#include "support/numbers.h"

/* So many unpacked weights stay in the second-level cache. */
enum { MOST_UNPACKED = 32768 };

/* The sums of groups of one tensor's codes. */
typedef struct GroupSums {
    const Node *codes;
    int group, excess;
    Node *sums;
} GroupSums;

typedef struct BlockLowering {
    const Machine *machine;
    LIST(GroupSums) sums; /* of the latest products, which may share an input */
} BlockLowering;

static bool is_block_product(const Node *dot)
{
    return dot->op == OP_DOT && node_is_block_weights(dot->inputs[1]) &&
           dot->inputs[1]->type.shape.rank == 2 && dot->dot.groups == 1 && node_macs(dot);
}

/* The dequantize behind x, if op_block_linear() could have made it; else NULL. */
static Node *find_rounded_runs(Node *x)
{
    while (node_is_reshape(x) || x->op == OP_RESHAPE)
        x = x->inputs[0];
    if (!node_is_map(x, FN_DEQUANTIZE) || x->type.element != F32 ||
        shape_channels(x->type.shape) != BLOCK_RUN || shape_open(&x->type.shape, x->type.shape.rank - 1))
        return NULL;
    const Node *codes = x->inputs[0];
    bool is_symmetric = node_is_map(codes, FN_QUANTIZE) && codes->type.element == I8 &&
                        codes->map.low >= -INT8_MAX && node_is_zero(x->inputs[2]);
    return is_symmetric && shape_equal(codes->type.shape, x->type.shape) &&
                   shape_channels(x->inputs[1]->type.shape) == 1
               ? x
               : NULL;
}

/* x in the shape of `like`, but for its last axis. */
static Node *rows_like(Graph *graph, Node *x, const Node *like, int64_t length)
{
    Shape shape = like->type.shape;
    shape.dims[shape.rank - 1] = length;
    return build_reshape(graph, x, shape);
}

/* One for each group. With an excess, it is the integer that cancels that. Without, it is the sum of the
 * inputs, which meets the minimum. */
static Node *sum_groups(Graph *graph, BlockLowering *lowering, const Node *runs, int group, int excess)
{
    enum { MOST_SEARCHED = 8 };
    for (int i = (int)max64(lowering->sums.count - MOST_SEARCHED, 0); i < lowering->sums.count; i++) {
        GroupSums known = lowering->sums.items[i];
        if (known.codes == runs->inputs[0] && known.group == group && known.excess == excess)
            return known.sums;
    }
    Node *groups = runs->inputs[0];
    Shape shape = groups->type.shape;
    shape.dims[shape.rank - 1] = BLOCK_RUN / group;
    shape_append(graph->job, &shape, group);
    Node *sums =
        build_reduce(graph, build_reshape(graph, groups, shape), REDUCE_SUM, 1U << (shape.rank - 1), I32);
    Shape scales = runs->inputs[1]->type.shape;
    shape_append(graph->job, &scales, 1);
    sums = excess ? build_with_number(graph, FN_MUL, sums, -excess)
                  : build_dequantize(graph, sums, build_reshape(graph, runs->inputs[1], scales),
                                     build_integer(graph, I32, 0));
    PUSH(graph->job, lowering->sums, (GroupSums){runs->inputs[0], group, excess, sums});
    return sums;
}

static Node *multiply_blocks(Graph *graph, BlockLowering *lowering, Node *dot)
{
    Node *x = dot->inputs[0];
    const BlockFormat *format = dot->inputs[1]->format;
    const Instruction *instruction = choose_block_instruction(lowering->machine, format);
    const Node *runs = find_rounded_runs(x);
    if (!instruction || !runs || runs->type.shape.rank == MAX_RANK)
        return dot;
    int64_t depth = shape_channels(x->type.shape);
    Shape per_run = runs->type.shape;
    per_run.dims[per_run.rank - 1] = 1;
    Node *operands[4] = {
        rows_like(graph, runs->inputs[0], x, depth), dot->inputs[1]->inputs[0],
        rows_like(graph, build_broadcast(graph, runs->inputs[1], per_run), x, depth / BLOCK_RUN)};
    int count = 3;
    int excess = block_excess(instruction, format);
    ASSERT(!excess || !format->has_minimum);
    if (excess || format->has_minimum)
        operands[count++] = rows_like(graph, sum_groups(graph, lowering, runs, format->group, excess), x,
                                      depth / format->group);
    Node *y = graph_add(
        graph, (Node){.op = OP_BLOCK_DOT, .inputs = operands, .input_count = count, .format = format});
    return build_plus_bias(graph, y, dot);
}

static bool picks_block_rows(const Node *decode)
{
    const Node *gather = decode->op == OP_DECODE ? decode->inputs[0] : NULL;
    return gather && gather->op == OP_GATHER && !gather->is_constant && !gather->gather.axis &&
           gather->inputs[0]->is_constant && gather->inputs[0]->type.shape.rank == 2 &&
           shape_count(gather->inputs[0]->type.shape);
}

/* Rows are read from the layout that products take, since an output layer may be tied to the same table. */
static Node *read_blocks_as_stored(Graph *graph, Node *node, void *argument)
{
    BlockLowering *lowering = argument;
    if (is_block_product(node))
        return multiply_blocks(graph, lowering, node);
    if (!picks_block_rows(node) || !choose_block_instruction(lowering->machine, node->format))
        return node;
    return graph_add(graph, (Node){.op = OP_BLOCK_ROWS,
                                   .inputs = node->inputs[0]->inputs,
                                   .input_count = 2,
                                   .format = node->format});
}

static int64_t rows_per_trip(Shape weights)
{
    int64_t rows = clamp64(MOST_UNPACKED / weights.dims[1], 1, weights.dims[0]);
    while (weights.dims[0] % rows)
        rows--;
    return rows;
}

static Node *multiply_by_rows(Graph *graph, Node *dot, void *unused)
{
    (void)unused;
    if (!is_block_product(dot))
        return dot;
    const Node *weights = dot->inputs[1];
    Shape stored = weights->inputs[0]->type.shape;
    int64_t rows = rows_per_trip(weights->type.shape);
    int64_t trips = stored.dims[0] / rows;

    Graph *body = build_loop_body(graph, NULL, 0);
    Node *parts = build_const(body, tensor_reshaped(graph->job, node_value(weights->inputs[0]),
                                                    SHAPE(trips, rows, stored.dims[1])));
    Node *part =
        op_decode_by_maps(body, build_gather(body, parts, body->inputs.items[0].node, 0, 0), weights->format);
    graph_add_output(body, "outputs", build_dot(body, dot->inputs[0], part, NULL, dot->dot, F32));
    Node *stacked = build_result(graph, build_loop(graph, body, NULL, (Loop){.trips = trips}), 0);
    Node *y = build_reshape(graph, build_move_axis(graph, stacked, 0, -2), dot->type.shape);
    return build_plus_bias(graph, y, dot);
}

static Node *decode_by_maps(Graph *graph, Node *node, void *unused)
{
    (void)unused;
    return node->op == OP_DECODE && !node_is_block_weights(node)
               ? op_decode_by_maps(graph, node->inputs[0], node->format)
               : node;
}

static void lower_decodes_in(Graph *graph, void *machine)
{
    graph_rewrite(graph, read_blocks_as_stored, &(BlockLowering){.machine = machine});
    graph_rewrite(graph, multiply_by_rows, NULL);
    graph_rewrite(graph, decode_by_maps, NULL);
}

void lower_decodes(Graph *model, const Machine *machine)
{
    graph_visit_nested(model, lower_decodes_in, (void *)machine);
    expand_decodes(model);
}
