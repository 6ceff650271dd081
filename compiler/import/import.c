#include "import/import.h"

#include "import/c/c_sources.h"
#include "import/checkpoints/checkpoint.h"
#include "import/file_kinds.h"
#include "import/noise.h"
#include "ir/entries.h"
#include "support/spelling.h"
#include "support/text.h"

#include <string.h>

/* It has one of the two readers. */
typedef struct Format {
    const char *extension;
    FileKind kind;
    Graph *(*read)(Job *job, const char *path, Bytes contents, ImportOptions *options);
    GraphList (*read_entries)(Job *job, const char *path, Bytes contents, ImportOptions *options);
} Format;

static const Format formats[] = {
    {".tenon", FILE_UNKNOWN, .read_entries = import_language_entries},
    {".tflite", FILE_TFLITE, .read_entries = import_tflite_entries},
    {".onnx", FILE_UNKNOWN, .read = import_onnx},
    {".gguf", FILE_GGUF, .read_entries = import_gguf_entries},
    {0},
};

static const Format *format_of(Job *job, const char *path, Bytes contents)
{
    for (const Format *known = formats; known->extension; known++) {
        if (path_has_extension(path, known->extension)) {
            refuse_other_kind(job, path, contents, known->kind);
            return known;
        }
    }
    refuse_other_kind(job, path, contents, FILE_UNKNOWN);
    refuse(job,
           "%s: a model's name must end in .tenon, .tflite, .onnx or .gguf, or in .c, .cc or .h if it is a C "
           "array%s",
           path,
           path_has_extension(path, ".pb") ? "; convert a TensorFlow model with tf.lite.TFLiteConverter"
                                           : "");
}

static GraphList read_as(const Format *format, Job *job, const char *path, Bytes contents,
                         ImportOptions *options)
{
    if (format->read_entries)
        return format->read_entries(job, path, contents, options);
    const char *stem = path_stem(job, path);
    GraphList entries = {0};
    if (*choose_entries(job, options, (StringList){&stem, 1, 1}))
        PUSH(job, entries, format->read(job, path, contents, options));
    if (entries.count && options->file_stem)
        entries.items[0]->name = stem;
    return entries;
}

static GraphList read_entries(Job *job, const char *path, Bytes contents, ImportOptions *options)
{
    if (options->architecture && !is_checkpoint(path))
        refuse(job, "%s: --architecture goes with a GGUF file or a Hugging Face folder", path);
    if (path_is_folder(path))
        return import_folder_entries(job, path, options);
    if (!is_c_source(path))
        return read_as(format_of(job, path, contents), job, path, contents, options);
    refuse_other_kind(job, path, contents, FILE_UNKNOWN);
    Bytes model = read_c_model(job, path, options->array, options->include_folders);
    Format format = file_kind(model) == FILE_TFLITE ? (Format){.read_entries = import_tflite_entries}
                                                    : (Format){.read = import_onnx};
    return read_as(&format, job, path, model, options);
}

/* Two files' own states are apart even if their names agree, as those of two models from one script do. */
static void add_file(Job *job, GraphList *entries, const char *path, Bytes contents, ImportOptions *options)
{
    GraphList own = read_entries(job, path, contents, options);
    for (int i = 0; i < own.count; i++) {
        Graph *graph = own.items[i];
        for (int k = 0; k < graph->states.count && options->file_stem; k++)
            graph->states.items[k].name =
                format(job, "%s/%s", options->file_stem, graph->states.items[k].name);
        PUSH(job, *entries, graph);
    }
}

/* `files` has the path that each entry came from. */
static void finish_entries(Job *job, GraphList entries, StringList files, const char *place,
                           const ImportOptions *options)
{
    check_entry_names(job, place, entries, options);
    refuse_unused_settings(entries, place, options);
    keep_states(entries, place, options->states);
    for (int i = 0; i < entries.count; i++) {
        graph_sweep(entries.items[i]);
        drop_unused_noise(entries.items[i]);
        graph_check_sizes(entries.items[i]);
        graph_verify(entries.items[i], "import");
        check_prototypes(entries.items[i], files.items[i], options->include_folders);
    }
    share_states(entries, place);
}

/* The contents are read from the paths, unless they are given. */
static GraphList import_files(Job *job, StringList paths, const Bytes *contents, ImportOptions *options)
{
    GraphList entries = {0};
    StringList files = {0};
    Text place = {.job = job};
    int64_t first_block = next_block_number(job);
    options->offered = options->taken = (StringList){0};
    for (int i = 0; i < paths.count; i++) {
        const char *path = paths.items[i];
        options->file_stem = paths.count > 1 ? path_stem(job, path) : NULL;
        add_file(job, &entries, path,
                 contents               ? contents[i]
                 : path_is_folder(path) ? (Bytes){0}
                                        : read_file(job, path),
                 options);
        while (files.count < entries.count)
            PUSH(job, files, path);
        text_print(&place, "%s%s", i ? ", " : "", path);
    }
    finish_entries(job, entries, files, text_string(&place), options);
    if (entries.count == 1) /* several may share their tensors */
        entries.items[0]->read_blocks = (BlockRange){first_block, next_block_number(job)};
    return entries;
}

GraphList import_entries(Job *job, StringList paths, ImportOptions *options)
{
    return import_files(job, paths, NULL, options);
}

Graph *import_contents(Job *job, const char *path, Bytes contents, ImportOptions *options)
{
    return only_entry(job, path, import_files(job, (StringList){&path, 1, 1}, &contents, options));
}

Graph *import_model(Job *job, const char *path, ImportOptions *options)
{
    return only_entry(job, path, import_entries(job, (StringList){&path, 1, 1}, options));
}

static void count_called_model(Job *job, const char *path, const Caller *caller)
{
    const char *identity = file_identity(job, path);
    for (int depth = 1; caller; caller = caller->options->caller, depth++) {
        const char *outer = file_identity(job, caller->path);
        if (identity && outer && !strcmp(identity, outer))
            refuse(job, "'%s' uses itself, so it would expand without end", path);
        if (depth > MAX_IMPORT_DEPTH)
            refuse(job, "imports nest past the limit of %d", MAX_IMPORT_DEPTH);
        if (++caller->options->called_models > MAX_IMPORT_USES)
            refuse(job, "imported models are read past the limit of %d times", MAX_IMPORT_USES);
    }
}

Graph *import_called_model(Job *job, const char *path, const char *entry, Caller *caller)
{
    count_called_model(job, path, caller);
    ImportOptions *outer = caller->options;
    ImportOptions options = {.sizes = outer->sizes,
                             .custom_operators = outer->custom_operators,
                             .include_folders = outer->include_folders,
                             .expands_blocks = outer->expands_blocks,
                             .caller = caller};
    if (entry)
        PUSH(job, options.entries, entry);
    GraphList entries =
        read_entries(job, path, path_is_folder(path) ? (Bytes){0} : read_file(job, path), &options);
    for (int i = 0; i < options.size_names.count; i++)
        if (!has_string(outer->size_names, options.size_names.items[i]))
            PUSH(job, outer->size_names, options.size_names.items[i]);
    if (entries.count != 1)
        refuse(job, "%s: choose its function with entry = \"NAME\"; use %s", path,
               alternatives_text(job, options.offered));
    graph_sweep(entries.items[0]);
    drop_unused_noise(entries.items[0]);
    return entries.items[0];
}
