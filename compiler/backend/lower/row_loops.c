/* Puts a region in loops: one for each of its leading axes, and last one over blocks of rows. Its large
 * tensors then exist only a block at a time. */
#include "backend/lower/lower.h"
#include "backend/lower/regions.h"
#include "ir/build_open.h"
#include "ir/intervals.h"
#include "ir/view.h"
#include "support/numbers.h"

enum {
    BLOCKS_IN_CACHE = 8,   /* with the keys and values; 4 was a tenth slower at 512 tokens on x86 */
    LEAST_BLOCK_ROWS = 48, /* a few tiles, so that each load of the weights serves several */
    LEAST_SCALAR_BLOCK_ROWS = 8,
    MOST_FEW_ROWS = 4, /* more pay for a transposed copy of their weights */
    ALIASING_BYTES = 8 * CACHE_LINE,
};

typedef struct Looping {
    const Machine *machine;
    Copies *copies;
    Graph *graph;
    const RowRegion *region;
} Looping;

static const Length *open_rows(const Looping *looping)
{
    return shape_open(&looping->region->rows, looping->region->rows.rank - 1);
}

/* How many of the last row axes get no loop of their own. An open axis may be one row long, so there the
 * heads that share their weights stay together, to fill a tile. */
static int inner_rank(const Looping *looping)
{
    const RowRegion *region = looping->region;
    int first = open_rows(looping) ? 0 : region->rows.rank - 1;
    for (int i = 0; i < region->parts.count; i++)
        for (int axis = first; axis < region->rows.rank - 1; axis++)
            if (shape_open(&region->rows, axis) ||
                (region->parts.items[i].is_weights && region->parts.items[i].shape.dims[axis] > 1))
                first = axis + 1;
    return region->rows.rank - first;
}

/* A size that divides the rows is preferred, since a short last block needs code of its own. */
static int64_t block_rows(const Looping *looping)
{
    Shape all = looping->region->rows;
    int64_t rows = shape_channels(all);
    int64_t most = max64(room_bytes(looping->machine) / BLOCKS_IN_CACHE / looping->region->row_bytes,
                         looping->machine->cache_bytes ? LEAST_BLOCK_ROWS : LEAST_SCALAR_BLOCK_ROWS);
    if (open_rows(looping))
        return min64(max64(most / shape_product(all, all.rank - inner_rank(looping), all.rank - 1), 2), rows);
    for (int64_t block = most; 2 * block > most; block--)
        if (rows % block == 0)
            return block;
    return min64(most, rows);
}

static bool takes_blocks(const Looping *looping)
{
    return 2 * block_rows(looping) <= shape_channels(looping->region->rows);
}

static Node *without_first_axes(Graph *graph, Node *x, int count)
{
    Shape shape = {0};
    shape_append_axes(graph->job, &shape, x->type.shape, count, x->type.shape.rank);
    return build_reshape(graph, x, shape);
}

/* Capturing a constant view would write it out, and a mask is far larger than what it views. */
static Node *brought_into(Graph *graph, Node *node)
{
    return node->graph != graph && node->is_constant && node->op == OP_VIEW
               ? build_like(graph, node, node->inputs)
               : graph_capture(graph, node);
}

static Node **new_values(const Looping *looping, Graph *graph)
{
    return NEW_ARRAY(graph->job, Node *, looping->region->parts.count);
}

/* Fills in the computed parts. Each of the others has the inner row axes, and then its own. */
static void compute_parts(const Looping *looping, Graph *graph, Node **values)
{
    const Layer *layer = graph->layer;
    for (int i = 0; i < looping->region->parts.count; i++) {
        const Part *part = &looping->region->parts.items[i];
        if (part->is_outside)
            continue;
        Node prototype = *part->node;
        Node *operands[MAX_OPERANDS];
        graph->layer = prototype.layer;
        for (int k = 0; k < prototype.input_count; k++) {
            Node *operand = brought_into(graph, values[part->operands[k]]);
            bool has_rows = prototype.op == OP_DOT ? !k : !(node_is_map(&prototype, FN_LOOKUP) && k);
            operands[k] = has_rows ? operand : without_first_axes(graph, operand, inner_rank(looping));
        }
        if (prototype.op == OP_DOT)
            prototype.dot.batch_rank = 0;
        if (prototype.op == OP_REDUCE)
            prototype.reduce.axes = 1U << inner_rank(looping);
        values[i] = prototype.op == OP_VIEW ? operands[0] : build_like(graph, &prototype, operands);
        if (prototype.op == OP_DOT || prototype.op == OP_REDUCE)
            PUSH(graph->job, *looping->copies, (Copy){values[i], part->node});
    }
    graph->layer = layer;
}

