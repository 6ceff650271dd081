/* A trip of a small loop mostly waits for the trip before it. Independent loops of one length become one
 * loop, in which the processor can work on one while it waits for another. */
#include "passes/passes.h"

#include "ir/build.h"
#include "ir/copy.h"
#include "support/numbers.h"
#include "support/table.h"

enum { MOST_MEMBERS = 4, MOST_BODY_NODES = 64, MOST_BODY_WORK = 4096 };

typedef struct Bundle {
    int64_t key[3]; /* loops on the longest path to a member, so that none depends on another; and trips */
    Node *members[MOST_MEMBERS];
    int count;
} Bundle;

typedef LIST(Bundle *) BundleList;

static bool is_small_loop(const Node *node)
{
    if (node->op != OP_LOOP || node->loop.conditional || node->bodies[0]->nodes.count > MOST_BODY_NODES)
        return false;
    int64_t work = 0;
    for (int id = 0; id < node->bodies[0]->nodes.count; id++) {
        const Node *step = node->bodies[0]->nodes.items[id];
        if (op_is_control(step->op))
            return false;
        if (step->op != OP_INPUT && !step->is_constant)
            work += min64(max64(node_macs(step), shape_count(step->type.shape)), MOST_BODY_WORK + 1);
    }
    return work <= MOST_BODY_WORK;
}

static BundleList find_bundles(const Graph *graph)
{
    Job *job = graph->job;
    int64_t *depths = NEW_ARRAY(job, int64_t, graph->nodes.count);
    int64_t floor = 0;
    int64_t deepest = 0;
    Table open = {0};
    BundleList bundles = {0};
    for (int id = 0; id < graph->nodes.count; id++) {
        Node *node = graph->nodes.items[id];
        for (int k = 0; k < node->input_count; k++)
            depths[id] = max64(depths[id], depths[node->inputs[k]->id]);
        if (node->op == OP_FIND_SIZE) /* any later node may depend on it */
            deepest = floor = deepest + 1;
        depths[id] = max64(depths[id], floor);
        deepest = max64(deepest, depths[id] + 1);
        if (!is_small_loop(node))
            continue;
        Bundle wanted = {
            .key = {++depths[id], node->loop.trips, node->loop.length ? node->loop.length->number : 0}};
        Bundle *bundle = table_get_bytes(&open, wanted.key, sizeof wanted.key);
        if (!bundle || bundle->count == MOST_MEMBERS) {
            bundle = NEW(job, Bundle);
            *bundle = wanted;
            table_set_bytes(job, &open, bundle->key, sizeof bundle->key, bundle);
            PUSH(job, bundles, bundle);
        }
        bundle->members[bundle->count++] = node;
    }
    return bundles;
}

/* Adds the members' operands to the body's inputs and to `operands`: every carried one, and then the rest.
 * Gives each member's outputs in that body. */
static void inline_members(Graph *body, const Bundle *bundle, NodeList *operands, Node ***outputs)
{
    Job *job = body->job;
    NodeList arguments[MOST_MEMBERS] = {0};
    for (int m = 0; m < bundle->count; m++)
        PUSH(job, arguments[m], body->inputs.items[0].node);
    for (int carried = 1; carried >= 0; carried--) {
        for (int m = 0; m < bundle->count; m++) {
            const Node *member = bundle->members[m];
            int end = carried ? member->loop.carried_count : member->input_count;
            for (int k = arguments[m].count - 1; k < end; k++) {
                PUSH(job, *operands, member->inputs[k]);
                PUSH(job, arguments[m], graph_add_input(body, "operand", member->inputs[k]->type));
            }
        }
    }
    for (int m = 0; m < bundle->count; m++)
        outputs[m] = graph_inline(body, bundle->members[m]->bodies[0], arguments[m].items);
}

static void join_bundle(Graph *graph, const Bundle *bundle, const NodeList *users)
{
    graph->layer = bundle->members[0]->layer;
    Graph *body = build_loop_body(graph, NULL, 0);
    NodeList operands = {0};
    Node **outputs[MOST_MEMBERS];
    inline_members(body, bundle, &operands, outputs);

    int first_carried[MOST_MEMBERS];
    for (int m = 0; m < bundle->count; m++) {
        first_carried[m] = body->outputs.count;
        for (int k = 0; k < bundle->members[m]->loop.carried_count; k++)
            graph_add_output(body, "carried", outputs[m][k]);
    }
    Loop loop = bundle->members[0]->loop;
    loop.carried_count = body->outputs.count;
    Node *joined = graph_add(graph, (Node){.op = OP_LOOP,
                                           .inputs = operands.items,
                                           .input_count = operands.count,
                                           .loop = loop,
                                           .bodies = {body}});
    for (int m = 0; m < bundle->count; m++) {
        NodeList results = users[bundle->members[m]->id];
        for (int i = 0; i < results.count; i++) {
            Node *result = results.items[i];
            bool is_carried = result->result_index < bundle->members[m]->loop.carried_count;
            if (!is_carried)
                graph_add_output(body, "stacked", outputs[m][result->result_index]);
            result->result_index =
                is_carried ? first_carried[m] + result->result_index : body->outputs.count - 1;
            result->inputs[0] = joined;
        }
    }
}

void join_loops(Graph *graph, const PassOptions *options)
{
    (void)options;
    BundleList bundles = find_bundles(graph);
    if (bundles.count == 0)
        return;
    const NodeList *users = graph_users(graph);
    for (int i = 0; i < bundles.count; i++)
        if (bundles.items[i]->count > 1)
            join_bundle(graph, bundles.items[i], users);
    graph_restore_order(graph);
}
