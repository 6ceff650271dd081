#include "cli/model.h"

#include "host/cases.h"
#include "import/kernels.h"
#include "ir/copy.h"
#include "ir/entries.h"
#include "passes/pulse/pulse.h"
#include "support/text.h"

#include <ctype.h>
#include <string.h>

static SettingList copy_settings(Job *job, SettingList settings)
{
    SettingList copy = {0};
    for (int i = 0; i < settings.count; i++)
        PUSH(job, copy, settings.items[i]);
    return copy;
}

GraphList load_entries(Job *job, StringList paths, const Options *options)
{
    ImportOptions import = options->import; /* importing marks the settings that it uses */
    import.shapes = copy_settings(job, import.shapes);
    import.values = copy_settings(job, import.values);
    import.include_folders = options->build.include_folders;
    for (int i = 0; i < options->kernels.count; i++)
        PUSH(job, import.custom_operators, custom_operator_from(job, options->kernels.items[i]));
    job->is_updatable = options->updatable;
    return import_entries(job, paths, &import);
}

static void pulse(GraphList entries, const char *path, const Options *options, PulseOptions how)
{
    how.shapes = copy_settings(entries.items[0]->job, options->pulses);
    pulse_entries(entries, path, how);
}

typedef struct Trial {
    GraphList entries;
    EmitOptions emit;
} Trial;

static void plan_trial(void *argument)
{
    const Trial *trial = argument;
    plan_entries(trial->entries, &trial->emit);
}

/* Whether the stream that keeps all it can is too large for --max-ram. */
static bool stream_passes_limit(GraphList entries, const char *path, const Options *options)
{
    Job *job = entries.items[0]->job;
    if (!options->pulses.count || !options->max_ram || options->interpret)
        return false;
    Trial trial = {.emit = emit_options(job, path, options)};
    for (int i = 0; i < entries.count; i++)
        PUSH(job, trial.entries, graph_copy(job, entries.items[i]));
    pulse(trial.entries, path, options, (PulseOptions){0});
    return attempt(job, plan_trial, &trial) != NULL;
}

static Graph *load_one_entry(Job *job, const char *path, const Options *options)
{
    return only_entry(job, path, load_entries(job, (StringList){&path, 1, 1}, options));
}

Graph *load_model(Job *job, const char *path, const Options *options)
{
    Graph *graph = load_one_entry(job, path, options);
    pulse(one_entry(graph), path, options, (PulseOptions){.runs_whole = true});
    return graph;
}

StringList calibration_files(GraphList entries, int index, const Options *options)
{
    StringList files = options->calibration;
    if (entries.count == 1)
        return files;
    Job *job = entries.items[0]->job;
    PortList inputs = entries_inputs(entries);
    if (files.count != inputs.count)
        refuse(job, "--calibration takes a file for each input of each entry, in order, which makes %d%s",
               inputs.count, port_list_text(job, inputs));
    for (int i = 0; i < index; i++)
        files.items += entries.items[i]->inputs.count;
    files.count = files.capacity = entries.items[index]->inputs.count;
    return files;
}

void run_passes_on_entries(GraphList entries, const char *path, const char *names, const Options *options)
{
    for (int i = 0; i < entries.count; i++) {
        PassOptions passes = default_pass_options;
        passes.alpha = options->alpha;
        if (options->dtype)
            passes.dtype = element_named(options->dtype);
        if (options->calibration.count)
            passes.calibration =
                load_data_set(entries.items[i], calibration_files(entries, i, options)).tensors;
        run_passes(entries.items[i], names, &passes);
    }
    bool saves_ram = !strcmp(options->favor, "ram") || stream_passes_limit(entries, path, options);
    pulse(entries, path, options, (PulseOptions){.saves_ram = saves_ram});
}

static void prepare(Job *job, GraphList entries, const char *path, const Options *options)
{
    const char *named = options->passes ? options->passes : "";
    bool has_defaults = !options->passes || !options->interpret;
    run_passes_on_entries(
        entries, path, has_defaults ? format(job, "%s%sdefault", named, *named ? "," : "") : named, options);
}

GraphList prepare_entries(Job *job, StringList paths, const Options *options)
{
    GraphList entries = load_entries(job, paths, options);
    prepare(job, entries, paths.items[0], options);
    return entries;
}

Graph *prepare_model(Job *job, const char *path, const Options *options)
{
    Graph *graph = load_one_entry(job, path, options);
    prepare(job, one_entry(graph), path, options);
    return graph;
}

Samples load_operands(const Graph *graph, const Options *options)
{
    StringList files = {options->operands.items + 1, options->operands.count - 1, 0};
    bool is_case = files.count == 1 && !is_sample_file(files.items[0]) && path_is_folder(files.items[0]);
    return is_case ? load_case_inputs(graph, files.items[0]) : load_inputs(graph, files);
}

static const char *as_identifier(Job *job, const char *text)
{
    return format(job, "%s%s", isalpha((unsigned char)*text) ? "" : "model_", identifier_part(job, text));
}

const Target *one_target(Job *job, const Options *options)
{
    const char *name = options->targets.items[0];
    if (options->targets.count != 1 || !strcmp(name, "host") || !strcmp(name, "all"))
        misuse("give one --target; only 'tenon test' takes several");
    return target_named(job, name);
}

static Stowage stowage_of(const Options *options)
{
    const char *form = options->constants;
    bool is_apart = options->weights_file || options->updatable;
    if (is_apart && form && strcmp(form, "auto") != 0)
        misuse("--constants is for weights inside the program, and these go into a file; leave it out");
    if (is_apart)
        return STOW_APART;
    if (!form)
        return options->single_file || options->arduino ? STOW_AS_TEXT : STOW_BY_SIZE;
    return !strcmp(form, "text") ? STOW_AS_TEXT : !strcmp(form, "binary") ? STOW_AS_BINARY : STOW_BY_SIZE;
}

EmitOptions emit_options(Job *job, const char *path, const Options *options)
{
    const char *name = as_identifier(job, options->name ? options->name : path_stem(job, path));
    if (options->name && strcmp(name, options->name) != 0)
        misuse("--name takes a letter and then letters, digits and underscores, such as %s", name);
    return (EmitOptions){
        .name = name,
        .target = one_target(job, options),
        .threads = (int)options->threads,
        .favor = !strcmp(options->favor, "ram")     ? FAVOR_RAM
                 : !strcmp(options->favor, "flash") ? FAVOR_FLASH
                                                    : FAVOR_SPEED,
        .overlay_io = options->overlay_io,
        .one_source = options->single_file || options->arduino,
        .stowage = stowage_of(options),
        .max_ram = options->max_ram,
        .slice_work = options->resumable,
    };
}

Program *build_model(Graph *graph, const char *path, const Options *options, bool layer_hook)
{
    Job *job = graph->job;
    EmitOptions emit = emit_options(job, path, options);
    emit.name = "tenon_model"; /* so that it hides no header or function of the user's */
    emit.layer_hook = layer_hook;
    BuildOptions build = options->build;
    build.include_folders = (StringList){0};
    for (int i = 0; i < options->build.include_folders.count; i++)
        PUSH(job, build.include_folders, options->build.include_folders.items[i]);
    PUSH(job, build.include_folders, path_folder(job, path));
    return build_program(one_entry(graph), &emit, &build);
}

Runner make_runner(Graph *graph, const char *path, const Options *options)
{
    return (Runner){graph, options->interpret ? NULL : build_model(graph, path, options, false)};
}
