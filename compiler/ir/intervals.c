#include "ir/intervals.h"

#include "support/numbers.h"

void infer_intervals(Graph *graph)
{
    for (int i = 0; i < graph->nodes.count; i++)
        graph->nodes.items[i]->interval_count = 0;
}

Interval node_interval(const Node *node)
{
    Interval hull = node_channel_interval(node, 0);
    for (int64_t channel = 1; channel < node->interval_count; channel++) {
        hull.low = min64(hull.low, node->intervals[channel].low);
        hull.high = max64(hull.high, node->intervals[channel].high);
    }
    return hull;
}

Interval node_channel_interval(const Node *node, int64_t channel)
{
    if (!node->interval_count)
        return (Interval){element_min(node->type.element), element_max(node->type.element)};
    return node->intervals[node->interval_count == 1 ? 0 : channel];
}

int interval_signed_bits(Interval interval)
{
    return 1 + bit_length((uint64_t)max64(max64(interval.high, ~interval.low), 0));
}
