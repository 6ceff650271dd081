/* Sees any dot as matrix products: pixels by channels, over a depth of taps and one run. */
#include "emit/kernels/dot.h"
#include "emit/kernels/long_sums.h"
#include "support/numbers.h"

#include <math.h>

enum { MOST_JOINED_PIXELS = 16 };

static void find_depth_axes(DotKernel *d, Place weights)
{
    const Dot *dot = &d->kernel->step->anchor->dot;
    Place input = d->input->place;
    int count = 0;
    d->taps = 1;
    for (int i = 0; i <= dot->geometry.rank; i++) {
        int back = dot->geometry.rank + 1 - i;
        int64_t dilation = i < dot->geometry.rank ? dot->geometry.axes[i].dilation : 1;
        DepthAxis axis = {weights.shape.dims[weights.shape.rank - back],
                          input.view.strides[input.shape.rank - back] * dilation,
                          weights.view.strides[weights.shape.rank - back]};
        if (axis.size == 1 && back == 1 && d->products.per_lane > 1)
            axis.input_stride = axis.weight_stride = 1; /* a run of codes, however short */
        else if (axis.size == 1 && (back > 1 || count))
            continue;
        d->depth[count++] = axis;
    }
    for (int i = count - 1; i > 0; i--) {
        DepthAxis *outer = &d->depth[i - 1];
        DepthAxis inner = d->depth[i];
        if (i == count - 1 && outer->input_stride == inner.input_stride * inner.size &&
            outer->weight_stride == inner.weight_stride * inner.size) {
            *outer = (DepthAxis){outer->size * inner.size, inner.input_stride, inner.weight_stride};
            count--;
        } else {
            d->taps *= outer->size;
        }
    }
    d->run_axis = count - 1;
    d->true_run = d->depth[d->run_axis].size;
}

bool has_long_sums(const DotKernel *d)
{
    return is_long_sum(d->products.sum, d->taps * d->true_run, DOT_BLOCK);
}

/* With few outputs, neighbouring pixels share a vector: the run grows to cover them all, and each has zero
 * weights for the others' inputs. That moves the places where a long sum carries, and so its rounding. */
static void join_pixels(DotKernel *d)
{
    Nest *nest = d->nest;
    const Products *products = &d->products;
    DepthAxis *run = &d->depth[d->run_axis];
    int columns = d->channel_axis - 1;
    int64_t stride = d->input->strides[columns];
    if (!d->known_weights || d->factors || products->lanes == 1 || products->step > 1 ||
        d->first_pixel_axis || run->input_stride != 1 || stride <= 0 || stride > run->size ||
        (is_float(products->sum) && !d->kernel->step->anchor->dot.geometry.rank) ||
        (has_long_sums(d) && whole_step(d->kernel)->sums_in_order) ||
        (stride % products->per_lane && run->size % products->per_lane == 0))
        return;
    Access input = *d->input;
    Access weights = *d->weights;
    d->input->strides[columns] = d->weights->strides[d->channel_axis] = 0;
    int64_t best = 1;
    double least = INFINITY;
    for (int64_t factor = 1; factor <= MOST_JOINED_PIXELS && nest_can_widen(nest); factor++) {
        int64_t steps = d->taps * divide_up(run->size + (factor - 1) * stride, products->per_lane);
        double cost = (double)divide_up(factor * d->true_outputs, products->lanes) / (double)factor *
                      (double)(steps + 3 + d->after->formula->nodes.count);
        if (nest->shape.dims[columns] % factor == 0 && cost < 0.92 * least) {
            least = cost;
            best = factor;
        }
    }
    nest_widen_by(nest, best);
    *d->input = input;
    *d->weights = weights;
    d->input->strides[columns] *= best;
    d->pixel_stride = stride;
    d->has_gaps = d->has_gaps || (best > 1 && is_float(products->sum));
    run->size += (best - 1) * stride;
}

/* A block of weights that share a scale becomes a tap. */
static void take_factors(DotKernel *d, const ScaledWeights *scaled)
{
    DepthAxis run = d->depth[0];
    d->factors = nest_access(d->nest, "factors", constant_place(d->nest->job, scaled->factors), false);
    for (int axis = 0; axis < MAX_RANK; axis++)
        d->factors->strides[axis] = d->weights->strides[axis] / (d->taps * d->true_run);
    if (scaled->block == d->taps * d->true_run)
        return;
    d->taps = run.size / scaled->block;
    d->true_run = scaled->block;
    d->depth[0] = (DepthAxis){d->taps, run.input_stride * scaled->block, scaled->block};
    d->depth[++d->run_axis] = (DepthAxis){scaled->block, run.input_stride, 1};
    d->factor_stride = 2 * shape_channels(scaled->factors->type.shape);
}

static void arrange_axes(DotKernel *d, Place weights)
{
    Nest *nest = d->nest;
    const Dot *dot = &d->kernel->step->anchor->dot;
    int last = nest->shape.rank - 1;
    int64_t channel_stride = d->input->strides[last];
    d->input->strides[last] = 0;
    for (int axis = dot->batch_rank; axis < MAX_RANK; axis++)
        d->weights->strides[axis] = axis == last ? weights.view.strides[dot->batch_rank] : 0;
    last = nest_merge(nest, 0, last);
    if (dot->groups > 1) {
        nest_split_axis(nest, last, nest->shape.dims[last] / dot->groups);
        d->input->strides[last++] = channel_stride * shape_channels(weights.shape);
    }
    for (int axis = 0; axis < last; axis++)
        if (d->weights->strides[axis])
            nest_move_axis(nest, axis, d->first_pixel_axis++);
    for (; last - d->first_pixel_axis < 2; last++)
        nest_insert_axis(nest, d->first_pixel_axis);
    nest->lane_axis = d->channel_axis = last;
}

void arrange_dot(DotKernel *d, Place weights, const ScaledWeights *scaled)
{
    arrange_axes(d, weights);
    find_depth_axes(d, weights);
    d->true_outputs = shape_channels(d->nest->shape);
    if (scaled)
        take_factors(d, scaled);
    d->has_gaps = d->kernel->step->anchor->dot.has_gaps;
    join_pixels(d);
    d->steps = divide_up(d->depth[d->run_axis].size, d->products.per_lane);
    d->loads = divide_up(d->steps, d->products.per_load);
}
