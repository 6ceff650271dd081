/* An integer output that joins unlike things, such as boxes and scores, has a scale for each. */
#ifndef TENON_QUANTIZE_PARTS_H
#define TENON_QUANTIZE_PARTS_H

#include "quantize/plan.h"

/* Marks the sites too, if there are parts. */
Parts find_parts(const Plan *plan, Node *output);

/* Once the parts have their grids. */
const Quantization *quantization_of_parts(Job *job, Parts parts, Shape shape);

#endif
