/* Arithmetic on places. */
#include "backend/plan/entry.h"
#include "ir/view.h"

Place dense_place(Buffer *buffer, Shape shape)
{
    return (Place){.buffer = buffer, .shape = shape, .view = view_dense(shape)};
}

Place constant_place(Job *job, const Tensor *values)
{
    Buffer *buffer = NEW(job, Buffer);
    *buffer = (Buffer){.storage = IN_CONSTANT,
                       .element = values->type.element,
                       .size = type_bytes(values->type),
                       .values = values};
    return dense_place(buffer, values->type.shape);
}

bool holds_one_literal(const Job *job, const Buffer *buffer)
{
    return (buffer->is_literal || !job->is_updatable) && tensor_is_uniform(buffer->values);
}

bool place_is_known(Place place)
{
    return place.buffer->storage == IN_CONSTANT && !place.loop_depth && !place.shift;
}

bool place_is_dense(Place place)
{
    return view_is_contiguous(place.shape, place.view);
}

bool places_are_parallel(Place a, Place b)
{
    bool parallel = a.buffer == b.buffer && shape_equal(a.shape, b.shape) && a.loop_depth == b.loop_depth &&
                    a.trip_stride == b.trip_stride && a.shift == b.shift && a.is_packed == b.is_packed;
    for (int axis = 0; parallel && axis < a.shape.rank; axis++)
        parallel = a.shape.dims[axis] == 1 || a.view.strides[axis] == b.view.strides[axis];
    return parallel;
}

bool places_equal(Place a, Place b)
{
    return places_are_parallel(a, b) && a.view.offset == b.view.offset;
}

Interval place_extent(Place place)
{
    Interval extent = {place.view.offset, place.view.offset};
    for (int axis = 0; axis < place.shape.rank; axis++) {
        int64_t distance = (place.shape.dims[axis] - 1) * place.view.strides[axis];
        *(distance < 0 ? &extent.low : &extent.high) += distance;
    }
    return shape_count(place.shape) ? extent : (Interval){0, -1};
}

int64_t place_element_offset(Place place, int64_t index)
{
    int64_t offset = place.view.offset;
    for (int axis = place.shape.rank - 1; axis >= 0; index /= place.shape.dims[axis--])
        offset += index % place.shape.dims[axis] * place.view.strides[axis];
    return offset;
}

bool view_place(Place place, Shape shape, View view, Place *viewed)
{
    *viewed = place;
    viewed->shape = shape;
    return view_compose(place.shape, place.view, shape, view, &viewed->view);
}

Place broadcast_place(Place place, Shape shape)
{
    Place result = place;
    result.shape = shape;
    for (int back = 1; back <= shape.rank; back++) {
        int axis = place.shape.rank - back;
        result.view.strides[shape.rank - back] =
            axis < 0 || place.shape.dims[axis] == 1 ? 0 : place.view.strides[axis];
    }
    return result;
}

Place part_of_place(Place place, Shape shape, const int64_t *corner)
{
    place.shape = shape;
    for (int axis = 0; axis < shape.rank; axis++)
        place.view.offset += corner[axis] * place.view.strides[axis];
    return place;
}

Place advance_place(Job *job, Place place, int axis, const Length *positions)
{
    const Length *shift = length_times(job, positions, place.view.strides[axis]);
    shift = place.shift ? length_add(job, place.shift, shift) : shift;
    place.view.offset += shift->constant;
    place.shift = length_is_constant(shift) ? NULL : length_plus(job, shift, -shift->constant);
    return place;
}

Place place_at(Place place, SizeValues values)
{
    place.shape = shape_at(place.shape, values);
    place.view.offset += place.shift ? length_value(place.shift, values) : 0;
    place.shift = NULL;
    if (place.is_packed)
        shape_strides(place.shape, place.view.strides);
    return place;
}

bool place_is_whole_buffer(Place place)
{
    return place_is_dense(place) && !place.view.offset && !place.loop_depth && !place.shift &&
           !place.is_packed &&
           shape_count(place.shape) * element_size(place.buffer->element) == place.buffer->size;
}

bool step_can_overwrite(const Step *step, const Buffer *buffer)
{
    bool in_step = step->kind == STEP_MAP && !step->siblings.count && place_is_whole_buffer(step->output);
    for (int i = 0; in_step && i < step->epilogue.leaves.count; i++) {
        Leaf leaf = step->epilogue.leaves.items[i];
        in_step = leaf.place.buffer != buffer || (!leaf.is_table && place_is_whole_buffer(leaf.place));
    }
    return in_step;
}
