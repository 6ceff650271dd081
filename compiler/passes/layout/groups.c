/* Widens a convolution's small groups, so that their outputs fill a vector. */
#include "passes/passes.h"

#include "ir/build.h"
#include "ir/interpret.h"
#include "passes/constants.h"
#include "passes/layout/dots.h"

enum { USUAL_LANES = 8 };

typedef struct Joining {
    int lanes;
    bool may_leave_gaps; /* a plain zero between float weights would let one group's NaN reach the others */
} Joining;

static Node *join_groups_of(Graph *graph, Node *node, void *argument)
{
    const Joining *joining = argument;
    if (node->op != OP_DOT || node->dot.has_gaps || node->dot.compression || !dot_has_plain_constants(node))
        return node;
    Dot dot = node->dot;
    dot.has_gaps = is_float(node->type.element);
    if (dot.has_gaps && (!joining->may_leave_gaps || node->is_constant || node->type.element == F64))
        return node;
    Shape kernel = node->inputs[1]->type.shape;
    int64_t inputs = shape_channels(kernel);
    int64_t outputs = kernel.dims[0] / dot.groups;
    int64_t joined = joining->lanes / outputs;
    while (joined > 1 && dot.groups % joined)
        joined--;
    if (joined <= 1 || inputs == 1 || type_bytes(node->inputs[1]->type) > MAX_FOLDED_BYTES / joined)
        return node;
    int64_t rows_per_group = shape_count(kernel) / inputs / dot.groups;
    const Tensor *narrow = node_value(node->inputs[1]);
    kernel.dims[kernel.rank - 1] *= joined;
    Tensor *wide = tensor_new(graph->job, narrow->type.element, kernel);
    for (int64_t at = 0; dot.has_gaps && at < tensor_count(wide); at++)
        tensor_set(wide, at, (Scalar){.real = -0.0});
    for (int64_t at = 0; at < tensor_count(narrow); at++) {
        Scalar weight = tensor_get(narrow, at);
        int64_t row = at / inputs;
        tensor_set(wide, (row * joined + row / rows_per_group % joined) * inputs + at % inputs,
                   dot.has_gaps && weight.real == 0 ? (Scalar){0} : weight);
    }
    dot.groups /= joined;
    return build_dot(graph, node->inputs[0], build_const(graph, wide), dot_bias(node), dot,
                     node->type.element);
}

void join_small_groups(Graph *graph, int lanes)
{
    graph_rewrite(graph, join_groups_of, &(Joining){lanes, true});
}

void join_groups(Graph *graph, const PassOptions *options)
{
    (void)options;
    graph_rewrite(graph, join_groups_of, &(Joining){USUAL_LANES, false});
}
