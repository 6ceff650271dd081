/* The centre is subtracted first, which is exact. The way back is worked out in f64 and joins the model's own
 * scaling, so that a mean of 101,325 never meets a weight. */
#include "passes/inputs/scale_inputs.h"

#include "ir/build.h"
#include "ir/interpret.h"
#include "passes/constants.h"
#include "passes/passes.h"

#include <math.h>
#include <string.h>

typedef struct Scaling {
    Node *input;
    InputReadingList readings;
    InputUnits units;
    Node *steps;
} Scaling;

/* An element of a reading, in terms of the steps. */
static Origin origin_in_steps(const Scaling *scaling, const InputReading *reading, int64_t i)
{
    Origin origin = reading->origins[i];
    InputUnit unit = scaling->units.items[unit_index(&scaling->units, origin.position)];
    double offset = origin.offset + origin.factor * unit.center;
    bool is_rounding = fabs(offset) <= fabs(origin.offset) * 0x1p-24;
    return (Origin){origin.position, origin.factor * unit.step, is_rounding ? 0 : offset};
}

/* A constant with size 1 on each axis along which the values do not change. */
static Node *build_smallest(Graph *graph, const Tensor *values)
{
    Shape shape = values->type.shape;
    View view = {0};
    shape_strides(shape, view.strides);
    for (int axis = 0; axis < shape.rank; axis++) {
        bool varies = false;
        for (int64_t i = 0, count = tensor_count(values); i < count && !varies; i++)
            varies = i / view.strides[axis] % shape.dims[axis] &&
                     tensor_real(values, i) != tensor_real(values, i - view.strides[axis]);
        shape.dims[axis] = varies ? shape.dims[axis] : 1;
    }
    return build_const(graph, node_value(build_view(graph, build_const(graph, values), shape, view)));
}

static Node *build_reading(Graph *graph, const Scaling *scaling, const InputReading *reading)
{
    Tensor *factors = tensor_new(graph->job, F32, reading->node->type.shape);
    Tensor *offsets = tensor_new(graph->job, F32, reading->node->type.shape);
    for (int64_t i = 0, count = tensor_count(factors); i < count; i++) {
        Origin origin = origin_in_steps(scaling, reading, i);
        tensor_set_real(factors, i, origin.factor);
        tensor_set_real(offsets, i, origin.offset);
    }
    Node *steps = build_arranged_as(graph, reading->node, scaling->steps);
    return build_binary(graph, FN_ADD, build_binary(graph, FN_MUL, steps, build_smallest(graph, factors)),
                        build_smallest(graph, offsets));
}

static bool can_fold(const Scaling *scaling, const InputReading *reading, const Node *dot)
{
    int64_t width = shape_channels(reading->node->type.shape);
    for (int64_t i = 0, count = shape_count(reading->node->type.shape); i < count; i++) {
        Origin origin = origin_in_steps(scaling, reading, i);
        Origin first = origin_in_steps(scaling, reading, i % width);
        if (origin.factor != first.factor || origin.offset != first.offset ||
            (origin.offset != 0 && dot_reads_padding(dot)))
            return false;
    }
    return true;
}

static Node *build_dot_of_steps(Graph *graph, const Scaling *scaling, const InputReading *reading, Node *dot)
{
    if (!can_fold(scaling, reading, dot))
        return build_dot_like(graph, dot, build_reading(graph, scaling, reading), dot->inputs[1],
                              dot_bias(dot));
    const Tensor *weights = node_value(dot->inputs[1]);
    Tensor *scaled = tensor_new(graph->job, F32, weights->type.shape);
    Tensor *bias = copy_of_bias(graph->job, dot);
    int64_t depth = shape_channels(weights->type.shape);
    int64_t row_size = tensor_count(weights) / tensor_count(bias);
    for (int64_t row = 0; row < tensor_count(bias); row++) {
        int64_t first_channel = row / (tensor_count(bias) / dot->dot.groups) * depth;
        double sum = tensor_real(bias, row);
        for (int64_t i = row * row_size; i < (row + 1) * row_size; i++) {
            Origin origin = origin_in_steps(scaling, reading, first_channel + i % depth);
            tensor_set_real(scaled, i, tensor_real(weights, i) * origin.factor);
            sum += tensor_real(weights, i) * origin.offset;
        }
        tensor_set_real(bias, row, sum);
    }
    return build_dot_like(graph, dot, build_arranged_as(graph, reading->node, scaling->steps),
                          build_const(graph, scaled), build_const(graph, bias));
}

/* The shape in which a value for each unit broadcasts to the input. */
static Shape shape_of_units(Shape input, int axis)
{
    Shape shape = {.rank = axis < 0 ? 0 : input.rank - axis};
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = i ? 1 : input.dims[axis];
    return shape;
}

static Node *build_steps(Graph *graph, const Scaling *scaling)
{
    Shape shape = shape_of_units(scaling->input->type.shape, scaling->units.axis);
    Tensor *centers = tensor_new(graph->job, F32, shape);
    Tensor *gains = tensor_new(graph->job, F32, shape);
    for (int64_t k = 0; k < scaling->units.count; k++) {
        tensor_set_real(centers, k, scaling->units.items[k].center);
        tensor_set_real(gains, k, 1 / scaling->units.items[k].step);
    }
    Node *x = build_cast(graph, scaling->input, F32);
    return build_binary(graph, FN_MUL, build_binary(graph, FN_SUB, x, build_const(graph, centers)),
                        build_const(graph, gains));
}

