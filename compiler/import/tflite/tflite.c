/* Reads a .tflite file: the subgraph of each chosen signature is an entry. */
#include "import/tflite/signatures.h"

#include "import/tflite/compressed.h"
#include "import/tflite/cutting.h"
#include "support/text.h"

#include <string.h>

typedef struct Import {
    FlatFile file;
    const char *stem;
    ImportOptions *options;
    GraphList entries;
    const char *entry; /* the one being read, if there are several */
} Import;

/* Where the signature leaves a dimension open, the converter writes 1 in the shape. Any other number there
 * holds unless an option changes it. */
static Type input_type(FlatTable tensor, ImportOptions *options, PortNames names, int position)
{
    Type type = tflite_type(tensor);
    FlatVector signature = flat_vector(tensor, TENSOR_SHAPE_SIGNATURE, 4);
    Job *job = tensor.file->job;
    for (int axis = 0; axis < signature.count && axis < type.shape.rank; axis++)
        if (flat_integer_at(signature, axis) < 0 &&
            (import_dimension(job, options, names, position, axis) || take_setting(options->shapes, names) ||
             type.shape.dims[axis] == 1))
            type.shape.dims[axis] = -1;
    return type;
}

typedef struct Input {
    Scope *scope;
    PortNames names;
    int position;
} Input;

static void declare_input(void *argument)
{
    const Input *input = argument;
    Scope *scope = input->scope;
    int64_t index = flat_integer_at(scope->inputs, input->position);
    ImportOptions *options = scope->reader->options;
    Type type = input_type(scope_tensor(scope, index), options, input->names, input->position);
    scope_set(scope, index,
              (Value){.node = import_input(scope->graph, options, input->names, input->position, type)});
}

/* One that is refused may yet be cut off. */
static void declare_inputs(Scope *scope, const PortNames *names)
{
    Reader *reader = scope->reader;
    name_tensors(scope, names);
    for (int i = 0; i < scope->inputs.count; i++) {
        cut_begin_layer(reader->cut, "");
        const char *failure = attempt(reader->job, declare_input, &(Input){scope, names[i], i});
        if (failure && !cut_is_asked(reader->options))
            refuse(reader->job, "%s", failure);
        if (failure) {
            Layer *layer = NEW(reader->job, Layer);
            *layer = (Layer){names[i].name, "input"};
            PUSH(reader->job, reader->failures, (Failure){layer, failure, cut_refuse_layer(reader->cut)});
            scope->values[flat_integer_at(scope->inputs, i)].is_stand_in = true;
        }
        pass_cut(scope, flat_integer_at(scope->inputs, i));
    }
}

static CutEndList choose_outputs(Scope *scope, const PortNames *names)
{
    for (int i = 0; i < scope->outputs.count; i++) {
        int64_t index = flat_integer_at(scope->outputs, i);
        const Variable *variable = scope->values[index].variable;
        cut_add_output(scope->reader->cut, names[i], variable ? NULL : scope->names[index],
                       variable ? variable->value : NULL);
    }
    return cut_settle(scope->reader->cut);
}

static void declare_outputs(Scope *scope, const PortNames *names, CutEndList ends)
{
    Job *job = scope->reader->job;
    if (!ends.count && !scope->reader->shared)
        refuse(job, "the model has no outputs");
    for (int i = 0; i < ends.count; i++) {
        CutEnd end = ends.items[i];
        PortNames own = end.output < 0 ? (PortNames){.name = end.name} : names[end.output];
        Value value = end.output < 0 ? (Value){.node = end.node}
                                     : scope_value(scope, flat_integer_at(scope->outputs, end.output));
        Node *node = value.variable ? value.variable->value : value.node;
        if (!node || value.imaginary || value.list_length)
            refuse(job, "the output '%s' is %s, where a tensor of real numbers is needed", own.name,
                   value.list_length ? "a list"
                   : node            ? "complex"
                   : end.output < 0  ? "complex or a resource"
                                     : "a resource");
        graph_add_output(scope->graph, own.name, node);
        scope->graph->outputs.items[i].alias = own.alias;
        scope->graph->outputs.items[i].position = end.output;
    }
}

static bool fail_alike(Failure a, Failure b)
{
    return !strcmp(a.layer->op, b.layer->op) && !strcmp(a.cause, b.cause);
}

/* One line for all the layers that fail as failures[first] does, unless an earlier line has them. */
static void list_layers(Text *message, FailureList failures, int first)
{
    Failure failure = failures.items[first];
    for (int i = 0; i < first; i++)
        if (fail_alike(failures.items[i], failure))
            return;
    Table named = {0};
    Text names = {.job = message->job};
    for (int i = first; i < failures.count; i++) {
        const char *name = failures.items[i].layer->name;
        if (!fail_alike(failures.items[i], failure) || table_get(&named, name))
            continue;
        text_print(&names, "%s'%s'", named.count ? ", " : "", name);
        table_set(message->job, &named, name, message);
    }
    text_print(message, "\n  layer%s %s (%s): %s", named.count > 1 ? "s" : "", text_string(&names),
               one_line(message->job, failure.layer->op), failure.cause);
}

