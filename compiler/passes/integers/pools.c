/* A max pool of codes goes ahead of the maps that keep their order, which then have fewer elements to do. */
#include "passes/integers/affine.h"

#include "ir/interpret.h"
#include "ir/intervals.h"
#include "passes/constants.h"

enum { LONGEST_CHAIN = 8 };

static bool is_ascending(const Tensor *table)
{
    for (int64_t i = 1; i < tensor_count(table); i++)
        if (tensor_integer(table, i) < tensor_integer(table, i - 1))
            return false;
    return true;
}

/* For a map whose operands have their intervals. */
static bool keeps_order(Node *node)
{
    Element element = node->type.element;
    Function function = node->map.function;
    if (function == FN_LOOKUP)
        return is_ascending(node_value(node->inputs[1]));
    if (function == FN_CAST)
        return node_is_widening(node);
    if (function == FN_RESCALE)
        return node_interval(node->inputs[1]).low >= 0 && element_bits(node->inputs[1]->type.element) <= 32;
    if (function != FN_ADD && (function != FN_MUL || node_interval(node->inputs[1]).low < 0))
        return false;
    for (int64_t channel = 0; channel < shape_channels(node->type.shape); channel++) {
        Interval exact = map_unlimited_interval(node, channel);
        if (exact.low < element_min(element) || exact.high > element_max(element))
            return false;
    }
    return true;
}

/* Whether the node is a map of its first operand and of constants that are the same throughout a window. */
static bool is_link(const Node *node)
{
    Shape shape = node->type.shape;
    if (node->op != OP_MAP || node->use_count != 1 || !is_integer(node->type.element) ||
        element_bits(node->type.element) > 31 + is_signed(node->type.element) ||
        !shape_equal(node->inputs[0]->type.shape, shape))
        return false;
    for (int k = 1; k < node->input_count; k++)
        if (!node->inputs[k]->is_constant ||
            !(node_is_map(node, FN_LOOKUP) || varies_only_along(node->inputs[k], shape, shape.rank - 1)))
            return false;
    return true;
}

static bool has_no_empty_window(const Geometry *geometry)
{
    for (int i = 0; i < geometry->rank; i++) {
        Slide slide = geometry->axes[i];
        int64_t most = slide.dilation == 1 ? slide.size - 1 : 0;
        if (slide.before > most || slide.after > most)
            return false;
    }
    return true;
}

static Node *pool_ahead(Graph *graph, Node *pool, Node *const *chain, int length)
{
    for (int i = length - 1; i >= 0; i--) {
        for (int k = 1; k < chain[i]->input_count; k++)
            infer_node_intervals(chain[i]->inputs[k]);
        infer_node_intervals(chain[i]);
        if (!keeps_order(chain[i]))
            return pool;
    }
    Node *result = build_window(graph, chain[length - 1]->inputs[0], pool->window.reduction,
                                pool->window.geometry, NO_ELEMENT);
    for (int i = length - 1; i >= 0; i--) {
        Node *operands[MAX_OPERANDS] = {result};
        for (int k = 1; k < chain[i]->input_count; k++)
            operands[k] = chain[i]->inputs[k];
        result = build_like(graph, chain[i], operands);
    }
    result->type.quantization = pool->type.quantization;
    return result;
}

Node *pool_early(Graph *graph, Node *node, void *unused)
{
    (void)unused;
    if (node->op != OP_WINDOW || node->window.reduction == REDUCE_SUM ||
        !has_no_empty_window(&node->window.geometry) ||
        shape_count(node->type.shape) >= shape_count(node->inputs[0]->type.shape))
        return node;
    Node *chain[LONGEST_CHAIN];
    Node *link = node->inputs[0];
    for (int length = 1; length <= LONGEST_CHAIN && is_link(link); length++) {
        chain[length - 1] = link;
        link = link->inputs[0];
        if (is_integer(link->type.element) && element_size(link->type.element) == 1)
            return pool_ahead(graph, node, chain, length);
    }
    return node;
}
