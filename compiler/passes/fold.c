/* Computes what depends on constants alone. */
#include "passes/passes.h"

#include "ir/build.h"
#include "ir/interpret.h"

static Node *fold_node(Graph *graph, Node *node, void *unused)
{
    (void)unused;
    if (!node->is_constant || node->op == OP_CONST || node_is_map(node, FN_DEQUANTIZE) ||
        node_is_map(node, FN_QUANTIZE))
        return node;
    for (int k = 0; k < node->input_count; k++)
        if (node->inputs[k]->op != OP_CONST)
            return node;
    return build_const(graph, node_value(node));
}

static void fold_graph(Graph *graph, void *argument)
{
    graph_rewrite(graph, fold_node, argument);
}

void fold(Graph *graph, const PassOptions *options)
{
    (void)options;
    graph_visit_nested(graph, fold_graph, NULL);
}

void fold_keeping_quantizers(Graph *graph, const PassOptions *options)
{
    fold(graph, options);
}
