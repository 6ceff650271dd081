#include "backend/select/nest.h"

#include "support/numbers.h"

#include <string.h>

enum { WIDEST_RUN = 512 }; /* of repeated constants: 2 KB each, which stays in the first cache */

int nest_add_axis(Nest *nest, const char *name, int64_t size)
{
    ASSERT(nest->rank < MAX_AXES);
    nest->axes[nest->rank] = (Axis){.size = size, .step = 1, .unroll = 1, .name = name};
    for (int i = 0; i < nest->accesses.count; i++)
        nest->accesses.items[i]->strides[nest->rank] = 0;
    return nest->rank++;
}

Nest *new_nest(Job *job, Shape shape)
{
    Nest *nest = NEW(job, Nest);
    *nest = (Nest){.job = job, .split_axis = NO_AXIS, .run_axis = NO_AXIS};
    for (int axis = 0; axis < shape.rank; axis++)
        nest->axes[nest_add_axis(nest, "i", shape.dims[axis])].length = shape_open(&shape, axis);
    return nest;
}

Nest *copy_nest(const Nest *nest)
{
    Nest *copy = NEW(nest->job, Nest);
    *copy = *nest;
    copy->accesses.items = NEW_ARRAY(nest->job, Access *, nest->accesses.count);
    copy->accesses.capacity = nest->accesses.count;
    for (int i = 0; i < nest->accesses.count; i++) {
        copy->accesses.items[i] = NEW(nest->job, Access);
        *copy->accesses.items[i] = *nest->accesses.items[i];
    }
    return copy;
}

void nest_set_length(Nest *nest, int axis, const Length *length)
{
    nest->axes[axis].size = length_room(length);
    nest->axes[axis].length = length_is_constant(length) ? NULL : length;
}

const Length *nest_length(const Nest *nest, int axis)
{
    Axis own = nest->axes[axis];
    return own.length ? own.length : length_constant(nest->job, own.size);
}

static void scale_axis(Nest *nest, int axis, int64_t factor)
{
    Axis *own = &nest->axes[axis];
    own->size *= factor;
    own->length = own->length ? length_times(nest->job, own->length, factor) : NULL;
}

int64_t nest_product(const Nest *nest, int first, int end)
{
    int64_t product = 1;
    for (int axis = first; axis < end; axis++)
        product *= nest->axes[axis].size;
    return product;
}

Access *nest_access(Nest *nest, const char *name, Place place, bool is_written)
{
    Access *access = NEW(nest->job, Access);
    *access =
        (Access){.name = name, .place = place, .is_written = is_written, .number = nest->accesses.count};
    for (int axis = 0; axis < place.shape.rank; axis++)
        access->strides[axis] = place.shape.dims[axis] == 1 ? 0 : place.view.strides[axis];
    PUSH(nest->job, nest->accesses, access);
    return access;
}

Element access_element(const Access *access)
{
    return access->place.buffer->element;
}

void clear_strides(Access *access)
{
    memset(access->strides, 0, sizeof access->strides);
}

bool access_extent(const Nest *nest, const Access *access, Interval *extent)
{
    *extent = (Interval){access->offset, access->offset + access->reach};
    for (int axis = 0; axis < nest->rank; axis++) {
        int64_t distance = (nest->axes[axis].size - 1) * access->strides[axis];
        *(distance < 0 ? &extent->low : &extent->high) += distance;
    }
    return shape_count(access->place.shape) > 0;
}

int64_t access_overread(const Nest *nest, const Access *access)
{
    Interval extent;
    if (access->place.buffer->layout || !access_extent(nest, access, &extent))
        return 0;
    for (int axis = 0; axis < access->place.shape.rank; axis++)
        extent.high -= max64((access->place.shape.dims[axis] - 1) * access->place.view.strides[axis], 0);
    return max64(extent.high, 0) * element_size(access_element(access));
}

void nest_move_axis(Nest *nest, int from, int to)
{
    for (int next = from < to ? 1 : -1; from != to; from += next) {
        Axis axis = nest->axes[from];
        nest->axes[from] = nest->axes[from + next];
        nest->axes[from + next] = axis;
        for (int i = 0; i < nest->accesses.count; i++) {
            int64_t *strides = nest->accesses.items[i]->strides;
            int64_t stride = strides[from];
            strides[from] = strides[from + next];
            strides[from + next] = stride;
        }
    }
}

void nest_insert_axis(Nest *nest, int at)
{
    nest_move_axis(nest, nest_add_axis(nest, "i", 1), at);
}

void nest_split_axis(Nest *nest, int axis, int64_t inner)
{
    nest_insert_axis(nest, axis);
    nest->axes[axis].size = nest->axes[axis + 1].size / inner;
    nest->axes[axis + 1].size = inner;
    for (int i = 0; i < nest->accesses.count; i++)
        nest->accesses.items[i]->strides[axis] = nest->accesses.items[i]->strides[axis + 1] * inner;
}

static bool runs_on(const Nest *nest, const Access *access, int axis)
{
    return access->strides[axis] == access->strides[axis + 1] * nest->axes[axis + 1].size;
}

static void remove_axis(Nest *nest, int axis)
{
    nest_move_axis(nest, axis, --nest->rank);
}

