/* Most instructions sum in 32 bits. A dot that needs more becomes a few that do not, each over some of the
 * input's channels, and only their results and the bias are added in 64 bits. */
#include "backend/lower/lower.h"
#include "ir/build.h"
#include "ir/interval_math.h"
#include "ir/intervals.h"
#include "ir/learned.h"
#include "ir/sums.h"
#include "support/numbers.h"

enum {
    MOST_PARTS = 32,
    CHANNEL_UNIT = 8, /* so that only the last part has a depth that fills no instruction */
};

typedef struct Splitting {
    const Machine *machine;
    Copies *copies;
} Splitting;

static Node *channels_of(Graph *graph, Node *x, int64_t first, int64_t count)
{
    Node *slice = count == shape_channels(x->type.shape) ? x : build_slice(graph, x, -1, first, count, 1);
    if (slice != x)
        infer_node_intervals(slice);
    return slice;
}

/* The dots over so many channels each; none if one of them could overflow. */
static NodeList build_parts(Graph *graph, const Node *dot, int64_t step)
{
    int64_t channels = shape_channels(dot->inputs[1]->type.shape);
    NodeList parts = {0};
    for (int64_t first = 0; first < channels; first += step) {
        int64_t count = min64(step, channels - first);
        Node *x = step < channels ? channels_of(graph, dot->inputs[0], first, count) : dot->inputs[0];
        Node *part =
            build_dot(graph, x, channels_of(graph, dot->inputs[1], first, count), NULL, dot->dot, I32);
        if (!interval_fits(sum_bounds(part).hull, I32))
            return (NodeList){0};
        PUSH(graph->job, parts, part);
    }
    return parts;
}

static Node *split_dot(Graph *graph, Node *dot, void *argument)
{
    const Splitting *splitting = argument;
    if (dot->op != OP_DOT || dot->type.element != I64 || dot->is_constant || !dot->inputs[1]->is_constant ||
        element_bits(dot->inputs[0]->type.element) > 16 || element_bits(dot->inputs[1]->type.element) > 8 ||
        !node_macs(dot) || !instruction_once_lowered(splitting->machine, dot)->is_scalar)
        return dot;
    /* The parts' results take RAM, which a machine without caches cannot spare. Compressed parts would each
     * need their own tables. */
    int most =
        splitting->machine->cache_bytes && dot->dot.groups == 1 && !dot->dot.compression ? MOST_PARTS : 1;
    int64_t channels = shape_channels(dot->inputs[1]->type.shape);
    NodeList parts = {0};
    for (int count = 1; count <= most && !parts.count; count *= 2)
        parts = build_parts(graph, dot, round_up(divide_up(channels, count), CHANNEL_UNIT));
    Node *total = parts.count ? dot_bias(dot) : NULL;
    for (int i = 0; i < parts.count; i++) {
        Node *wide = build_cast(graph, parts.items[i], I64);
        total = total ? build_binary(graph, FN_ADD, wide, total) : wide;
        PUSH(graph->job, *splitting->copies, (Copy){parts.items[i], dot});
    }
    return total ? total : dot;
}

static void split_in_graph(Graph *graph, void *splitting)
{
    graph_rewrite(graph, split_dot, splitting);
}

Copies split_wide_sums(Graph *graph, const Machine *machine)
{
    Copies copies = {0};
    if (machine->instructions && !graph_is_updatable(graph))
        graph_visit_nested(graph, split_in_graph, &(Splitting){machine, &copies});
    if (copies.count)
        infer_intervals(graph);
    return copies;
}
