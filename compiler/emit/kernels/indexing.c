/* Gather, scatter and sort: the kernels whose addresses depend on data. */
#include "emit/expression.h"
#include "emit/nest.h"
#include "emit/values.h"
#include "ir/intervals.h"

#include <inttypes.h>

/* Declares `row`, counted from the end if it was negative. */
static void read_row(Nest *nest, const Access *indices, int64_t size)
{
    Text *body = &nest->kernel->body;
    const char *index = nest_element(nest, indices, 0);
    if (access_element(indices) == U64)
        index = format(nest->job, "(int64_t)%s", index);
    text_line(body, "%s row = %s;", fits_lanes(access_element(indices)) ? "int32_t" : "int64_t", index);
    if (node_interval(nest->kernel->step->anchor->inputs[1]).low < 0 || access_element(indices) == U64)
        text_line(body, "row += row < 0 ? %" PRId64 " : 0;", size);
}

static const char *element_in_row(const Nest *nest, const Access *access, int64_t row_stride)
{
    const char *index = add_term(nest->job, nest_index(nest, access, 0), "(tn_index)row", row_stride);
    return format(nest->job, "%s[%s]", access->name, *index ? index : "0");
}

void emit_gather(Kernel *kernel)
{
    const Step *step = kernel->step;
    Gather gather = step->anchor->gather;
    Place source = step->inputs.items[0];
    Nest *nest = nest_new(kernel, step->output.shape);
    Access *output = nest_access(nest, "output", step->output, true);
    Access *data = nest_access(nest, "data", source, false);
    Access *indices = nest_access(nest, "indices", step->inputs.items[1], false);
    Access plain_data = *data;
    Access plain_indices = *indices;
    int inner = gather.axis + indices->place.shape.rank - gather.batch_rank;
    for (int axis = gather.batch_rank; axis < nest->shape.rank; axis++) {
        bool is_picked = axis >= gather.axis && axis < inner;
        indices->strides[axis] =
            is_picked ? plain_indices.strides[axis - gather.axis + gather.batch_rank] : 0;
        data->strides[axis] =
            is_picked ? 0 : plain_data.strides[axis < inner ? axis : axis - inner + gather.axis + 1];
    }
    nest_merge(nest, inner, nest->shape.rank);
    inner = nest_merge(nest, 0, inner);
    int last = nest->shape.rank - 1;
    bool copies_runs = moves_runs(kernel->machine) && last >= inner && data->strides[last] == 1 &&
                       output->strides[last] == 1;

    int64_t rows = source.shape.dims[gather.axis];
    nest_open_axes(nest, 0, inner);
    read_row(nest, indices, rows);
    Interval range = node_interval(step->anchor->inputs[1]);
    if (range.low < -rows || range.high >= rows)
        text_line(&kernel->body, "row = row < 0 ? 0 : row < %" PRId64 " ? row : %" PRId64 ";", rows,
                  rows - 1);
    if (!plain_data.strides[gather.axis])
        text_line(&kernel->body, "(void)row;");
    nest_open_axes(nest, inner, last + !copies_runs);
    const char *to = nest_element(nest, output, 0);
    const char *from = element_in_row(nest, data, plain_data.strides[gather.axis]);
    if (copies_runs)
        text_line(&kernel->body, "tn_copy(&%s, &%s, %" PRId64 ");", to, from,
                  nest->shape.dims[last] * element_size(access_element(output)));
    else
        text_line(&kernel->body, "%s = %s;", to, from);
    nest_close_axes(nest, 0, nest->shape.rank);
    kernel->description = "gather";
}

void emit_scatter(Kernel *kernel)
{
    Job *job = kernel->job;
    const Step *step = kernel->step;
    Element element = step->output.buffer->element;
    Nest *nest = nest_new(kernel, step->inputs.items[2].shape);
    Access *output = nest_access(nest, "output", step->output, true);
    Access *indices = nest_access(nest, "indices", step->inputs.items[1], false);
    Access *updates = nest_access(nest, "updates", step->inputs.items[2], false);
    int64_t row_stride = output->strides[0];
    output->strides[0] = 0;
    kernel->description = "scatter";
    if (!shape_count(nest->shape))
        return;
    nest_merge(nest, 1, nest->shape.rank);
    nest_open(nest, 0, 1);
    read_row(nest, indices, step->output.shape.dims[0]);
    text_open(&kernel->body, "if (row >= 0 && row < %" PRId64 ")", step->output.shape.dims[0]);
    nest_open_axes(nest, 1, nest->shape.rank);
    const char *place = element_in_row(nest, output, row_stride);
    const char *value = nest_element(nest, updates, 0);
    if (step->anchor->scatter != REDUCE_REPLACE) {
        const char *old = kernel_let(kernel, value_type(element, 1), "old", from_stored(job, element, place));
        value = kernel_let(kernel, value_type(element, 1), "update", from_stored(job, element, value));
        value = to_stored(job, element, combination(job, step->anchor->scatter, element, 1, old, value));
    }
    text_line(&kernel->body, "%s = %s;", place, value);
    nest_close_axes(nest, 1, nest->shape.rank);
    text_close(&kernel->body);
    nest_close(nest, 0);
}

