#include "emit/nest.h"

#include "emit/shuffle.h"
#include "emit/values.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <stdlib.h>

enum { WIDEST_RUN = 512, LARGEST_SHUFFLED_STRIDE = 4 };

Nest *nest_new(Kernel *kernel, Shape shape)
{
    Nest *nest = NEW(kernel->job, Nest);
    *nest = (Nest){.kernel = kernel, .job = kernel->job, .shape = shape, .split_axis = -1};
    return nest;
}

Access *nest_access(Nest *nest, const char *name, Place place, bool is_written)
{
    Access *access = NEW(nest->job, Access);
    *access = (Access){.name = name, .place = place, .is_written = is_written};
    for (int axis = 0; axis < place.shape.rank; axis++)
        access->strides[axis] = place.shape.dims[axis] == 1 ? 0 : place.view.strides[axis];
    PUSH(nest->job, nest->accesses, access);
    return access;
}

Element access_element(const Access *access)
{
    return access->place.buffer->element;
}

static void move_entry(int64_t *entries, int from, int to)
{
    int64_t moved = entries[from];
    for (int step = from < to ? 1 : -1; from != to; from += step)
        entries[from] = entries[from + step];
    entries[to] = moved;
}

void nest_move_axis(Nest *nest, int from, int to)
{
    move_entry(nest->shape.dims, from, to);
    for (int i = 0; i < nest->accesses.count; i++)
        move_entry(nest->accesses.items[i]->strides, from, to);
}

void nest_insert_axis(Nest *nest, int at)
{
    shape_append(nest->job, &nest->shape, 1);
    for (int i = 0; i < nest->accesses.count; i++)
        nest->accesses.items[i]->strides[nest->shape.rank - 1] = 0;
    nest_move_axis(nest, nest->shape.rank - 1, at);
}

void nest_split_axis(Nest *nest, int axis, int64_t inner)
{
    nest_insert_axis(nest, axis);
    nest->shape.dims[axis] = nest->shape.dims[axis + 1] / inner;
    nest->shape.dims[axis + 1] = inner;
    for (int i = 0; i < nest->accesses.count; i++)
        nest->accesses.items[i]->strides[axis] = nest->accesses.items[i]->strides[axis + 1] * inner;
}

static bool runs_on(const Nest *nest, const Access *access, int axis)
{
    return access->strides[axis] == access->strides[axis + 1] * nest->shape.dims[axis + 1];
}

static void remove_axis(Nest *nest, int axis)
{
    nest_move_axis(nest, axis, --nest->shape.rank);
}

int nest_merge(Nest *nest, int first, int end)
{
    for (int axis = end - 1; axis >= first; axis--) {
        bool joins = axis + 1 < end;
        for (int i = 0; joins && i < nest->accesses.count; i++)
            joins = runs_on(nest, nest->accesses.items[i], axis);
        if (joins)
            nest->shape.dims[axis + 1] *= nest->shape.dims[axis];
        if (joins || nest->shape.dims[axis] == 1) {
            remove_axis(nest, axis);
            end--;
        }
    }
    return end;
}

static bool can_repeat(const Nest *nest, const Access *access)
{
    for (int axis = 0; axis < nest->shape.rank - 1; axis++)
        if (access->strides[axis])
            return false;
    return access->place.buffer->storage == IN_CONSTANT;
}

static void repeat_constant(Nest *nest, Access *access, int64_t factor)
{
    int last = nest->shape.rank - 1;
    int64_t channels = nest->shape.dims[last];
    Tensor *repeated = tensor_new(nest->job, access_element(access), SHAPE(channels * factor));
    for (int64_t i = 0; i < channels * factor; i++)
        tensor_set(repeated, i,
                   tensor_get(access->place.buffer->values,
                              access->place.view.offset + i % channels * access->strides[last]));
    access->place = constant_place(nest->job, repeated);
    access->strides[last] = 1;
}

bool nest_can_widen(const Nest *nest)
{
    int outer = nest->shape.rank - 2;
    bool can = outer >= 0;
    for (int i = 0; can && i < nest->accesses.count; i++)
        can = runs_on(nest, nest->accesses.items[i], outer) || can_repeat(nest, nest->accesses.items[i]);
    return can;
}

