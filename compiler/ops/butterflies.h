/* The stages of a fast Fourier transform, as maps. Floats are not scaled. i16 and i32 are fractions, which
 * each stage divides by its radix, and they round as in TensorFlow Lite Micro. */
#ifndef TENON_OPS_BUTTERFLIES_H
#define TENON_OPS_BUTTERFLIES_H

#include "ir/build.h"

typedef struct Complex {
    Node *real, *imaginary;
} Complex;

/* Whether op_butterflies() takes that length: its prime factors are at most 7, or 5 for integers. */
bool has_butterflies(Element element, int64_t length);

/* The transform along the last axis. */
Complex op_butterflies(Graph *graph, Complex x, bool inverse);

/* A real signal can be transformed as a complex one of half the length. These go from that transform to the
 * real signal's, which has one bin more, and back. */
Complex op_unpack_bins(Graph *graph, Complex packed);
Complex op_pack_bins(Graph *graph, Complex bins);

/* Of floats. */
Complex op_complex_product(Graph *graph, Complex a, Complex b);

#endif
