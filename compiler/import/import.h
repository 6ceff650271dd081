/* From a model file to a graph of primitives. */
#ifndef TENON_IMPORT_IMPORT_H
#define TENON_IMPORT_IMPORT_H

#include "ir/graph.h"
#include "support/files.h"
#include "support/table.h"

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
    bool takes_facts;
    const char *scratch, *state; /* their bytes, as the user wrote them; NULL for none */
    int *states_named;           /* so far, in all the files */
} CustomOperator;

typedef struct Caller Caller;

typedef struct ImportOptions {
    StringList entries; /* the functions that --entry chooses */
    bool keeps_models;  /* without it, all those of a .tenon file, even beside a serving_default */
    SettingList shapes;
    SettingList sizes; /* NAME=N or NAME=LOW..HIGH */
    SettingList values;
    SettingList states;  /* OUTPUT=INPUT */
    StringList from, to; /* tensors; see import/cut/cut.h */
    LIST(CustomOperator) custom_operators;
    StringList include_folders; /* for C sources and headers */
    const char *array;          /* that holds the model, in a C source; may be NULL */
    const char *architecture;   /* the .tenon file for a checkpoint; NULL for one that is built in */
    bool expands_blocks;        /* a checkpoint's block weights become floats */
    Caller *caller;             /* NULL unless another model uses this one */

    /* Kept by import_entries(). */
    const char *file_stem; /* of the file at hand, if there are several */
    StringList offered;    /* the entries' names in the files so far, chosen or not */
    StringList taken;      /* the words of `entries` that have chosen something */
    StringList size_names; /* that the readers have asked for */
    int called_models;     /* how many were read for this one, at any depth */
} ImportOptions;

/* Reads models of any kind, and gives the functions that the options choose. Each graph is swept and
 * verified, and its shared states are marked; no pass has run. */
GraphList import_entries(Job *job, StringList paths, ImportOptions *options);

/* The same for one file. They refuse it if more than one function is chosen. */
Graph *import_model(Job *job, const char *path, ImportOptions *options);
Graph *import_contents(Job *job, const char *path, Bytes contents, ImportOptions *options);

/* The readers. `path` is for messages, and for finding the files beside the model. */
GraphList import_language_entries(Job *job, const char *path, Bytes contents, ImportOptions *options);
GraphList import_tflite_entries(Job *job, const char *path, Bytes contents, ImportOptions *options);
GraphList import_gguf_entries(Job *job, const char *path, Bytes contents, ImportOptions *options);
GraphList import_folder_entries(Job *job, const char *path, ImportOptions *options);
Graph *import_language(Job *job, const char *path, Bytes contents, ImportOptions *options); /* just one */
Graph *import_onnx(Job *job, const char *path, Bytes contents, ImportOptions *options);

/* What a user may call an input or an output. */
typedef struct PortNames {
    const char *name;
    const char *alias;            /* may be NULL */
    const char *const *dim_names; /* of an input's first `dim_count` axes; each may be NULL */
    int dim_count;
} PortNames;

bool port_is_called(PortNames names, const char *word);

/* A model that uses another as a part of itself. */
struct Caller {
    const char *path;
    ImportOptions *options;
    /* Fills in the symbolic dimensions of an input. Gives its values if it is to be a constant, else NULL. */
    const Tensor *(*describe_input)(void *self, PortNames names, int position, Type *type);
    void *self;
    Table sizes; /* lengths by their names; they come before --size */
};

/* One function of a file, swept. `entry` may be NULL. The caller's --size, --kernel and -I apply to it too.
 */
Graph *import_called_model(Job *job, const char *path, const char *entry, Caller *caller);

/* How every reader declares the model's input at `position`. A negative dimension is symbolic, and a negative
 * rank unknown. Applies --shape and --size, and gives a constant instead if --set names the input. */
Node *import_input(Graph *graph, ImportOptions *options, PortNames names, int position, Type type);

/* Refuses a legend that does not suit a port of that type. */
void check_legend(Job *job, const Legend *legend, Type type);

/* The last of the settings that names it, so that a command line overrides stored options; else NULL. */
const Setting *take_setting(SettingList settings, PortNames names);

/* What --size makes of the dimension of this name: a constant or a size. NULL if it says nothing. */
const Length *import_size(Job *job, ImportOptions *options, const char *name);

/* The same for an input's axis, whose name or setting may also be a sum of other sizes. */
const Length *import_dimension(Job *job, ImportOptions *options, PortNames names, int position, int axis);

/* The model's name for an input's axis, or else input_K_dim_A. */
const char *dimension_name(Job *job, PortNames names, int position, int axis);

/* Of --shape or --pulse. A range becomes a size with the dimension's name. */
Shape parse_shape(Job *job, const char *option, const Setting *setting, PortNames names, int position);

void refuse_unused_sizes(Job *job, const char *place, const ImportOptions *options);

/* How every reader learns which of its file's functions to read. Gives the name of each one's entry, or NULL
 * where it is not wanted. */
const char **choose_entries(Job *job, ImportOptions *options, StringList functions);

/* Refuses a word of --entry that chose nothing, and entries of the same name. */
void check_entry_names(Job *job, const char *place, GraphList entries, const ImportOptions *options);

/* Refuses several, and says which there are. */
Graph *only_entry(Job *job, const char *path, GraphList entries);

/* "; it has 'a', 'b'", for a message. */
const char *port_list_text(Job *job, PortList ports);

/* Makes each pair of an output and an input one state, which starts as zeros. An entry that has just one of
 * the two only writes that state, or only reads it. */
void keep_states(GraphList entries, const char *place, SettingList pairs);

/* The input that --state pairs with this output; NULL if there is none. */
const char *input_fed_by(Job *job, SettingList pairs, const char *output);

/* The output's value goes into the state, whose codes mean what `quantization` says. That may be NULL. */
void set_next_state(Graph *graph, const char *name, const Quantization *quantization, Port output);

/* Those of an option that no input has taken. */
void refuse_unused_inputs(GraphList entries, const char *place, const char *option, SettingList settings);

void refuse_unused_settings(GraphList entries, const char *place, const ImportOptions *options);

#endif
