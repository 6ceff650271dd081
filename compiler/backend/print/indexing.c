/* Gather, scatter and sort: the kernels whose addresses depend on data. */
#include "backend/code/expression.h"
#include "backend/print/kernels.h"
#include "ir/intervals.h"

/* The row that the indices name, counted from the end if it was negative. */
static Code *read_row(Loops *loops)
{
    const Access *indices = loops->nest->accesses.items[1];
    Element element = access_element(indices);
    Code *index =
        CODE(loops->job, element == U64 ? "(int64_t)$0" : "$0", loops_element(loops, indices, &no_shift));
    Code *row = declare(loops->body, fits_lanes(element) ? "int32_t" : "int64_t", "row", index);
    if (node_interval(loops->kernel->step->anchor->inputs[1]).low < 0 || element == U64)
        add_assignment(
            loops->body, row,
            CODE(loops->job, "$0 += $0 < 0 ? $1 : 0;", row, loops_count(loops, loops->kernel->row_axis)));
    loops->axes[loops->kernel->row_axis].index = CODE(loops->job, "(tn_index)$0", row);
    return row;
}

Code *print_gathered_row(Loops *loops)
{
    const Length *rows = nest_length(loops->nest, loops->kernel->row_axis);
    Code *count = loops_count(loops, loops->kernel->row_axis);
    Code *row = read_row(loops);
    Interval range = node_interval(loops->kernel->step->anchor->inputs[1]);
    if (range.low < -rows->low || range.high >= rows->low)
        add_assignment(loops->body, row,
                       CODE(loops->job, "$0 = $0 < 0 ? 0 : $0 < $1 ? $0 : $2;", row, count,
                            length_is_constant(rows) ? code_number(loops->job, rows->low - 1)
                                                     : CODE(loops->job, "$0 - 1", count)));
    return row;
}

void print_gather(Loops *loops)
{
    const Nest *nest = loops->nest;
    const Access *output = nest->accesses.items[2];
    int row_axis = loops->kernel->row_axis;
    const Length *rows = nest_length(nest, row_axis);
    Code *count = loops_count(loops, row_axis);
    int64_t run = row_axis ? nest->axes[row_axis - 1].step : 1;
    loops_open_axes(loops, 0, nest->lane_axis);
    Code *row = print_gathered_row(loops);
    if (loops->kernel->unpacking.codes) {
        print_portion(loops, CODE(loops->job, "(tn_index)$0", row));
        loops_close_axes(loops, 0, nest->lane_axis);
        return;
    }
    loops_open_axes(loops, nest->lane_axis, row_axis);
    LINE(loops->body,
         run > 1     ? "tn_copy(&$0, &$1, $2);"
         : rows->low ? "$0 = $1;"
                     : "$0 = $3 ? $1 : 0;",
         loops_element(loops, output, &no_shift), loops_element(loops, nest->accesses.items[0], &no_shift),
         run * element_size(access_element(output)), count);
    loops_close_axes(loops, 0, row_axis);
}

void print_scatter(Loops *loops)
{
    Job *job = loops->job;
    const Nest *nest = loops->nest;
    Reduction reduction = loops->kernel->step->anchor->scatter;
    Element element = access_element(nest->accesses.items[2]);
    int row_axis = loops->kernel->row_axis;
    if (!nest_product(nest, 0, row_axis))
        return;
    loops_open_axes(loops, 0, 1);
    OPEN(loops->body, "if ($0 >= 0 && $0 < $1)", read_row(loops), loops_count(loops, row_axis));
    loops_open_axes(loops, 1, row_axis);
    Code *place = loops_element(loops, nest->accesses.items[2], &no_shift);
    Code *value = loops_element(loops, nest->accesses.items[0], &no_shift);
    if (reduction != REDUCE_REPLACE) {
        Code *old = let(loops->body, value_type(element, 1), "old", from_stored(job, element, place));
        value = let(loops->body, value_type(element, 1), "update", from_stored(job, element, value));
        value = to_stored(job, element, combination(job, reduction, element, 1, old, value));
    }
    int64_t run = nest->axes[row_axis - 1].step;
    LINE(loops->body, run > 1 ? "tn_copy(&$0, &$1, $2);" : "$0 = $1;", place, value,
         run * element_size(element));
    loops_close_axes(loops, 1, row_axis);
    close_block(loops->body);
    loops_close_axes(loops, 0, 1);
}

