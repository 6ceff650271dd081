#include "ir/graph.h"

#include "ir/build_open.h"
#include "ir/folding_limits.h"
#include "ir/infer.h"
#include "ir/interpret.h"
#include "ir/known_lengths.h"

const char *const op_names[OP_COUNT] = {
    [OP_INPUT] = "input",     [OP_STATE] = "state",         [OP_CONST] = "const",
    [OP_MAP] = "map",         [OP_VIEW] = "view",           [OP_PAD] = "pad",
    [OP_CONCAT] = "concat",   [OP_GATHER] = "gather",       [OP_SCATTER] = "scatter",
    [OP_REDUCE] = "reduce",   [OP_WINDOW] = "window",       [OP_DOT] = "dot",
    [OP_SORT] = "sort",       [OP_TREES] = "trees",         [OP_LOOP] = "loop",
    [OP_BRANCH] = "branch",   [OP_CALL] = "call",           [OP_RESULT] = "result",
    [OP_DECODE] = "decode",   [OP_SIZE] = "size",           [OP_FIND_SIZE] = "find_size",
    [OP_RESHAPE] = "reshape", [OP_BLOCK_DOT] = "block_dot", [OP_BLOCK_ROWS] = "block_rows",
};

const char *const compression_names[COMPRESSION_COUNT] = {"none", "tables", "pruning", "huffman"};

const char *const reduction_names[REDUCTION_COUNT] = {
    [REDUCE_SUM] = "sum",         [REDUCE_PRODUCT] = "product", [REDUCE_MIN] = "min",
    [REDUCE_MAX] = "max",         [REDUCE_ARGMIN] = "argmin",   [REDUCE_ARGMAX] = "argmax",
    [REDUCE_REPLACE] = "replace",
};

Graph *graph_new(Job *job, const char *name)
{
    static const Layer no_layer = {"", ""};
    Graph *graph = NEW(job, Graph);
    *graph = (Graph){.job = job, .name = name, .layer = &no_layer};
    return graph;
}

Graph *graph_new_body(Graph *parent)
{
    int depth = 0;
    for (const Graph *outer = parent; outer; outer = outer->parent)
        if (++depth > MAX_NESTING)
            refuse(parent->job, "bodies nest past the limit of %d", MAX_NESTING);
    Graph *body = graph_new(parent->job, parent->name);
    body->parent = parent;
    body->layer = parent->layer;
    return body;
}

void graph_set_layer(Graph *graph, const char *name, const char *op)
{
    Layer *layer = NEW(graph->job, Layer);
    *layer = (Layer){name, op};
    graph->layer = layer;
}

Graph *graph_model(Graph *graph)
{
    while (graph->parent)
        graph = graph->parent;
    return graph;
}

static void count_node(Graph *graph)
{
    Graph *model = graph_model(graph);
    model->nested_nodes += model != graph;
    if (model->nodes.count + model->nested_nodes >= MAX_NODES)
        refuse(graph->job, "the model passes the limit of %d nodes", MAX_NODES);
}

const Length *node_any_open(const Node *node)
{
    const Length *open = shape_any_open(node->type.shape);
    for (int k = 0; k < node->input_count && !open; k++)
        open = shape_any_open(node->inputs[k]->type.shape);
    return open;
}

static bool stands_for_size(const Node *node)
{
    return node->op == OP_SIZE || node->op == OP_FIND_SIZE;
}

bool node_depends_on_constants_alone(const Node *node)
{
    if (node->op == OP_INPUT || node->op == OP_STATE || op_reads_blocks(node->op) ||
        op_is_control(node->op) || stands_for_size(node) || shape_any_open(node->type.shape))
        return false;
    bool constant = true;
    for (int i = 0; i < node->input_count; i++)
        constant = constant && node->inputs[i]->is_constant;
    return constant;
}