static void refuse_failures(const Reader *reader)
{
    bool may_cut_off = cut_is_asked(reader->options) && reader->failures.count < MOST_FAILURES;
    FailureList failures = {0};
    for (int i = 0; i < reader->failures.count; i++)
        if (!may_cut_off || cut_keeps(reader->failures.items[i].place))
            PUSH(reader->job, failures, reader->failures.items[i]);
    if (!failures.count)
        return;
    Text message = {.job = reader->job};
    for (int i = 0; i < failures.count; i++) {
        if (strstr(failures.items[i].cause, FLAT_DAMAGE) == failures.items[i].cause)
            refuse(reader->job, "%s", failures.items[i].cause);
        list_layers(&message, failures, i);
    }
    refuse(reader->job, "the model cannot be compiled as it is:%s%s", text_string(&message),
           failures.count >= MOST_FAILURES ? "\n  later layers were not read" : cut_advice(reader->cut));
}

/* `fresh` is a reader that has read nothing. */
static void read_entry(Reader *reader, Reader fresh, const char *name, FlatTable signature)
{
    Job *job = fresh.job;
    fresh.counts = NEW(job, Counts);
    counts_begin(job, fresh.counts);
    Scope scope;
    do {
        *reader = fresh;
        reader->model = graph_new(job, name);
        reader->cut = cut_new(reader->model, reader->options);
        scope = scope_open(reader, reader->model, flat_int(signature, SIGNATURE_SUBGRAPH));
        declare_inputs(&scope, name_ports(&scope, signature, SIGNATURE_INPUTS));
        reader->noise = (Noise){.options = reader->options, .first_position = scope.inputs.count};
        scope_lower(&scope);
        fresh.tensors_visited = reader->tensors_visited;
    } while (counts_need_rereading(job, fresh.counts));
    if (reader->failures.count >= MOST_FAILURES)
        refuse_failures(reader);
    for (int i = 0; i < reader->variables.count; i++)
        reader->model->states.items[i].next = graph_capture(reader->model, reader->variables.items[i]->value);
    const PortNames *outputs = name_ports(&scope, signature, SIGNATURE_OUTPUTS);
    CutEndList ends = choose_outputs(&scope, outputs);
    refuse_failures(reader);
    declare_outputs(&scope, outputs, ends);
    if (cut_is_asked(reader->options))
        cut_finish(reader->cut);
}

static FlatTable open_root(FlatFile *file)
{
    if (memcmp(flat_bytes(file, 4, 4), "TFL3", 4) != 0)
        refuse(file->job, "this is not a TensorFlow Lite model: it lacks the mark TFL3");
    FlatTable root = flat_root(file);
    if (flat_int(root, MODEL_VERSION) != 3)
        refuse(file->job, "the file has schema version %d, and only 3 is known",
               flat_int(root, MODEL_VERSION));
    return root;
}

static void read_entries(void *argument)
{
    Import *import = argument;
    Job *job = import->file.job;
    ImportOptions *options = import->options;
    FlatTable root = open_root(&import->file);
    NamedFunctionList signatures = list_signatures(root, import->stem);
    StringList keys = {0};
    for (int i = 0; i < signatures.count; i++)
        PUSH(job, keys, signatures.items[i].key);
    const char **names = choose_entries(job, options, keys);
    int count = 0;
    for (int i = 0; i < keys.count; i++)
        count += names[i] != NULL;
    bool is_named = count > 1 || options->entries.count || options->file_stem;
    Reader fresh = {.job = job,
                    .options = options,
                    .codes = flat_vector(root, MODEL_OPERATOR_CODES, 4),
                    .subgraphs = flat_vector(root, MODEL_SUBGRAPHS, 4),
                    .buffers = flat_vector(root, MODEL_BUFFERS, 4),
                    .table_codes = list_table_codes(root),
                    .shared = count > 1 ? NEW(job, SharedVariables) : NULL};
    for (int i = 0; i < keys.count; i++) {
        if (!names[i])
            continue;
        Reader *reader = NEW(job, Reader);
        import->entry = count > 1 ? keys.items[i] : NULL;
        read_entry(reader, fresh, is_named ? names[i] : import->stem, signatures.items[i].table);
        PUSH(job, import->entries, reader->model);
        fresh.tensors_visited = reader->tensors_visited;
    }
    if (fresh.shared)
        agree_on_first_values(fresh.shared, import->entries);
}

GraphList import_tflite_entries(Job *job, const char *path, Bytes contents, ImportOptions *options)
{
    Import import = {{job, contents}, path_stem(job, path), .options = options};
    const char *failure = attempt(job, read_entries, &import);
    if (failure && import.entry)
        refuse(job, "%s: in the function '%s', which --entry can leave out: %s", path, import.entry, failure);
    if (failure)
        refuse(job, "%s: %s", path, failure);
    return import.entries;
}
