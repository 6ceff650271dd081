/* A global pool or a dense layer takes its input a part at a time, so that the whole need never exist.
 * Each part is a kernel that adds to the sums of the one before, and a last kernel applies the step's maps.
 */
#include "backend/allocate/bands.h"
#include "support/numbers.h"

enum {
    MOST_PARTS = 32,        /* a guess; each part is a kernel of its own, and so costs flash */
    CHANNELS_TOGETHER = 32, /* a multiple of the depth that any dot instruction takes at once */
    LEAST_SHRINKAGE = 8,    /* a guess: the input must be this many times the sums, which are held twice */
};

/* Whether every result is a sum over the whole of that axis of the input. */
static bool sums_over(Node *anchor, int axis)
{
    Shape input = anchor->inputs[0]->type.shape;
    if ((anchor->type.element != I32 && anchor->type.element != F32) || axis == input.rank)
        return false;
    if (anchor->op == OP_REDUCE)
        return anchor->reduce.reduction == REDUCE_SUM && !anchor->reduce.running &&
               anchor->reduce.axes >> axis & 1;
    if (anchor->op == OP_DOT ? anchor->dot.batch_rank || anchor->inputs[1]->op != OP_CONST
                             : anchor->window.reduction != REDUCE_SUM)
        return false;
    if (axis == input.rank - 1)
        return anchor->op == OP_DOT && anchor->dot.groups == 1;
    int spatial = spatial_axis(anchor, axis);
    return spatial >= 0 && geometry_of(anchor)->axes[spatial].size == input.dims[axis];
}

static void slice_place(Place *place, int axis, int64_t first, int64_t count)
{
    place->view.offset += first * place->view.strides[axis];
    place->shape.dims[axis] = count;
}

/* The anchor over a part of the axis, with nothing after it. Only the first part has the bias. */
static Step *slice_step(Job *job, const Step *step, int axis, int64_t first, int64_t count)
{
    Step *part = copy_step(job, step);
    Node *anchor = part->anchor = node_with_dim(job, step->anchor, -1, 0);
    anchor->interval_count = 0;
    anchor->inputs[0] = node_with_dim(job, anchor->inputs[0], axis, count);
    part->epilogue = (Formula){.result = anchor};
    for (int i = 0; i < part->prologue.leaves.count; i++)
        if (!part->prologue.leaves.items[i].is_table)
            slice_place(&part->prologue.leaves.items[i].place, axis, first, count);
    if (anchor->op == OP_REDUCE)
        return part;
    slice_place(&part->inputs.items[0], axis, first, count);
    int spatial = spatial_axis(anchor, axis);
    if (spatial < geometry_of(anchor)->rank)
        geometry_of(anchor)->axes[spatial].size = count;
    if (anchor->op == OP_DOT) {
        anchor->inputs[1] = node_with_dim(job, anchor->inputs[1], 1 + spatial, count);
        slice_place(&part->inputs.items[1], 1 + spatial, first, count);
    }
    if (anchor->op == OP_DOT && first) {
        anchor->input_count = 2;
        part->inputs.items[2] = (Place){0};
    }
    return part;
}

static void add_earlier_sums(Job *job, Step *part, Place sums)
{
    Node *earlier = NEW(job, Node);
    Node *add = NEW(job, Node);
    *earlier = (Node){.op = OP_INPUT, .type = part->anchor->type, .layer = part->layer};
    *add = (Node){.op = OP_MAP,
                  .type = earlier->type,
                  .inputs = NEW_ARRAY(job, Node *, 2),
                  .input_count = 2,
                  .map = {.function = FN_ADD},
                  .layer = part->layer};
    add->inputs[0] = part->anchor;
    add->inputs[1] = earlier;
    PUSH(job, part->epilogue.nodes, add);
    PUSH(job, part->epilogue.leaves, (Leaf){.node = earlier, .place = sums});
    part->epilogue.result = add;
}

static Step *finishing_step(Job *job, const Step *step, Place sums)
{
    Step *last = NEW(job, Step);
    *last = (Step){.kind = STEP_MAP,
                   .layer = step->layer,
                   .epilogue = copy_step(job, step)->epilogue,
                   .output = step->output,
                   .repeats = step->repeats};
    PUSH(job, last->epilogue.leaves, (Leaf){.node = step->anchor, .place = sums});
    return last;
}

BandedKernelList cut_into_partial_sums(Entry *entry, int step_index)
{
    Job *job = entry->graph->job;
    const Step *step = entry->steps.items[step_index];
    BandedKernelList kernels = {0};
    if (!step_kind_info[step->kind].has_rows || !step->anchor || step->kind == STEP_BORDER || step->picks ||
        step->codebook || step_is_open(step))
        return kernels;
    Type input = step->anchor->inputs[0]->type;
    Type result = step->anchor->type;
    int axis = first_long_axis(input.shape);
    if (!sums_over(step->anchor, axis) || type_bytes(input) < LEAST_SHRINKAGE * type_bytes(result))
        return kernels;
    int64_t size = input.shape.dims[axis];
    /* Whole groups of channels leave a dot instruction no more to read past the end than it had. */
    int64_t count =
        round_up(divide_up(size, MOST_PARTS), axis == input.shape.rank - 1 ? CHANNELS_TOGETHER : 1);
    Buffer *buffer = NEW(job, Buffer);
    *buffer = (Buffer){.name = step->layer->name,
                       .element = result.element,
                       .size = divide_up(size, count) * type_bytes(result),
                       .first_step = -1,
                       .last_step = -1};
    Place sums = dense_place(buffer, result.shape);
    for (int64_t first = 0; first < size; first += count) {
        Step *part = slice_step(job, step, axis, first, min64(count, size - first));
        if (first) {
            add_earlier_sums(job, part, sums);
            sums.view.offset += shape_count(result.shape);
        }
        part->output = sums;
        PUSH(job, kernels, new_banded_kernel(job, part, step_index, 1, 1));
    }
    PUSH(job, kernels, new_banded_kernel(job, finishing_step(job, step, sums), step_index, 1, 1));
    for (int i = 0; i < kernels.count; i++)
        if (!kernels.items[i])
            return (BandedKernelList){0};
    return kernels;
}
