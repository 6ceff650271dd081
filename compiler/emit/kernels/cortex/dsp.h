/* What the kernels for the DSP extension share: words from a stream, and the rescaling of one sum. */
#ifndef TENON_EMIT_KERNELS_CORTEX_DSP_H
#define TENON_EMIT_KERNELS_CORTEX_DSP_H

#include "emit/kernels/cortex/tiles.h"

/* Takes `left` words from a pointer, two with each load where it can. */
typedef struct Words {
    Kernel *tile;
    const char *pointer;
    int64_t left;
    bool singly; /* there is no register for a second one */
    const char *waiting;
} Words;

const char *next_word(Words *words);

/* Fills the scratch `widened` from the tile's inputs. Runs of neighbouring bytes go four at a time. */
void write_widening(Tiles *tiles);

/* A sum that is raised by 2 to 8 bits loses nothing that matters in the low word of its product. So the code
 * is (high word of raised sum * multiplier + offset) >> shift, exactly. */
typedef struct Line {
    int32_t multiplier, offset;
    int shift;
} Line;

enum { LEAST_RAISE = 2, MOST_RAISE = 8 };

/* Past the last channel, any will do. */
bool is_constant_channel(const SumRescale *rescale, int64_t channel);
bool find_line(const SumRescale *rescale, int64_t channel, int raise, Line *line);
bool lines_exist(const SumRescale *rescale, int raise);

/* For a channel that gives one code only, at any shift up to 23. */
Line constant_line(const SumRescale *rescale, int64_t channel, int shift);

/* A line in C. If `shift` is NULL, it is `known_shift`. */
typedef struct LineCode {
    const char *multiplier, *offset, *shift;
    int known_shift;
    int raise;
} LineCode;

void store_code(Kernel *tile, const SumRescale *rescale, LineCode line, const char *raised_sum,
                const char *result);

/* "y[...]": where a tile's result for this pixel and channel goes. */
const char *result_element(const Tiles *tiles, Kernel *tile, int pixel, int channel);

#endif
