/* A map whose operands run along one axis and whose result runs along another. It computes a few rows along
 * the first, and turns them in registers. */
#include "emit/formula.h"
#include "emit/shuffle.h"
#include "emit/values.h"
#include "support/numbers.h"

/* An axis along which every operand is a run or a single value, or -1. */
static int find_reading_axis(const BoundFormula *bound)
{
    const Nest *nest = bound->nest;
    for (int axis = nest->shape.rank - 1; axis >= 0; axis--) {
        bool suits = true;
        for (int i = 0; i < nest->accesses.count; i++) {
            const Access *access = nest->accesses.items[i];
            suits = suits && (access->is_written || access->strides[axis] == 0 || access->strides[axis] == 1);
        }
        if (suits)
            return axis;
    }
    return -1;
}

/* Rows that are few, and side by side in the result, turn into whole vectors. Others are stored one column at
 * a time. */
static void write_block(BoundFormula *bound, int rows, int columns, bool stays_dense)
{
    Nest *nest = bound->nest;
    int lanes = bound->lanes;
    int last = nest->shape.rank - 1;
    const char *type = value_type(access_element(bound->output), lanes);
    const char *vectors[MOST_LANES] = {0};
    int count = stays_dense ? rows : lanes;
    nest->lane_axis = last - 1;
    for (int row = 0; row < count; row++) {
        Slot slot = {.count = columns};
        slot.shift.along[last] = row;
        vectors[row] =
            row < rows ? kernel_let(nest->kernel, type, "row", formula_value(bound, slot)) : vectors[0];
    }
    interleave_rows(nest->kernel, type, vectors, count);
    nest->lane_axis = last;
    SlotList slots = {0};
    for (int i = 0; i < count; i++) {
        Slot slot = {vectors[i],
                     .count = stays_dense   ? (int)min64((int64_t)rows * columns - (int64_t)i * lanes, lanes)
                              : i < columns ? rows
                                            : 0};
        slot.shift.along[stays_dense ? last : last - 1] = stays_dense ? (int64_t)i * lanes : i;
        if (slot.count > 0)
            PUSH(nest->job, slots, slot);
        else
            text_line(&nest->kernel->body, "(void)%s;", vectors[i]);
    }
    for (int first = 0; first < slots.count; first += 4)
        store_slots(nest, bound->output, lanes,
                    (SlotList){slots.items + first, (int)min64(slots.count - first, 4), 0});
}

bool try_transposing(BoundFormula *bound)
{
    Nest *nest = bound->nest;
    int lanes = nest->kernel->machine->lanes;
    int last = nest->shape.rank - 1;
    int axis = find_reading_axis(bound);
    if (!nest->kernel->machine->shuffles_lanes || axis < 0 || axis == last ||
        bound->output->strides[last] != 1 || !formula_fits_lanes(bound->formula) ||
        bound->formula->nodes.count > 16)
        return false;
    int rows = (int)min64(nest->shape.dims[last], lanes);
    int columns = (int)min64(nest->shape.dims[axis], lanes);
    bool stays_dense = bound->output->strides[axis] == nest->shape.dims[last] &&
                       (rows == 3 || !(rows & (rows - 1))) && rows == nest->shape.dims[last];
    if (2 * columns < lanes || (!stays_dense && 4 * rows * columns < lanes * lanes))
        return false;
    nest_move_axis(nest, axis, last - 1);
    nest->lane_axis = last;
    define_formula(bound, lanes);
    for (int outer = 0; outer < last; outer++)
        nest_offer_split(nest, outer, outer == last - 1 ? columns : 1);
    nest_open_axes(nest, 0, last - 1);
    nest_open(nest, last - 1, columns);
    nest_open(nest, last, rows);
    write_block(bound, rows, columns, stays_dense);
    nest_close_axes(nest, 0, last + 1);
    nest->kernel->description = "transpose";
    return true;
}