void nest_widen_by(Nest *nest, int64_t factor)
{
    int outer = nest->shape.rank - 2;
    for (int i = 0; i < nest->accesses.count && factor > 1; i++) {
        Access *access = nest->accesses.items[i];
        if (!runs_on(nest, access, outer))
            repeat_constant(nest, access, factor);
        access->strides[outer] *= factor;
    }
    nest->shape.dims[outer] /= factor;
    nest->shape.dims[outer + 1] *= factor;
}

void nest_widen(Nest *nest, int lanes)
{
    int64_t channels = shape_channels(nest->shape);
    if (!nest_can_widen(nest) || channels == 1)
        return;
    int64_t best = 1;
    for (int64_t factor = 2; factor * channels <= WIDEST_RUN; factor++)
        if (nest->shape.dims[nest->shape.rank - 2] % factor == 0 &&
            10 * best * divide_up(factor * channels, lanes) < 9 * factor * divide_up(best * channels, lanes))
            best = factor;
    nest_widen_by(nest, best);
}

void nest_offer_split(Nest *nest, int axis, int64_t step)
{
    int64_t parts = nest->kernel->parts;
    int64_t trips = divide_up(nest->shape.dims[axis], step);
    /* A last step that is moved back must overlap only its own thread's work. */
    bool is_safe = nest->shape.dims[axis] % step == 0 || trips >= 2 * parts;
    if (parts > 1 && nest->split_axis < 0 && is_safe && 4 * round_up(trips, parts) <= 5 * trips)
        nest->split_axis = axis;
}

const char *add_term(Job *job, const char *sum, const char *variable, int64_t factor)
{
    if (!factor)
        return sum;
    const char *sign = factor < 0 ? (*sum ? " - " : "-") : *sum ? " + " : "";
    if (!variable)
        return format(job, "%s%s%" PRId64, sum, sign, (int64_t)llabs(factor));
    if (llabs(factor) == 1)
        return format(job, "%s%s%s", sum, sign, variable);
    return format(job, "%s%s%s * %" PRId64, sum, sign, variable, (int64_t)llabs(factor));
}

void nest_open_range(Nest *nest, int axis, int64_t first, int64_t end, int64_t step)
{
    Job *job = nest->job;
    Kernel *kernel = nest->kernel;
    int64_t trips = divide_up(end - first, step);
    bool is_split = axis == nest->split_axis;
    nest->origins[axis] = first;
    if (trips == 1 && !is_split)
        return;
    const char *index = format(job, "i%d", axis);
    bool overlaps = (end - first) % step;
    const char *counter = overlaps ? format(job, "next%d", axis) : index;
    const char *bounds[] = {"0", kernel_size(kernel, format(job, "size%d", axis), end - first)};
    for (int side = 0; side < 2 && is_split; side++) {
        const char *share =
            format(job, "tn_share(%" PRId64 ", part%s, %d)", trips, side ? " + 1" : "", kernel->parts);
        bounds[side] = add_term(job, "", share, step);
        kernel->is_split = true;
    }
    text_open(&kernel->body, "for (tn_index %s = %s; %s < %s; %s%s)", counter, bounds[0], counter, bounds[1],
              counter, step == 1 ? "++" : format(job, " += %" PRId64, step));
    if (overlaps) {
        const char *last = kernel_size(kernel, format(job, "last%d", axis), end - first - step);
        text_line(&kernel->body, "const tn_index %s = %s < %s ? %s : %s;", index, counter, last, counter,
                  last);
    }
    nest->indices[axis] = index;
}

void nest_open(Nest *nest, int axis, int64_t step)
{
    nest_open_range(nest, axis, 0, nest->shape.dims[axis], step);
}

void nest_close(Nest *nest, int axis)
{
    if (nest->indices[axis])
        text_close(&nest->kernel->body);
    nest->indices[axis] = NULL;
    nest->origins[axis] = 0;
}

void nest_open_axes(Nest *nest, int first, int end)
{
    for (int axis = first; axis < end; axis++)
        nest_open(nest, axis, 1);
}

