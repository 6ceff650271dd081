/* Deletes integer channels that are constant or unread.
 *
 * Tensors that are computed from one another channel by channel form a region, which loses the same channels
 * throughout. Dots make its channels, and lose rows; dots read them, and lose columns. A constant channel's
 * share of a reader's sum moves into the reader's bias, or into a table if it differs at the borders. */
#include "ir/borders.h"
#include "ir/build.h"
#include "ir/interpret.h"
#include "ir/interval_math.h"
#include "ir/intervals.h"
#include "ir/view.h"
#include "passes/constants.h"
#include "passes/shares.h"
#include "passes/widths.h"

typedef struct Region Region;
struct Region {
    Region *merged_into;
    int64_t channels;
    bool is_fixed;       /* something makes or reads it that cannot lose channels */
    int unheard_readers; /* they have not yet said what they need */
    bool *keeps;         /* per channel */
    int64_t kept_count;
};

typedef struct Pruning {
    Job *job;
    Region *regions; /* by id */
    Node **sources;  /* by id, for a dot that reads a region: the tensor whose channels it reads */
} Pruning;

static Region *region_of(const Pruning *pruning, const Node *node)
{
    Region *region = &pruning->regions[node->id];
    for (; region->merged_into; region = region->merged_into)
        if (region->merged_into->merged_into)
            region->merged_into = region->merged_into->merged_into;
    return region;
}

static bool is_prunable_dot(const Node *node)
{
    return node->op == OP_DOT && is_integer(node->type.element) && dot_has_plain_constants(node);
}

static bool is_depthwise(const Node *dot)
{
    return dot->dot.groups > 1 && dot->dot.groups == shape_channels(dot->type.shape) &&
           shape_channels(dot->inputs[1]->type.shape) == 1;
}

static bool is_full_dot(const Node *node)
{
    return is_prunable_dot(node) && node->dot.groups == 1;
}

/* Whether each channel of the node depends on that channel of its operands alone. */
static bool works_by_channel(const Node *node)
{
    int last = node->type.shape.rank - 1;
    if (last < 0 || !shape_count(node->type.shape))
        return false;
    switch (node->op) {
    case OP_MAP:
    case OP_WINDOW: return true;
    case OP_VIEW: return view_channel_axis(node) == last;
    case OP_PAD: return !node->pad.before[last] && !node->pad.after[last];
    case OP_CONCAT: return node->concat_axis != last;
    case OP_REDUCE: return !(node->reduce.axes >> last);
    case OP_DOT: return is_prunable_dot(node) && is_depthwise(node);
    default: return false;
    }
}

static bool carries_channels(const Node *node, int k)
{
    bool is_first_only = node->op == OP_DOT || node->op == OP_PAD || node_is_map(node, FN_LOOKUP);
    return !(is_first_only && k) &&
           shape_channels(node->inputs[k]->type.shape) == shape_channels(node->type.shape);
}

/* A dot may read its region through a reshape that lays several pixels side by side. */
static Node *source_of(const Node *dot)
{
    Node *x = dot->inputs[0];
    bool flattens = node_is_reshape(x) && x->use_count == 1 && !x->is_constant && !works_by_channel(x) &&
                    shape_channels(x->type.shape) % shape_channels(x->inputs[0]->type.shape) == 0;
    return flattens ? x->inputs[0] : x;
}

static void join_regions(Region *a, Region *b)
{
    if (a == b)
        return;
    a->is_fixed = a->is_fixed || b->is_fixed;
    a->unheard_readers += b->unheard_readers;
    b->merged_into = a;
}

static void find_regions(const Pruning *pruning, const Graph *graph)
{
    bool *is_flatten = NEW_ARRAY(pruning->job, bool, graph->nodes.count);
    for (int id = 0; id < graph->nodes.count; id++) {
        Node *node = graph->nodes.items[id];
        pruning->regions[id].channels = shape_channels(node->type.shape);
        if (node->is_constant || !is_full_dot(node) || !shape_count(node->inputs[0]->type.shape))
            continue;
        pruning->sources[id] = source_of(node);
        is_flatten[node->inputs[0]->id] = pruning->sources[id] != node->inputs[0];
    }
    for (int id = 0; id < graph->nodes.count; id++) {
        const Node *node = graph->nodes.items[id];
        if (pruning->sources[id]) {
            region_of(pruning, pruning->sources[id])->unheard_readers++;
            continue;
        }
        bool by_channel = !node->is_constant && works_by_channel(node);
        pruning->regions[id].is_fixed = !by_channel;
        for (int k = 0; k < node->input_count && !is_flatten[id]; k++) {
            Region *operand = region_of(pruning, node->inputs[k]);
            if (by_channel && carries_channels(node, k) && !node->inputs[k]->is_constant)
                join_regions(operand, region_of(pruning, node));
            else
                operand->is_fixed = true;
        }
    }
    for (int i = 0; i < graph->outputs.count; i++)
        region_of(pruning, graph->outputs.items[i].node)->is_fixed = true;
    for (int i = 0; i < graph->states.count; i++)
        region_of(pruning, graph->states.items[i].next)->is_fixed = true;
}

