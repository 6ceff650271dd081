/* Packs a dot's constant weights, so that its tiles read them straight through. */
#include "emit/kernels/dot.h"
#include "support/numbers.h"

/* Weight k of the run that starts at `first`. Of floats, only the gaps may be -0. */
static Scalar weight_in_run(const DotKernel *d, int64_t first, int64_t k)
{
    if (k < 0 || k >= d->true_run)
        return d->has_gaps ? (Scalar){.real = -0.0} : (Scalar){0};
    Scalar weight = tensor_get(d->known_weights, first + k);
    return d->has_gaps && !d->kernel->step->anchor->dot.has_gaps && weight.real == 0 ? (Scalar){0} : weight;
}

static void pack_channel(const DotKernel *d, Tensor *packed, int64_t to, int64_t from, int64_t load_stride,
                         int64_t lead)
{
    const Products *products = &d->products;
    for (int64_t tap = 0; tap < d->taps; tap++) {
        for (int64_t step = 0; step < d->steps; step++) {
            int64_t at = to + (tap * d->loads + step / products->per_load) * load_stride;
            for (int64_t k = step * products->per_lane - lead; k < (step + 1) * products->per_lane - lead;
                 k++)
                pack_weight(products, packed, at++, (int)(step % products->per_load),
                            weight_in_run(d, from + tap * d->true_run, k));
        }
    }
}

void pack_dot_weights(DotKernel *d)
{
    Nest *nest = d->nest;
    int64_t lanes = d->products.lanes;
    int64_t per_lane = d->products.per_lane;
    int64_t outputs = nest->shape.dims[d->channel_axis];
    int64_t padded = round_up(outputs, lanes);
    int64_t block = d->tile.vectors * lanes;
    int64_t per_channel = d->taps * d->loads * per_lane;
    Shape matrices = nest->shape;
    matrices.rank = d->first_pixel_axis;
    Tensor *packed =
        tensor_new(nest->job, d->products.weights, SHAPE(shape_count(matrices), padded, per_channel));
    Shift matrix = {0};
    int64_t start = 0;
    do {
        for (int64_t channel = 0; channel < outputs; channel++) {
            int64_t first = channel - channel % block;
            pack_channel(d, packed, start + first * per_channel + channel % block * per_lane,
                         shift_offset(nest, d->weights, &matrix) +
                             channel % d->true_outputs * d->weights->strides[d->channel_axis],
                         min64(block, padded - first) * per_lane,
                         channel / d->true_outputs * d->pixel_stride);
        }
        start += padded * per_channel;
    } while (shape_next_index(&matrices, matrix.along));
    d->weights->place = constant_place(nest->job, packed);
    for (int axis = 0; axis < matrices.rank; axis++)
        d->weights->strides[axis] = shape_product(matrices, axis + 1, matrices.rank) * padded * per_channel;
    d->weights->strides[d->channel_axis] = per_channel;
}