static void build_axis(const Looping *looping, Graph *graph, int axis, Node **values);

/* A loop over the first axis of the outside parts, whose body handles the row axes from `next_axis` on. */
static void build_trips(const Looping *looping, Graph *graph, Loop trips, int next_axis, Node **values)
{
    const RowRegion *region = looping->region;
    Graph *body = build_loop_body(graph, NULL, 0);
    Node **inner = new_values(looping, graph);
    for (int i = 0; i < region->parts.count; i++) {
        if (!region->parts.items[i].is_outside)
            continue;
        Node *all = brought_into(body, values[i]);
        inner[i] = all->type.shape.dims[0] == 1 ? without_first_axes(body, all, 1)
                                                : build_gather(body, all, body->inputs.items[0].node, 0, 0);
    }
    build_axis(looping, body, next_axis, inner);
    for (int i = 0; i < region->results.count; i++)
        graph_add_output(body, "rows", inner[region->results.items[i]]);
    Node *loop = build_loop(graph, body, NULL, trips);
    for (int i = 0; i < region->results.count; i++)
        values[region->results.items[i]] = build_result(graph, loop, i);
}

/* A copy with the outputs side by side, as vectors read them. It is made once for all the blocks. Long rows
 * take whole cache lines, so that no vector crosses one. Rows that lay a multiple of many lines apart would
 * fall in few of the first cache's sets, so those get one line more. */
static Node *with_outputs_together(Graph *graph, Node *weights)
{
    Node *turned = build_move_axis(graph, weights, -1, -2);
    Element element = turned->type.element;
    int last = turned->type.shape.rank - 1;
    int64_t outputs = turned->type.shape.dims[last];
    Pad pad = {0};
    int64_t line = CACHE_LINE / element_size(element);
    if (outputs * element_size(element) > ALIASING_BYTES)
        pad.after[last] = round_up(outputs, line) - outputs;
    if ((outputs + pad.after[last]) * element_size(element) % ALIASING_BYTES == 0)
        pad.after[last] += line;
    Node *operands[] = {turned, build_integer(graph, element, 0)};
    /* build_pad() would see nothing to do where there is no padding. */
    Node *copy = graph_add(graph, (Node){.op = OP_PAD, .inputs = operands, .input_count = 2, .pad = pad});
    return build_move_axis(
        graph, build_cut(graph, copy, last, shape_length(graph->job, turned->type.shape, last)), -1, -2);
}

/* The first `trips * block` rows, with a new first axis for the trips. */
static Node *in_blocks(Graph *graph, Node *x, int64_t trips, int64_t block)
{
    Shape own = x->type.shape;
    bool varies = own.dims[0] > 1;
    Shape shape = varies ? SHAPE(trips, block) : SHAPE(1, 1);
    shape_append_axes(graph->job, &shape, own, 1, own.rank);
    return build_reshape(graph, varies ? build_slice(graph, x, 0, 0, trips * block, 1) : x, shape);
}

static void copy_weights(const Looping *looping, Graph *graph, Node **values)
{
    for (int i = 0; i < looping->region->parts.count; i++)
        if (looping->region->parts.items[i].is_weights && !values[i]->is_constant &&
            looping->machine->lanes > 1)
            values[i] = with_outputs_together(graph, values[i]);
}

static void build_blocks(const Looping *looping, Graph *graph, Node **values)
{
    const RowRegion *region = looping->region;
    int64_t rows = shape_channels(region->rows);
    int64_t block = block_rows(looping);
    int64_t trips = rows / block;
    int64_t rest = rows % block;
    Node **last = new_values(looping, graph);
    copy_weights(looping, graph, values);
    for (int i = 0; i < region->parts.count; i++) {
        if (!region->parts.items[i].is_outside)
            continue;
        Node *x = values[i];
        last[i] = rest && x->type.shape.dims[0] > 1 ? build_slice(graph, x, 0, rows - rest, rest, 1) : x;
        values[i] = in_blocks(graph, x, trips, block);
    }
    build_trips(looping, graph, (Loop){.trips = trips}, region->rows.rank, values);
    if (rest)
        compute_parts(looping, graph, last);
    for (int i = 0; i < region->results.count; i++) {
        int at = region->results.items[i];
        values[at] =
            build_reshape(graph, values[at], SHAPE(rows - rest, shape_channels(values[at]->type.shape)));
        if (rest)
            values[at] = build_concat(graph, (Node *[]){values[at], last[at]}, 2, 0);
    }
}

