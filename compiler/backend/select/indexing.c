/* Gather, scatter and sort: the kernels whose addresses depend on data. */
#include "backend/select/selector.h"

/* The axis along which the data picks a row. */
static void add_row_axis(const Selector *s, Access *access, int axis, int64_t stride)
{
    s->kernel->row_axis = nest_add_axis(s->nest, "row", 0);
    nest_set_length(s->nest, s->kernel->row_axis, shape_length(s->job, access->place.shape, axis));
    access->strides[s->kernel->row_axis] = stride;
}

/* Has the last axis copied at once, if it lies within a row and is a run of memory on both sides. */
static void copy_in_runs(const Selector *s, const Access *from, const Access *to, int first_in_row)
{
    Nest *nest = s->nest;
    int last = nest->rank - 1;
    if (s->machine->features & COPIES_RUNS && last >= first_in_row && from->strides[last] == 1 &&
        to->strides[last] == 1 && !nest->axes[last].length)
        nest->axes[last].step = nest->axes[last].size;
}

/* Its accesses are the data, the indices and the output. Axes from the lane axis on lie within one row. */
void select_gather(Selector *s)
{
    start_kernel(s, KERNEL_GATHER);
    Gather gather = s->step->anchor->gather;
    Nest *nest = add_nest(s, s->step->output.shape);
    Access *data = nest_access(nest, "data", s->step->inputs.items[0], false);
    Access *indices = nest_access(nest, "indices", s->step->inputs.items[1], false);
    Access *output = nest_access(nest, "output", s->step->output, true);
    Access plain_data = *data;
    Access plain_indices = *indices;
    int inner = gather.axis + indices->place.shape.rank - gather.batch_rank;
    for (int axis = gather.batch_rank; axis < nest->rank; axis++) {
        bool is_picked = axis >= gather.axis && axis < inner;
        indices->strides[axis] =
            is_picked ? plain_indices.strides[axis - gather.axis + gather.batch_rank] : 0;
        data->strides[axis] =
            is_picked ? 0 : plain_data.strides[axis < inner ? axis : axis - inner + gather.axis + 1];
    }
    bool has_dense_rows = true;
    for (int axis = inner; axis < nest->rank; axis++)
        has_dense_rows &=
            nest->axes[axis].size == 1 || output->strides[axis] == nest_product(nest, axis + 1, nest->rank);
    nest_merge(nest, inner, nest->rank);
    nest->lane_axis = nest_merge(nest, 0, inner);
    if (!shape_may_be_empty(&data->place.shape, gather.axis))
        copy_in_runs(s, data, output, nest->lane_axis);
    add_row_axis(s, data, gather.axis, plain_data.strides[gather.axis]);
    s->kernel->description = "gather";
    if (s->step->codebook && has_dense_rows)
        gather_from_portions(s, data, output);
}

/* Its accesses are the updates, the indices and the output. */
void select_scatter(Selector *s)
{
    start_kernel(s, KERNEL_SCATTER);
    Nest *nest = add_nest(s, s->step->inputs.items[2].shape);
    const Access *updates = nest_access(nest, "updates", s->step->inputs.items[2], false);
    nest_access(nest, "indices", s->step->inputs.items[1], false);
    Access *output = nest_access(nest, "output", s->step->output, true);
    int64_t row_stride = output->strides[0];
    output->strides[0] = 0;
    nest_merge(nest, 1, nest->rank);
    if (s->step->anchor->scatter == REDUCE_REPLACE)
        copy_in_runs(s, updates, output, 1);
    add_row_axis(s, output, 0, row_stride);
    s->kernel->description = "scatter";
}

/* Its accesses are the input, and the output, which is a heap until the end. */
void select_sort(Selector *s)
{
    start_kernel(s, KERNEL_SORT);
    Nest *nest = add_nest(s, s->step->output.shape);
    Access *input = nest_access(nest, "input", s->step->inputs.items[0], false);
    nest_access(nest, "output", s->step->output, true);
    int64_t stride = input->strides[nest->rank - 1];
    input->strides[nest->rank - 1] = 0;
    add_row_axis(s, input, input->place.shape.rank - 1, stride);
    s->kernel->description = "heap sort";
}
