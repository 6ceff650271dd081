/* Samples of a model's inputs: a tensor per input, of its type but with one more leading axis. */
#ifndef TENON_IR_DATA_SET_H
#define TENON_IR_DATA_SET_H

#include "ir/graph.h"

int64_t count_samples(const Graph *graph, const Tensor *const *data_set);

/* A tensor per input. They share the data set's memory. */
const Tensor **take_sample(Job *job, const Graph *graph, const Tensor *const *data_set, int64_t index);

/* Runs the samples in order, as one stream, and shows `observe` every value. The graph is swept. */
typedef void Observer(const Node *node, const Tensor *value, void *argument);
void observe_samples(Graph *graph, const Tensor *const *data_set, Observer *observe, void *argument);

#endif
