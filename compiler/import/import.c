#include "import/import.h"

#include "import/c/c_sources.h"
#include "import/file_kinds.h"

typedef struct Format {
    const char *extension;
    FileKind kind;
    Graph *(*read)(Job *job, const char *path, Bytes contents, ImportOptions *options);
} Format;

static const Format formats[] = {
    {".tenon", FILE_UNKNOWN, import_language},
    {".tflite", FILE_TFLITE, import_tflite},
    {".onnx", FILE_UNKNOWN, import_onnx},
    {NULL, FILE_UNKNOWN, NULL},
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
    refuse(
        job,
        "%s: a model's name must end in .tenon, .tflite or .onnx, or in .c, .cc or .h if it is a C array%s",
        path,
        path_has_extension(path, ".pb") ? "; convert a TensorFlow model with tf.lite.TFLiteConverter" : "");
}

static Graph *import_c_array(Job *job, const char *path, ImportOptions *options)
{
    Bytes model = read_c_model(job, path, options->array, options->include_folders);
    return (file_kind(model) == FILE_TFLITE ? import_tflite : import_onnx)(job, path, model, options);
}

Graph *import_contents(Job *job, const char *path, Bytes contents, ImportOptions *options)
{
    if (is_c_source(path))
        refuse_other_kind(job, path, contents, FILE_UNKNOWN);
    Graph *graph = is_c_source(path) ? import_c_array(job, path, options)
                                     : format_of(job, path, contents)->read(job, path, contents, options);
    refuse_unused_settings(graph, path, options);
    keep_states(graph, path, options->states);
    graph_sweep(graph);
    graph_verify(graph, "import");
    check_prototypes(graph, path, options->include_folders);
    return graph;
}

Graph *import_model(Job *job, const char *path, ImportOptions *options)
{
    return import_contents(job, path, read_file(job, path), options);
}
