#include "ir/learned.h"

bool graph_is_updatable(const Graph *graph)
{
    return graph->job->is_updatable;
}

void with_nothing_learned(Job *job, void (*work)(void *), void *argument)
{
    bool is_updatable = job->is_updatable;
    job->is_updatable = false;
    const char *refusal = attempt(job, work, argument);
    job->is_updatable = is_updatable;
    if (refusal)
        refuse(job, "%s", refusal);
}

bool node_is_learned(const Node *node)
{
    return node->is_constant && !node->is_literal && graph_is_updatable(node->graph);
}

Node *as_literal(Node *constant)
{
    constant->is_literal = true;
    return constant;
}

bool is_one_number(const Job *job, const Tensor *tensor)
{
    return job->is_updatable ? tensor_count(tensor) == 1 : tensor_is_uniform(tensor);
}

bool are_symmetric(const Node *weights, const Tensor *zero_points)
{
    Element element = weights->type.element;
    return (weights->is_constant || element_bits(element) > 8) && is_signed(element) && zero_points &&
           tensor_is_uniform(zero_points) && tensor_real(zero_points, 0) == 0;
}

bool has_learned_range(const Node *node)
{
    if (node_is_map(node, FN_QUANTIZE))
        return node_is_learned(node->inputs[1]);
    return node_is_map(node, FN_RESCALE) &&
           (node_is_learned(node->inputs[1]) || node_is_learned(node->inputs[2]) ||
            node_is_learned(node->inputs[3]));
}

static bool is_quantized_at_run_time(const Node *codes)
{
    while (codes->op == OP_VIEW)
        codes = codes->inputs[0];
    return node_is_map(codes, FN_QUANTIZE) && !has_learned_range(codes);
}

/* Signed words have none by their scheme, and nor have codes whose scale comes from the data. */
bool has_learned_zero(const Node *node)
{
    if (node->op != OP_DOT || is_float(node->type.element) || !graph_is_updatable(node->graph))
        return false;
    Element codes = node->inputs[0]->type.element;
    bool may_have_one =
        element_bits(codes) <= (is_signed(codes) ? 8 : 16) && !is_quantized_at_run_time(node->inputs[0]);
    return may_have_one || node->dot.input_zero || node->dot.has_zero;
}
