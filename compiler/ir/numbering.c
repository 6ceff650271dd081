#include "ir/numbering.h"

static void number_graph(Job *job, Numbering *numbering, Graph *graph)
{
    struct First {
        const Graph *graph;
        int number;
    } *first = NEW(job, struct First);
    *first = (struct First){graph, numbering->nodes.count};
    table_set_bytes(job, &numbering->firsts, (const void *)&first->graph, sizeof(Graph *), &first->number);
    for (int id = 0; id < graph->nodes.count; id++)
        PUSH(job, numbering->nodes, graph->nodes.items[id]);
    for (int id = 0; id < graph->nodes.count; id++)
        for (int side = 0; side < 2 && graph->nodes.items[id]->bodies[side]; side++)
            number_graph(job, numbering, graph->nodes.items[id]->bodies[side]);
}

Numbering *number_nodes(Job *job, Graph *model)
{
    Numbering *numbering = NEW(job, Numbering);
    numbering->model = model;
    number_graph(job, numbering, model);
    return numbering;
}

int node_number(const Numbering *numbering, const Node *node)
{
    if (node->graph == numbering->model)
        return node->id;
    const int *first = table_get_bytes(&numbering->firsts, (const void *)&node->graph, sizeof(Graph *));
    return *first + node->id;
}
