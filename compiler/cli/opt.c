#include "cli/model.h"
#include "import/language/save.h"
#include "ir/print.h"

#include <stdio.h>

static int opt(Job *job, const Options *options)
{
    if (options->output && !path_has_extension(options->output, ".tenon"))
        misuse("-o takes a name that ends in .tenon");
    Graph *graph = load_model(job, options->operands.items[0], options);
    PassOptions passes = pass_options(graph, options);
    run_passes(graph, options->passes ? options->passes : "", &passes);
    if (options->output)
        save_model(graph, options->output);
    else
        fputs(print_graph(graph), stdout);
    return STATUS_SUCCESS;
}

static void print_passes(void)
{
    printf("\nPasses:\n  %-24s %s\n", "default", "those that compile runs");
    for (int i = 0; i < pass_count; i++)
        printf("  %-24s %s\n", all_passes[i].name, all_passes[i].summary);
}

const Command opt_command = {
    .name = "opt",
    .usage = "MODEL [--pass P,...] [-o OUT.tenon]",
    .summary = "Run passes, and write the model as text",
    .details = "With no passes it only converts. Weights go into a file beside OUT.tenon;\n"
               "without -o the text is printed, with its weights inline.\n",
    .example = "tenon opt model.onnx --pass fold,fuse-bias -o model.tenon",
    .options = "output force" MODEL_OPTIONS,
    .run = opt,
    .print_more_help = print_passes,
};
