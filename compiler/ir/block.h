/* Between a Tensor with its Quantization and the runtime's one-block form of it (tenon_qtensor.h). */
#ifndef TENON_IR_BLOCK_H
#define TENON_IR_BLOCK_H

#include "ir/tensor.h"
#include "support/files.h"

/* Whether it is quantized, has at most 16 bits, and its scales are positive, finite and rightly shaped. */
bool tensor_fits_block(const Tensor *tensor);

/* The tensor must fit. */
Bytes tensor_to_block(Job *job, const Tensor *tensor);

/* Refuses anything but one whole, valid block. The caller adds the place. */
Tensor *tensor_from_block(Job *job, Bytes bytes);

#endif
