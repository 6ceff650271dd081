/* The rules for a Quantization. */
#ifndef TENON_IR_QUANTIZATION_H
#define TENON_IR_QUANTIZATION_H

#include "ir/tensor.h"

/* Either may be NULL. */
bool quantization_equal(const Quantization *a, const Quantization *b);

/* The shape of the scales along a valid axis. A block size of 0 means per channel. */
Shape quantization_shape(Shape shape, int axis, int64_t block_size);

/* Which scale and zero point serve the element at that position in memory. Positions may run on through
 * further tensors of the shape. */
int64_t quantization_index(const Quantization *quantization, Shape shape, int64_t position);

/* NULL if the type's quantization suits it and its scales are positive and finite; otherwise what is wrong.
 */
const char *quantization_fault(Job *job, Type type);

#endif
