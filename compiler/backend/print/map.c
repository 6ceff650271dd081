/* Elementwise kernels, copies, transposes, and the borders of padded tensors. */
#include "backend/print/kernels.h"
#include "backend/print/shuffle.h"
#include "support/numbers.h"

/* The pointer to a packed place moves on by each run, so a piece starts after those of the earlier ones. */
static void skip_packed_runs(Loops *loops)
{
    Code *runs = NULL;
    for (int axis = 0; axis < loops->lane_axis; axis++)
        runs = runs                     ? CODE(loops->job, "($0 * $1 + $2)", runs, loops_count(loops, axis),
                                               piece_start(loops, axis))
               : loops_cut(loops, axis) ? piece_start(loops, axis)
                                        : NULL;
    for (int i = 0; runs && i < loops->nest->accesses.count; i++)
        if (loops->cursors[i].access.place.is_packed)
            LINE(loops->body, "$0 += $1 * $2;", loops->cursors[i].pointers->variable, runs,
                 loops_count(loops, loops->lane_axis));
}

static void print_siblings(Loops *loops)
{
    loops_open_axes(loops, 0, loops->lane_axis);
    for (int64_t length; (length = loops_next_part(loops, loops->lane_axis));)
        finish_siblings(loops, (Slot){.count = (int)length});
    loops_close_axes(loops, 0, loops->lane_axis);
}

void print_map(Loops *loops)
{
    if (loops->kernel->step->siblings.count) {
        print_siblings(loops);
        return;
    }
    const FormulaCode *formula = define_formula(loops, &loops->kernel->epilogue);
    skip_packed_runs(loops);
    loops_open_axes(loops, 0, loops->lane_axis);
    for (int64_t length; (length = loops_next_part(loops, loops->lane_axis));)
        finish_slots(formula, slots_of_run(loops, length, formula->binding->lanes));
    for (int i = 0; i < loops->nest->accesses.count; i++)
        if (loops->cursors[i].access.place.is_packed)
            LINE(loops->body, "$0 += $1;", loops->cursors[i].pointers->variable,
                 loops_count(loops, loops->lane_axis));
    loops_close_axes(loops, 0, loops->lane_axis);
}

void print_copy(Loops *loops)
{
    const Binding *binding = &loops->kernel->epilogue;
    loops_open_axes(loops, 0, loops->nest->rank);
    LINE(loops->body, "tn_copy($0, $1, $2);", loops_address(loops, binding->output, &no_shift),
         loops_address(loops, binding->leaves[0], &no_shift),
         loops->nest->axes[loops->lane_axis].step * element_size(access_element(binding->output)));
    loops_close_axes(loops, 0, loops->nest->rank);
}

/* Rows that are few, and side by side in the result, become whole vectors. Others are stored one column at a
 * time. */
static void transpose_tile(Loops *loops, const FormulaCode *formula, int rows, int columns)
{
    const Binding *binding = formula->binding;
    bool stays_dense = loops->kernel->stays_dense;
    int lanes = binding->lanes;
    int last = loops->nest->rank - 1;
    int count = stays_dense ? rows : lanes;
    const char *type = value_type(access_element(binding->output), lanes);
    Code *vectors[MOST_LANES] = {0};
    loops->lane_axis = last - 1;
    for (int row = 0; row < count; row++) {
        Slot slot = {.count = columns};
        slot.shift.along[last] = row;
        vectors[row] = row < rows ? let(loops->body, type, "row", formula_value(formula, slot)) : vectors[0];
    }
    interleave_rows(loops->body, lanes, type, vectors, count);
    loops->lane_axis = last;
    SlotList slots = {0};
    for (int i = 0; i < (stays_dense ? divide_up(rows * columns, lanes) : columns); i++) {
        Slot slot = {vectors[i], .count = stays_dense ? (int)min64(rows * columns - i * lanes, lanes) : rows};
        slot.shift.along[stays_dense ? last : last - 1] = stays_dense ? i * lanes : i;
        PUSH(loops->job, slots, slot);
    }
    for (int first = 0; first < slots.count; first += VECTORS_OF_BYTES)
        store_slots(loops, binding,
                    (SlotList){slots.items + first, (int)min64(slots.count - first, VECTORS_OF_BYTES), 0});
}

void print_transpose(Loops *loops)
{
    const FormulaCode *formula = define_formula(loops, &loops->kernel->epilogue);
    int last = loops->nest->rank - 1;
    loops_open_axes(loops, 0, last - 1);
    for (int64_t columns; (columns = loops_next_tile(loops, last - 1));)
        for (int64_t rows; (rows = loops_next_tile(loops, last));)
            transpose_tile(loops, formula, (int)rows, (int)columns);
    loops_close_axes(loops, 0, last - 1);
}

void print_slab(Loops *loops)
{
    Job *job = loops->job;
    const Nest *nest = loops->nest;
    const Access *output = nest->accesses.items[0];
    Element element = access_element(output);
    Place value = loops->kernel->step->inputs.items[0];
    bool is_known = nest->accesses.count == 1;
    Scalar known = is_known ? tensor_get(value.buffer->values, value.view.offset) : (Scalar){0};
    int64_t run = nest->axes[nest->rank - 1].step;
    loops_open_axes(loops, 0, nest->rank);
    if (run > 1) {
        uint64_t mask = (UINT64_C(1) << 8 * element_size(element)) - 1;
        Code *pattern =
            is_known
                ? code_number(job, (int32_t)((scalar_to_bits(known, element) & mask) * (UINT32_MAX / mask)))
                : CODE(job, "(int32_t)((uint8_t)$0 * 0x01010101U)",
                       loops_element(loops, nest->accesses.items[1], &no_shift));
        LINE(loops->body, "tn_fill($0, $1, $2);", loops_address(loops, output, &no_shift), pattern,
             run * element_size(element));
    } else {
        LINE(loops->body, "$0 = $1;", loops_element(loops, output, &no_shift),
             is_known ? to_stored(job, element, literal(job, element, known, 1))
                      : loops_element(loops, nest->accesses.items[1], &no_shift));
    }
    loops_close_axes(loops, 0, nest->rank);
}
