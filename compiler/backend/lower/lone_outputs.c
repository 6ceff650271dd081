/* A convolution from a few channels to one fills no vector, across its outputs or along its depth. Each
 * channel is filtered alone instead, with the lanes along the row, and a map adds the channels up. */
#include "backend/lower/lower.h"
#include "ir/build.h"
#include "ir/view.h"
#include "passes/constants.h"

enum { LEAST_TAPS = 3, MOST_TAPS = 64 }; /* a longer window fills vectors along its depth */

static Node *filter_by_channel(Graph *graph, Node *node, void *argument)
{
    const Machine *machine = argument;
    if (node->op != OP_DOT || node->is_constant || node->type.element != F32 || node_any_open(node) ||
        !dot_has_plain_constants(node) || node->inputs[0]->type.element != F32 || node->dot.compression)
        return node;
    Dot dot = node->dot;
    Shape shape = node->type.shape;
    Shape kernel = node->inputs[1]->type.shape;
    int64_t channels = shape_channels(kernel);
    int64_t taps = geometry_tap_count(&dot.geometry);
    if (shape_channels(shape) != 1 || !loads_by_shuffles(machine, channels) || taps < LEAST_TAPS ||
        taps > MOST_TAPS || dot.geometry.axes[dot.geometry.rank - 1].stride != 1 ||
        shape.dims[shape.rank - 2] < machine->lanes)
        return node;
    View by_channel = view_dense(kernel);
    by_channel.strides[0] = 1;
    kernel.dims[0] = dot.groups = channels;
    kernel.dims[kernel.rank - 1] = 1;
    dot.is_by_channel = true;
    Node *weights = build_view(graph, node->inputs[1], kernel, by_channel);
    Node *filtered = build_dot(graph, node->inputs[0], weights, NULL, dot, F32);
    Node *sum = dot_bias(node);
    for (int64_t channel = 0; channel < channels; channel++) {
        Node *term = build_slice(graph, filtered, shape.rank - 1, channel, 1, 1);
        sum = sum ? build_binary(graph, FN_ADD, sum, term) : term;
    }
    return sum;
}

void split_lone_outputs(Graph *graph, void *machine)
{
    graph_rewrite(graph, filter_by_channel, machine);
}
