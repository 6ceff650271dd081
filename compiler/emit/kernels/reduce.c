/* Reductions: with vectors across the results where those lie side by side, and else along each row. */
#include "emit/expression.h"
#include "emit/formula.h"
#include "emit/kernels/long_sums.h"
#include "emit/shuffle.h"
#include "emit/values.h"
#include "ir/interpret.h"
#include "plan/fuse.h"
#include "support/numbers.h"

enum { MOST_TOTALS = 4 }; /* enough to hide the latency of an add */

typedef struct Reducer {
    Kernel *kernel;
    Nest *nest;
    BoundFormula *before, *after;
    Reduction reduction;
    Element element;
    int kept; /* the nest's first axes; the rest are reduced */
    int lanes;
} Reducer;

static const char *start_value(const Reducer *r, Element element)
{
    return literal(r->nest->job, element, reduction_start(r->reduction, element), r->lanes);
}

static const char *new_total(const Reducer *r)
{
    const char *name = format(r->nest->job, "total%d", r->kernel->variable_count++);
    text_line(&r->kernel->body, "%s %s = %s;", value_type(r->element, r->lanes), name,
              start_value(r, r->element));
    return name;
}

static void combine_into(const Reducer *r, const char *total, const char *value)
{
    value = kernel_let(r->kernel, value_type(r->element, r->lanes), "term", value);
    text_line(&r->kernel->body, "%s = %s;", total,
              combination(r->nest->job, r->reduction, r->element, r->lanes, total, value));
}

static bool has_terms(const Reducer *r)
{
    return shape_count(r->nest->shape);
}

/* Each of the totals will take that many terms. */
static LongSums begin_totals(const Reducer *r, const char **totals, int count, int64_t terms, int block)
{
    bool is_long = r->reduction == REDUCE_SUM && is_long_sum(r->element, terms, block);
    return begin_long_sums(r->kernel, (StringList){totals, is_long ? count : 0, count}, r->lanes);
}

static void reduce_side_by_side(const Reducer *r, int64_t first, int64_t end, int64_t step)
{
    Nest *nest = r->nest;
    if (first == end)
        return;
    nest_open_range(nest, nest->lane_axis, first, end, step);
    SlotList terms = slots_of_run(nest, step, r->lanes);
    SlotList slots = slots_of_run(nest, step, r->lanes);
    const char *totals[MOST_TOTALS] = {0};
    for (int i = 0; i < slots.count; i++)
        totals[i] = new_total(r);
    bool is_running = r->kernel->step->anchor->reduce.running;
    int block = is_running ? RUNNING_SUM_BLOCK : SUM_BLOCK;
    LongSums sums =
        begin_totals(r, totals, slots.count, shape_product(nest->shape, r->kept, nest->shape.rank), block);
    for (int i = 0; i < slots.count; i++)
        slots.items[i].value = long_sum_value(&sums, i, totals[i]);
    if (has_terms(r)) {
        nest_open_axes(nest, r->kept, nest->shape.rank);
        for (int i = 0; i < slots.count; i++)
            combine_into(r, totals[i], formula_value(r->before, terms.items[i]));
        if (is_running)
            finish_slots(r->after, slots);
        carry_long_sums(&sums, block);
        nest_close_axes(nest, r->kept, nest->shape.rank);
    }
    if (!is_running)
        finish_slots(r->after, slots);
    nest_close(nest, nest->lane_axis);
}

static void add_part_of_row(const Reducer *r, const char *const *totals, const LongSums *sums, int64_t first,
                            int64_t end, int64_t step)
{
    Nest *nest = r->nest;
    if (first == end)
        return;
    nest_open_range(nest, nest->lane_axis, first, end, step);
    SlotList slots = slots_of_run(nest, step, r->lanes);
    for (int i = 0; i < slots.count; i++) {
        Slot slot = slots.items[i];
        const char *value = formula_value(r->before, slot);
        if (slot.count < r->lanes)
            value =
                format(nest->job, "tn_choose%s(tn_lane_numbers() < %d, %s, %s)",
                       is_float(r->element) ? "_floats" : "", slot.count, value, start_value(r, r->element));
        combine_into(r, totals[i], value);
    }
    carry_long_sums(sums, SUM_BLOCK);
    nest_close(nest, nest->lane_axis);
}

