/* The part of `propagate-types` that chooses the float types. */
#ifndef TENON_PASSES_TYPES_H
#define TENON_PASSES_TYPES_H

#include "ir/graph.h"

/* Converts the float tensors of a model, bodies and states included. Inputs and outputs keep their types.
 * With NO_ELEMENT, only the steps that a half type would harm change, to f32. */
void convert_floats(Graph *graph, Element dtype);

#endif
