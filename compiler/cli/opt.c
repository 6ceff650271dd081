#include "cli/model.h"
#include "export/onnx.h"
#include "import/language/save.h"
#include "ir/print.h"
#include "support/outputs.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static void print_piece(void *job, Bytes piece)
{
    if (fwrite(piece.data, 1, piece.size, stdout) != piece.size)
        refuse(job, "cannot write to standard output: %s", strerror(errno));
}

static int opt(Job *job, const Options *options)
{
    bool is_onnx = options->output && path_has_extension(options->output, ".onnx");
    if (options->output && !is_onnx && !path_has_extension(options->output, ".tenon"))
        misuse("-o takes a name that ends in .tenon or .onnx");
    Options keeping = *options;
    keeping.import.keeps_models = !is_onnx;
    GraphList entries = load_entries(job, options->operands, &keeping);
    Graph *exported = is_onnx ? only_entry(job, options->output, entries) : NULL;
    run_passes_on_entries(entries, options->operands.items[0], options->passes ? options->passes : "",
                          options);
    if (exported)
        write_file(job, options->output, export_onnx(exported, &(ExportOptions){0}));
    else if (options->output)
        save_model(entries, options->output);
    else
        stream_entries(entries, (Sink){print_piece, job});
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
    .usage = "MODEL [--pass P,...] [-o OUT.tenon|OUT.onnx]",
    .summary = "Run passes, and write the model as text or as ONNX",
    .details = "With no passes it only converts. Weights go into a file beside OUT.tenon;\n"
               "without -o the text is printed, with its weights inline.\n",
    .example = "tenon opt model.onnx --pass fold,fuse-bias -o model.tenon",
    .options = "output force" MODEL_OPTIONS,
    .run = opt,
    .print_more_help = print_passes,
};
