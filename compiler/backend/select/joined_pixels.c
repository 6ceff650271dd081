/* A dot with few outputs computes neighbouring pixels in one vector. */
#include "backend/select/dot.h"
#include "support/numbers.h"

#include <math.h>

enum { MOST_JOINED_PIXELS = 16 };

static bool may_join_pixels(const DotChoice *d, int64_t stride)
{
    const Selector *s = d->s;
    const Instruction *instruction = d->instruction;
    DepthAxis run = d->depth[d->run_axis];
    if (!d->packs || s->sharing != OWN_LAYOUT || d->tiling->scales || instruction->n == 1 ||
        instruction->streams || d->layout->form.step > 1 || d->tiling->first_pixel_axis || s->step->total)
        return false;
    /* Joining moves the places where a long sum carries, and so its rounding. */
    if (is_float(instruction->sum) &&
        (!s->step->anchor->dot.geometry.rank || (has_long_sums(d) && s->whole->sums_in_order)))
        return false;
    return run.input_stride == 1 && stride > 0 && stride <= run.size &&
           (stride % instruction->k == 0 || run.size % instruction->k);
}

/* The run grows to cover all the pixels, and each has gaps for the others' inputs. A factor must save a
 * twelfth of the work, since it lengthens the weights. */
void join_pixels(DotChoice *d)
{
    Nest *nest = d->s->nest;
    Tiling *tiling = d->tiling;
    DepthAxis *run = &d->depth[d->run_axis];
    int columns = tiling->channel_axis - 1;
    int64_t stride = tiling->input->strides[columns];
    if (!may_join_pixels(d, stride))
        return;
    Access input = *tiling->input;
    Access weights = *tiling->weights;
    tiling->input->strides[columns] = tiling->weights->strides[tiling->channel_axis] = 0;
    int64_t best = 1;
    double least = INFINITY;
    for (int64_t factor = 1; factor <= MOST_JOINED_PIXELS && nest_can_widen(nest); factor++) {
        int64_t steps = d->taps * divide_up(run->size + (factor - 1) * stride, d->instruction->k);
        double cost = (double)divide_up(factor * d->true_outputs, layout_unit(tiling)) / (double)factor *
                      (double)(steps + 3 + d->s->step->epilogue.nodes.count);
        bool fills_tile = nest_product(nest, columns - 1, columns + 1) / factor >= d->instruction->m;
        if (nest->axes[columns].size % factor == 0 && fills_tile && cost < 0.92 * least) {
            least = cost;
            best = factor;
        }
    }
    nest_widen_by(nest, best);
    *tiling->input = input;
    *tiling->weights = weights;
    tiling->input->strides[columns] *= best;
    d->pixel_stride = stride;
    d->layout->form.phases = best;
    d->layout->form.phase_channels = d->true_outputs;
    if (best > 1 && is_float(d->instruction->sum) && !d->layout->form.gaps)
        d->layout->form.gaps = GAPS_IN_TABLES;
    run->size += (best - 1) * stride;
}
