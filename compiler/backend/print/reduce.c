#include "backend/code/expression.h"
#include "backend/print/kernels.h"
#include "backend/print/shuffle.h"
#include "ir/interpret.h"

typedef struct Reducer {
    Loops *loops;
    const FormulaCode *prologue, *epilogue; /* the former is NULL if no term is read */
    Reduction reduction;
    Element element;
    int kept, rank, lanes;
} Reducer;

static Code *start_value(const Reducer *r)
{
    return literal(r->loops->job, r->element, reduction_start(r->reduction, r->element), r->lanes);
}

static CodeList new_totals(const Reducer *r, int count)
{
    CodeList totals = {0};
    r->loops->kept.count = 0;
    while (totals.count < count)
        PUSH(r->loops->job, totals,
             declare_sum(r->loops, value_type(r->element, r->lanes), "total", start_value(r)));
    return totals;
}

static void combine_into(const Reducer *r, Code *total, Code *value)
{
    if (value->kind != CODE_VARIABLE)
        value = let(r->loops->body, value_type(r->element, r->lanes), "term", value);
    LINE(r->loops->body, "$0 = $1;", total,
         combination(r->loops->job, r->reduction, r->element, r->lanes, total, value));
}

static void reduce_side_by_side(const Reducer *r, int64_t length)
{
    Loops *loops = r->loops;
    bool is_running = loops->kernel->step->anchor->reduce.running;
    SlotList terms = slots_of_run(loops, length, r->lanes);
    SlotList slots = slots_of_run(loops, length, r->lanes);
    CodeList totals = new_totals(r, slots.count);
    LongSums sums = begin_long_sums(loops, totals, r->lanes);
    for (int i = 0; i < slots.count; i++)
        slots.items[i].value = long_sum_value(&sums, i, totals.items[i]);
    if (r->prologue) {
        loops_open_axes(loops, r->kept, r->rank);
        for (int i = 0; i < slots.count; i++)
            combine_into(r, totals.items[i], formula_value(r->prologue, terms.items[i]));
        if (is_running)
            finish_slots(r->epilogue, slots);
        carry_long_sums(&sums);
        loops_close_axes(loops, r->kept, r->rank);
    }
    if (!is_running)
        finish_slots(r->epilogue, slots);
}

static void reduce_along_row(const Reducer *r)
{
    Loops *loops = r->loops;
    Job *job = loops->job;
    Axis row = loops->nest->axes[loops->lane_axis];
    CodeList totals = new_totals(r, (int)row.step / r->lanes);
    LongSums sums = begin_long_sums(loops, totals, r->lanes);
    loops_open_axes(loops, r->kept, loops->lane_axis);
    for (int64_t length; (length = loops_next_part(loops, loops->lane_axis));) {
        SlotList slots = slots_of_run(loops, length, r->lanes);
        for (int i = 0; i < slots.count; i++) {
            Code *value = formula_value(r->prologue, slots.items[i]);
            if (slots.items[i].count < r->lanes)
                value =
                    CODE(job, "tn_choose$0(tn_lane_numbers() < $1, $2, $3)",
                         is_float(r->element) ? "_floats" : "", slots.items[i].count, value, start_value(r));
            combine_into(r, totals.items[i], value);
        }
        carry_long_sums(&sums);
    }
    loops_close_axes(loops, r->kept, loops->lane_axis);
    end_long_sums(&sums);
    for (int i = 1; i < totals.count; i++)
        combine_into(r, totals.items[0], totals.items[i]);
    for (int distance = r->lanes / 2; distance; distance /= 2) {
        int picks[MOST_LANES] = {0};
        for (int lane = 0; lane < r->lanes; lane++)
            picks[lane] = lane ^ distance;
        if (distance < row.size)
            combine_into(
                r, totals.items[0],
                pick_lanes(loops->body, r->lanes, value_type(r->element, r->lanes), totals.items, 1, picks));
    }
    finish_slots(r->epilogue, (SlotList){&(Slot){CODE(job, "$0[0]", totals.items[0]), .count = 1}, 1, 1});
}

static void find_position(const Reducer *r)
{
    Loops *loops = r->loops;
    Job *job = loops->job;
    Element element = loops->kernel->prologue.formula.result->type.element;
    Code *position = declare_sum(loops, "tn_index", "position", code_number(job, 0));
    if (r->prologue && r->kept < r->rank) {
        Code *best = declare_sum(loops, value_type(element, 1), "best", code_number(job, 0));
        loops_open_axes(loops, r->kept, r->rank);
        Code *index = loops_position(loops, r->kept);
        Code *value =
            let(loops->body, value_type(element, 1), "value", formula_value(r->prologue, (Slot){.count = 1}));
        OPEN(loops->body, "if ($0 == 0 || $1)", index,
             r->reduction == REDUCE_ARGMIN ? comes_before(job, element, value, best)
                                           : comes_before(job, element, best, value));
        LINE(loops->body, "$0 = $1;", best, value);
        LINE(loops->body, "$0 = $1;", position, index);
        close_block(loops->body);
        loops_close_axes(loops, r->kept, r->rank);
    }
    finish_slots(r->epilogue, (SlotList){&(Slot){position, .count = 1}, 1, 1});
}

void print_reduce(Loops *loops)
{
    const Kernel *kernel = loops->kernel;
    const Node *anchor = kernel->step->anchor;
    Reducer r = {loops,
                 .reduction = anchor->reduce.reduction,
                 anchor->type.element,
                 kernel->reduce.kept,
                 loops->nest->rank,
                 kernel->prologue.lanes};
    r.prologue = nest_product(loops->nest, 0, r.rank) ? define_formula(loops, &kernel->prologue) : NULL;
    r.epilogue = define_formula(loops, &kernel->epilogue);
    int outer = r.kept - (kernel->reduce.way == SIDE_BY_SIDE);
    loops_open_axes(loops, 0, outer);
    if (kernel->reduce.way == FIND_POSITION)
        find_position(&r);
    else if (kernel->reduce.way == ALONG_ROWS)
        reduce_along_row(&r);
    else
        for (int64_t length; (length = loops_next_part(loops, outer));)
            reduce_side_by_side(&r, length);
    loops_close_axes(loops, 0, outer);
}
