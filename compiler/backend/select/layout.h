/* How a kernel wants its constant weights stored, as data. Nothing is packed until the constants are printed.
 *
 * The order is: matrix, block of channels, then the block's head, its weights and its tail. The weights go by
 * load, then vector, then as the instruction takes them. */
#ifndef TENON_BACKEND_SELECT_LAYOUT_H
#define TENON_BACKEND_SELECT_LAYOUT_H

#include "backend/plan/entry.h"
#include "support/text.h"

#define NO_WEIGHT INT64_MIN

/* What is done to the tensor first. The tables then index the result. Block weights are IN_STRIPS, as strip.h
 * says, and have no tables: their `slots` are bytes. */
typedef enum Transform { AS_GIVEN, WINOGRAD_2, WINOGRAD_4, CHANNEL_SHARES, IN_STRIPS } Transform;

/* Where a float weight of -0 is no term at all; see Dot. */
typedef enum Gaps { NO_GAPS, GAPS_IN_TENSOR, GAPS_IN_TABLES } Gaps;

/* All of one type, so that two layouts can be compared as bytes. */
typedef struct LayoutForm {
    int64_t transform, inputs; /* of the 3x3 convolution that is transformed */
    int64_t block_format;      /* its index, for strips */
    int64_t gaps;
    int64_t
        compression; /* if not 0, the constant is the codes of these weights, and each matrix is a portion */
    int64_t element; /* of a weight, or of the byte that several share */
    int64_t per_element, low,
        step;      /* low-bit weights of that many steps share it: each is low + step * its bits */
    int64_t raise; /* if not 0, those bits are two's complement, and the sums are shifted up this far */
    int64_t n, k, in_halves; /* as the instruction has them */
    int64_t packs_pairs, is_stream;
    int64_t matrices, channels, block; /* `channels` of each matrix, padded */
    int64_t slots;                     /* weights of each channel, padded */
    int64_t phases,
        phase_channels; /* joined pixels: each so many channels have their own row of depth_offsets */
    int64_t head_bytes, tail_bytes; /* of each channel, in a stream */
} LayoutForm;

struct Layout {
    LayoutForm form;
    /* A weight is the tensor's element at the sum of these two, and zero if either is NO_WEIGHT. */
    int64_t *channel_offsets; /* [matrices, channels] */
    int64_t *depth_offsets;   /* [phases, slots] */
    const uint8_t *raises;    /* [matrices, channels]: shifts up each channel's weights; may be NULL */
    const uint8_t *heads, *tails;
    const Codebook *codebook; /* with compression */
};

/* How many of one channel's weights lie together in a vector. */
int64_t layout_run(const LayoutForm *form);

/* Elements of the stored constant: for the weights of a channel, and for all that it has. */
int64_t layout_weight_size(const Layout *layout);
int64_t layout_channel_size(const Layout *layout);

/* Some neighbouring slots of a channel that have weights, and the padding after them. */
typedef struct Span {
    int64_t weights, zeros;
} Span;

typedef LIST(Span) SpanList;

/* For compression. There are no spans if all the padding comes last. */
SpanList layout_spans(Job *job, const Layout *layout);
CompressedParts layout_parts(Job *job, const Layout *layout);

/* A place for `values` in this layout. */
Place packed_place(Job *job, const Tensor *values, const Layout *layout);

/* Adds bytes that are equal for two layouts that pack alike. `layout` may be NULL. */
void append_layout(Text *key, const Layout *layout);

#endif