/* Whether the element at position a belongs after the one at b. */
static const char *define_order(Kernel *kernel, Element element, int64_t stride)
{
    Job *job = kernel->job;
    const char *less = is_float(element) ? "($0 < $1 || (isnan($1) && !isnan($0)))" : "$0 < $1";
    const char *sides[] = {"x", "y", "x"};
    bool descending = kernel->step->anchor->sort.descending;
    Text body = {.job = job, .depth = 1};
    for (int side = 0; side < 2; side++)
        text_line(&body, "const %s %s = %s;", value_type(element, 1), sides[side],
                  from_stored(job, element, format(job, "row[%c * %" PRId64 "]", "ab"[side], stride)));
    text_line(&body, "return %s ? 1 : %s ? 0 : a > b;", fill_pattern(job, less, sides + !descending),
              fill_pattern(job, less, sides + descending));
    return define_function(kernel->emitter, NULL, "TN_INLINE int", "comes_after",
                           format(job, "const %s *row, int64_t a, int64_t b", stored_type(element)),
                           text_string(&body));
}

/* Lets `item` sink from `at` in a heap of `size` positions, whose top is the one that comes last. */
static const char *define_sinking(Kernel *kernel, Element element, const char *order, int64_t stride)
{
    Job *job = kernel->job;
    Text body = {.job = job, .depth = 1};
    text_line(&body, "const tn_index step = %" PRId64 ";", stride);
    text_open(&body, "for (tn_index child = 2 * at + 1; child < size; at = child, child = 2 * at + 1)");
    text_line(&body, "child += child + 1 < size && %s(row, heap[(child + 1) * step], heap[child * step]);",
              order);
    text_line(&body, "if (!%s(row, heap[child * step], item))", order);
    text_line(&body, "    break;");
    text_line(&body, "heap[at * step] = heap[child * step];");
    text_close(&body);
    text_line(&body, "heap[at * step] = item;");
    const char *parameters = format(
        job, "const %s *row, int64_t *heap, tn_index size, tn_index at, int64_t item", stored_type(element));
    return define_function(kernel->emitter, NULL, "static void", "sink", parameters, text_string(&body));
}

void emit_sort(Kernel *kernel)
{
    const Step *step = kernel->step;
    Text *body = &kernel->body;
    Nest *nest = nest_new(kernel, step->output.shape);
    Access *output = nest_access(nest, "output", step->output, true);
    Access *input = nest_access(nest, "input", step->inputs.items[0], false);
    int last = nest->shape.rank - 1;
    int64_t stride = output->strides[last];
    const char *order = define_order(kernel, access_element(input), input->strides[last]);
    const char *sink = define_sinking(kernel, access_element(input), order, stride);
    nest_open_axes(nest, 0, last);
    text_line(body, "const tn_index count = %" PRId64 ";", step->anchor->sort.count);
    text_line(body, "const %s *row = %s;", stored_type(access_element(input)), nest_address(nest, input, 0));
    text_line(body, "int64_t *heap = %s;", nest_address(nest, output, 0));
    text_line(body, "for (tn_index at = count - 1; at >= 0; at--)");
    text_line(body, "    %s(row, heap, count, at, at);", sink);
    text_line(body, "for (tn_index item = count; item < %" PRId64 "; item++)",
              shape_channels(input->place.shape));
    text_line(body, "    if (%s(row, heap[0], item))", order);
    text_line(body, "        %s(row, heap, count, 0, item);", sink);
    text_open(body, "for (tn_index size = count - 1; size > 0; size--)");
    text_line(body, "const int64_t item = heap[size * %" PRId64 "];", stride);
    text_line(body, "heap[size * %" PRId64 "] = heap[0];", stride);
    text_line(body, "%s(row, heap, size, 0, item);", sink);
    text_close(body);
    nest_close_axes(nest, 0, last);
    kernel->description = "heap sort";
}