Node *graph_add(Graph *graph, Node prototype)
{
    Job *job = graph->job;
    Graph *model = graph_model(graph);
    if (model->is_open && !model->is_rewritten)
        reconcile_operands(graph, &prototype);
    count_node(graph);
    Node *node = NEW(job, Node);
    *node = prototype;
    node->type = infer_type(job, &prototype);
    node->inputs = NEW_ARRAY(job, Node *, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        node->inputs[i] = graph_capture(graph, prototype.inputs[i]);
    for (int side = 0; side < 2 && node->bodies[side]; side++)
        node->bodies[side]->parent = graph;
    node->layer = prototype.layer ? prototype.layer : graph->layer;
    node->graph = graph;
    node->id = graph->nodes.count;
    node->use_count = 0;
    node->is_constant = node_depends_on_constants_alone(node);
    for (int i = 0; i < node->input_count; i++)
        node->is_literal = node->inputs[i]->is_literal && (!i || node->is_literal);
    node->value = node->op == OP_CONST ? node->constant : NULL;
    node->interval_count = 0;
    model->is_open = model->is_open || stands_for_size(node) || shape_any_open(node->type.shape) ||
                     (node->op == OP_LOOP && node->loop.length);
    node->known = model->is_open ? find_known_lengths(job, node) : NULL;
    const Tensor *fixed = model->is_rewritten ? NULL : known_constant(job, node);
    if (fixed) /* such as the fixed part of an open shape, which readers need as a constant */
        return build_const(graph, fixed);
    if (node->is_constant)
        count_folding(model, node);
    PUSH(job, graph->nodes, node);
    return node;
}

Node *graph_capture(Graph *graph, Node *node)
{
    if (node->graph == graph)
        return node;
    if (node->is_constant)
        return graph_add(graph, (Node){.op = OP_CONST,
                                       .type = node->type,
                                       .constant = node_value(node),
                                       .is_literal = node->is_literal});
    ASSERT(graph->parent);
    Node *outer = graph_capture(graph->parent, node);
    int first_captured = graph->inputs.count - graph->captured.count;
    for (int i = 0; i < graph->captured.count; i++)
        if (graph->captured.items[i] == outer)
            return graph->inputs.items[first_captured + i].node;
    PUSH(graph->job, graph->captured, outer);
    Node *input = graph_add_input(graph, "captured", outer->type);
    input->known = outer->known;
    return input;
}

static void add_port(Job *job, PortList *ports, const char *name, Node *node)
{
    int position = ports->count ? ports->items[ports->count - 1].position + 1 : 0;
    PUSH(job, *ports, (Port){name, node, node->type.quantization, .position = position});
}

Node *graph_add_input(Graph *graph, const char *name, Type type)
{
    Node *node = graph_add(graph, (Node){.op = OP_INPUT, .type = type});
    add_port(graph->job, &graph->inputs, name, node);
    return node;
}

void graph_add_output(Graph *graph, const char *name, Node *node)
{
    add_port(graph->job, &graph->outputs, name, graph_capture(graph, node));
}

void graph_lengthen_period(Graph *model, int64_t factor)
{
    model->period = model->period ? model->period : 1;
    if (factor > INT32_MAX / model->period)
        refuse(model->job, "its outputs would wait for more runs than the limit of %d", INT32_MAX);
    model->period *= factor;
}

int graph_add_open_state(Graph *graph, const char *name, const Tensor *initial, Shape shape)
{
    ASSERT(!graph->parent && shape_equal(shape_fixed(shape), initial->type.shape));
    Type type = initial->type;
    type.shape = shape;
    Node *node = graph_add(graph, (Node){.op = OP_STATE, .type = type});
    PUSH(graph->job, graph->states, (State){.name = name, .initial = initial, .node = node, .next = node});
    return graph->states.count - 1;
}

int graph_add_state(Graph *graph, const char *name, const Tensor *initial)
{
    return graph_add_open_state(graph, name, initial, initial->type.shape);
}

void graph_sweep(Graph *graph)
{
    Node **nodes = graph->nodes.items;
    for (int i = 0; i < graph->nodes.count; i++)
        nodes[i]->use_count = nodes[i]->op == OP_FIND_SIZE;
    for (int i = 0; i < graph->outputs.count; i++)
        graph->outputs.items[i].node->use_count++;
    for (int i = 0; i < graph->states.count; i++)
        graph->states.items[i].next->use_count++;
    for (int i = graph->nodes.count - 1; i >= 0; i--)
        for (int k = 0; k < nodes[i]->input_count && nodes[i]->use_count; k++)
            nodes[i]->inputs[k]->use_count++;
    int kept = 0;
    for (int i = 0; i < graph->nodes.count; i++) {
        if (nodes[i]->use_count || nodes[i]->op == OP_INPUT || nodes[i]->op == OP_STATE) {
            nodes[i]->id = kept;
            nodes[kept++] = nodes[i];
        }
    }
    graph->nodes.count = kept;
}

void graph_visit_nested(Graph *graph, void (*visit)(Graph *, void *), void *argument)
{
    for (int i = 0; i < graph->nodes.count; i++)
        for (int side = 0; side < 2 && graph->nodes.items[i]->bodies[side]; side++)
            graph_visit_nested(graph->nodes.items[i]->bodies[side], visit, argument);
    visit(graph, argument);
}

static void sweep(Graph *graph, void *unused)
{
    (void)unused;
    graph_sweep(graph);
}

void graph_sweep_nested(Graph *graph)
{
    graph_visit_nested(graph, sweep, NULL);
}

NodeList *graph_users(const Graph *graph)
{
    NodeList *users = NEW_ARRAY(graph->job, NodeList, graph->nodes.count);
    for (int i = 0; i < graph->nodes.count; i++) {
        Node *node = graph->nodes.items[i];
        for (int k = 0; k < node->input_count; k++)
            PUSH(graph->job, users[node->inputs[k]->id], node);
    }
    return users;
}

int64_t slide_output_size(Slide slide, int64_t input_size)
{
    int64_t room = input_size + slide.before + slide.after - (slide.size - 1) * slide.dilation - 1;
    return room < 0 ? 0 : room / slide.stride + 1;
}

const Length *slide_output_length(Job *job, Slide slide, const Length *input_length)
{
    int64_t margin = slide.before + slide.after - (slide.size - 1) * slide.dilation - 1 + slide.stride;
    return length_max(job, length_divide_down(job, length_plus(job, input_length, margin), slide.stride),
                      length_constant(job, 0));
}

int64_t geometry_tap_count(const Geometry *geometry)
{
    int64_t count = 1;
    for (int i = 0; i < geometry->rank; i++)
        count *= geometry->axes[i].size;
    return count;
}

int64_t node_macs(const Node *node)
{
    if (node->op == OP_BLOCK_DOT)
        return shape_count(node->type.shape) * shape_channels(node->inputs[0]->type.shape);
    if (node->op != OP_DOT)
        return 0;
    Shape weights = node->inputs[1]->type.shape;
    return shape_count(node->type.shape) * shape_product(weights, node->dot.batch_rank + 1, weights.rank);
}

Shape along_outputs(const Node *dot, Shape per_weight)
{
    int batch_rank = dot->dot.batch_rank;
    int missing = dot->inputs[1]->type.shape.rank - per_weight.rank;
    Shape shape = dot->type.shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        int from = axis == shape.rank - 1 ? batch_rank : axis < batch_rank ? axis : -1;
        if (from >= missing)
            shape_copy_axis(&shape, axis, &per_weight, from - missing);
        else
            shape.dims[axis] = 1;
    }
    return shape;
}
