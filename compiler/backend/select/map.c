/* Elementwise kernels, copies, transposes, and the borders of padded tensors. */
#include "backend/code/expression.h"
#include "backend/select/selector.h"
#include "support/numbers.h"

#include <stdlib.h>

/* Past these, a formula's values no longer fit the registers twice over, or once for each row of a transpose.
 */
enum { MOST_PAIRED_MAPS = 8, MOST_TRANSPOSED_MAPS = 16 };

/* Puts the axes in the order in which `access` lies in memory, and joins what it can. */
static void follow_memory(Nest *nest, const Access *access)
{
    for (int axis = 1; axis < nest->rank; axis++)
        for (int at = axis; at > 0 && llabs(access->strides[at - 1]) < llabs(access->strides[at]); at--)
            nest_move_axis(nest, at, at - 1);
    if (!nest_merge(nest, 0, nest->rank))
        nest_insert_axis(nest, 0);
}

/* Instructions per element, roughly, with vectors along `axis`; or with scalars if `lanes` is 1. */
static double cost_along(const Selector *s, int axis, int lanes)
{
    const Formula *formula = &s->step->epilogue;
    int64_t size = s->nest->axes[axis].size;
    double per_vector = 1 + formula->nodes.count * (lanes > 1 ? 1 : 2);
    double per_element = 0;
    for (int i = 0; i < formula->nodes.count && lanes > 1; i++)
        per_element +=
            3 * !has_vector_form(s->job, formula->nodes.items[i], formula->nodes.items[i] == formula->result);
    for (int i = 0; i < s->nest->accesses.count; i++) {
        const Access *access = s->nest->accesses.items[i];
        int64_t stride = access->strides[axis];
        if (lanes == 1 || stride == 0 || stride == 1)
            per_vector += !access->reach;
        else if (!access->is_written && loads_by_shuffles(s->machine, stride))
            per_vector += 2.0 * (double)stride;
        else
            per_element += 2;
    }
    return (per_vector + per_element * (double)min64(size, lanes)) * (double)divide_up(size, lanes) /
           (double)size;
}

/* Moves the best axis for vectors last, and returns how many lanes to use. */
static int choose_lanes(const Selector *s)
{
    int lanes = s->machine->lanes;
    int last = s->nest->rank - 1;
    if (lanes == 1 || !formula_fits_lanes(&s->step->epilogue))
        return 1;
    if (!s->step->siblings.count) /* whose constants share a parameter, and so cannot be replaced */
        nest_widen(s->nest, lanes);
    int best = last;
    for (int axis = last - 1; axis >= 0; axis--)
        if (cost_along(s, axis, lanes) < cost_along(s, best, lanes))
            best = axis;
    if (cost_along(s, last, 1) < cost_along(s, best, lanes))
        return 1;
    nest_move_axis(s->nest, best, last);
    return lanes;
}

/* An axis along which every operand is a run or a single value. */
static int find_reading_axis(const Nest *nest)
{
    for (int axis = nest->rank - 1; axis >= 0; axis--) {
        bool suits = true;
        for (int i = 0; i < nest->accesses.count; i++) {
            const Access *access = nest->accesses.items[i];
            suits = suits && (access->is_written || access->strides[axis] == 0 || access->strides[axis] == 1);
        }
        if (suits)
            return axis;
    }
    return NO_AXIS;
}

/* Where the operands run along one axis and the result along another, a few rows are computed along the
 * first, and transposed in registers. That pays if they fill a fair part of their vectors. */
static bool try_transposing(const Selector *s)
{
    Nest *nest = s->nest;
    Kernel *kernel = s->kernel;
    const Access *output = kernel->epilogue.output;
    int lanes = s->machine->lanes;
    int last = nest->rank - 1;
    int axis = find_reading_axis(nest);
    if (!(s->machine->features & SHUFFLES_LANES) || axis == NO_AXIS || axis == last ||
        output->strides[last] != 1 || !formula_fits_lanes(&s->step->epilogue) ||
        s->step->epilogue.nodes.count > MOST_TRANSPOSED_MAPS || s->step->siblings.count)
        return false;
    int64_t rows = min64(nest->axes[last].size, lanes);
    int64_t columns = min64(nest->axes[axis].size, lanes);
    kernel->stays_dense = !nest->axes[last].length && output->strides[axis] == rows &&
                          rows == nest->axes[last].size && (rows == 3 || !(rows & (rows - 1)));
    if (2 * columns < lanes || (!kernel->stays_dense && 4 * rows * columns < lanes * lanes))
        return false;
    nest_move_axis(nest, axis, last - 1);
    nest->axes[last - 1].step = columns;
    nest->axes[last].step = rows;
    set_binding_lanes(s, &kernel->epilogue, lanes);
    offer_splits(s, last);
    kernel->kind = KERNEL_TRANSPOSE;
    kernel->description = "transpose";
    return true;
}