/* The outside parts, as a body has them. */
static Node **values_in(const Looping *looping, Graph *body, Node *const *values)
{
    Node **inner = new_values(looping, body);
    for (int i = 0; i < looping->region->parts.count; i++)
        if (looping->region->parts.items[i].is_outside)
            inner[i] = brought_into(body, values[i]);
    return inner;
}

/* Makes the results outputs of the body, with zeros after their rows up to that length. */
static void give_rows(const Looping *looping, Graph *body, Node *const *values, const Length *length)
{
    int axis = inner_rank(looping) - 1;
    for (int i = 0; i < looping->region->results.count; i++) {
        Node *rows = values[looping->region->results.items[i]];
        Shape rest = rows->type.shape;
        shape_set_length(body->job, &rest, axis,
                         length_subtract(body->job, length, shape_length(body->job, rest, axis)));
        Node *parts[] = {rows, build_broadcast(body, build_integer(body, rows->type.element, 0), rest)};
        graph_add_output(body, "rows", rest.dims[axis] ? build_concat(body, parts, 2, axis) : rows);
    }
}

/* Each trip finds how many rows its block has. */
static void build_open_blocks(const Looping *looping, Graph *graph, Node **values)
{
    Job *job = graph->job;
    const RowRegion *region = looping->region;
    const Length *rows = open_rows(looping);
    int axis = inner_rank(looping) - 1;
    int64_t block = block_rows(looping);
    Graph *body = build_loop_body(graph, NULL, 0);
    Node **inner = values_in(looping, body, values);
    Node *first = build_with_number(body, FN_MUL, body->inputs.items[0].node, (double)block);
    const Length *count =
        build_found_size(body, build_binary(body, FN_SUB, build_length(body, I64, rows), first), 1, block);
    Node *positions =
        build_binary(body, FN_ADD, build_open_iota(body, I32, count), build_cast(body, first, I32));
    for (int i = 0; i < region->parts.count; i++)
        if (inner[i] && inner[i]->type.shape.dims[axis] > 1)
            inner[i] = build_gather(body, inner[i], positions, axis, 0);
    compute_parts(looping, body, inner);
    give_rows(looping, body, inner, length_constant(job, block));
    Node *loop = build_loop(graph, body, NULL, loop_of_length(length_divide_up(job, rows, block), 0));
    for (int i = 0; i < region->results.count; i++) {
        Node *blocks = build_move_axis(graph, build_result(graph, loop, i), 0, axis);
        Shape shape = inner[region->results.items[i]]->type.shape;
        shape_set_length(job, &shape, axis, shape_length_product(job, blocks->type.shape, axis, axis + 2));
        values[region->results.items[i]] = build_cut(graph, build_reshape(graph, blocks, shape), axis, rows);
    }
}

static void build_many_rows(const Looping *looping, Graph *graph, Node **values)
{
    copy_weights(looping, graph, values);
    (takes_blocks(looping) ? build_open_blocks : compute_parts)(looping, graph, values);
}

/* Whether a run may have a few rows and yet long weights, as one step of a decoder has. */
static bool may_have_few_rows(const Looping *looping, Job *job)
{
    const Length *rows = open_rows(looping);
    return rows->low <= MOST_FEW_ROWS && looping->machine->lanes > 1 &&
           !length_never_exceeds(job, looping->region->width, rows);
}