int nest_merge(Nest *nest, int first, int end)
{
    for (int axis = end - 1; axis >= first; axis--) {
        bool joins = axis + 1 < end && !nest->axes[axis + 1].length;
        for (int i = 0; joins && i < nest->accesses.count; i++)
            joins = runs_on(nest, nest->accesses.items[i], axis);
        if (joins) {
            int64_t inner = nest->axes[axis + 1].size;
            nest->axes[axis + 1].size = nest->axes[axis].size;
            nest->axes[axis + 1].length = inner ? nest->axes[axis].length : NULL;
            scale_axis(nest, axis + 1, inner);
        }
        if (joins || nest->axes[axis].size == 1) {
            remove_axis(nest, axis);
            end--;
        }
    }
    return end;
}

static bool can_repeat(const Nest *nest, const Access *access)
{
    for (int axis = 0; axis < nest->rank - 1; axis++)
        if (access->strides[axis])
            return false;
    return place_is_known(access->place);
}

static void repeat_constant(Nest *nest, Access *access, int64_t factor)
{
    int last = nest->rank - 1;
    int64_t channels = nest->axes[last].size;
    Tensor *repeated = tensor_new(nest->job, access_element(access), SHAPE(channels * factor));
    for (int64_t i = 0; i < channels * factor; i++)
        tensor_set(repeated, i,
                   tensor_get(access->place.buffer->values,
                              access->place.view.offset + i % channels * access->strides[last]));
    access->place = constant_place(nest->job, repeated);
    access->strides[last] = 1;
}

/* A pad's border is no obstacle, since it is written later. */
static bool has_spare_room(const Access *access)
{
    const Buffer *buffer = buffer_owner(access->place.buffer);
    return buffer->storage == IN_ARENA && !buffer->is_home && !buffer->is_tight && !access->place.shift;
}

/* A last axis of size 1 has no stride of its own. */
static bool widens_as_it_is(const Nest *nest, const Access *access)
{
    int outer = nest->rank - 2;
    return nest->axes[outer + 1].size == 1 ? access->strides[outer] == 0 || access->strides[outer] == 1
                                           : runs_on(nest, access, outer);
}

bool nest_can_widen(const Nest *nest)
{
    int outer = nest->rank - 2;
    bool can = outer >= 0 && !nest->axes[outer + 1].length;
    const Length *open = can ? nest->axes[outer].length : NULL;
    can = can && (!open || open->high == nest->axes[outer].size);
    for (int i = 0; can && i < nest->accesses.count; i++) {
        const Access *access = nest->accesses.items[i];
        can = (widens_as_it_is(nest, access) || can_repeat(nest, access)) &&
              (!open || !access->strides[outer] || has_spare_room(access));
    }
    return can;
}

void nest_widen_by(Nest *nest, int64_t factor)
{
    int outer = nest->rank - 2;
    for (int i = 0; i < nest->accesses.count && factor > 1; i++) {
        Access *access = nest->accesses.items[i];
        if (!widens_as_it_is(nest, access))
            repeat_constant(nest, access, factor);
        else if (nest->axes[outer + 1].size == 1)
            access->strides[outer + 1] = access->strides[outer];
        access->strides[outer] *= factor;
    }
    if (nest->axes[outer].length)
        nest_set_length(nest, outer, length_divide_up(nest->job, nest->axes[outer].length, factor));
    else
        nest->axes[outer].size /= factor;
    nest->axes[outer + 1].size *= factor;
}

void nest_widen(Nest *nest, int lanes)
{
    int64_t channels = nest->axes[nest->rank - 1].size;
    if (!nest_can_widen(nest))
        return;
    /* A factor must save a tenth of the vectors, since it lengthens the constants. */
    int64_t best = 1;
    for (int64_t factor = 2; factor * channels <= WIDEST_RUN; factor++)
        if (nest->axes[nest->rank - 2].size % factor == 0 &&
            10 * best * divide_up(factor * channels, lanes) < 9 * factor * divide_up(best * channels, lanes))
            best = factor;
    nest_widen_by(nest, best);
}

static double gain_of_sharing(int64_t length, int64_t step, int parts)
{
    int64_t trips = divide_up(length, step);
    return trips ? (double)trips / (double)divide_up(trips, parts) : 1;
}

/* How many times as fast the loop is when it is shared. An open length counts at both its ends, since a
 * decoder's runs of one token matter as much as its longest. */
static double split_gain(Axis loop, int parts)
{
    double gain = gain_of_sharing(loop.size, loop.step, parts);
    if (loop.length)
        return (gain + gain_of_sharing(loop.length->low, loop.step, parts)) / 2;
    /* A last step that is moved back must overlap only its own thread's work. */
    return loop.size % loop.step == 0 || divide_up(loop.size, loop.step) > parts ? gain : 1;
}

void nest_offer_split(Nest *nest, int axis, int parts)
{
    if (parts > 1 && nest->split_axis == NO_AXIS && 5 * split_gain(nest->axes[axis], parts) >= 4 * parts)
        nest->split_axis = axis;
}

void nest_split_unevenly(Nest *nest, int end, int parts)
{
    double best = nest->split_axis == NO_AXIS ? 1 : parts;
    for (int axis = 0; axis < end; axis++) {
        if (split_gain(nest->axes[axis], parts) > best) {
            best = split_gain(nest->axes[axis], parts);
            nest->split_axis = axis;
        }
    }
}
