/* From the outputs back: which rows of each tensor are wanted, and whether those are kept or computed. */
#include "ir/view.h"
#include "passes/pulse/stream.h"
#include "support/numbers.h"

enum {
    MOST_STRIPS = 3, /* of a node. Each is code, and the window's two ends take two. */
    /* What a ring costs, in the bytes that a Cortex-M4 could slide in that time. From counted instructions.
     */
    RING_COST = 256,
    SLOT_COST = 32,
};

/* The one operand from which the node follows for about the cost of a copy; else NULL. */
static const Node *cheap_source(const Node *node)
{
    static const Function cheap_functions[] = {FN_CAST, FN_DEQUANTIZE, FN_ADD, FN_SUB, FN_MUL};
    bool is_cheap = node->op == OP_VIEW || node->op == OP_PAD;
    for (int i = 0; i < COUNT_OF(cheap_functions); i++)
        is_cheap = is_cheap || node_is_map(node, cheap_functions[i]);
    for (int k = 1; k < node->input_count; k++)
        is_cheap = is_cheap && node->inputs[k]->is_constant;
    return is_cheap ? node->inputs[0] : NULL;
}

static int64_t bytes_per_run(const Streaming *stream, const Node *node)
{
    Drift drift = stream->tracks[node->id].drift;
    return drift.shift * row_bytes(node, drift);
}

/* As the samples behind overlapping frames are, and the codes behind their widened values. */
static bool is_better_kept_earlier(const Streaming *stream, const Node *node)
{
    enum { MOST_STEPS_BACK = 8 };
    if (node_is_reshape(node) || (node->op == OP_VIEW && node->inputs[0]->use_count > 1 &&
                                  bytes_per_run(stream, node->inputs[0]) == bytes_per_run(stream, node)))
        return true;
    const Node *source = cheap_source(node);
    for (int step = 0; source && step < MOST_STEPS_BACK; step++, source = cheap_source(source))
        if (bytes_per_run(stream, source) < bytes_per_run(stream, node))
            return true;
    return false;
}

/* The steady rows that are wanted, and not better computed in every run. */
static RowSet rows_to_keep(const Streaming *stream, const Node *node, const Track *track)
{
    Job *job = stream->job;
    RowSet rows = rows_within(job, track->wanted, track->drift.steady);
    if (node->op == OP_INPUT)
        return rows_united(
            job, rows,
            rows_in(job, (RowRange){track->drift.steady.end - track->drift.shift, track->drift.steady.end}));
    if (stream->options.saves_ram && track->wanted.count > 1 && !track->wanted.items[0].first)
        rows = rows_without(job, rows, track->wanted.items[0]);
    bool is_left_to_source = track->wanted.count < MOST_STRIPS && is_better_kept_earlier(stream, node);
    return is_left_to_source ? (RowSet){0} : rows;
}

/* Rows that slide are read where they lie. Those of a ring are copied out, which costs nothing more where
 * they must be joined with other rows anyway. Short rows, such as samples, go by whole pulses, and so more
 * are copied than are wanted. */
static int64_t choose_slot_rows(const Streaming *stream, const Node *node, const Track *track)
{
    int64_t bytes = row_bytes(node, track->drift);
    int64_t shift = track->drift.shift;
    RowSet read = rows_within(stream->job, track->ordered, track->kept);
    bool is_joined = read.count > 1 || !range_holds(track->kept, rows_hull(track->ordered));
    int64_t sliding = (range_count(track->kept) - shift) * bytes;
    int64_t by_rows = RING_COST + (track->reads + shift) * SLOT_COST + (is_joined ? 0 : track->reads * bytes);
    int64_t by_pulses = RING_COST + read.count * (RING_COST + shift * bytes) + track->reads * bytes +
                        track->reads / shift * SLOT_COST;
    if (read.count && by_pulses < min64(sliding, by_rows))
        return shift;
    return by_rows < sliding;
}

static void settle_node(const Streaming *stream, const Node *node)
{
    Job *job = stream->job;
    Track *track = &stream->tracks[node->id];
    if (track->drift.axis == NO_AXIS) {
        track->computed = rows_in(job, all_rows(node, track->drift));
        return;
    }
    RowSet rows = track->wanted;
    RowSet steady = rows_to_keep(stream, node, track);
    if (rows_count(steady) > track->drift.shift) {
        track->kept = rows_hull(steady);
        track->slot_rows = choose_slot_rows(stream, node, track);
        rows = rows_united(job, rows_without(job, rows, track->kept), rows_in(job, new_rows(track)));
    } else if (node->op == OP_INPUT) {
        rows = steady;
    }
    rows = rows_coarsened(job, rows, MOST_STRIPS);
    for (int i = 0; i < rows.count; i++)
        track->computed = rows_united(
            job, track->computed, rows_in(job, strip_with_operand(strip_of(stream, node, rows.items[i]))));
}

static void want_rows(const Streaming *stream, const Node *node, RowSet rows)
{
    Track *track = &stream->tracks[node->id];
    track->wanted = rows_united(stream->job, track->wanted, rows);
    track->ordered = rows_united(stream->job, track->ordered, rows);
    track->reads += rows_count(rows_within(stream->job, rows, track->drift.steady));
}

static void want_whole(const Streaming *stream, const Node *node)
{
    want_rows(stream, node, rows_in(stream->job, all_rows(node, stream->tracks[node->id].drift)));
}

bool maps_rows_alike(const Streaming *stream, const Node *node)
{
    const Track *track = &stream->tracks[node->id];
    bool is_alike = node->op == OP_MAP && node->use_count == 1 && track->reaches && !range_count(track->kept);
    for (int k = 1; k < node->input_count && is_alike; k++)
        is_alike = node->inputs[k]->is_constant && track->reaches[k].axis == NO_AXIS;
    return is_alike;
}

static void want_operands(const Streaming *stream, Strip strip)
{
    bool feeds_any_order =
        maps_rows_alike(stream, strip.node) && !stream->tracks[strip.node->id].ordered.count;
    for (int k = 0; k < strip.node->input_count; k++) {
        const Node *operand = strip.node->inputs[k];
        Track *track = &stream->tracks[operand->id];
        int axis = track->drift.axis;
        if (axis != NO_AXIS && (feeds_any_order || ignores_order(strip.node, axis)))
            track->wanted = rows_in(stream->job, all_rows(operand, track->drift));
        else if (axis != NO_AXIS && strip.reaches && strip.reaches[k].axis == axis)
            want_rows(stream, operand, strip_reads(strip, k));
        else
            want_whole(stream, operand);
    }
}

void find_wanted_rows(const Streaming *stream)
{
    const Graph *graph = stream->graph;
    for (int i = 0; i < graph->outputs.count; i++)
        want_whole(stream, graph->outputs.items[i].node);
    for (int i = 0; i < graph->states.count; i++)
        want_whole(stream, graph->states.items[i].next);
    for (int id = stream->nodes.count - 1; id >= 0; id--) {
        const Node *node = stream->nodes.items[id];
        settle_node(stream, node);
        RowSet computed = stream->tracks[id].computed;
        for (int i = 0; i < computed.count; i++)
            want_operands(stream, strip_of(stream, node, computed.items[i]));
    }
}
