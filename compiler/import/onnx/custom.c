/* An operator that the user implements in C. */
#include "import/kernels.h"
#include "import/onnx/reader.h"
#include "ir/folding_limits.h"

#include <stdlib.h>
#include <string.h>

static Type result_type(OnnxNode *node, const char *name)
{
    const OnnxScope *scope = node->site->scope;
    const Wire__Declaration *declaration = table_get(&scope->declarations, name);
    Type type = declaration ? onnx_declared_type(scope->reader, declaration) : (Type){.shape.rank = -1};
    bool known = type.shape.rank >= 0;
    for (int axis = 0; axis < type.shape.rank; axis++)
        known &= type.shape.dims[axis] >= 0;
    if (!known)
        refuse(node->job,
               "a custom operator's result needs a type and a fixed shape; add them for '%s' to "
               "the graph's value_info",
               name);
    return type;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const OnnxAttribute *)a)->name, ((const OnnxAttribute *)b)->name);
}

static State *add_state(OnnxNode *node, const CustomLayer *layer)
{
    Job *job = node->job;
    Graph *graph = node->graph;
    if (graph->parent)
        refuse(job,
               "a kernel inside a loop or a branch cannot have state; carry it as one more input and output");
    const char *name = custom_state_name(job, layer->custom);
    Type type = custom_state_type(job, layer);
    int index = graph_add_state(graph, name, generated_tensor(job, name, type.element, type.shape));
    return &graph->states.items[index];
}

bool onnx_lower_custom(OnnxNode *node)
{
    Job *job = node->job;
    OnnxSite *site = node->site;
    CustomLayer layer = {.custom = find_custom_operator(site->scope->reader->options, node->op)};
    if (!layer.custom)
        return false;
    for (int i = 0; i < node->input_count; i++)
        PUSH(job, layer.inputs, onnx_input(node, i));
    if (site->attributes.count)
        qsort(site->attributes.items, (size_t)site->attributes.count, sizeof(OnnxAttribute), compare_names);
    for (int i = 0; i < site->attributes.count; i++)
        PUSH(job, layer.inputs,
             build_const(node->graph, onnx_as_tensor(node, site->attributes.items[i].name)));
    for (int i = 0; i < node->output_count; i++)
        PUSH(job, layer.outputs, result_type(node, site->stored->outputs[i]));
    Node *call =
        build_custom_call(node->graph, layer, layer.custom->state ? &add_state(node, &layer)->next : NULL);
    for (int i = 0; i < node->output_count; i++)
        onnx_set_output(node, i, build_result(node->graph, call, i));
    return true;
}
