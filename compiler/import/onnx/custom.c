/* An operator that the user implements in C. */
#include "import/onnx/reader.h"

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

bool onnx_lower_custom(OnnxNode *node)
{
    Job *job = node->job;
    OnnxSite *site = node->site;
    const ImportOptions *options = site->scope->reader->options;
    const CustomOperator *custom = NULL;
    for (int i = 0; i < options->custom_operators.count; i++)
        if (!strcmp(options->custom_operators.items[i].name, node->op))
            custom = &options->custom_operators.items[i];
    if (!custom)
        return false;
    NodeList operands = {0};
    for (int i = 0; i < node->input_count; i++)
        PUSH(job, operands, onnx_input(node, i));
    if (site->attributes.count)
        qsort(site->attributes.items, (size_t)site->attributes.count, sizeof(OnnxAttribute), compare_names);
    for (int i = 0; i < site->attributes.count; i++)
        PUSH(job, operands, build_const(node->graph, onnx_as_tensor(node, site->attributes.items[i].name)));
    Type *results = NEW_ARRAY(job, Type, node->output_count);
    for (int i = 0; i < node->output_count; i++)
        results[i] = result_type(node, site->stored->outputs[i]);
    Node *call = build_call(node->graph, operands.items, operands.count,
                            (Call){custom->symbol, custom->header, results, node->output_count});
    for (int i = 0; i < node->output_count; i++)
        onnx_set_output(node, i, build_result(node->graph, call, i));
    return true;
}
