/* Tenon runtime: for layers that run by bands of rows. It follows the target's header. */
#ifndef TENON_BANDS_H
#define TENON_BANDS_H

#include "tenon_scalar.h"

#if defined(__GNUC__) && defined(TN_VECTOR_BYTES)
typedef uint32_t tn_piece __attribute__((vector_size(TN_VECTOR_BYTES), aligned(1), may_alias));
#elif defined(__GNUC__)
typedef uint32_t tn_piece __attribute__((aligned(1), may_alias));
#else
typedef unsigned char tn_piece;
#endif

TN_INLINE void tn_move_two_pieces(unsigned char *to, const unsigned char *from)
{
    const tn_piece first = ((const tn_piece *)(const void *)from)[0];
    const tn_piece second = ((const tn_piece *)(const void *)from)[1];
    ((tn_piece *)(void *)to)[0] = first;
    ((tn_piece *)(void *)to)[1] = second;
}

/* Moves the rows that are still wanted to the other end of their window. The barriers keep the loops from
 * becoming calls to memmove, which a board may lack, or have only byte by byte. */
TN_KERNEL void tn_slide(void *window, tn_index to, tn_index from, tn_index size)
{
    const tn_index step = 2 * (tn_index)sizeof(tn_piece);
    unsigned char *target = (unsigned char *)window + to;
    const unsigned char *source = (unsigned char *)window + from;
    if (to < from) {
        for (; size >= step; size -= step, target += step, source += step) {
            tn_move_two_pieces(target, source);
            TN_BARRIER();
        }
        while (size--) {
            *target++ = *source++;
            TN_BARRIER();
        }
        return;
    }
    for (; size >= step; size -= step) {
        tn_move_two_pieces(target + size - step, source + size - step);
        TN_BARRIER();
    }
    while (size--) {
        target[size] = source[size];
        TN_BARRIER();
    }
}

#endif
