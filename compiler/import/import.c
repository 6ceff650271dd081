#include "import/import.h"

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
    refuse(job, "%s: a model's name must end in .tenon, .tflite or .onnx%s", path,
           path_has_extension(path, ".pb") ? "; convert a TensorFlow model with tf.lite.TFLiteConverter"
                                           : "");
}

Graph *import_model(Job *job, const char *path, ImportOptions *options)
{
    Bytes contents = read_file(job, path);
    Graph *graph = format_of(job, path, contents)->read(job, path, contents, options);
    refuse_unused_settings(graph, path, options);
    graph_sweep(graph);
    graph_verify(graph, "import");
    return graph;
}
