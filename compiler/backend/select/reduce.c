/* Reductions: with vectors across the results where those lie side by side, and else along each row. */
#include "backend/select/selector.h"
#include "support/numbers.h"

enum { MOST_TOTALS = 4 }; /* enough to hide the latency of an add */

/* Sorts the axes into kept and reduced, and tells whether a reduced one was the last to matter. */
static bool arrange_axes(Nest *nest, unsigned axes, int *kept)
{
    bool last_is_reduced = false;
    for (int axis = 0; axis < nest->rank; axis++) {
        if (nest->axes[axis].size != 1)
            last_is_reduced = axes >> axis & 1;
        if (!(axes >> axis & 1))
            nest_move_axis(nest, axis, (*kept)++);
    }
    nest_merge(nest, *kept, nest->rank);
    *kept = nest_merge(nest, 0, *kept);
    if (!*kept)
        nest_insert_axis(nest, (*kept)++);
    return last_is_reduced;
}

void select_reduce(Selector *s)
{
    start_kernel(s, KERNEL_REDUCE);
    Kernel *kernel = s->kernel;
    const Node *anchor = s->step->anchor;
    Reduce reduce = anchor->reduce;
    Nest *nest = add_nest(s, anchor->inputs[0]->type.shape);
    bind_formula(s, &kernel->prologue, s->step->prologue);
    bind_formula(s, &kernel->epilogue, s->step->epilogue);
    bool last_is_reduced = arrange_axes(nest, reduce.axes, &kernel->reduce.kept);
    int kept = kernel->reduce.kept;
    bool fits = node_fits_lanes(anchor) && formula_fits_lanes(&s->step->prologue) &&
                formula_fits_lanes(&s->step->epilogue);
    int lanes = fits ? s->machine->lanes : 1;
    int64_t width = nest->axes[kept - 1].size;
    int64_t row = nest->axes[nest->rank - 1].size;
    int64_t terms = nest_product(nest, kept, nest->rank);
    /* Rows of a few elements are quicker with a result in each lane. */
    bool along_rows = lanes > 1 && last_is_reduced && terms && !reduce.running && (row > 4 || width < row);
    if (!along_rows && (width == 1 || (last_is_reduced && reduce.running)))
        lanes = 1;
    bool finds_position = reduce.reduction == REDUCE_ARGMIN || reduce.reduction == REDUCE_ARGMAX;
    kernel->reduce.way = finds_position ? FIND_POSITION : along_rows ? ALONG_ROWS : SIDE_BY_SIDE;
    nest->lane_axis = along_rows ? nest->rank - 1 : kept - 1;
    int64_t step =
        lanes == 1 ? 1 : lanes * (along_rows ? clamp64(row / lanes / 2, 1, MOST_TOTALS) : MOST_TOTALS);
    nest->axes[nest->lane_axis].step = step;
    set_binding_lanes(s, &kernel->prologue, lanes);
    set_binding_lanes(s, &kernel->epilogue, along_rows ? 1 : lanes);
    offer_splits(s, kept);

    int block = reduce.running ? RUNNING_SUM_BLOCK : SUM_BLOCK;
    if (reduce.reduction == REDUCE_SUM &&
        is_long_sum(anchor->type.element, along_rows ? terms / row * divide_up(row, step) : terms, block))
        kernel->carry_period = block;
    kernel->description = reduction_names[reduce.reduction];
}
