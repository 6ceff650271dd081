/* From a model file to a graph of primitives. */
#ifndef TENON_IMPORT_IMPORT_H
#define TENON_IMPORT_IMPORT_H

#include "ir/graph.h"
#include "support/files.h"

/* INPUT=TEXT, from --shape or --set. */
typedef struct Setting {
    const char *input;
    const char *text;
    bool used;
} Setting;

typedef LIST(Setting) SettingList;

/* An operator of ONNX or TFLite that a user's C function implements: it becomes an OP_CALL. */
typedef struct CustomOperator {
    const char *name;
    const char *symbol, *header; /* as in Call */
} CustomOperator;

typedef struct ImportOptions {
    StringList entries; /* the functions that --entry chooses */
    SettingList shapes;
    SettingList values;
    SettingList states; /* OUTPUT=INPUT */
    LIST(CustomOperator) custom_operators;
    StringList include_folders; /* for C sources and headers */
    const char *array;          /* that holds the model, in a C source; may be NULL */
} ImportOptions;

/* Reads any kind of model. The graph is swept and verified; no pass has run. */
Graph *import_model(Job *job, const char *path, ImportOptions *options);
Graph *import_contents(Job *job, const char *path, Bytes contents, ImportOptions *options);

/* The readers. `path` is for messages, and for finding the files beside the model. */
Graph *import_language(Job *job, const char *path, Bytes contents, ImportOptions *options);
Graph *import_tflite(Job *job, const char *path, Bytes contents, ImportOptions *options);
Graph *import_onnx(Job *job, const char *path, Bytes contents, ImportOptions *options);

/* What a user may call an input or an output. */
typedef struct PortNames {
    const char *name;
    const char *alias; /* may be NULL */
} PortNames;

bool port_is_called(PortNames names, const char *word);

/* How every reader declares the model's input at `position`. A negative dimension is symbolic, and a negative
 * rank unknown. Applies --shape, and gives a constant instead if --set names the input. */
Node *import_input(Graph *graph, ImportOptions *options, PortNames names, int position, Type type);

/* NULL if none is chosen. Refuses several. */
const char *chosen_entry(Job *job, const ImportOptions *options);

/* "; it has 'a', 'b'", for a message. */
const char *port_list_text(Job *job, PortList ports);

/* Makes each pair of an output and an input one state, which starts as zeros. */
void keep_states(Graph *graph, const char *path, SettingList pairs);

void refuse_unused_settings(const Graph *graph, const char *path, const ImportOptions *options);

#endif
