#include "ir/copy.h"

#include "ir/build.h"
#include "support/numbers.h"
#include "support/table.h"

#include <string.h>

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
                    .is_open = graph->is_open,
                    .is_rewritten = graph->is_rewritten,
                    .nested_nodes = graph->nested_nodes,
                    .pulse = graph->pulse,
                    .period = graph->period,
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
    for (int i = 0; i < graph->requirements.count; i++)
        PUSH(job, copy->requirements, graph->requirements.items[i]);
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

static const char *own_string(Job *job, const char *text)
{
    return text ? copy_string(job, text, strlen(text)) : NULL;
}

static const Tensor *own_tensor(Job *job, const Tensor *tensor);

static const Quantization *own_quantization(Job *job, const Quantization *quantization)
{
    if (!quantization)
        return NULL;
    Quantization *copy = NEW(job, Quantization);
    *copy = *quantization;
    copy->scale = own_tensor(job, copy->scale);
    copy->zero_point = own_tensor(job, copy->zero_point);
    return copy;
}

static const Tensor *own_tensor(Job *job, const Tensor *tensor)
{
    Tensor *copy = tensor_from_data(job, tensor->type.element, tensor->type.shape, tensor->data);
    copy->type.quantization = own_quantization(job, tensor->type.quantization);
    return copy;
}

/* Nodes that shared a layer still do. */
static const Layer *own_layer(Job *job, Table *copies, const Layer *layer)
{
    struct Copy {
        const Layer *original;
        Layer layer;
    } *copy = table_get_bytes(copies, (const void *)&layer, sizeof(Layer *));
    if (!copy) {
        copy = NEW(job, struct Copy);
        *copy = (struct Copy){layer, {own_string(job, layer->name), own_string(job, layer->op)}};
        table_set_bytes(job, copies, (const void *)&copy->original, sizeof(Layer *), copy);
    }
    return &copy->layer;
}

static Call own_call(Job *job, Call call)
{
    Type *results = NEW_ARRAY(job, Type, call.result_count);
    for (int i = 0; i < call.result_count; i++) {
        results[i] = call.results[i];
        results[i].quantization = own_quantization(job, results[i].quantization);
    }
    return (Call){own_string(job, call.symbol), own_string(job, call.header), results, call.result_count,
                  call.updated_count};
}

static const char *const *own_names(Job *job, const char *const *names, int count)
{
    const char **copies = names ? NEW_ARRAY(job, const char *, count) : NULL;
    for (int i = 0; i < count && names; i++)
        copies[i] = own_string(job, names[i]);
    return copies;
}

static const Legend *own_legend(Job *job, const Legend *legend)
{
    Legend *copy = legend ? NEW(job, Legend) : NULL;
    for (int i = 0; legend && i < legend->names.count; i++)
        PUSH(job, copy->names, own_string(job, legend->names.items[i]));
    if (legend)
        copy->are_columns = legend->are_columns;
    return copy;
}

static void own_ports(Job *job, PortList ports)
{
    for (int i = 0; i < ports.count; i++) {
        ports.items[i].name = own_string(job, ports.items[i].name);
        ports.items[i].legend = own_legend(job, ports.items[i].legend);
        ports.items[i].alias = own_string(job, ports.items[i].alias);
        ports.items[i].dim_names =
            own_names(job, ports.items[i].dim_names, ports.items[i].node->type.shape.rank);
        ports.items[i].quantization = own_quantization(job, ports.items[i].quantization);
    }
}

static void own_contents(Graph *graph, void *layers)
{
    Job *job = graph->job;
    graph->name = own_string(job, graph->name);
    graph->layer = own_layer(job, layers, graph->layer);
    for (int id = 0; id < graph->nodes.count; id++) {
        Node *node = graph->nodes.items[id];
        node->layer = own_layer(job, layers, node->layer);
        node->type.quantization = own_quantization(job, node->type.quantization);
        node->value = NULL;
        node->known = NULL;
        if (node->op == OP_CONST)
            node->value = node->constant = own_tensor(job, node->constant);
        if (node->op == OP_CALL)
            node->call = own_call(job, node->call);
    }
    own_ports(job, graph->inputs);
    own_ports(job, graph->outputs);
    for (int i = 0; i < graph->states.count; i++) {
        graph->states.items[i].name = own_string(job, graph->states.items[i].name);
        graph->states.items[i].initial = own_tensor(job, graph->states.items[i].initial);
    }
}

Graph *graph_detached(Job *job, const Graph *model)
{
    Graph *copy = graph_copy(job, model);
    graph_visit_nested(copy, own_contents, &(Table){0});
    return copy;
}

Node **graph_inline(Graph *graph, const Graph *part, Node *const *arguments)
{
    Job *job = graph->job;
    Graph *model = graph_model(graph);
    Node **copies = NEW_ARRAY(job, Node *, part->nodes.count);
    for (int i = 0; i < part->inputs.count; i++)
        copies[part->inputs.items[i].node->id] = arguments[i];
    for (int id = 0; id < part->nodes.count; id++) {
        const Node *node = part->nodes.items[id];
        if (node->op == OP_INPUT)
            continue;
        Node **operands = NEW_ARRAY(job, Node *, node->input_count);
        for (int k = 0; k < node->input_count; k++)
            operands[k] = copies[node->inputs[k]->id];
        copies[id] = build_like(graph, node, operands);
        copies[id]->type.quantization = node->type.quantization;
    }
    for (int i = 0; i < part->states.count; i++) {
        State state = part->states.items[i];
        state.node = copies[state.node->id];
        state.next = copies[state.next->id];
        PUSH(job, graph->states, state);
    }
    for (int i = 0; i < part->requirements.count; i++)
        PUSH(job, model->requirements, part->requirements.items[i]);
    model->nested_nodes += part->nested_nodes;
    model->is_open = model->is_open || part->is_open;
    if (part->period > 1)
        graph_lengthen_period(model, part->period / common_divisor(max64(model->period, 1), part->period));
    Node **outputs = NEW_ARRAY(job, Node *, part->outputs.count);
    for (int i = 0; i < part->outputs.count; i++)
        outputs[i] = copies[part->outputs.items[i].node->id];
    return outputs;
}
