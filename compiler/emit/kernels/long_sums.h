/* A float sum drifts once it is much larger than its terms. So after each block of terms, a long sum carries
 * what it holds into a second variable, and keeps only what that addition rounded away. */
#ifndef TENON_EMIT_KERNELS_LONG_SUMS_H
#define TENON_EMIT_KERNELS_LONG_SUMS_H

#include "emit/kernel.h"

/* Terms in a block. Equal terms, the worst case, lose about 1e-8 of the sum for each. A running sum is often
 * a phase, which needs every digit, and a dot has no time to spare. */
enum { RUNNING_SUM_BLOCK = 8, SUM_BLOCK = 32, DOT_BLOCK = 256 };

typedef struct LongSums {
    Kernel *kernel;
    int lanes;
    StringList sums;     /* the variables; none if they need no carrying */
    const char *carried; /* an array, with an element for each */
} LongSums;

/* Whether a sum of that type and length is carried. Others cost nothing more. */
bool is_long_sum(Element element, int64_t terms, int block);

/* Before the loops over the terms. */
LongSums begin_long_sums(Kernel *kernel, StringList sums, int lanes);

/* Carries on every so many times that this place is reached. */
void carry_long_sums(const LongSums *all, int64_t period);

/* The value of sum `index` so far, which is in `variable` unless it is long. */
const char *long_sum_value(const LongSums *all, int index, const char *variable);

/* After the loops: each variable holds its whole sum again. */
void end_long_sums(const LongSums *all);

#endif
