/* Rewrites for the backend, in rare cases where a kernel alone would not give the interpreter's result.
 * They come after the passes, which would undo them. */
#ifndef TENON_PASSES_GUARDS_H
#define TENON_PASSES_GUARDS_H

#include "ir/graph.h"

/* The user's C may set bits that a narrow type lacks, in an input or in a kernel's result. Then a bool is
 * true, and an integer keeps its low bits, so the proven intervals hold. */
Rewriter confine_outside_values;

/* Kernels read zeros in place of padding, and zero times an infinite or NaN weight is NaN. Such a dot becomes
 * one for each region of its result, with only the taps that lie inside the input there. */
Rewriter split_borders;

/* A scatter adds each update to the stored row. Where that could drift, the rows get a wider type. */
Rewriter widen_long_scatters;

#endif
