/* From the inputs on: along which axis each tensor moves with time, how fast, and which rows do. */
#include "ir/interpret.h"
#include "ir/learned.h"
#include "ir/periods.h"
#include "passes/pulse/stream.h"
#include "support/numbers.h"

static const Drift no_drift = {.axis = NO_AXIS};

/* The rows of a node that read only steady rows of that operand. They move by shift / divisor. */
typedef struct Motion {
    int64_t shift, divisor;
    RowRange steady;
} Motion;

static bool follows_operand(const Streaming *stream, const Node *node, const Reach *reaches, int operand)
{
    int axis = stream->tracks[node->inputs[operand]->id].drift.axis;
    return axis != NO_AXIS && reaches[operand].axis == axis;
}

static Motion motion_from(Drift source, Reach reach, int64_t rows)
{
    int64_t common = common_divisor(source.shift * reach.unit, reach.stride);
    return (Motion){source.shift * reach.unit / common, reach.stride / common,
                    range_overlap(rows_confined_to(reach, source.steady), (RowRange){0, rows})};
}

/* The longest part of the steady rows in which a constant repeats, as the divisors of a padded pool do. */
static RowRange where_constant_repeats(Node *constant, int axis, Motion motion)
{
    RowRange longest = {0};
    if (node_is_learned(constant))
        return longest;
    const Tensor *values = node_value(constant);
    int64_t first = motion.steady.first;
    for (int64_t row = first; row + motion.shift < motion.steady.end; row++) {
        if (!tensor_rows_equal(values, axis, row, row + motion.shift))
            first = row + 1;
        else if (row + 1 + motion.shift - first > range_count(longest))
            longest = (RowRange){first, row + 1 + motion.shift};
    }
    return longest;
}

/* Each row comes from one part of a concat along time, and otherwise from all the operands. */
static Motion motion_along(const Streaming *stream, const Node *node, int axis, const Reach *reaches)
{
    bool is_join = node->op == OP_CONCAT && node->concat_axis == axis;
    Motion motion = {0};
    for (int k = 0; k < node->input_count; k++) {
        if (!follows_operand(stream, node, reaches, k)) {
            if (!is_join && !node->inputs[k]->is_constant)
                return (Motion){0};
            continue;
        }
        Motion own =
            motion_from(stream->tracks[node->inputs[k]->id].drift, reaches[k], node->type.shape.dims[axis]);
        if (!motion.shift || (is_join && range_count(own.steady) > range_count(motion.steady)))
            motion = own;
        else if (!is_join)
            motion.steady =
                own.shift == motion.shift ? range_overlap(motion.steady, own.steady) : (RowRange){0};
    }
    for (int k = 0; k < node->input_count && motion.shift && !is_join; k++)
        if (node->inputs[k]->is_constant && reaches[k].axis != NO_AXIS)
            motion.steady = where_constant_repeats(node->inputs[k], reaches[k].axis, motion);
    return motion;
}

static bool reads_a_drift(const Streaming *stream, const Node *node)
{
    for (int k = 0; k < node->input_count; k++)
        if (stream->tracks[node->inputs[k]->id].drift.axis != NO_AXIS)
            return true;
    return false;
}

/* Gives how many times as long the pulses must be for the node to keep rows; 1 if that is no help. */
static int64_t try_axis(const Streaming *stream, const Node *node, int axis, const Reach *reaches)
{
    Motion motion = motion_along(stream, node, axis, reaches);
    if (range_count(motion.steady) <= motion.shift)
        return 1;
    if (motion.divisor == 1)
        stream->tracks[node->id] = (Track){.drift = {axis, motion.shift, motion.steady}, .reaches = reaches};
    return motion.divisor;
}

/* A view that runs whole may still read only some rows, as one of the last frame does. */
static int64_t follow_view(const Streaming *stream, const Node *view)
{
    enum {
        LEAST_STRIDED_ROWS = 4
    }; /* fewer are picks that happen to be evenly spaced, and refuse no pulse */
    int axis;
    Reach *reaches = view_reaches(view, stream->tracks[view->inputs[0]->id].drift.axis, &axis);
    int64_t factor = axis == NO_AXIS ? 1 : try_axis(stream, view, axis, reaches);
    Track *track = &stream->tracks[view->id];
    if (axis != NO_AXIS && track->drift.axis == NO_AXIS)
        reaches->last += (view->type.shape.dims[axis] - 1) * reaches->stride;
    track->reaches = reaches;
    return factor > 1 && view->type.shape.dims[axis] < LEAST_STRIDED_ROWS ? 1 : factor;
}

static int64_t follow_node(const Streaming *stream, const Node *node)
{
    if (node->op == OP_VIEW)
        return follow_view(stream, node);
    int64_t factor = 1;
    for (int axis = 0; axis < node->type.shape.rank && !stream->tracks[node->id].reaches; axis++) {
        const Reach *reaches = node_reaches(node, axis);
        factor = reaches ? max64(factor, try_axis(stream, node, axis, reaches)) : factor;
    }
    return factor;
}

Misfit find_drifts(Streaming *stream)
{
    for (int id = 0; id < stream->nodes.count; id++)
        stream->tracks[id] = (Track){.drift = no_drift};
    for (int i = 0; i < stream->pulse->inputs.count; i++) {
        PulsedInput input = stream->pulse->inputs.items[i];
        stream->tracks[stream->graph->inputs.items[input.port].node->id].drift =
            (Drift){input.axis, input.frames, {0, input.window}};
    }
    Misfit first = {0};
    for (int id = 0; id < stream->nodes.count && !stream->options.runs_whole; id++) {
        const Node *node = stream->nodes.items[id];
        if (!reads_a_drift(stream, node) || node_any_open(node) || !shape_count(node->type.shape))
            continue;
        int64_t factor = follow_node(stream, node);
        if (factor > 1 && !first.node)
            first = (Misfit){node, factor};
    }
    return first;
}
