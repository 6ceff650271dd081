/* Rules for loops and branches. */
#include "passes/fold.h"

#include "ir/build.h"
#include "ir/copy.h"
#include "ir/infer.h"
#include "ir/interpret.h"
#include "passes/constants.h"

static Node **inline_branch(Graph *graph, const Node *node)
{
    const Tensor *condition = node_value(node->inputs[0]);
    if (!condition)
        return NULL;
    int side = !tensor_integer(condition, 0);
    return graph_inline(graph, node->bodies[side],
                        node->inputs + 1 + (side ? node->bodies[0]->inputs.count : 0));
}

static bool is_known(Node *condition, bool value)
{
    return condition->is_constant && tensor_integer(node_value(condition), 0) == value;
}

/* Stacked results come back without their first axis, or as NULL if there are no trips. */
static Node **inline_loop(Graph *graph, const Node *node)
{
    Loop loop = node->loop;
    const Graph *body = node->bodies[0];
    if (!loop.trips || (loop.conditional && is_known(node->inputs[0], false))) {
        Node **results = NEW_ARRAY(graph->job, Node *, body->outputs.count);
        for (int i = 0; i < loop.carried_count; i++)
            results[i] = node->inputs[i];
        return results;
    }
    bool starts = !loop.conditional || is_known(node->inputs[0], true);
    bool stops = loop.trips == 1 || (loop.conditional && is_known(body->outputs.items[0].node, false));
    if (!starts || !stops)
        return NULL;
    Node **arguments = NEW_ARRAY(graph->job, Node *, body->inputs.count);
    arguments[0] = build_integer(graph, I64, 0);
    for (int k = 0; k < node->input_count; k++)
        arguments[1 + k] = node->inputs[k];
    return graph_inline(graph, body, arguments);
}

static void remove_port(PortList *ports, int index)
{
    ports->count--;
    for (int i = index; i < ports->count; i++) {
        ports->items[i] = ports->items[i + 1];
        ports->items[i].position = i;
    }
}

/* A body's input that is constant or unread stops being one. Appends the operands that remain. */
static void settle_inputs(Graph *body, int first, Node *const *operands, NodeList *remaining)
{
    Job *job = body->job;
    for (int i = first; i < body->inputs.count; operands++) {
        Node *input = body->inputs.items[i].node;
        Node *operand = *operands;
        if (input->use_count && (!operand->is_constant || node_is_broadcast(operand))) {
            PUSH(job, *remaining, operand);
            i++;
            continue;
        }
        if (!input->use_count)
            input->type = (Type){.element = BOOL};
        input->op = OP_CONST;
        input->constant = input->use_count ? node_value(operand) : tensor_new(job, BOOL, SCALAR_SHAPE);
        input->value = input->constant;
        input->is_constant = true;
        remove_port(&body->inputs, i);
    }
}

static Node *settle_operands(Graph *graph, Node *node)
{
    NodeList remaining = {0};
    int fixed = node->op == OP_LOOP ? node->loop.carried_count : 1;
    for (int k = 0; k < fixed; k++)
        PUSH(graph->job, remaining, node->inputs[k]);
    int first_count = node->bodies[0]->inputs.count;
    settle_inputs(node->bodies[0], node->op == OP_LOOP ? 1 + fixed : 0, node->inputs + fixed, &remaining);
    if (node->op == OP_BRANCH)
        settle_inputs(node->bodies[1], 0, node->inputs + 1 + first_count, &remaining);
    if (remaining.count == node->input_count)
        return node;
    Node prototype = *node;
    prototype.input_count = remaining.count;
    return build_like(graph, &prototype, remaining.items);
}

/* A loop whose condition is true at first and stays so simply counts. */
static void drop_true_condition(Node *node)
{
    const Graph *body = node->bodies[0];
    if (node->op != OP_LOOP || !node->loop.conditional || node->loop.trips > MAX_ELEMENTS ||
        !is_known(node->inputs[0], true))
        return;
    Node *next = body->outputs.items[0].node;
    node->loop.conditional = next != body->inputs.items[1].node && !is_known(next, true);
}

static Node *simplify_result(Graph *graph, Node *node, const Table *inlined)
{
    Node *source = node->inputs[0];
    int index = node->result_index;
    Node **results = table_get_bytes(inlined, (const void *)&source, sizeof(Node *));
    if (!shape_count(node->type.shape))
        return build_const(graph, tensor_new(graph->job, node->type.element, node->type.shape));
    if (results)
        return build_reshape(graph, results[index], node->type.shape);
    const Graph *body = source->bodies[0];
    bool is_unchanged = source->op == OP_LOOP && index < source->loop.carried_count &&
                        body->outputs.items[index].node == body->inputs.items[1 + index].node;
    return is_unchanged ? source->inputs[index] : node;
}

Node *simplify_control(Graph *graph, Node *node, Table *inlined)
{
    if (node->op == OP_RESULT)
        return simplify_result(graph, node, inlined);
    if (node->op == OP_CALL)
        return node;
    drop_true_condition(node);
    Node **results = node->op == OP_LOOP ? inline_loop(graph, node) : inline_branch(graph, node);
    if (!results)
        return settle_operands(graph, node);
    Node **key = NEW(graph->job, Node *);
    *key = node;
    table_set_bytes(graph->job, inlined, (const void *)key, sizeof(Node *), (void *)results);
    return node;
}

/* Carried values stay, since the body reads them. Gives each result's new index. */
static int *drop_outputs(Job *job, const Node *node, const bool *read)
{
    int count = node_result_count(node);
    int carried = node->op == OP_LOOP ? node->loop.carried_count : 0;
    int *indices = NEW_ARRAY(job, int, count);
    for (int i = 0, kept = 0; i < count; i++) {
        indices[i] = kept;
        kept += read[i] || i < carried;
        for (int side = 0; side < 2 && node->bodies[side] && !read[i] && i >= carried; side++)
            remove_port(&node->bodies[side]->outputs, kept);
    }
    for (int side = 0; side < 2 && node->bodies[side]; side++)
        graph_sweep(node->bodies[side]);
    return indices;
}

bool drop_unread_results(Graph *graph)
{
    const NodeList *users = NULL;
    bool changed = false;
    for (int id = 0; id < graph->nodes.count; id++) {
        const Node *node = graph->nodes.items[id];
        if (!node->bodies[0])
            continue;
        users = users ? users : graph_users(graph);
        int count = node_result_count(node);
        bool *read = NEW_ARRAY(graph->job, bool, count);
        for (int i = 0; i < users[id].count; i++)
            read[users[id].items[i]->result_index] = true;
        const int *indices = drop_outputs(graph->job, node, read);
        for (int i = 0; i < users[id].count; i++)
            users[id].items[i]->result_index = indices[users[id].items[i]->result_index];
        changed = changed || node_result_count(node) < count;
    }
    return changed;
}
