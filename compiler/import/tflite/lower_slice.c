/* Reading and writing slices. */
#include "import/tflite/row_update.h"

#include "ops/rearrange.h"
#include "support/numbers.h"

/* The positions of a run of `count` along `axis`. It starts where `starts` says, but stays inside. */
static Node *run_positions(Step *step, const Node *x, Node *starts, int axis, int64_t count)
{
    Graph *graph = step->graph;
    if (!is_integer(starts->type.element) || !shape_equal(starts->type.shape, SHAPE(x->type.shape.rank)) ||
        count < 0 || count > x->type.shape.dims[axis])
        refuse(step->job, "the slice does not fit in %s", type_text(step->job, x->type));
    Node *start =
        build_clamp(graph, op_pick(graph, starts, 0, axis), 0, (double)(x->type.shape.dims[axis] - count));
    return build_binary(graph, FN_ADD, build_cast(graph, start, I32), build_iota(graph, I32, count));
}

/* A size of -1 reaches the end, so only with other sizes can the start be computed while the model runs. */
static Node *lower_slice(Step *step)
{
    if (put_off_slice(step))
        return NULL;
    Node *x = step_input(step, 0);
    Node *starts = step_input(step, 1);
    Shape sizes = step_per_axis(step, 2, x);
    for (int axis = 0; axis < sizes.rank; axis++) {
        int64_t whole = x->type.shape.dims[axis];
        int64_t count = sizes.dims[axis];
        if (starts->is_constant || count == -1) {
            int64_t start = step_per_axis(step, 1, x).dims[axis];
            x = build_slice(step->graph, x, axis, start, count == -1 ? whole - start : count, 1);
        } else if (count != whole) {
            x = build_gather(step->graph, x, run_positions(step, x, starts, axis, count), axis, 0);
        }
    }
    return x;
}

enum { BEGIN_MASK, END_MASK, ELLIPSIS_MASK, NEW_AXIS_MASK, SHRINK_MASK, END_IS_OFFSET };

static bool is_masked(const Step *step, int mask, int entry)
{
    return (unsigned)flat_int(step->options, mask) >> entry & 1;
}

static Node *slice_axis(Step *step, Node *x, int axis, int entry, Shape strides)
{
    axis = shape_axis(step->job, x->type.shape, axis);
    int64_t size = x->type.shape.dims[axis];
    int64_t stride = strides.dims[entry];
    int64_t start = step_integers(step, 1).dims[entry];
    start = clamp64(start < 0 ? start + size : start, stride > 0 ? 0 : -1, stride > 0 ? size : size - 1);
    if (is_masked(step, BEGIN_MASK, entry))
        start = stride > 0 ? 0 : size - 1;
    if (is_masked(step, SHRINK_MASK, entry))
        return op_pick(step->graph, x, axis, start);
    int64_t end = step_integers(step, 2).dims[entry] + (flat_byte(step->options, END_IS_OFFSET) ? start : 0);
    if (is_masked(step, END_MASK, entry))
        end = stride > 0 ? size : -size - 1;
    return op_slice(step->graph, x, axis, start < 0 ? 0 : start, start < 0 ? 0 : end, stride);
}

/* Python's indexing: each entry is a range, an index, a new axis or an ellipsis. */
static Node *lower_strided_slice(Step *step)
{
    Node *x = step_input(step, 0);
    Shape strides = step_integers(step, 3);
    if (!shape_equal(step_input(step, 1)->type.shape, SHAPE(strides.rank)) ||
        !shape_equal(step_input(step, 2)->type.shape, SHAPE(strides.rank)))
        refuse(step->job, "the starts, ends and strides must be lists of one length");
    int skipped = x->type.shape.rank;
    for (int entry = 0; entry < strides.rank; entry++)
        skipped -= !is_masked(step, ELLIPSIS_MASK, entry) && !is_masked(step, NEW_AXIS_MASK, entry);
    if (skipped < 0)
        refuse(step->job, "there are too many indices for %s", type_text(step->job, x->type));
    for (int entry = 0, axis = 0; entry < strides.rank; entry++) {
        if (is_masked(step, ELLIPSIS_MASK, entry)) {
            axis += skipped;
            skipped = 0;
        } else if (is_masked(step, NEW_AXIS_MASK, entry)) {
            x = op_insert_axes(step->graph, x, 1U << axis++);
        } else {
            x = slice_axis(step, x, axis, entry, strides);
            axis += !is_masked(step, SHRINK_MASK, entry);
        }
    }
    return x;
}

/* The axes after the last partial one move as whole rows. */
static Node *lower_update_slice(Step *step)
{
    Graph *graph = step->graph;
    Node *x = step_input(step, 0);
    Node *update = step_input(step, 1);
    Shape whole = x->type.shape;
    Shape part = update->type.shape;
    require_rank(step, update, whole.rank);
    int outer = whole.rank;
    while (outer && whole.dims[outer - 1] == part.dims[outer - 1])
        outer--;
    Node *rows = build_integer(graph, I32, 0);
    for (int axis = 0; axis < outer; axis++) {
        Node *positions = run_positions(step, x, step_input(step, 2), axis, part.dims[axis]);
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