static Node *read_steps(Graph *graph, Node *node, void *argument)
{
    Scaling *scaling = argument;
    for (int r = 0; r < scaling->readings.count; r++) {
        const InputReading *reading = &scaling->readings.items[r];
        bool is_dot = false;
        for (int i = 0; i < reading->dots.count; i++)
            is_dot |= reading->dots.items[i] == node;
        if (!is_dot && !(node == reading->node && reading->is_scaled && reading->has_other_users))
            continue;
        scaling->steps = scaling->steps ? scaling->steps : build_steps(graph, scaling);
        return is_dot ? build_dot_of_steps(graph, scaling, reading, node)
                      : build_reading(graph, scaling, reading);
    }
    return node;
}

static const Quantization *quantization_of_units(Job *job, const InputUnits *units, double codes_per_step)
{
    Shape shape = units->axis < 0 ? SCALAR_SHAPE : SHAPE(units->count);
    Tensor *scales = tensor_new(job, F32, shape);
    Tensor *zero_points = tensor_new(job, I32, shape);
    for (int64_t k = 0; k < units->count; k++) {
        tensor_set_real(scales, k, units->items[k].step / codes_per_step);
        tensor_set_real(zero_points, k,
                        -round(units->items[k].center / units->items[k].step) * codes_per_step);
    }
    Quantization *quantization = NEW(job, Quantization);
    *quantization = (Quantization){scales, zero_points, units->axis < 0 ? 0 : units->axis, 0};
    return quantization;
}

ScaledInputList scale_inputs_by_samples(Graph *model, const Tensor *const *samples)
{
    ScaledInputList scaled = {0};
    Job *job = job_temporary(model->job);
    graph_sweep(model);
    for (int k = 0; k < model->inputs.count; k++) {
        Scaling scaling = {.input = model->inputs.items[k].node};
        Type type = scaling.input->type;
        if (element_bits(type.element) <= 8 || !shape_count(type.shape))
            continue;
        scaling.readings = find_readings(job, scaling.input, graph_users(model));
        if (scaling.readings.count)
            scaling.units = choose_units(job, type.shape, scaling.readings, samples[k]);
        if (scaling.units.items && graph_rewrite(model, read_steps, &scaling)) {
            InputUnits units = scaling.units;
            units.items = memcpy(NEW_ARRAY(model->job, InputUnit, units.count), units.items,
                                 (size_t)units.count * sizeof(InputUnit));
            PUSH(model->job, scaled, (ScaledInput){k, scaling.steps, units});
        }
        job_clear(job);
    }
    job_free(job);
    return scaled;
}

void scale_inputs(Graph *model, const PassOptions *options)
{
    if (!options->calibration)
        refuse(model->job, "scale-inputs needs samples of the inputs: give --calibration X.npy");
    run_passes(model, "fold-keeping-quantizers", &(PassOptions){0});
    scale_inputs_by_samples(model, options->calibration);
}

typedef struct Recoding {
    Node *reals, *steps, *codes;
    Element element;
    const Quantization *quantization;
} Recoding;

/* How many codes of that type make one step. */
static double codes_per_step(Element element)
{
    return ldexp(1, element_bits(element) - 8);
}

static Node *read_codes(Graph *graph, Node *node, void *argument)
{
    Recoding *recoding = argument;
    if (node == recoding->steps)
        return build_dequantize(graph, recoding->codes,
                                build_real(graph, F32, 1 / codes_per_step(recoding->element)),
                                build_integer(graph, I32, 0));
    if (node != recoding->reals)
        return node;
    const Quantization *quantization = recoding->quantization;
    Shape shape =
        shape_of_units(node->type.shape, quantization->scale->type.shape.rank ? quantization->axis : -1);
    recoding->codes =
        graph_add(graph, (Node){.op = OP_INPUT, .type = {recoding->element, node->type.shape, NULL}});
    Node *scales = build_const(graph, tensor_reshaped(graph->job, quantization->scale, shape));
    Node *zero_points = build_const(graph, tensor_reshaped(graph->job, quantization->zero_point, shape));
    return build_cast(graph, build_dequantize(graph, recoding->codes, scales, zero_points),
                      node->type.element);
}

void take_input_as_codes(Graph *model, ScaledInput input, Element element)
{
    ASSERT(element == I8 || element == I16);
    Port *port = &model->inputs.items[input.index];
    if (!is_float(port->node->type.element))
        return;
    Recoding recoding = {port->node, input.steps, NULL, element,
                         quantization_of_units(model->job, &input.units, codes_per_step(element))};
    graph_rewrite(model, read_codes, &recoding);
    port->node = recoding.codes;
    port->quantization = port->node->type.quantization = recoding.quantization;
    recoding.reals->op = OP_CONST; /* nothing reads it now, but a sweep would keep an input */
    graph_sweep(model);
}