/* A few rows read their weights where they lie. */
static void build_open_rows(const Looping *looping, Graph *graph, Node **values)
{
    Job *job = graph->job;
    const RowRegion *region = looping->region;
    const Length *rows = open_rows(looping);
    if (!may_have_few_rows(looping, job) || rows->high <= MOST_FEW_ROWS) {
        (rows->high <= MOST_FEW_ROWS ? compute_parts : build_many_rows)(looping, graph, values);
        return;
    }
    int axis = inner_rank(looping) - 1;
    Graph *bodies[] = {graph_new_body(graph), graph_new_body(graph)};
    for (int many = 0; many < 2; many++) {
        Node **inner = values_in(looping, bodies[many], values);
        for (int i = 0; i < region->parts.count && !many; i++)
            if (inner[i] && inner[i]->type.shape.dims[axis] > 1)
                inner[i] = build_cut(bodies[0], inner[i], axis,
                                     length_min(job, rows, length_constant(job, MOST_FEW_ROWS)));
        (many ? build_many_rows : compute_parts)(looping, bodies[many], inner);
        give_rows(looping, bodies[many], inner, rows);
    }
    Node *is_few = build_with_number(graph, FN_LESS_EQUAL, build_length(graph, I64, rows), MOST_FEW_ROWS);
    Node *branch = build_branch(graph, is_few, bodies[0], bodies[1]);
    for (int i = 0; i < region->results.count; i++)
        values[region->results.items[i]] = build_result(graph, branch, i);
}

/* Takes the outside parts, with the row axes from `axis` on, and gives the results with the same. */
static void build_axis(const Looping *looping, Graph *graph, int axis, Node **values)
{
    Shape rows = looping->region->rows;
    if (axis < rows.rank - inner_rank(looping))
        build_trips(looping, graph, loop_of_length(shape_length(graph->job, rows, axis), 0), axis + 1,
                    values);
    else if (open_rows(looping))
        build_open_rows(looping, graph, values);
    else if (axis < rows.rank && takes_blocks(looping))
        build_blocks(looping, graph, values);
    else
        compute_parts(looping, graph, values);
}

static void redirect(Node **use, Node *const *replacements)
{
    if (replacements[(*use)->id])
        *use = replacements[(*use)->id];
}

static void replace_region(void *argument)
{
    const Looping *looping = argument;
    Graph *graph = looping->graph;
    int old_count = graph->nodes.count;
    const RowRegion *region = looping->region;
    Node **values = new_values(looping, graph);
    for (int i = 0; i < region->parts.count; i++) {
        const Part *part = &region->parts.items[i];
        if (part->is_outside)
            values[i] = build_view(graph, part->node, part->shape, part->view);
    }
    build_axis(looping, graph, 0, values);
    Node **replacements = NEW_ARRAY(graph->job, Node *, old_count);
    for (int i = 0; i < region->results.count; i++) {
        int at = region->results.items[i];
        replacements[region->parts.items[at].node->id] =
            build_reshape(graph, values[at], region->parts.items[at].node->type.shape);
    }
    for (int id = 0; id < old_count; id++)
        for (int k = 0; k < graph->nodes.items[id]->input_count; k++)
            redirect(&graph->nodes.items[id]->inputs[k], replacements);
    for (int i = 0; i < graph->outputs.count; i++)
        redirect(&graph->outputs.items[i].node, replacements);
    for (int i = 0; i < graph->states.count; i++)
        redirect(&graph->states.items[i].next, replacements);
}

static bool loops_pay(const Looping *looping)
{
    const RowRegion *region = looping->region;
    return region && (region->rows.rank > 1 || open_rows(looping) || takes_blocks(looping));
}

static void loop_in_graph(Graph *graph, void *argument)
{
    Looping *looping = argument;
    for (int id = 0; id < graph->nodes.count; id++) {
        Node *node = graph->nodes.items[id];
        if (node->op != OP_DOT || type_bytes(node->type) <= room_bytes(looping->machine))
            continue;
        Job *job = job_temporary(graph->job);
        looping->region = find_row_region(job, node);
        if (loops_pay(looping)) {
            graph->layer = node->layer;
            looping->graph = graph;
            if (attempt_open(graph->job, replace_region, looping))
                id = -1; /* the nodes will move */
            graph_restore_order(graph);
        }
        job_free(job);
    }
}

Copies loop_over_rows(Graph *graph, const Machine *machine)
{
    Copies copies = {0};
    Looping looping = {.machine = machine, .copies = &copies};
    graph_visit_nested(graph, loop_in_graph, &looping);
    if (!copies.count)
        return copies;
    graph_sweep_nested(graph);
    graph_verify(graph, "looping over rows");
    infer_intervals(graph);
    return copies;
}
