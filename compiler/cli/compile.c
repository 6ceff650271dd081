#include "cli/model.h"
#include "cli/self_test.h"
#include "cli/stored_options.h"
#include "host/depfile.h"
#include "host/earlier_run.h"
#include "host/packaging.h"
#include "report/inspection.h"
#include "report/summary.h"
#include "support/outputs.h"

#include <stdio.h>
#include <string.h>

/* With its folder on the include path, NAME.h would hide the header of that name. */
static void refuse_taken_name(Job *job, const char *name)
{
    static const char library_headers[] = " alloca arm_acle arm_mve arm_neon assert complex ctype endian "
                                          "errno features fenv float immintrin inttypes"
                                          " limits locale malloc math omp setjmp signal stdalign stdarg "
                                          "stdatomic stdbool stddef stdint stdio stdlib"
                                          " string strings tgmath threads time unistd wchar wctype ";
    if (strstr(library_headers, format(job, " %s ", name)))
        refuse(job, "%s.h would hide the C library's header; choose another name with --name", name);
    if (!strncmp(name, "tenon_", strlen("tenon_")))
        refuse(job, "names that start with tenon_ belong to the runtime; choose another with --name");
}

static const char *output_folder(const Options *options)
{
    return options->output ? options->output : ".";
}

static StringList rule_targets(Job *job, const Options *options, OutputFileList files)
{
    StringList targets = {0};
    PUSH(job, targets, options->stamp ? options->stamp : files.items[1].path);
    for (int i = 0; i < files.count && !options->stamp; i++)
        if (path_has_extension(files.items[i].path, ".weights"))
            PUSH(job, targets, files.items[i].path);
    return targets;
}

static void write_code(Job *job, const Options *options, const char *name, OutputFileList files)
{
    const char *origin = options->name ? name : path_stem(job, options->operands.items[0]);
    files.items[0].contents = header_with_origin(job, files.items[0].contents, origin);
    if (options->depfile) {
        OutputFile rule = depfile_for(job, options->depfile, rule_targets(job, options, files));
        PUSH(job, files, rule);
    }
    if (options->stamp)
        add_stamp(job, &files, options->stamp);
    Compiled compiled = {output_folder(options), name, origin, options->name != NULL, files};
    write_outputs(job, &(Outputs){.files = files,
                                  .options = options->depfile ? "-o, --name or --depfile" : "-o or --name",
                                  .survey = survey_earlier_run,
                                  .context = &compiled});
    if (options->depfile)
        link_odd_inputs(job, options->depfile);
    if (options->stamp)
        touch_file(job, options->stamp);
}

static int compile(Job *job, const Options *given)
{
    Options all = with_named_stored_options(job, given);
    const Options *options = &all;
    if (options->calibration.count && !options->passes)
        misuse("--calibration is for --pass equalize-activations; to quantize, run 'tenon quantize' first");
    const char *path = options->operands.items[0];
    EmitOptions emit = emit_options(job, path, options);
    refuse_taken_name(job, emit.name);
    GraphList entries = prepare_entries(job, options->operands, options);
    emit.self_test = load_self_test(entries, options);
    Inspection inspection = options->json ? begin_inspection(entries, path, &emit, false) : (Inspection){0};
    const Emitted *code = inspection.code = emit_entries(entries, &emit);
    OutputFileList sources = options->arduino       ? as_arduino_library(job, &emit, code)
                             : options->single_file ? as_single_file(job, code->files)
                                                    : code->files;
    OutputFileList files = files_under(job, output_folder(options), sources);
    write_code(job, options, emit.name, files);
    if (options->json)
        fputs(inspection_json(job, &inspection, NULL), stdout);
    else
        printf("wrote       %s and %s\n%s", files.items[0].path, files.items[1].path,
               compile_summary(job, &emit, code));
    return STATUS_SUCCESS;
}

const Command compile_command = {
    .name = "compile",
    .usage = "MODEL... [-o DIR] [--name NAME]",
    .summary = "Write a model as C",
    .details = "Writes NAME.h, its C and the headers that it needs, and prints the flags to\n"
               "build them with. A file whose contents stay the same keeps its time stamp.\n"
               "It removes what an earlier run for NAME wrote and nothing needs any more.\n"
               "'tenon targets' lists the targets. --json prints what 'inspect --json' does.\n"
               "\n"
               "Several functions of a file, or several files, become entries: each has its own\n"
               "NAME_ENTRY_run, and they share one context and one copy of equal weights.\n"
               "\n"
               "--self-test takes a case, or a folder of test_* cases, and may be repeated.\n"
               "--absolute and --relative are its tolerances.\n",
    .example = "tenon compile kws.tflite -o out --name kws",
    .options = "output name force json" CODE_OPTIONS MODEL_OPTIONS
               "single-file arduino depfile stamp stored-options self-test absolute relative",
    .several_operands = true,
    .run = compile,
};