/* Whether the element at position a belongs after the one at b. */
static const char *define_order(const Loops *loops, const Access *input)
{
    Job *job = loops->job;
    Element element = access_element(input);
    CFunction *order = new_function(job, loops->body->file);
    Code *row = new_parameter(order, pointer_type(job, input), "row", NULL);
    Code *positions[] = {new_parameter(order, "int64_t", "a", NULL), NULL};
    positions[1] = new_parameter(order, "int64_t", "b", NULL);
    Code *values[2];
    for (int side = 0; side < 2; side++)
        values[side] = let(order, value_type(element, 1), side ? "y" : "x",
                           from_stored(job, element,
                                       CODE(job, "$0[$1 * $2]", row, positions[side],
                                            input->strides[loops->kernel->row_axis])));
    bool descending = loops->kernel->step->anchor->sort.descending;
    LINE(order, "return $0 ? 1 : $1 ? 0 : $2 > $3;",
         comes_before(job, element, values[!descending], values[descending]),
         comes_before(job, element, values[descending], values[!descending]), positions[0], positions[1]);
    define_function(order, "TN_INLINE int", "comes_after", NULL);
    return order->name;
}

/* Lets `item` sink from `at` in a heap of `size` positions, whose top is the one that comes last. */
static const char *define_sinking(const Loops *loops, const Access *input, const char *order, int64_t stride)
{
    CFunction *sink = new_function(loops->job, loops->body->file);
    Code *row = new_parameter(sink, pointer_type(loops->job, input), "row", NULL);
    Code *heap = new_parameter(sink, "int64_t *", "heap", NULL);
    Code *size = new_parameter(sink, "tn_index", "size", NULL);
    Code *at = new_parameter(sink, "tn_index", "at", NULL);
    Code *item = new_parameter(sink, "int64_t", "item", NULL);
    OPEN(sink, "for (tn_index child = 2 * $0 + 1; child < $1; $0 = child, child = 2 * $0 + 1)", at, size);
    LINE(sink, "child += child + 1 < $0 && $1($2, $3[(child + 1) * $4], $3[child * $4]);", size, order, row,
         heap, stride);
    OPEN(sink, "if (!$0($1, $2[child * $3], $4))", order, row, heap, stride, item);
    LINE(sink, "break;");
    close_block(sink);
    LINE(sink, "$0[$1 * $2] = $0[child * $2];", heap, at, stride);
    close_block(sink);
    LINE(sink, "$0[$1 * $2] = $3;", heap, at, stride, item);
    define_function(sink, "static void", "sink", NULL);
    return sink->name;
}

/* The heap is filled from its end, takes each later item that belongs in it, and is emptied from its top. */
void print_sort(Loops *loops)
{
    Job *job = loops->job;
    CFunction *body = loops->body;
    const Access *input = loops->nest->accesses.items[0];
    const Access *output = loops->nest->accesses.items[1];
    int items = loops->kernel->row_axis;
    Code *count = loops_count(loops, items - 1);
    Code *last_place = loops->nest->axes[items - 1].length
                           ? CODE(job, "$0 - 1", count)
                           : code_number(job, loops->nest->axes[items - 1].size - 1);
    int64_t stride = output->strides[items - 1];
    const char *order = define_order(loops, input);
    const char *sink = define_sinking(loops, input, order, stride);
    loops_open_axes(loops, 0, items - 1);
    Code *row = let(body, pointer_type(job, input), "values", loops_address(loops, input, &no_shift));
    Code *heap = let(body, "int64_t *", "heap", loops_address(loops, output, &no_shift));
    Code *sinking = CODE(job, "$0($1, $2", sink, row, heap);
    if (loops_prepare(loops)) {
        loops_open_axes(loops, items, items + 1);
        Code *item = loops_position(loops, items);
        LINE(body, "if ($0 < $1) {", item, count);
        LINE(body, "    $0, $1, $2 - $3, $3);", sinking, count, last_place, item);
        LINE(body, "} else if ($0($1, $2[0], $3)) {", order, row, heap, item);
        LINE(body, "    $0, $1, 0, $2);", sinking, count, item);
        LINE(body, "}");
        loops_close_axes(loops, items, items + 1);
    }
    if (!loops_compute(loops)) {
        loops_close_axes(loops, 0, items - 1);
        return;
    }
    loops_open_axes(loops, items - 1, items);
    Code *size =
        let(body, "tn_index", "size", CODE(job, "$0 - $1", last_place, loops_position(loops, items - 1)));
    Code *last = let(body, "int64_t", "last", CODE(job, "$0[$1 * $2]", heap, size, stride));
    LINE(body, "$0[$1 * $2] = $0[0];", heap, size, stride);
    LINE(body, "$0, $1, 0, $2);", sinking, size, last);
    loops_close_axes(loops, 0, items);
}
