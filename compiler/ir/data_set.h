/* A data set is a tensor per model input, whose samples replace a leading 1 or add a leading axis. */
#ifndef TENON_IR_DATA_SET_H
#define TENON_IR_DATA_SET_H

#include "ir/graph.h"

/* Of one input's tensor. Refuses a shape that does not suit the input, and one with no samples. */
int64_t count_samples_of(Job *job, const Port *input, Shape samples);

/* Also refuses the wrong element type, and tensors that differ in their counts. */
int64_t count_samples(const Graph *graph, const Tensor *const *data_set);

/* The model's inputs for one sample. They share the data set's memory. */
const Tensor **take_sample(Job *job, const Graph *graph, const Tensor *const *data_set, int64_t index);

/* Interprets the samples in order, as one stream, and shows `observe` every value. */
typedef void Observer(const Node *node, const Tensor *value, void *argument);
void observe_samples(Graph *graph, const Tensor *const *data_set, Observer *observe, void *argument);

#endif
