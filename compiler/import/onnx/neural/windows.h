/* The attributes that ONNX's convolutions and pools share. Shapes here are ONNX's: [N, C, spatial...]. */
#ifndef TENON_IMPORT_ONNX_NEURAL_WINDOWS_H
#define TENON_IMPORT_ONNX_NEURAL_WINDOWS_H

#include "import/onnx/lowering.h"
#include "ops/pooling.h"

/* Moves axis 1 to the end, and back. A Conv's weights move like its data. */
Node *onnx_channels_last(OnnxNode *node, Node *x);
Node *onnx_channels_first(OnnxNode *node, Node *x);

/* The dimensions after the first two. Refuses if there are no first two. */
Shape onnx_spatial_shape(OnnxNode *node, Shape shape);

/* Refuses an operand of another shape or rank. `name` is the specification's. */
void onnx_expect_shape(OnnxNode *node, const char *name, const Node *x, Shape shape);
void onnx_expect_rank(OnnxNode *node, const char *name, const Node *x, int rank);

/* A list of dimensions. Refuses what no shape can hold. */
Shape onnx_dimensions(OnnxNode *node, OnnxInts list);

/* Reads strides, dilations and pads, for a window of that size. */
Geometry onnx_geometry(OnnxNode *node, Shape window);

/* These read every attribute of a Conv, and every one of a pool that decides its windows. */
Convolution onnx_convolution(OnnxNode *node, Shape weights);
Pool onnx_pool(OnnxNode *node);

/* The dimensions that windows give when they slide over `image`, which holds spatial dimensions only. */
Shape slid_dimensions(const Geometry *geometry, Shape image);

/* i32 [windows, taps]: the flat position in the image that each tap reads, or the image's size for padding.
 */
Tensor *window_positions(Job *job, const Geometry *geometry, Shape image);

/* [first, second, rest...] */
Shape shape_after_two(Job *job, int64_t first, int64_t second, Shape rest);

#endif