static void reduce_along_row(const Reducer *r)
{
    Nest *nest = r->nest;
    int64_t size = nest->shape.dims[nest->lane_axis];
    int count = (int)clamp64(size / r->lanes / 2, 1, MOST_TOTALS);
    int64_t step = (int64_t)count * r->lanes;
    const char *totals[MOST_TOTALS] = {0};
    for (int i = 0; i < count; i++)
        totals[i] = new_total(r);
    int64_t terms = shape_product(nest->shape, r->kept, nest->lane_axis) * divide_up(size, step);
    LongSums sums = begin_totals(r, totals, count, terms, SUM_BLOCK);
    nest_open_axes(nest, r->kept, nest->lane_axis);
    add_part_of_row(r, totals, &sums, 0, size - size % step, step);
    add_part_of_row(r, totals, &sums, size - size % step, size, size % step);
    nest_close_axes(nest, r->kept, nest->lane_axis);
    end_long_sums(&sums);
    for (int i = 1; i < count; i++)
        combine_into(r, totals[0], totals[i]);
    for (int distance = r->lanes / 2; distance; distance /= 2) {
        int picks[MOST_LANES] = {0};
        for (int lane = 0; lane < r->lanes; lane++)
            picks[lane] = lane ^ distance;
        if (distance < size)
            combine_into(r, totals[0],
                         pick_lanes(r->kernel, value_type(r->element, r->lanes), totals, 1, picks));
    }
    Slot slot = {.value = format(nest->job, "%s[0]", totals[0]), .count = 1};
    finish_slots(r->after, (SlotList){&slot, 1, 1});
}

static void find_position(const Reducer *r)
{
    Nest *nest = r->nest;
    Text *body = &r->kernel->body;
    Element element = r->before->formula->result->type.element;
    const char *type = value_type(element, 1);
    text_line(body, "tn_index position = 0;");
    if (has_terms(r) && r->kept < nest->shape.rank) {
        text_line(body, "%s best = 0;", type);
        nest_open(nest, r->kept, 1);
        text_line(body, "const %s value = %s;", type, formula_value(r->before, (Slot){.count = 1}));
        const char *sides[] = {"best", "value", "best"};
        const char *before = is_float(element) ? "$0 < $1 || (isnan($1) && !isnan($0))" : "$0 < $1";
        text_open(body, "if (%s == 0 || %s)", nest->indices[r->kept],
                  fill_pattern(nest->job, before, sides + (r->reduction == REDUCE_ARGMIN)));
        text_line(body, "best = value;");
        text_line(body, "position = %s;", nest->indices[r->kept]);
        text_close(body);
        nest_close(nest, r->kept);
    }
    Slot slot = {.value = "position", .count = 1};
    finish_slots(r->after, (SlotList){&slot, 1, 1});
}

/* Sorts the axes into kept and reduced, and tells whether a reduced one was the last to matter. */
static bool arrange_axes(Reducer *r, unsigned axes)
{
    Nest *nest = r->nest;
    bool last_is_reduced = false;
    for (int axis = 0; axis < nest->shape.rank; axis++) {
        if (nest->shape.dims[axis] != 1)
            last_is_reduced = axes >> axis & 1;
        if (!(axes >> axis & 1))
            nest_move_axis(nest, axis, r->kept++);
    }
    nest_merge(nest, r->kept, nest->shape.rank);
    r->kept = nest_merge(nest, 0, r->kept);
    if (!r->kept)
        nest_insert_axis(nest, r->kept++);
    return last_is_reduced;
}

void emit_reduce(Kernel *kernel)
{
    const Step *step = kernel->step;
    Reduce reduce = step->anchor->reduce;
    Nest *nest = nest_new(kernel, step->anchor->inputs[0]->type.shape);
    Reducer r = {
        .kernel = kernel, .nest = nest, .reduction = reduce.reduction, .element = step->anchor->type.element};
    r.before = bind_formula(nest, &step->before);
    r.after = bind_formula(nest, &step->after);
    bool last_is_reduced = arrange_axes(&r, reduce.axes);
    bool finds_position = reduce.reduction >= REDUCE_ARGMIN;
    bool fits = node_fits_lanes(step->anchor) && formula_fits_lanes(&step->before) &&
                formula_fits_lanes(&step->after);
    r.lanes = fits ? kernel->machine->lanes : 1;
    int64_t width = nest->shape.dims[r.kept - 1];
    bool along_rows = r.lanes > 1 && last_is_reduced && has_terms(&r) && !reduce.running &&
                      (shape_channels(nest->shape) > 4 || width < shape_channels(nest->shape));
    if (!along_rows && (width == 1 || (last_is_reduced && reduce.running)))
        r.lanes = 1;
    nest->lane_axis = along_rows ? nest->shape.rank - 1 : r.kept - 1;
    if (has_terms(&r) && !(finds_position && r.kept == nest->shape.rank))
        define_formula(r.before, r.lanes);
    define_formula(r.after, along_rows ? 1 : r.lanes);
    kernel->description = reduction_names[reduce.reduction];

    int outer = along_rows || finds_position ? r.kept : r.kept - 1;
    int64_t tile = r.lanes == 1 ? 1 : (int64_t)MOST_TOTALS * r.lanes;
    for (int axis = 0; axis < r.kept; axis++)
        nest_offer_split(nest, axis, axis < outer ? 1 : tile);
    nest_open_axes(nest, 0, outer);
    if (finds_position) {
        find_position(&r);
    } else if (along_rows) {
        reduce_along_row(&r);
    } else {
        reduce_side_by_side(&r, 0, width - width % tile, tile);
        reduce_side_by_side(&r, width - width % tile, width, width % tile);
    }
    nest_close_axes(nest, 0, outer);
}
