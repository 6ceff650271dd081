#include "cli/model.h"
#include "report/accuracy.h"

#include <stdio.h>

/* Like `ports`, but f32 wherever a port has one scale and zero point, and `files` holds floats or is NULL. */
static PortList as_reals(Job *job, PortList ports, const StringList *files)
{
    PortList reals = {0};
    for (int i = 0; i < ports.count; i++) {
        Port port = ports.items[i];
        Node *node = NEW(job, Node);
        node->type = (Type){F32, port.node->type.shape, NULL};
        Port real = {port.name, node, NULL, port.position, port.alias};
        bool translates = !is_float(port.node->type.element) && ports_are_comparable(&port, &real);
        if (translates && files)
            translates =
                files->count == ports.count && is_float(load_sample_file(job, files->items[i])->type.element);
        PUSH(job, reals, translates ? real : port);
    }
    return reals;
}

typedef struct Model {
    const char *path;
    Graph *graph;
} Model;

/* The outputs, as real numbers wherever codes have a meaning. */
static Samples run_model(Model model, const Options *options, PortList given, Samples inputs)
{
    Graph *graph = model.graph;
    inputs = translate_samples(graph->job, inputs, given, graph->inputs);
    Samples outputs = run_samples(make_runner(graph, model.path, options), inputs);
    return translate_samples(graph->job, outputs, graph->outputs, as_reals(graph->job, graph->outputs, NULL));
}

/* --dtype and --pass are for the model that is judged. */
static Model load_reference(Job *job, const Options *options)
{
    Options plain = *options;
    plain.dtype = plain.passes = NULL;
    plain.calibration.count = 0;
    return (Model){options->against, prepare_model(job, options->against, &plain)};
}

static int eval(Job *job, const Options *options)
{
    if (!options->inputs.count)
        misuse("give --inputs X.npy: the samples, a file per input");
    if (!options->labels && !options->against)
        misuse("give --labels Y.npy, or --against MODEL, or both");
    Model model = {options->operands.items[0], prepare_model(job, options->operands.items[0], options)};
    Model reference = options->against ? load_reference(job, options) : model;
    Graph data = {.job = job, .inputs = as_reals(job, reference.graph->inputs, &options->inputs)};
    Samples inputs = load_data_set(&data, options->inputs);
    inputs.sequence = options->stream && inputs.sequence == DATA_SET ? STREAM : inputs.sequence;

    Accuracy accuracy = {.sample_count = inputs.count};
    if (options->labels)
        accuracy.labels =
            read_labels(model.graph, options->labels, load_sample_file(job, options->labels), inputs.count);
    accuracy.outputs = run_model(model, options, data.inputs, inputs);
    accuracy.ports = as_reals(job, model.graph->outputs, NULL);
    if (options->against)
        accuracy.wanted = translate_samples(job, run_model(reference, options, data.inputs, inputs),
                                            as_reals(job, reference.graph->outputs, NULL), accuracy.ports);
    fputs((options->json ? accuracy_json : accuracy_text)(job, &accuracy), stdout);
    return STATUS_SUCCESS;
}

const Command eval_command = {
    .name = "eval",
    .usage = "MODEL --inputs X.npy... [--labels Y.npy] [--against MODEL]",
    .summary = "Measure accuracy over a data set",
    .details = "Gives top-1 against labels, or the error against another model, or both. Labels\n"
               "are class numbers or one-hot rows, for the first output. Float samples are\n"
               "quantized for a model that takes codes.\n",
    .example = "tenon eval small.tenon --inputs x.npy --labels y.npy --against model.onnx",
    .options = "inputs labels against stream json interpret" MODEL_OPTIONS CODE_OPTIONS BUILD_OPTIONS,
    .run = eval,
};
