#include "quantize/slices.h"

#include "ir/view.h"
#include "quantize/marks.h"
#include "support/numbers.h"

#include <string.h>

enum { FEWEST_ROWS = 8192 };

static bool keeps_rows(const Node *node)
{
    return node_is_reshape(node) && !is_mark(node) &&
           shape_channels(node->type.shape) == shape_channels(node->inputs[0]->type.shape);
}

const bool *find_sliced(const Calibration *calibration)
{
    const Graph *model = calibration->model;
    bool *is_sliced = NEW_ARRAY(model->job, bool, calibration->nodes.count);
    for (int i = 0; i < model->outputs.count && !needs_grids(calibration->options); i++) {
        const Node *output = model->outputs.items[i].node;
        const Node *dot = output;
        while (dot->use_count == 1 && keeps_rows(dot))
            dot = dot->inputs[0];
        if (dot->use_count > 1 || !is_quantizable_dot(dot, calibration->options) || !has_constant_rows(dot) ||
            dot->dot.groups > 1 || shape_channels(dot->type.shape) < FEWEST_ROWS)
            continue;
        for (const Node *node = output; node != dot->inputs[0]; node = node->inputs[0])
            is_sliced[number_of(calibration, node)] = true;
    }
    return is_sliced;
}

Shape sliced_shape(const Calibration *calibration, const Node *node, Shape whole)
{
    if (calibration->is_sliced[number_of(calibration, node)])
        whole.dims[whole.rank - 1] = divide_up(shape_channels(whole), SLICE_COUNT);
    return whole;
}

static bool takes_slice(const Calibration *calibration, const Node *node)
{
    return *calibration->slice != UNSLICED && calibration->is_sliced[number_of(calibration, node)];
}

/* The last slice reaches back, so that all have one size. The tensor may be NULL. */
static const Tensor *slice_of_rows(Job *job, const Tensor *tensor, int slice)
{
    if (!tensor)
        return NULL;
    Shape shape = tensor->type.shape;
    int64_t rows = shape.dims[0];
    shape.dims[0] = divide_up(rows, SLICE_COUNT);
    Tensor *part = tensor_reshaped(job, tensor, shape);
    part->data = (char *)part->data +
                 min64(slice * shape.dims[0], rows - shape.dims[0]) * (type_bytes(tensor->type) / rows);
    return part;
}

const Tensor *compute_dot(Job *job, const Calibration *calibration, const Workspace *workspace,
                          const Node *dot, DotOperands operands)
{
    Node part = *dot;
    if (takes_slice(calibration, dot)) {
        part.type.shape = sliced_shape(calibration, dot, dot->type.shape);
        operands.weights = slice_of_rows(job, operands.weights, *calibration->slice);
        operands.bias = slice_of_rows(job, operands.bias, *calibration->slice);
        operands.scales = slice_of_rows(job, operands.scales, *calibration->slice);
    }
    Tensor *result = room_for(workspace, &part);
    Job *scratch = job_temporary(job);
    if (tensor_count(result))
        quick_dot(scratch, &part, operands, result);
    job_free(scratch);
    return result;
}

const Tensor *compute_float(Job *job, const Calibration *calibration, Workspace *workspace, const Node *node,
                            const Tensor *const *operands, const Tensor *given)
{
    if (!takes_slice(calibration, node))
        return compute_quickly(job, node, operands, given, workspace);
    if (node->op == OP_DOT)
        return compute_dot(
            job, calibration, workspace, node,
            (DotOperands){operands[0], operands[1], dot_bias(node) ? operands[2] : NULL, NULL});
    Tensor *result = room_for(workspace, node);
    result->type.shape = sliced_shape(calibration, node, node->type.shape);
    memcpy(result->data, operands[0]->data, (size_t)type_bytes(result->type));
    return result;
}
