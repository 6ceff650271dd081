/* Rearranges the lanes of vectors that are in variables. */
#ifndef TENON_BACKEND_PRINT_SHUFFLE_H
#define TENON_BACKEND_PRINT_SHUFFLE_H

#include "backend/code/function.h"

enum { MOST_LANES = 16 };

/* Lane i of the result is lane picks[i] of the vectors laid end to end, or anything if that is negative. */
Code *pick_lanes(CFunction *body, int lanes, const char *type, Code *const *vectors, int count,
                 const int *picks);

/* Replaces `count` rows, 3 or a power of two, by their elements in column order. */
void interleave_rows(CFunction *body, int lanes, const char *type, Code **rows, int count);

#endif
