/* The kept rows after a reset: what the model computes on a window of real zeros. */
#include "ir/interpret.h"
#include "ir/quantization.h"
#include "ir/view.h"
#include "passes/pulse/stream.h"
#include "support/numbers.h"

static const Tensor *real_zeros(Job *job, const Port *port)
{
    Type type = port->node->type;
    Tensor *zeros = tensor_new(job, type.element, type.shape);
    const Quantization *quantization = is_integer(type.element) ? port->quantization : NULL;
    for (int64_t i = 0, count = tensor_count(zeros); i < count && quantization; i++)
        tensor_set_integer(
            zeros, i,
            tensor_integer(quantization->zero_point, quantization_index(quantization, type.shape, i)));
    return zeros;
}

/* No steady row reads an operand that neither drifts nor is constant, so any value will do for that. */
static const Tensor *value_on_zeros(Job *job, const Node *node, const Tensor *const *values)
{
    const Tensor **operands = NEW_ARRAY(job, const Tensor *, node->input_count);
    for (int k = 0; k < node->input_count; k++) {
        Node *operand = node->inputs[k];
        operands[k] = operand->is_constant ? node_value(operand) : values[operand->id];
        if (!operands[k])
            operands[k] = tensor_new(job, operand->type.element, operand->type.shape);
    }
    return interpret_node(job, node, operands);
}

/* A ring has its time axis first. If its oldest slot is not full, that repeats the slot after it. */
static const Tensor *kept_part(Job *job, const Tensor *whole, const Track *track)
{
    int axis = track->drift.axis;
    Shape shape = whole->type.shape;
    View view = view_dense(shape);
    view.offset = track->kept.first * view.strides[axis];
    int64_t stride = view.strides[axis];
    for (; track->slot_rows && axis > 0; axis--) {
        shape.dims[axis] = shape.dims[axis - 1];
        view.strides[axis] = view.strides[axis - 1];
    }
    shape.dims[axis] = range_count(track->kept);
    view.strides[axis] = stride;
    int64_t slot = track->slot_rows * shape_product(shape, 1, shape.rank);
    Tensor *part =
        tensor_new(job, whole->type.element,
                   track->slot_rows > 1 ? SHAPE(divide_up(shape_count(shape), slot), slot) : shape);
    int64_t spare = tensor_count(part) - shape_count(shape);
    for (int64_t i = 0, count = tensor_count(part); i < count; i++)
        tensor_set(part, i, tensor_get(whole, view_offset(shape, view, i - spare + (i < spare ? slot : 0))));
    return part;
}

void find_starts(const Streaming *stream)
{
    Job *job = job_temporary(stream->job);
    const Tensor **values = NEW_ARRAY(job, const Tensor *, stream->nodes.count);
    for (int i = 0; i < stream->pulse->inputs.count; i++) {
        const Port *port = &stream->graph->inputs.items[stream->pulse->inputs.items[i].port];
        values[port->node->id] = real_zeros(job, port);
    }
    int end = stream->nodes.count;
    while (end && !range_count(stream->tracks[end - 1].kept))
        end--;
    for (int id = 0; id < end; id++) {
        Track *track = &stream->tracks[id];
        if (track->drift.axis != NO_AXIS && !values[id])
            values[id] = value_on_zeros(job, stream->nodes.items[id], values);
        if (range_count(track->kept))
            track->start = kept_part(stream->job, values[id], track);
    }
    job_free(job);
}
