#include "cli/model.h"
#include "host/cases.h"
#include "host/worst_cases.h"
#include "ir/intervals.h"
#include "report/html/page.h"

#include <stdio.h>

/* A case for each sum that the model's inputs control; for the others, the layer's own operands. */
static void write_worst_inputs(Job *job, const char *folder, const Inspection *inspection)
{
    OutputFileList files = {0};
    for (int i = 0; i < inspection->code->layers.count; i++) {
        const EmittedLayer *layer = &inspection->code->layers.items[i];
        if (!layer_has_sum(layer) || !shape_count(layer->anchor->type.shape))
            continue;
        Witness witness = sum_widest_witness(layer->anchor);
        const char *own_folder = format(job, "layer_%d", i);
        Samples inputs;
        if (witness_as_inputs(inspection->graph, &witness, &inputs)) {
            add_case_files(job, &files, own_folder, "input", inspection->graph->inputs, inputs);
            continue;
        }
        for (int k = 0; k < witness.nodes.count; k++)
            PUSH(job, files,
                 (OutputFile){format(job, "%s/operand_%d.npy", own_folder, k),
                              write_npy(job, witness.values[k])});
    }
    if (!files.count)
        refuse(job, "%s: --worst-input: the model sums no integers", inspection->title);
    write_files(job, folder, files);
}

static Graph *model_after(Job *job, const char *passes, const Options *options)
{
    Graph *graph = load_model(job, options->operands.items[0], options);
    run_passes(graph, passes, &default_pass_options);
    return graph;
}

static int inspect(Job *job, const Options *options)
{
    const char *path = options->operands.items[0];
    EmitOptions emit = emit_options(job, path, options);
    Graph *graph = prepare_model(job, path, options);
    Inspection inspection = {path_name(path), graph, &emit, emit_model(graph, &emit)};
    infer_intervals(graph);
    if (options->worst_input)
        write_worst_inputs(job, options->worst_input, &inspection);
    if (options->html)
        write_file(job, options->html,
                   html_page(job, &inspection, model_after(job, "fold", options),
                             model_after(job, "fold,equalize", options)));
    if (options->json || !options->html)
        fputs((options->json ? inspection_json : inspection_text)(job, &inspection), stdout);
    return STATUS_SUCCESS;
}

const Command inspect_command = {
    .name = "inspect",
    .usage = "MODEL [--json] [--html FILE]",
    .summary = "Show the layers, operations, memory and accumulator widths",
    .details = "It describes what compile would write with the same options. For an integer sum,\n"
               "'sum bits' is the signed width proven from the weights and the operands' ranges,\n"
               "and 'by types' the width that the data types alone would call for.\n",
    .example = "tenon inspect model.tflite --target cortex-m4 --html report.html",
    .options = "json html worst-input" CODE_OPTIONS MODEL_OPTIONS,
    .run = inspect,
};
