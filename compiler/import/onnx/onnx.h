/* What the rest of the compiler uses of the ONNX reader, besides import_onnx(). */
#ifndef TENON_IMPORT_ONNX_ONNX_H
#define TENON_IMPORT_ONNX_ONNX_H

#include "ir/tensor.h"
#include "support/files.h"

/* A .pb file that holds one tensor, as ONNX's test data does. Refusals start with the path. */
Tensor *read_onnx_tensor(Job *job, const char *path, Bytes contents);

#endif