static Interval column_values(const Pruning *pruning, const Node *dot, int64_t column)
{
    const Node *source = pruning->sources[dot->id];
    return interval_subtract(node_channel_interval(source, column % region_of(pruning, source)->channels),
                             interval_of(dot->dot.input_zero));
}

/* For shares.h: the constant columns, less those of the channels in `keeps`, which may be NULL. */
static const int64_t *constant_steps(const Pruning *pruning, const Node *dot, const bool *keeps)
{
    int64_t channels = region_of(pruning, pruning->sources[dot->id])->channels;
    int64_t depth = shape_channels(dot->inputs[1]->type.shape);
    int64_t *steps = NEW_ARRAY(pruning->job, int64_t, depth);
    for (int64_t column = 0; column < depth; column++) {
        Interval values = column_values(pruning, dot, column);
        steps[column] = interval_is_point(values) && !(keeps && keeps[column % channels]) ? values.low : 0;
    }
    return steps;
}

/* A reader needs a channel that varies under a weight that is not 0. It also needs a constant one whose share
 * differs at the borders, unless a table of such shares is small enough. */
static void hear_reader(const Pruning *pruning, const Node *dot)
{
    Region *region = region_of(pruning, pruning->sources[dot->id]);
    const Region *own = region_of(pruning, dot);
    const int64_t *steps = constant_steps(pruning, dot, NULL);
    region->is_fixed = region->is_fixed || !shares_have_room(dot, steps);
    if (region->is_fixed)
        return;
    region->keeps = region->keeps ? region->keeps : NEW_ARRAY(pruning->job, bool, region->channels);
    const Tensor *weights = node_value(dot->inputs[1]);
    const TapUse *uses = dot_tap_uses(dot);
    int64_t taps = geometry_tap_count(&dot->dot.geometry);
    int64_t depth = shape_channels(weights->type.shape);
    bool knows_rows = !own->is_fixed && !own->unheard_readers;
    bool affords_table = border_shares_pay(dot, steps);
    for (int64_t column = 0; column < depth; column++) {
        bool is_constant = interval_is_point(column_values(pruning, dot, column));
        if (is_constant && (!steps[column] || affords_table))
            continue;
        bool *keeps = &region->keeps[column % region->channels];
        for (int64_t i = 0; i < own->channels * taps && !*keeps; i++) {
            TapUse use = uses[i % taps];
            *keeps = (!knows_rows || own->keeps[i / taps]) && use != TAP_NEVER &&
                     (!is_constant || use == TAP_SOMETIMES) && tensor_integer(weights, i * depth + column);
        }
    }
    region->unheard_readers--;
}

/* Kernels are fastest on whole vectors, so a count that was a multiple of their size stays one. */
static int64_t group_size(int64_t channels)
{
    return channels >= 32 && channels % 16 == 0 ? 16 : channels >= 16 && channels % 4 == 0 ? 4 : 1;
}

static void settle_count(Region *region)
{

    int64_t count = 0;
    for (int64_t i = 0; i < region->channels; i++)
        count += region->keeps[i];

    region->kept_count = round_up(max64(count, 1), group_size(region->channels));
    for (int64_t i = 0; count < region->kept_count; i++) {
        count += !region->keeps[i];
        region->keeps[i] = true;
    }
}

/* The region, if it loses channels. */
static const Region *shrinking(const Pruning *pruning, const Node *node)
{
    const Region *region = region_of(pruning, node);
    return !region->is_fixed && region->keeps && region->kept_count < region->channels ? region : NULL;
}

