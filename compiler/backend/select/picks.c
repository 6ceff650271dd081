/* A dot that picks its channels looks up where each step of its depth starts. What a step takes between the
 * picked channels gets no weight. */
#include "backend/select/dot.h"
#include "support/numbers.h"

void cover_picks(DotChoice *d)
{
    const Tensor *picks = d->s->step->picks;
    Job *job = d->s->job;
    int64_t k = d->instruction->k;
    int64_t count = tensor_count(picks);
    int64_t last_start = shape_channels(d->tiling->input->place.shape) - k;
    int64_t *elements = NEW_ARRAY(job, int64_t, count *k);
    d->picked_weights = NEW_ARRAY(job, int64_t, count *k);
    int64_t size = 0;
    for (int64_t i = 0; i < count;) {
        int64_t start = min64(tensor_integer(picks, i), last_start);
        for (int64_t element = start; element < start + k; element++, size++) {
            elements[size] = element;
            d->picked_weights[size] = i < count && tensor_integer(picks, i) == element ? i++ : NO_WEIGHT;
        }
    }
    d->picked_elements = tensor_new(job, I32, SHAPE(size));
    for (int64_t i = 0; i < size; i++)
        tensor_set_integer(d->picked_elements, i, elements[i]);
    /* Only floats have groups, and their steps take one channel each. */
    d->depth[0].size = size / d->s->step->anchor->dot.groups;
    d->depth[0].input_stride = 0;
}

void access_picks(const DotChoice *d)
{
    Nest *nest = d->s->nest;
    Tiling *tiling = d->tiling;
    tiling->picks = nest_access(nest, "picks", constant_place(d->s->job, d->picked_elements), false);
    clear_strides(tiling->picks);
    tiling->picks->strides[nest->run_axis] = 1;
    if (tiling->first_pixel_axis) {
        tiling->picks->strides[0] = d->depth[0].size;
        tiling->input->strides[0] = 0;
    }
    tiling->input->reach = shape_channels(tiling->input->place.shape) - 1;
}
