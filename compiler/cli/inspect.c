#include "cli/model.h"
#include "report/html/page.h"

#include <stdio.h>

static void add_worst_files(Job *job, OutputFileList *files, const char *kind, int index, const SumFacts *sum)
{
    for (int k = 0; sum && k < sum->worst_files.count; k++) {
        OutputFile file = sum->worst_files.items[k];
        PUSH(job, *files, (OutputFile){format(job, "%s_%d/%s", kind, index, file.path), file.contents});
    }
}

static void write_worst_inputs(Job *job, const char *folder, const Inspection *inspection)
{
    OutputFileList files = {0};
    for (int i = 0; i < inspection->code->layers.count; i++)
        add_worst_files(job, &files, "layer", i, layer_sum(inspection, i));
    for (int i = 0; i < inspection->adds.count; i++)
        add_worst_files(job, &files, "add", i, inspection->adds.items[i]);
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
    Inspection inspection = inspect_model(prepare_model(job, path, options), path_name(path), &emit,
                                          options->worst_input != NULL);
    if (options->html)
        refuse_replacing_input(job, options->html, "--html");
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
    .example = "tenon inspect model.tflite --target portable --html report.html",
    .options = "json html worst-input" CODE_OPTIONS MODEL_OPTIONS,
    .run = inspect,
};
