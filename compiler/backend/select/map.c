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
        s->step->epilogue.nodes.count > MOST_TRANSPOSED_MAPS)
        return false;
    int64_t rows = min64(nest->axes[last].size, lanes);
    int64_t columns = min64(nest->axes[axis].size, lanes);
    kernel->stays_dense =
        output->strides[axis] == rows && rows == nest->axes[last].size && (rows == 3 || !(rows & (rows - 1)));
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

void select_map(Selector *s)
{
    start_kernel(s, KERNEL_MAP);
    Kernel *kernel = s->kernel;
    Binding *binding = &kernel->epilogue;
    Nest *nest = add_nest(s, s->step->output.shape);
    bind_formula(s, binding, s->step->epilogue);
    follow_memory(nest, binding->output);
    int last = nest->lane_axis = nest->rank - 1;
    int maps = binding->formula.nodes.count;
    kernel->description = maps ? "elementwise" : "copy";
    if (try_transposing(s))
        return;
    if (s->machine->features & COPIES_RUNS && !maps && binding->leaves[0] &&
        binding->leaves[0]->strides[last] == 1 && binding->output->strides[last] == 1) {
        kernel->kind = KERNEL_COPY;
        offer_splits(s, last);
        return;
    }
    int lanes = choose_lanes(s);
    set_binding_lanes(s, binding, lanes);
    int vectors = element_size(access_element(binding->output)) == 1 ? 4 : maps > MOST_PAIRED_MAPS ? 1 : 2;
    nest->axes[last].step = lanes == 1 ? 1 : lanes * vectors;
    offer_splits(s, nest->rank);
}

/* A last axis whose step is its size is filled as one run. */
static void add_slab(Selector *s, Shape shape, const int64_t *corner)
{
    Place whole = s->step->output;
    Place value = s->step->inputs.items[0];
    if (!shape_count(shape))
        return;
    Nest *nest = add_nest(s, shape);
    Access *output = nest_access(nest, "output", whole, true);
    output->offset = part_of_place(whole, shape, corner).view.offset - whole.view.offset;
    follow_memory(nest, output);
    Axis *last = &nest->axes[nest->rank - 1];
    if (value.buffer->storage != IN_CONSTANT)
        clear_strides(nest_access(nest, "value", value, false));
    else if (s->machine->features & COPIES_RUNS && element_size(whole.buffer->element) <= 4 &&
             output->strides[nest->rank - 1] == 1)
        last->step = last->size;
}

void select_border(Selector *s)
{
    start_kernel(s, KERNEL_BORDER);
    const Pad *pad = &s->step->anchor->pad;
    Shape inside = s->step->anchor->inputs[0]->type.shape;
    Shape slab = s->step->output.shape;
    int64_t corner[MAX_RANK] = {0};
    for (int axis = 0; axis < slab.rank; axis++) {
        slab.dims[axis] = pad->before[axis];
        add_slab(s, slab, corner);
        corner[axis] = pad->before[axis] + inside.dims[axis];
        slab.dims[axis] = pad->after[axis];
        add_slab(s, slab, corner);
        corner[axis] = pad->before[axis];
        slab.dims[axis] = inside.dims[axis];
    }
    s->kernel->description = "border";
}