/* A packed place is gone through in order, a run at a time. */
static void select_packing(const Selector *s)
{
    Nest *nest = s->nest;
    Binding *binding = &s->kernel->epilogue;
    nest_merge(nest, 0, nest->rank);
    int last = nest->lane_axis = nest->rank - 1;
    for (int i = 0; i < nest->accesses.count; i++)
        for (int axis = 0; axis < last && nest->accesses.items[i]->place.is_packed; axis++)
            nest->accesses.items[i]->strides[axis] = 0;
    bool has_lanes = formula_fits_lanes(&binding->formula) && binding->output->strides[last] == 1;
    set_binding_lanes(s, binding, has_lanes ? s->machine->lanes : 1);
    nest->axes[last].step = binding->lanes;
    s->kernel->description = binding->output->place.is_packed ? "pack" : "unpack";
}

void select_map(Selector *s)
{
    start_kernel(s, KERNEL_MAP);
    Kernel *kernel = s->kernel;
    Binding *binding = &kernel->epilogue;
    Nest *nest = add_nest(s, s->step->output.shape);
    bind_formula(s, binding, s->step->epilogue);
    if (binding->output->place.is_packed || s->step->epilogue.leaves.items[0].place.is_packed) {
        select_packing(s);
        return;
    }
    follow_memory(nest, binding->output);
    int last = nest->lane_axis = nest->rank - 1;
    int maps = binding->formula.nodes.count;
    kernel->description = maps ? "elementwise" : "copy";
    if (try_transposing(s))
        return;
    if (s->machine->features & COPIES_RUNS && !maps && binding->leaves[0] && !nest->axes[last].length &&
        binding->leaves[0]->strides[last] == 1 && binding->output->strides[last] == 1) {
        kernel->kind = KERNEL_COPY;
        nest->axes[last].step = max64(nest->axes[last].size, 1);
        offer_splits(s, last);
        return;
    }
    int lanes = choose_lanes(s);
    set_binding_lanes(s, binding, lanes);
    int vectors = element_size(access_element(binding->output)) == 1 ? 4 : maps > MOST_PAIRED_MAPS ? 1 : 2;
    nest->axes[last].step = lanes == 1 || s->step->siblings.count ? lanes : lanes * vectors;
    offer_splits(s, nest->rank);
}

/* A last axis whose step is its size is filled as one run. */
static void add_slab(Selector *s, Place slab)
{
    Place whole = s->step->output;
    Place value = s->step->inputs.items[0];
    if (!shape_count(slab.shape))
        return;
    Nest *nest = add_nest(s, slab.shape);
    bool moves = slab.shift != whole.shift; /* then it is a parameter of its own */
    Access *output = nest_access(nest, moves ? format(s->job, "output_%d", s->kernel->nests.count) : "output",
                                 moves ? slab : whole, true);
    output->offset = slab.view.offset - output->place.view.offset;
    follow_memory(nest, output);
    Axis *last = &nest->axes[nest->rank - 1];
    bool is_constant = place_is_known(value);
    if (!is_constant || (s->job->is_updatable && !value.buffer->is_literal))
        clear_strides(nest_access(nest, "value", value, false));
    int size = element_size(whole.buffer->element);
    bool has_pattern = is_constant && (nest->accesses.count == 1 ? size <= 4 : size == 1);
    if (s->machine->features & COPIES_RUNS && has_pattern && output->strides[nest->rank - 1] == 1 &&
        !last->length)
        last->step = last->size;
}

void select_border(Selector *s)
{
    start_kernel(s, KERNEL_BORDER);
    const Pad *pad = &s->step->anchor->pad;
    Shape inside = s->step->anchor->inputs[0]->type.shape;
    Place slab = s->step->output;
    for (int axis = 0; axis < inside.rank; axis++) {
        slab.shape.lengths[axis] = NULL;
        slab.shape.dims[axis] = pad->before[axis];
        add_slab(s, slab);
        slab.view.offset += pad->before[axis] * slab.view.strides[axis];
        slab.shape.dims[axis] = pad->after[axis];
        add_slab(s, advance_place(s->job, slab, axis, shape_length(s->job, inside, axis)));
        shape_copy_axis(&slab.shape, axis, &inside, axis);
    }
    s->kernel->description = "border";
}
