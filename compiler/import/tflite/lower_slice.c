/* Reading and writing slices. */
#include "import/tflite/row_update.h"

#include "ops/rearrange.h"
#include "ops/runs.h"
#include "support/numbers.h"

/* The positions of a run of `count` along `axis`. It starts where `starts` says, but stays inside. */
static Node *run_positions(Operation *op, const Node *x, Node *starts, int axis, int64_t count)
{
    Graph *graph = op->graph;
    if (!is_integer(starts->type.element) || !shape_equal(starts->type.shape, SHAPE(x->type.shape.rank)) ||
        count < 0 || count > x->type.shape.dims[axis])
        refuse(op->job, "the slice does not fit in %s", type_text(op->job, x->type));
    Node *start =
        build_clamp(graph, op_pick(graph, starts, 0, axis), 0, (double)(x->type.shape.dims[axis] - count));
    return build_binary(graph, FN_ADD, build_cast(graph, start, I32), build_iota(graph, I32, count));
}

/* A size of -1 reaches the end, so only with other sizes can the start be computed while the model runs. */
static Node *lower_slice(Operation *op)
{
    if (put_off_slice(op))
        return NULL;
    Node *x = operation_input(op, 0);
    Node *starts = operation_input(op, 1);
    Shape sizes = operation_per_axis(op, 2, x);
    for (int axis = 0; axis < sizes.rank; axis++) {
        int64_t whole = x->type.shape.dims[axis];
        int64_t count = sizes.dims[axis];
        if (starts->is_constant || count == -1) {
            int64_t start = operation_per_axis(op, 1, x).dims[axis];
            x = build_slice(op->graph, x, axis, start, count == -1 ? whole - start : count, 1);
        } else if (count != whole) {
            x = build_gather(op->graph, x, run_positions(op, x, starts, axis, count), axis, 0);
        }
    }
    return x;
}

enum { BEGIN_MASK, END_MASK, ELLIPSIS_MASK, NEW_AXIS_MASK, SHRINK_MASK, END_IS_OFFSET };

static bool is_masked(const Operation *op, int mask, int entry)
{
    return (unsigned)flat_int(op->options, mask) >> entry & 1;
}

/* An entry's start or end. One that is computed while the model runs is refused. */
static int64_t known_bound(Operation *op, int index, int entry)
{
    int64_t value = 0;
    return bound_is_known((Bound){operation_input(op, index), entry}, &value)
               ? clamp64(value, INT32_MIN, INT32_MAX)
               : operation_integers(op, index).dims[entry];
}

/* NULL unless the entry has a start that is computed while the model runs, and a fixed length. */
static Node *slice_at_offset(Operation *op, Node *x, int axis, int entry, int64_t stride)
{
    Graph *graph = op->graph;
    Bound start = {operation_input(op, 1), entry};
    Bound end = {operation_input(op, 2), entry};
    int64_t value = 0;
    if (is_masked(op, BEGIN_MASK, entry) || bound_is_known(start, &value))
        return NULL;
    if (is_masked(op, SHRINK_MASK, entry))
        return build_gather(graph, x, op_pick(graph, start.tensor, 0, entry), axis, 0);
    if (flat_byte(op->options, END_IS_OFFSET))
        end.tensor = build_binary(graph, FN_ADD, start.tensor, end.tensor);
    return is_masked(op, END_MASK, entry) ? NULL : op_slice_from(graph, x, axis, start, end, stride);
}

static Node *slice_axis(Operation *op, Node *x, int axis, int entry, Shape strides)
{
    axis = shape_axis(op->job, x->type.shape, axis);
    int64_t size = x->type.shape.dims[axis];
    int64_t stride = strides.dims[entry];
    Node *moving = slice_at_offset(op, x, axis, entry, stride);
    if (moving)
        return moving;
    int64_t start = is_masked(op, BEGIN_MASK, entry) ? 0 : known_bound(op, 1, entry);
    start = clamp64(start < 0 ? start + size : start, stride > 0 ? 0 : -1, stride > 0 ? size : size - 1);
    if (is_masked(op, BEGIN_MASK, entry))
        start = stride > 0 ? 0 : size - 1;
    if (is_masked(op, SHRINK_MASK, entry))
        return op_pick(op->graph, x, axis, start);
    int64_t end = stride > 0 ? size : -size - 1;
    if (!is_masked(op, END_MASK, entry))
        end = known_bound(op, 2, entry) + (flat_byte(op->options, END_IS_OFFSET) ? start : 0);
    return op_slice(op->graph, x, axis, start < 0 ? 0 : start, start < 0 ? 0 : end, stride);
}

/* Python's indexing: each entry is a range, an index, a new axis or an ellipsis. */
static Node *lower_strided_slice(Operation *op)
{
    Node *x = operation_input(op, 0);
    Shape strides = operation_integers(op, 3);
    for (int k = 1; k <= 2; k++)
        if (!is_integer(operation_input(op, k)->type.element) ||
            !shape_equal(operation_input(op, k)->type.shape, SHAPE(strides.rank)))
            refuse(op->job, "the starts, ends and strides must be lists of one length, of integers");
    int skipped = x->type.shape.rank;
    for (int entry = 0; entry < strides.rank; entry++)
        skipped -= !is_masked(op, ELLIPSIS_MASK, entry) && !is_masked(op, NEW_AXIS_MASK, entry);
    if (skipped < 0)
        refuse(op->job, "there are too many indices for %s", type_text(op->job, x->type));
    for (int entry = 0, axis = 0; entry < strides.rank; entry++) {
        if (is_masked(op, ELLIPSIS_MASK, entry)) {
            axis += skipped;
            skipped = 0;
        } else if (is_masked(op, NEW_AXIS_MASK, entry)) {
            x = op_insert_axes(op->graph, x, 1U << axis++);
        } else {
            x = slice_axis(op, x, axis, entry, strides);
            axis += !is_masked(op, SHRINK_MASK, entry);
        }
    }
    return x;
}

/* The axes after the last partial one move as whole rows. */
static Node *lower_update_slice(Operation *op)
{
    Graph *graph = op->graph;
    Node *x = operation_input(op, 0);
    Node *update = operation_input(op, 1);
    Shape whole = x->type.shape;
    Shape part = update->type.shape;
    require_rank(op, update, whole.rank);
    int outer = whole.rank;
    while (outer && whole.dims[outer - 1] == part.dims[outer - 1])
        outer--;
    Node *rows = build_integer(graph, I32, 0);
    for (int axis = 0; axis < outer; axis++) {
        Node *positions = run_positions(op, x, operation_input(op, 2), axis, part.dims[axis]);
        rows = op_insert_axes(graph, build_with_number(graph, FN_MUL, rows, (double)whole.dims[axis]),
                              1U << axis);
        rows = build_binary(graph, FN_ADD, rows, positions);
    }
    int64_t count = shape_product(part, 0, outer);
    int64_t length = shape_product(whole, outer, whole.rank);
    Node *table = build_reshape(graph, x, SHAPE(shape_product(whole, 0, outer), length));
    rows = build_reshape(graph, rows, SHAPE(count));
    update = build_reshape(graph, update, SHAPE(count, length));
    return build_reshape(graph, build_scatter(graph, table, rows, update, REDUCE_REPLACE), whole);
}

const Builtin tflite_slice_builtins[] = {
    {"DYNAMIC_UPDATE_SLICE", lower_update_slice, 0},
    {"SLICE", lower_slice, 0},
    {"STRIDED_SLICE", lower_strided_slice, 0},
    {0},
};
