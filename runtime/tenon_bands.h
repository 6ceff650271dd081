/* Tenon runtime: for layers that run by bands of rows, and states that slide. It follows the target's header.
 */
#ifndef TENON_BANDS_H
#define TENON_BANDS_H

#include "tenon_scalar.h"

#if defined(TN_HAS_GNU_C)
typedef uint32_t tn_piece __attribute__((aligned(1), may_alias));
#else
typedef unsigned char tn_piece;
#endif

/* A block is read whole before any of it is written, so its two places may overlap. */
#if defined(TN_LANES)
enum { TN_BLOCK_BYTES = 2 * TN_VECTOR_BYTES };

TN_INLINE void tn_move_block(unsigned char *to, const unsigned char *from)
{
    const tn_ints first = tn_load_bytes(from, TN_VECTOR_BYTES);
    const tn_ints second = tn_load_bytes(from + TN_VECTOR_BYTES, TN_VECTOR_BYTES);
    tn_store_bytes(to, first, 0, TN_VECTOR_BYTES);
    tn_store_bytes(to + TN_VECTOR_BYTES, second, 0, TN_VECTOR_BYTES);
}
#else
enum { TN_BLOCK_BYTES = 2 * sizeof(tn_piece) };

TN_INLINE void tn_move_block(unsigned char *to, const unsigned char *from)
{
    const tn_piece first = ((const tn_piece *)(const void *)from)[0];
    const tn_piece second = ((const tn_piece *)(const void *)from)[1];
    ((tn_piece *)(void *)to)[0] = first;
    ((tn_piece *)(void *)to)[1] = second;
}
#endif

/* Moves bytes within one buffer, as memmove does: by blocks, then by pieces if blocks are long, then singly.
 * The barriers keep the loops from becoming calls to memmove, which a board may lack, or have only byte by
 * byte. */
TN_KERNEL void tn_slide(void *window, tn_index to, tn_index from, tn_index size)
{
    const tn_index block = TN_BLOCK_BYTES;
    const tn_index piece = (tn_index)sizeof(tn_piece);
    unsigned char *target = (unsigned char *)window + to;
    const unsigned char *source = (unsigned char *)window + from;
    if (to < from) {
        for (; size >= block; size -= block, target += block, source += block) {
            tn_move_block(target, source);
            TN_BARRIER();
        }
        for (; block > 2 * piece && size >= piece; size -= piece, target += piece, source += piece) {
            *(tn_piece *)(void *)target = *(const tn_piece *)(const void *)source;
            TN_BARRIER();
        }
        for (tn_index at = 0; at < size; at++) {
            target[at] = source[at];
            TN_BARRIER();
        }
        return;
    }
    for (; size >= block; size -= block) {
        tn_move_block(target + size - block, source + size - block);
        TN_BARRIER();
    }
    for (; block > 2 * piece && size >= piece; size -= piece) {
        *(tn_piece *)(void *)(target + size - piece) =
            *(const tn_piece *)(const void *)(source + size - piece);
        TN_BARRIER();
    }
    for (; size > 0; size--) {
        target[size - 1] = source[size - 1];
        TN_BARRIER();
    }
}

/* The `piece` bytes of such a move that come after those already `moved`. A move upward starts at its end. */
TN_INLINE void tn_slide_piece(void *window, tn_index to, tn_index from, tn_index size, tn_index moved,
                              tn_index piece)
{
    const tn_index at = to < from ? moved : size - moved - piece;
    tn_slide(window, to + at, from + at, piece);
}

#endif
