#include "cli/model.h"

#include "import/kernels.h"
#include "support/text.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

static SettingList copy_settings(Job *job, SettingList settings)
{
    SettingList copy = {0};
    for (int i = 0; i < settings.count; i++)
        PUSH(job, copy, settings.items[i]);
    return copy;
}

Graph *load_model(Job *job, const char *path, const Options *options)
{
    ImportOptions import = options->import; /* importing marks the settings that it uses */
    import.shapes = copy_settings(job, import.shapes);
    import.values = copy_settings(job, import.values);
    import.include_folders = options->build.include_folders;
    for (int i = 0; i < options->kernels.count; i++)
        PUSH(job, import.custom_operators, custom_operator_from(job, options->kernels.items[i]));
    return import_model(job, path, &import);
}

PassOptions pass_options(const Graph *graph, const Options *options)
{
    PassOptions passes = default_pass_options;
    passes.alpha = options->alpha;
    if (options->dtype)
        passes.dtype = element_named(options->dtype);
    if (options->calibration.count)
        passes.calibration = load_data_set(graph, options->calibration).tensors;
    return passes;
}

Graph *prepare_model(Job *job, const char *path, const Options *options)
{
    Graph *graph = load_model(job, path, options);
    PassOptions passes = pass_options(graph, options);
    const char *named = options->passes ? options->passes : "";
    if (options->passes && options->interpret)
        run_passes(graph, named, &passes);
    else
        run_passes(graph, format(job, "%s%sdefault", named, *named ? "," : ""), &passes);
    return graph;
}

/* With no ASCII letter to tell it from others, a name keeps its other letters' bytes, in hexadecimal. */
static const char *as_identifier(Job *job, const char *text)
{
    bool has_letter = false;
    for (const char *at = text; *at; at++)
        has_letter = has_letter || isalpha((unsigned char)*at);
    Text name = {.job = job};
    text_print(&name, "%s", isalpha((unsigned char)*text) ? "" : "model_");
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at > SCHAR_MAX && !has_letter)
            text_print(&name, "%02x", *at);
        else
            text_print(&name, "%c", isalnum(*at) ? *at : '_');
    }
    return text_string(&name);
}

const Target *one_target(Job *job, const Options *options)
{
    const char *name = options->targets.items[0];
    if (options->targets.count != 1 || !strcmp(name, "host") || !strcmp(name, "all"))
        misuse("give one --target; only 'tenon test' takes several");
    return target_named(job, name);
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
        .max_ram = options->max_ram,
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
    return build_program(graph, &emit, &build);
}

Runner make_runner(Graph *graph, const char *path, const Options *options)
{
    return (Runner){graph, options->interpret ? NULL : build_model(graph, path, options, false)};
}
