/* Elementwise kernels, copies, and the borders of padded tensors. */
#include "emit/formula.h"
#include "emit/values.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <stdlib.h>

/* Puts the axes in the order in which `access` lies in memory, and joins what it can. */
static void follow_memory(Nest *nest, const Access *access)
{
    for (int axis = 1; axis < nest->shape.rank; axis++)
        for (int at = axis; at > 0 && llabs(access->strides[at - 1]) < llabs(access->strides[at]); at--)
            nest_move_axis(nest, at, at - 1);
    if (!nest_merge(nest, 0, nest->shape.rank))
        nest_insert_axis(nest, 0);
}

/* Instructions per element, roughly, with vectors along `axis`; or with scalars if `lanes` is 1. */
static double cost_along(const Nest *nest, const Formula *formula, int axis, int lanes)
{
    int64_t size = nest->shape.dims[axis];
    double per_vector = 1 + formula->nodes.count * (lanes > 1 ? 1 : 2);
    double per_element = lanes > 1 ? 3.0 * formula_lanewise_count(nest->job, formula) : 0;
    for (int i = 0; i < nest->accesses.count; i++) {
        const Access *access = nest->accesses.items[i];
        int64_t stride = access->strides[axis];
        if (lanes == 1 || stride == 0 || stride == 1)
            per_vector += 1;
        else if (stride > 0 && stride <= 4 && !access->is_written && nest->kernel->machine->shuffles_lanes)
            per_vector += 2.0 * (double)stride;
        else
            per_element += 2;
    }
    double vectors = (double)divide_up(size, lanes) / (double)size;
    return (per_vector + (lanes > 1 ? per_element * (double)min64(size, lanes) : 0)) * vectors;
}

/* Moves the best axis for vectors last, and returns how many lanes to use. */
static int choose_lanes(Nest *nest, const Formula *formula)
{
    int lanes = nest->kernel->machine->lanes;
    int last = nest->shape.rank - 1;
    if (lanes == 1 || !formula_fits_lanes(formula))
        return 1;
    nest_widen(nest, lanes);
    int best = last;
    for (int axis = last - 1; axis >= 0; axis--)
        if (cost_along(nest, formula, axis, lanes) < cost_along(nest, formula, best, lanes))
            best = axis;
    if (cost_along(nest, formula, last, 1) < cost_along(nest, formula, best, lanes))
        return 1;
    nest_move_axis(nest, best, last);
    return lanes;
}

static void finish_run(BoundFormula *bound, int64_t first, int64_t end, int64_t step)
{
    Nest *nest = bound->nest;
    if (first == end)
        return;
    nest_open_range(nest, nest->lane_axis, first, end, step);
    finish_slots(bound, slots_of_run(nest, step, bound->lanes));
    nest_close(nest, nest->lane_axis);
}

static bool copies_runs(const BoundFormula *bound)
{
    int last = bound->nest->shape.rank - 1;
    return moves_runs(bound->nest->kernel->machine) && !bound->formula->nodes.count && bound->leaves[0] &&
           bound->leaves[0]->strides[last] == 1 && bound->output->strides[last] == 1;
}

void emit_map(Kernel *kernel)
{
    const Formula *formula = &kernel->step->after;
    Nest *nest = nest_new(kernel, kernel->step->output.shape);
    BoundFormula *bound = bind_formula(nest, formula);
    follow_memory(nest, bound->output);
    if (try_transposing(bound))
        return;
    int last = nest->shape.rank - 1;
    bool is_plain_copy = copies_runs(bound);
    int lanes = is_plain_copy ? 1 : choose_lanes(nest, formula);
    nest->lane_axis = last;
    define_formula(bound, lanes);
    kernel->description = formula->nodes.count ? "elementwise" : "copy";

    int64_t size = nest->shape.dims[last];
    int64_t step = lanes == 1 ? 1
                              : lanes * (element_size(access_element(bound->output)) == 1 ? 4
                                         : formula->nodes.count > 8                       ? 1
                                                                                          : 2);
    for (int axis = 0; axis < last + !is_plain_copy; axis++)
        nest_offer_split(nest, axis, axis == last ? step : 1);
    nest_open_axes(nest, 0, last);
    if (is_plain_copy) {
        text_line(&kernel->body, "tn_copy(%s, %s, %" PRId64 ");", nest_address(nest, bound->output, 0),
                  nest_address(nest, bound->leaves[0], 0),
                  size * element_size(access_element(bound->output)));
    } else {
        finish_run(bound, 0, size - size % step, step);
        finish_run(bound, size - size % step, size, size % step);
    }
    nest_close_axes(nest, 0, last);
}

static void fill_slab(Kernel *kernel, Shape shape, const int64_t *corner)
{
    Job *job = kernel->job;
    Place whole = kernel->step->output;
    Place value = kernel->step->inputs.items[0];
    Element element = whole.buffer->element;
    if (!shape_count(shape))
        return;
    Nest *nest = nest_new(kernel, shape);
    Access *output = nest_access(nest, "output", whole, true);
    int64_t offset = part_of_place(whole, shape, corner).view.offset - whole.view.offset;
    follow_memory(nest, output);
    int last = nest->shape.rank - 1;
    int size = element_size(element);
    bool is_known = value.buffer->storage == IN_CONSTANT;
    Scalar known = is_known ? tensor_get(value.buffer->values, value.view.offset) : (Scalar){0};
    bool fills_runs = is_known && moves_runs(kernel->machine) && size <= 4 && output->strides[last] == 1;
    nest_open_axes(nest, 0, last + !fills_runs);
    if (fills_runs) {
        uint64_t mask = (UINT64_C(1) << 8 * size) - 1;
        int32_t pattern = (int32_t)((scalar_to_bits(known, element) & mask) * (UINT32_MAX / mask));
        text_line(&kernel->body, "tn_fill(%s, %s, %" PRId64 ");", nest_address(nest, output, offset),
                  integer_literal(job, pattern, 1), nest->shape.dims[last] * size);
    } else {
        if (!is_known)
            kernel_takes(kernel, "value", value, false);
        text_line(&kernel->body, "%s = %s;", nest_element(nest, output, offset),
                  is_known ? to_stored(job, element, literal(job, element, known, 1)) : "*value");
    }
    nest_close_axes(nest, 0, last + !fills_runs);
}

void emit_border(Kernel *kernel)
{
    const Pad *pad = &kernel->step->anchor->pad;
    Shape inside = kernel->step->anchor->inputs[0]->type.shape;
    Shape slab = kernel->step->output.shape;
    int64_t corner[MAX_RANK] = {0};
    for (int axis = 0; axis < slab.rank; axis++) {
        slab.dims[axis] = pad->before[axis];
        fill_slab(kernel, slab, corner);
        corner[axis] = pad->before[axis] + inside.dims[axis];
        slab.dims[axis] = pad->after[axis];
        fill_slab(kernel, slab, corner);
        corner[axis] = pad->before[axis];
        slab.dims[axis] = inside.dims[axis];
    }
    kernel->description = "border";
}