/* Keeps some indices of an axis, which may hold the region's channels several times over. */
static Node *build_kept(Graph *graph, Node *constant, int axis, const Region *region)
{
    Shape shape = constant->type.shape;
    Tensor *indices =
        tensor_new(graph->job, I32, SHAPE(shape.dims[axis] / region->channels * region->kept_count));
    for (int64_t i = 0, kept = 0; i < shape.dims[axis]; i++)
        if (region->keeps[i % region->channels])
            tensor_set_integer(indices, kept++, i);
    return build_const(graph,
                       node_value(build_gather(graph, constant, build_const(graph, indices), axis, 0)));
}

static void set_channels(Node *node, int64_t count)
{
    node->type.shape.dims[node->type.shape.rank - 1] = count;
    const Quantization *quantization = node->type.quantization;
    if (quantization && quantization->scale->type.shape.rank)
        node->type.quantization = NULL;
}

/* Gives the table that must now be added to the dot, or NULL. */
static const Tensor *drop_columns(Graph *graph, Node *dot, const Pruning *pruning, const Region *region)
{
    const int64_t *steps = constant_steps(pruning, dot, region->keeps);
    const Tensor *bias = bias_with_shares(dot, steps);
    const Tensor *table = border_shares(dot, steps);
    Node *weights = build_kept(graph, dot->inputs[1], dot->inputs[1]->type.shape.rank - 1, region);
    Node **operands = NEW_ARRAY(graph->job, Node *, 3);
    operands[0] = dot->inputs[0];
    operands[1] = weights;
    operands[2] = build_const(graph, bias);
    dot->input_count = dot->input_count == 2 && tensor_is_zero(bias) ? 2 : 3;
    dot->inputs = operands;
    if (shape_channels(operands[0]->type.shape) != shape_channels(weights->type.shape)) { /* it flattens */
        set_channels(operands[0], shape_channels(weights->type.shape));
        operands[0]->view = view_dense(operands[0]->type.shape);
    }
    return table;
}

static void drop_own_channels(Graph *graph, Node *node, const Region *region)
{
    for (int k = 0; k < node->input_count; k++) {
        Node *operand = node->inputs[k];
        if (node->op == OP_DOT && k)
            node->inputs[k] = build_kept(graph, operand, 0, region);
        else if (operand->is_constant && carries_channels(node, k))
            node->inputs[k] = build_kept(graph, operand, operand->type.shape.rank - 1, region);
    }
    if (node->op == OP_DOT && node->dot.groups > 1)
        node->dot.groups = region->kept_count;
    if (node->op == OP_VIEW) {
        node->view.offset = node->view.offset / region->channels * region->kept_count;
        for (int axis = 0; axis < node->type.shape.rank - 1; axis++)
            node->view.strides[axis] = node->view.strides[axis] / region->channels * region->kept_count;
    }
    set_channels(node, region->kept_count);
}

/* Changes the node in place. Its intervals keep the old channels, which its readers still ask about. */
static Node *prune_node(Graph *graph, Node *node, void *argument)
{
    const Pruning *pruning = argument;
    const Node *source = pruning->sources[node->id];
    const Region *read = source ? shrinking(pruning, source) : NULL;
    const Region *own = shrinking(pruning, node);
    const Tensor *table = read ? drop_columns(graph, node, pruning, read) : NULL;
    if (own)
        drop_own_channels(graph, node, own);
    if (!table)
        return node;
    Node *shares = build_const(graph, table);
    shares = own ? build_kept(graph, shares, table->type.shape.rank - 1, own) : shares;
    return tensor_is_zero(shares->constant) ? node : build_binary(graph, FN_ADD, node, shares);
}

void prune_channels(Graph *graph)
{
    Job *job = graph->job;
    graph_sweep(graph);
    Pruning pruning = {job, NEW_ARRAY(job, Region, graph->nodes.count),
                       NEW_ARRAY(job, Node *, graph->nodes.count)};
    find_regions(&pruning, graph);
    bool shrinks = false;
    for (int id = graph->nodes.count - 1; id >= 0; id--) {
        const Node *source = pruning.sources[id];
        if (!source)
            continue;
        hear_reader(&pruning, graph->nodes.items[id]);
        Region *region = region_of(&pruning, source);
        if (!region->is_fixed && !region->unheard_readers) {
            settle_count(region);
            shrinks = shrinks || region->kept_count < region->channels;
        }
    }
    if (shrinks)
        graph_rewrite(graph, prune_node, &pruning);
}
