/* The discrete Fourier transform, in n log n steps for any length. */
#ifndef TENON_OPS_FOURIER_H
#define TENON_OPS_FOURIER_H

#include "ops/butterflies.h"

typedef struct Fourier {
    int64_t length; /* positive; the signal is cut or padded with zeros to it */
    bool inverse;   /* which also divides by the length */
    bool one_sided; /* the spectrum has only its first length / 2 + 1 bins, and an inverse is real */
} Fourier;

/* Of floats. x is [n..., samples, 1] if real and [n..., samples, 2] if complex. So is the result. */
Node *op_fourier(Graph *graph, Node *x, Fourier fourier);

/* One-sided transforms along the last axis, in f32 or f64. They also take i16 and i32, if half the length has
 * butterflies; both then divide by the length. */
Complex op_real_fourier(Graph *graph, Node *x, int64_t length);
Node *op_inverse_real_fourier(Graph *graph, Complex bins, int64_t length);

/* From and to a last axis in which real and imaginary parts take turns. */
Complex op_from_pairs(Graph *graph, Node *x);
Node *op_to_pairs(Graph *graph, Complex x);

#endif
