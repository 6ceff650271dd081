/* Vectors rearranged in registers. */
#ifndef TENON_EMIT_SHUFFLE_H
#define TENON_EMIT_SHUFFLE_H

#include "emit/kernel.h"

enum { MOST_LANES = 16 };

/* A vector whose lane i is element picks[i] of the `count` vectors laid end to end; any if that is negative.
 */
const char *pick_lanes(Kernel *kernel, const char *type, const char *const *vectors, int count,
                       const int *picks);

/* Takes `count` rows, a power of two up to the lanes or fewer than five, and leaves the same elements in
 * column order. */
void interleave_rows(Kernel *kernel, const char *type, const char **rows, int count);

#endif
