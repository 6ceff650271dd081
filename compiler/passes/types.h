/* The part of `propagate-types` that applies --dtype. */
#ifndef TENON_PASSES_TYPES_H
#define TENON_PASSES_TYPES_H

#include "ir/graph.h"

/* Converts the float tensors of a model, bodies and states included. Inputs and outputs keep their types. */
void convert_floats(Graph *graph, Element dtype);

#endif
