#include "cli/model.h"
#include "host/cases.h"

#include <stdio.h>

static void print_output(Job *job, const Port *port, const Tensor *tensor)
{
    printf("%s: %s = [", port->name, type_text(job, tensor->type));
    for (int64_t i = 0, count = tensor_count(tensor); i < count; i++)
        printf("%s%s", i ? ", " : "", element_text(job, tensor, i));
    printf("]\n");
}

static int run(Job *job, const Options *options)
{
    const char *path = options->operands.items[0];
    Graph *graph = prepare_model(job, path, options);
    Samples inputs =
        load_inputs(graph, (StringList){options->operands.items + 1, options->operands.count - 1, 0});
    Samples outputs = run_samples(make_runner(graph, path, options), inputs);
    if (options->output) {
        OutputFileList files = {0};
        add_case_files(job, &files, ".", "output", graph->outputs, outputs);
        write_files(job, options->output, files);
    }
    for (int i = 0; i < graph->outputs.count && !options->output; i++)
        print_output(job, &graph->outputs.items[i], outputs.tensors[i]);
    return STATUS_SUCCESS;
}

const Command run_command = {
    .name = "run",
    .usage = "MODEL INPUT.npy... [-o DIR]",
    .summary = "Compile, build and run a model on given inputs",
    .details = "Writes DIR/output_K.npy, or without -o prints the outputs. Inputs with one more\n"
               "leading axis are a stream: a run per step, with the state kept.\n",
    .example = "tenon run model.tflite image.npy -o results",
    .options = "output interpret" MODEL_OPTIONS CODE_OPTIONS BUILD_OPTIONS,
    .several_operands = true,
    .run = run,
};
