/* Proven bounds on integer and bool values, per index of the last axis. They hold for every input, in every
 * trip of a loop and every run of a model with state, and they take wrapping into account. */
#ifndef TENON_IR_INTERVALS_H
#define TENON_IR_INTERVALS_H

#include "ir/graph.h"

/* Fills node->intervals throughout the graph and its bodies. They are stale once the graph changes. */
void infer_intervals(Graph *graph);

/* Fills them for one new node, from its operands'. Not for a node with bodies, nor for its results. */
void infer_node_intervals(Node *node);

/* Before infer_intervals, and wherever nothing is known, these give the whole type.
 * For u64, a `high` of INT64_MAX means "unbounded". */
Interval node_interval(const Node *node);
Interval node_channel_interval(const Node *node, int64_t channel);

/* What an integer map gives in a channel before it wraps or, for FN_RESCALE, before it clamps.
 * All of i64 if that is unknown. */
Interval map_unlimited_interval(const Node *node, int64_t channel);

int interval_signed_bits(Interval interval);

#endif
