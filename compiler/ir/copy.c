#include "ir/copy.h"

static PortList copy_ports(Graph *copy, PortList ports)
{
    PortList copies = {0};
    for (int i = 0; i < ports.count; i++) {
        PUSH(copy->job, copies, ports.items[i]);
        copies.items[i].node = copy->nodes.items[ports.items[i].node->id];
    }
    return copies;
}

static Graph *copy_graph(Job *job, const Graph *graph, Graph *parent)
{
    Graph *copy = NEW(job, Graph);
    *copy = (Graph){.job = job,
                    .name = graph->name,
                    .layer = graph->layer,
                    .parent = parent,
                    .nested_nodes = graph->nested_nodes,
                    .folding = graph->folding};
    for (int id = 0; id < graph->nodes.count; id++) {
        const Node *original = graph->nodes.items[id];
        Node *node = NEW(job, Node);
        *node = *original;
        node->graph = copy;
        node->interval_count = 0;
        node->inputs = NEW_ARRAY(job, Node *, node->input_count);
        for (int k = 0; k < node->input_count; k++)
            node->inputs[k] = copy->nodes.items[original->inputs[k]->id];
        for (int side = 0; side < 2 && node->bodies[side]; side++)
            node->bodies[side] = copy_graph(job, original->bodies[side], copy);
        PUSH(job, copy->nodes, node);
    }
    copy->inputs = copy_ports(copy, graph->inputs);
    copy->outputs = copy_ports(copy, graph->outputs);
    for (int i = 0; i < graph->states.count; i++) {
        State state = graph->states.items[i];
        state.node = copy->nodes.items[state.node->id];
        state.next = copy->nodes.items[state.next->id];
        PUSH(job, copy->states, state);
    }
    return copy;
}

Graph *graph_copy(Job *job, const Graph *model)
{
    return copy_graph(job, model, NULL);
}
