#include "cli/model.h"
#include "report/html/page.h"
#include "support/outputs.h"
#include "support/text.h"

#include <stdio.h>

/* A folder that has gained outputs is a case that the user recorded. */
static void add_worst_files(Job *job, Outputs *outputs, const char *folder, const SumFacts *sum)
{
    OutputFileList files = sum ? files_under(job, folder, sum->worst_files) : (OutputFileList){0};
    bool is_case = files.count && path_exists(path_join(job, folder, "output_0.npy"));
    for (int k = 0; k < files.count; k++) {
        PUSH(job, outputs->files, files.items[k]);
        if (!is_case)
            PUSH(job, outputs->owned, files.items[k].path);
    }
}

static void add_worst_inputs(Job *job, Outputs *outputs, const char *folder, const Inspection *inspection)
{
    for (int i = 0; i < inspection->code->layers.count; i++)
        add_worst_files(job, outputs, path_join(job, folder, format(job, "layer_%d", i)),
                        layer_sum(inspection, i));
    for (int i = 0; i < inspection->adds.count; i++)
        add_worst_files(job, outputs, path_join(job, folder, format(job, "add_%d", i)),
                        inspection->adds.items[i]);
    if (!outputs->files.count)
        refuse(job, "%s: --worst-input: the model sums no integers", inspection->title);
}

static GraphList model_after(Job *job, const char *passes, const Options *options)
{
    GraphList entries = load_entries(job, options->operands, options);
    for (int i = 0; i < entries.count; i++)
        run_passes(entries.items[i], passes, &default_pass_options);
    return entries;
}

static int inspect(Job *job, const Options *options)
{
    if (options->plan && options->json && !options->text)
        misuse("--plan prints text, and goes with --json only beside --text");
    const char *path = options->operands.items[0];
    EmitOptions emit = emit_options(job, path, options);
    Text title = {.job = job};
    for (int i = 0; i < options->operands.count; i++)
        text_print(&title, "%s%s", i ? ", " : "", path_name(options->operands.items[i]));
    GraphList entries = prepare_entries(job, options->operands, options);
    Inspection inspection =
        begin_inspection(entries, text_string(&title), &emit, options->worst_input != NULL);
    inspection.code = plan_entries(entries, &emit);
    Outputs outputs = {.options = !options->worst_input ? "--html"
                                  : !options->html      ? "--worst-input"
                                                        : "--html or --worst-input"};
    if (options->worst_input)
        add_worst_inputs(job, &outputs, options->worst_input, &inspection);
    if (options->html)
        PUSH(job, outputs.files,
             (OutputFile){options->html,
                          html_page(job, &inspection, model_after(job, "fold", options),
                                    model_after(job, "fold,equalize", options)),
                          NULL});
    write_outputs(job, &outputs);
    bool wants_table = options->text || (!options->json && !options->html);
    const char *text = options->plan ? plan_text(job, inspection.code)
                       : wants_table ? inspection_text(job, &inspection)
                                     : NULL;
    if (options->json || text)
        fputs(options->json ? inspection_json(job, &inspection, text) : text, stdout);
    return STATUS_SUCCESS;
}

const Command inspect_command = {
    .name = "inspect",
    .usage = "MODEL... [--json | --plan] [--html FILE]",
    .summary = "Show the layers, operations, memory and accumulator widths",
    .details = "It describes what compile would write with the same options. For an integer sum,\n"
               "'sum bits' is the signed width proven from the weights and the operands' ranges,\n"
               "and 'by types' the width that the data types alone would call for.\n",
    .example = "tenon inspect model.tflite --target portable --html report.html",
    .options = "json plan text html worst-input name force" CODE_OPTIONS MODEL_OPTIONS,
    .several_operands = true,
    .run = inspect,
};
