/* When a dot asks for its weights ahead of their use. */
#include "backend/select/dot.h"
#include "support/numbers.h"

/* Smaller weights stay in the second cache from run to run. */
enum { LEAST_PREFETCHED_BYTES = 128 << 10 };

/* Large weights come from memory. While the tiles work through one block, they fetch the next, and the
 * fewer tiles a run has, the more each fetches. */
static void prefetch_blocks(const DotChoice *d)
{
    const Nest *nest = d->s->nest;
    Tiling *tiling = d->tiling;
    Axis run = nest->axes[nest->run_axis];
    int64_t step_bytes =
        nest->axes[tiling->channel_axis].step * run.step * element_size(access_element(tiling->weights));
    if (d->packs && tiling->channels_outside && !tiling->unpacked && d->s->machine->cache_bytes &&
        d->layout->form.per_element == 1 && tiling->weights->place.buffer->size >= LEAST_PREFETCHED_BYTES &&
        step_bytes <= count_pixel_tiles(d->s)->high * CACHE_LINE && run.size / run.step >= CACHE_LINE &&
        run.unroll)
        tiling->prefetch_step = length_times(d->s->job, prefetch_pace(d->s, step_bytes), run.unroll);
}

/* Of weights that nobody packed, a tile reads a piece of each row, which processors fail to fetch ahead. So
 * it asks for a later row, or for a later piece if the rows are few. Along the depth it reads whole rows, but
 * short ones such as a cache's keys are no better. */
static void prefetch_rows(const DotChoice *d)
{
    enum { ROWS_AHEAD = 16, PIECES_AHEAD = 2, LONGEST_WHOLE_ROW = 1024 };
    const Nest *nest = d->s->nest;
    Tiling *tiling = d->tiling;
    int64_t rows = nest->axes[nest->run_axis].size;
    int64_t size = element_size(access_element(tiling->weights));
    int64_t row_bytes = tiling->weights->strides[nest->run_axis] * size;
    int64_t piece_bytes = nest->axes[tiling->channel_axis].step * size;
    int64_t output_bytes = tiling->weights->strides[tiling->channel_axis] * size;
    if (d->packs || !d->s->machine->cache_bytes || d->instruction->is_scalar)
        return;
    if (d->instruction->is_along_depth && !nest->axes[nest->run_axis].length &&
        rows * size <= LONGEST_WHOLE_ROW &&
        nest->axes[tiling->channel_axis].size * output_bytes >= LEAST_PREFETCHED_BYTES)
        tiling->prefetch_distance = ROWS_AHEAD * output_bytes;
    if (d->instruction->k == 1 && row_bytes > piece_bytes && rows * row_bytes >= LEAST_PREFETCHED_BYTES)
        tiling->prefetch_distance =
            rows >= 8 * ROWS_AHEAD ? ROWS_AHEAD * row_bytes : PIECES_AHEAD * piece_bytes;
}

void choose_prefetching(const DotChoice *d)
{
    prefetch_blocks(d);
    prefetch_rows(d);
}
