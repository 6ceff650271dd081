/* Resampling along any axes, with ONNX's modes, which cover those of PyTorch and TensorFlow. */
#ifndef TENON_OPS_RESIZE_H
#define TENON_OPS_RESIZE_H

#include "ir/build.h"

typedef enum Interpolation { INTERPOLATE_NEAREST, INTERPOLATE_LINEAR, INTERPOLATE_CUBIC } Interpolation;

/* Where output i lies in the input. */
typedef enum Coordinates {
    COORDINATES_HALF_PIXEL,           /* (i + 0.5) / scale - 0.5 */
    COORDINATES_HALF_PIXEL_SYMMETRIC, /* the same, centred when the output's size was rounded */
    COORDINATES_PYTORCH_HALF_PIXEL,   /* the same, but 0 if there is one output */
    COORDINATES_ALIGN_CORNERS,        /* i * (input - 1) / (output - 1) */
    COORDINATES_ASYMMETRIC,           /* i / scale */
    COORDINATES_PIXEL_CENTER,         /* (i + 0.5) / scale: TensorFlow's half pixel for nearest */
    COORDINATES_CROP,                 /* aligned corners, within the region */
} Coordinates;

typedef struct ResizeAxis {
    double scale;      /* 0: output / input */
    double start, end; /* the region of COORDINATES_CROP; 0 and 1 are the input's ends */
} ResizeAxis;

typedef struct Resize {
    Interpolation interpolation;
    Coordinates coordinates;
    Rounding nearest;            /* of a position to an index; ROUND_HALF_TOWARD_ZERO prefers the lower */
    bool ceiling_when_shrinking; /* overrides that along an axis that shrinks */
    double cubic_coefficient;    /* usually -0.75 */
    bool exclude_outside;        /* taps outside the input weigh nothing, instead of reading its edge */
    bool antialias;              /* widen the filter when shrinking */
    double outside_value;        /* of COORDINATES_CROP */
    ResizeAxis axes[MAX_RANK];
} Resize;

/* `shape` is the result's. Nearest takes any type; the others take floats. */
Node *op_resize(Graph *graph, Node *x, Shape shape, const Resize *resize);

#endif
