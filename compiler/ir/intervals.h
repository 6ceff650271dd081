/* Proven bounds on integer and bool values, per index of the last axis. */
#ifndef TENON_IR_INTERVALS_H
#define TENON_IR_INTERVALS_H

#include "ir/graph.h"

/* Fills node->intervals throughout the graph and its bodies. They are stale once the graph changes. */
void infer_intervals(Graph *graph);

/* Before infer_intervals, and wherever nothing is known, these give the whole type.
 * For u64, a `high` of INT64_MAX means "unbounded". */
Interval node_interval(const Node *node);
Interval node_channel_interval(const Node *node, int64_t channel);

int interval_signed_bits(Interval interval);

#endif
