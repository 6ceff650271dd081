/* Integers of any width, end to end in a list of bytes: element i starts at bit i * width, and the low bits
 * come first. */
#ifndef TENON_IMPORT_LANGUAGE_PACKING_H
#define TENON_IMPORT_LANGUAGE_PACKING_H

#include "ir/tensor.h"

Tensor *pack_bits(Job *job, const Tensor *tensor);

/* Refuses unless there are just enough bytes for the type. */
Tensor *unpack_bits(Job *job, const Tensor *bytes, Type type);

#endif
