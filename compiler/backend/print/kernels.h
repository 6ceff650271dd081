/* The writers of each kind of kernel. Each starts outside all of its nest's loops. */
#ifndef TENON_BACKEND_PRINT_KERNELS_H
#define TENON_BACKEND_PRINT_KERNELS_H

#include "backend/print/formula.h"

void print_map(Loops *loops);
void print_copy(Loops *loops);
void print_transpose(Loops *loops);
void print_slab(Loops *loops); /* of a border */
void print_tiles(Loops *loops);
void print_winograd(Loops *loops);
void print_reduce(Loops *loops);
void print_gather(Loops *loops);
void print_block_rows(Loops *loops);
void print_scatter(Loops *loops);
void print_sort(Loops *loops);
void print_trees(Loops *loops);

/* indexing.c: the row that a gather's index names, clamped into range. */
Code *print_gathered_row(Loops *loops);

/* long_sums.c: a float sum drifts once it is much larger than its terms. So after each block of terms, a long
 * sum carries what it holds into a second variable, and keeps only what that addition rounded away. */
typedef struct LongSums {
    Loops *loops;
    int lanes;
    CodeList sums; /* none if the kernel's sums are not long */
    Code *carried, *trips;
} LongSums;

LongSums begin_long_sums(Loops *loops, CodeList sums, int lanes);
void carry_long_sums(
    const LongSums *all); /* once in the kernel's carry_period of the times that this is reached */
Code *long_sum_value(const LongSums *all, int index, Code *variable);
void end_long_sums(const LongSums *all); /* each variable holds its whole sum again */

/* unpacking.c: unpacks that portion of the kernel's compressed weights. */
void print_portion(Loops *loops, Code *number);

#endif