void nest_close_axes(Nest *nest, int first, int end)
{
    for (int axis = end - 1; axis >= first; axis--)
        nest_close(nest, axis);
}

int64_t shift_offset(const Nest *nest, const Access *access, const Shift *shift)
{
    int64_t offset = 0;
    for (int axis = 0; axis < nest->shape.rank; axis++)
        offset += shift->along[axis] * access->strides[axis];
    return offset;
}

const char *nest_index(const Nest *nest, const Access *access, int64_t offset)
{
    if (access->is_pinned)
        return add_term(nest->job, "", NULL, offset);
    kernel_takes(nest->kernel, access->name, access->place, access->is_written);
    const char *sum = "";
    for (int axis = 0; axis < nest->shape.rank; axis++) {
        offset += nest->origins[axis] * access->strides[axis];
        if (nest->indices[axis])
            sum = add_stride(nest->kernel, sum, nest->indices[axis],
                             format(nest->job, "%s_stride%d", access->name, axis), access->strides[axis]);
    }
    return add_term(nest->job, sum, NULL, offset);
}

const char *nest_address(const Nest *nest, const Access *access, int64_t offset)
{
    const char *index = nest_index(nest, access, offset);
    return *index ? format(nest->job, "&%s[%s]", access->name, index) : access->name;
}

const char *nest_element(const Nest *nest, const Access *access, int64_t offset)
{
    const char *index = nest_index(nest, access, offset);
    return format(nest->job, "%s[%s]", access->name, *index ? index : "0");
}

Access *nest_pin(const Nest *nest, const Access *access)
{
    Access *pinned = NEW(nest->job, Access);
    *pinned = *access;
    pinned->name = format(nest->job, "at%d", nest->kernel->variable_count++);
    pinned->is_pinned = true;
    text_line(&nest->kernel->body, "const %s *%s = %s;", stored_type(access_element(access)), pinned->name,
              nest_address(nest, access, 0));
    text_line(&nest->kernel->body, "TN_FORGET(%s);", pinned->name);
    return pinned;
}

/* Whole vectors, but nothing past the last element that is wanted. */
static const char *load_every(Nest *nest, const Access *access, int64_t offset, int stride, int count)
{
    int lanes = nest->kernel->machine->lanes;
    int span = (count - 1) * stride + 1;
    const char *type = value_type(access_element(access), lanes);
    const char *parts[LARGEST_SHUFFLED_STRIDE] = {0};
    int picks[MOST_LANES] = {0};
    for (int at = 0; at < span; at += lanes)
        parts[at / lanes] = kernel_let(
            nest->kernel, type, "part",
            format(nest->job, "tn_load_%s(%s, %d)", stored_suffix(nest->job, access_element(access)),
                   nest_address(nest, access, offset + at), (int)min64(span - at, lanes)));
    for (int lane = 0; lane < lanes; lane++)
        picks[lane] = lane < count ? lane * stride : -1;
    return pick_lanes(nest->kernel, type, parts, (int)divide_up(span, lanes), picks);
}

const char *nest_load(Nest *nest, const Access *access, int64_t offset, int lanes, int count)
{
    Job *job = nest->job;
    Element element = access_element(access);
    int64_t stride = lanes > 1 && count > 1 ? access->strides[nest->lane_axis] : 0;
    const char *type = value_type(element, lanes);
    if (!stride)
        return splat(job, element, from_stored(job, element, nest_element(nest, access, offset)), lanes);
    const char *address = nest_address(nest, access, offset);
    if (stride == 1)
        return format(job, "tn_load_%s(%s, %d)", stored_suffix(job, element), address, count);
    if (stride > 0 && stride <= LARGEST_SHUFFLED_STRIDE && nest->kernel->machine->shuffles_lanes)
        return load_every(nest, access, offset, (int)stride, count);

    Text values = {.job = job};
    for (int lane = 0; lane < count; lane++)
        text_print(&values, "%s%s", lane ? ", " : "",
                   from_stored(job, element, nest_element(nest, access, offset + lane * stride)));
    return kernel_let(nest->kernel, type, "spread", format(job, "{%s}", text_string(&values)));
}
