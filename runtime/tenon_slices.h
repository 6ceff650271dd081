/* Tenon runtime: for a run in slices. */
#ifndef TENON_SLICES_H
#define TENON_SLICES_H

#include "tenon_scalar.h"

/* Where a run stands, between two slices. */
typedef struct tn_progress {
    int32_t entry; /* from 1; 0 if no run is under way */
    int32_t point; /* at which it goes on; 0 is its start */
} tn_progress;

/* Adds a piece to the work that the slice has `done`, and tells whether that passes the limit. No piece
 * counts for more than a slice, so the first always fits, nor for nothing, so every slice ends. */
TN_INLINE int tn_fills_slice(int32_t *done, int64_t work, int32_t limit)
{
    const int64_t counted = work < 16 ? 16 : work;
    *done += counted < limit ? (int32_t)counted : limit;
    return *done > limit;
}

/* One of the sums that wait for their next piece. It does not build if the type is larger than its room. */
#define TN_KEPT(type, kept, index, room) \
    (*(type *)(void *)((kept) + (index) * sizeof(char[sizeof(type) <= (room) ? (room) : -1])))

#endif
