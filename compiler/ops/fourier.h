/* The discrete Fourier transform. */
#ifndef TENON_OPS_FOURIER_H
#define TENON_OPS_FOURIER_H

#include "ir/build.h"

typedef struct Fourier {
    int64_t length; /* positive; the signal is cut or padded with zeros to it */
    bool inverse;   /* which also divides by the length */
    bool one_sided; /* the spectrum has only its first length / 2 + 1 bins, and an inverse is real */
} Fourier;

/* x is [n..., samples, 1] if real and [n..., samples, 2] if complex. So is the result. */
Node *op_fourier(Graph *graph, Node *x, Fourier fourier);

#endif
