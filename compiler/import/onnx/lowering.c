/* A node's inputs, attributes and outputs, as its lowering asks for them. */
#include "import/onnx/reader.h"
#include "ir/interpret.h"
#include "support/text.h"

#include <inttypes.h>
#include <string.h>

bool onnx_has_input(const OnnxNode *node, int index)
{
    return index >= 0 && index < node->input_count && node->site->inputs[index];
}

OnnxValue onnx_input_value(OnnxNode *node, int index)
{
    if (!onnx_has_input(node, index))
        refuse(node->job, "input %d is missing", index);
    node->site->inputs_read[index] = true;
    return *node->site->inputs[index];
}

Node *onnx_input(OnnxNode *node, int index)
{
    OnnxValue value = onnx_input_value(node, index);
    if (!value.tensor)
        refuse(node->job, "input %d must be a tensor, not %s", index,
               value.sequence ? "a sequence" : "an empty optional");
    return value.tensor;
}

Node *onnx_optional_input(OnnxNode *node, int index)
{
    return onnx_has_input(node, index) ? onnx_input(node, index) : NULL;
}

/* What a body's input stands for while the body is being built; NULL if it is the body's own. */
static Node *captured_by(const Graph *body, const Node *input)
{
    int first_captured = body->inputs.count - body->captured.count;
    for (int i = 0; i < body->captured.count; i++)
        if (body->inputs.items[first_captured + i].node == input)
            return body->captured.items[i];
    return NULL;
}

/* The nearest of the model's inputs behind `value`. The search is bounded, since it serves a message. */
static StringList inputs_behind(Job *job, Node *value)
{
    enum { MOST_VISITS = 4096, MOST_NAMES = 4 };
    Node **queue = NEW_ARRAY(job, Node *, MOST_VISITS);
    Table queued = {0};
    StringList names = {0};
    queue[0] = value;
    for (int next = 0, count = 1; next < count && names.count < MOST_NAMES; next++) {
        const Node *node = queue[next];
        const Graph *graph = node->graph;
        for (int i = 0; node->op == OP_INPUT && !graph->parent && i < graph->inputs.count; i++)
            if (graph->inputs.items[i].node == node)
                PUSH(job, names, graph->inputs.items[i].name);
        Node *outer = node->op == OP_INPUT ? captured_by(graph, node) : NULL;
        for (int k = 0; k < (outer ? 1 : node->input_count) && count < MOST_VISITS; k++) {
            Node **source = &queue[count];
            *source = outer ? outer : node->inputs[k];
            if (!(*source)->is_constant && !table_get_bytes(&queued, (void *)source, sizeof(void *))) {
                table_set_bytes(job, &queued, (void *)source, sizeof(void *), *source);
                count++;
            }
        }
    }
    return names;
}

void onnx_refuse_unknown(OnnxNode *node, Node *value, const char *what)
{
    Job *job = node->job;
    node->site->scope->reader->unknowns++;
    StringList names = node->site->doubtful ? (StringList){0} : inputs_behind(job, value);
    if (!names.count)
        refuse(job,
               "%s must be known at compile time, but is computed during the run; export the model with "
               "fixed shapes",
               what);
    Text advice = {.job = job};
    for (int i = 0; i < names.count; i++)
        text_print(&advice, " --set %s=VALUE", names.items[i]);
    refuse(job,
           "%s must be known at compile time, but depends on the model's input%s; if that never "
           "changes, fix it with%s (numbers, or a .npy file)",
           what, names.count > 1 ? "s" : format(job, " '%s'", names.items[0]), text_string(&advice));
}

const Tensor *onnx_known_value(OnnxNode *node, Node *value, const char *what)
{
    if (!value->is_constant)
        onnx_refuse_unknown(node, value, what);
    return node_value(value);
}

const Tensor *onnx_constant(OnnxNode *node, int index)
{
    Node *value = onnx_input(node, index);
    return onnx_known_value(node, value, value->is_constant ? "" : format(node->job, "input %d", index));
}

const Tensor *onnx_optional_constant(OnnxNode *node, int index)
{
    return onnx_has_input(node, index) ? onnx_constant(node, index) : NULL;
}

static const Tensor *optional_number(OnnxNode *node, int index)
{
    const Tensor *tensor = onnx_optional_constant(node, index);
    if (tensor && tensor_count(tensor) != 1)
        refuse(node->job, "input %d must be one number, not %s", index, type_text(node->job, tensor->type));
    return tensor;
}

int64_t onnx_constant_int(OnnxNode *node, int index, int64_t omitted)
{
    const Tensor *tensor = optional_number(node, index);
    return tensor ? tensor_integer(tensor, 0) : omitted;
}

double onnx_constant_real(OnnxNode *node, int index, double omitted)
{
    const Tensor *tensor = optional_number(node, index);
    return tensor ? tensor_real(tensor, 0) : omitted;
}

OnnxInts onnx_constant_ints(OnnxNode *node, int index)
{
    Node *value = onnx_optional_input(node, index);
    if (!value)
        return (OnnxInts){0};
    if (shape_count(value->type.shape) > MAX_NODES)
        refuse(node->job, "input %d must be a short list, not %s", index, type_text(node->job, value->type));
    /* An empty list is known, wherever it comes from. */
    int count = (int)shape_count(value->type.shape);
    onnx_take_steps(node->site->scope->reader, (size_t)count * sizeof(int64_t) / BYTES_PER_STEP);
    const Tensor *tensor = count ? onnx_constant(node, index) : NULL;
    int64_t *items = NEW_ARRAY(node->job, int64_t, count);
    for (int i = 0; i < count; i++)
        items[i] = tensor_integer(tensor, i);
    return (OnnxInts){items, count, true};
}

Shape onnx_constant_shape(OnnxNode *node, int index)
{
    onnx_input(node, index);
    OnnxInts dims = onnx_constant_ints(node, index);
    Shape shape = {0};
    for (int i = 0; i < dims.count; i++)
        shape_append(node->job, &shape, dims.items[i]);
    return shape;
}

/* ONNX's numbers for the kinds of attribute. */
typedef enum Kind { REAL = 1, INT, STRING, TENSOR, GRAPH, REALS, INTS, STRINGS, SPARSE_TENSOR = 11 } Kind;

static OnnxAttribute *find_attribute(const OnnxNode *node, const char *name)
{
    for (int i = 0; i < node->site->attributes.count; i++)
        if (!strcmp(node->site->attributes.items[i].name, name))
            return &node->site->attributes.items[i];
    return NULL;
}

static bool has_kind(const Wire__Attribute *stored, Kind kind)
{
    if (stored->kind)
        return stored->kind == (int32_t)kind;
    bool filled[] = {
        [REAL] = stored->has_real,   [INT] = stored->has_integer, [STRING] = stored->has_text,
        [TENSOR] = stored->tensor,   [GRAPH] = stored->has_graph, [REALS] = stored->n_reals,
        [INTS] = stored->n_integers, [STRINGS] = stored->n_texts, [SPARSE_TENSOR] = stored->sparse_tensor};
    return filled[kind];
}

static bool attribute_has_kind(const OnnxNode *node, const char *name, Kind kind)
{
    const OnnxAttribute *attribute = find_attribute(node, name);
    return attribute && has_kind(attribute->stored, kind);
}

/* NULL if it is absent. */
static const Wire__Attribute *read_attribute(OnnxNode *node, const char *name, Kind kind)
{
    static const char *const wanted[] = {[REAL] = "a float",
                                         [INT] = "an integer",
                                         [STRING] = "a string",
                                         [TENSOR] = "a tensor",
                                         [GRAPH] = "a graph",
                                         [REALS] = "a list of floats",
                                         [INTS] = "a list of integers",
                                         [STRINGS] = "a list of strings",
                                         [SPARSE_TENSOR] = "a sparse tensor"};
    OnnxAttribute *attribute = find_attribute(node, name);
    if (!attribute)
        return NULL;
    attribute->read = true;
    if (!has_kind(attribute->stored, kind))
        refuse(node->job, "the attribute '%s' must be %s", name, wanted[kind]);
    const Wire__Attribute *stored = attribute->stored;
    size_t bytes = stored->text.len + (stored->n_reals + stored->n_integers) * sizeof(int64_t);
    for (size_t i = 0; i < stored->n_texts; i++)
        bytes += sizeof(char *) + stored->texts[i].len;
    onnx_take_steps(node->site->scope->reader, bytes / BYTES_PER_STEP);
    return stored;
}

bool onnx_has(const OnnxNode *node, const char *name)
{
    return find_attribute(node, name);
}

void onnx_ignore(OnnxNode *node, const char *name)
{
    OnnxAttribute *attribute = find_attribute(node, name);
    if (attribute)
        attribute->read = true;
}

void onnx_require(OnnxNode *node, const char *name)
{
    if (!onnx_has(node, name))
        refuse(node->job, "the attribute '%s' is missing", name);
}

int64_t onnx_int(OnnxNode *node, const char *name, int64_t absent)
{
    const Wire__Attribute *stored = read_attribute(node, name, INT);
    return stored ? stored->integer : absent;
}

bool onnx_flag(OnnxNode *node, const char *name, bool absent)
{
    return onnx_int(node, name, absent) != 0;
}

double onnx_real(OnnxNode *node, const char *name, double absent)
{
    if (attribute_has_kind(node, name, INT))
        return (double)onnx_int(node, name, 0);
    const Wire__Attribute *stored = read_attribute(node, name, REAL);
    return stored ? stored->real : absent;
}

static const char *text_of(Job *job, ProtobufCBinaryData bytes)
{
    return copy_string(job, (const char *)bytes.data, bytes.len);
}

const char *onnx_string(OnnxNode *node, const char *name, const char *absent)
{
    const Wire__Attribute *stored = read_attribute(node, name, STRING);
    return stored ? text_of(node->job, stored->text) : absent;
}

const Tensor *onnx_tensor(OnnxNode *node, const char *name)
{
    OnnxFile *file = &node->site->scope->reader->file;
    bool sparse = attribute_has_kind(node, name, SPARSE_TENSOR);
    const Wire__Attribute *stored = read_attribute(node, name, sparse ? SPARSE_TENSOR : TENSOR);
    if (!stored)
        return NULL;
    if (sparse ? !stored->sparse_tensor : !stored->tensor)
        refuse(node->job, "the attribute '%s' is empty", name);
    return sparse ? onnx_decode_sparse_tensor(file, stored->sparse_tensor)
                  : onnx_decode_tensor(file, stored->tensor);
}

const Wire__Graph *onnx_body(OnnxNode *node, const char *name)
{
    onnx_require(node, name);
    const Wire__Graph *body =
        onnx_decoded_body(&node->site->scope->reader->file, read_attribute(node, name, GRAPH));
    if (!body)
        refuse(node->job, "the attribute '%s' is empty", name);
    return body;
}

OnnxInts onnx_ints(OnnxNode *node, const char *name)
{
    const Wire__Attribute *stored = read_attribute(node, name, INTS);
    return stored ? (OnnxInts){stored->integers, (int)stored->n_integers, true} : (OnnxInts){0};
}

OnnxReals onnx_reals(OnnxNode *node, const char *name)
{
    const Wire__Attribute *stored = read_attribute(node, name, REALS);
    return stored ? (OnnxReals){stored->reals, (int)stored->n_reals, true} : (OnnxReals){0};
}

StringList onnx_strings(OnnxNode *node, const char *name)
{
    const Wire__Attribute *stored = read_attribute(node, name, STRINGS);
    StringList strings = {0};
    for (size_t i = 0; stored && i < stored->n_texts; i++)
        PUSH(node->job, strings, text_of(node->job, stored->texts[i]));
    return strings;
}

const Tensor *onnx_as_tensor(OnnxNode *node, const char *name)
{
    Job *job = node->job;
    if (attribute_has_kind(node, name, REAL))
        return tensor_from_data(job, F32, SCALAR_SHAPE, &read_attribute(node, name, REAL)->real);
    if (attribute_has_kind(node, name, INT))
        return tensor_from_data(job, I64, SCALAR_SHAPE, &read_attribute(node, name, INT)->integer);
    if (attribute_has_kind(node, name, REALS)) {
        OnnxReals reals = onnx_reals(node, name);
        return tensor_from_data(job, F32, SHAPE(reals.count), reals.items);
    }
    if (attribute_has_kind(node, name, INTS)) {
        OnnxInts ints = onnx_ints(node, name);
        return tensor_from_data(job, I64, SHAPE(ints.count), ints.items);
    }
    if (attribute_has_kind(node, name, STRING)) {
        const char *text = onnx_string(node, name, "");
        return tensor_from_data(job, U8, SHAPE((int64_t)strlen(text) + 1), text);
    }
    return onnx_tensor(node, name);
}

int onnx_choice(OnnxNode *node, const char *name, const char *const *choices)
{
    const char *chosen = onnx_string(node, name, choices[0]);
    for (int i = 0; choices[i]; i++)
        if (!strcmp(chosen, choices[i]))
            return i;
    Text known = {.job = node->job};
    for (int i = 0; choices[i]; i++)
        text_print(&known, "%s'%s'", !i ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
    node->site->certain = true;
    refuse(node->job, "%s '%s' is not supported; use %s", name, chosen, text_string(&known));
}

int onnx_axis(OnnxNode *node, const char *name, int64_t absent, Shape shape)
{
    return shape_axis(node->job, shape, onnx_int(node, name, absent));
}

Element onnx_element(OnnxNode *node, const char *name, Element absent)
{
    int64_t number = onnx_int(node, name, 0);
    node->site->certain = true;
    Element element = number ? onnx_decode_element(node->job, number) : absent;
    node->site->certain = false;
    return element;
}

OnnxInts onnx_moved_ints(OnnxNode *node, const char *name, int index, int since)
{
    return node->opset < since ? onnx_ints(node, name) : onnx_constant_ints(node, index);
}

unsigned onnx_axis_set(OnnxNode *node, OnnxInts axes, int rank)
{
    if (rank > MAX_RANK)
        refuse(node->job, "rank %d passes the limit of %d", rank, MAX_RANK);
    unsigned set = 0;
    for (int i = 0; i < axes.count; i++) {
        int64_t axis = axes.items[i];
        if (axis < -rank || axis >= rank)
            refuse(node->job, "a tensor of rank %d has no axis %" PRId64, rank, axis);
        unsigned bit = 1U << (axis < 0 ? axis + rank : axis);
        if (set & bit)
            refuse(node->job, "axis %" PRId64 " is named twice", axis);
        set |= bit;
    }
    return set;
}

bool onnx_wants_output(const OnnxNode *node, int index)
{
    return index >= 0 && index < node->output_count && *node->site->stored->outputs[index];
}

void onnx_set_output_value(OnnxNode *node, int index, OnnxValue value)
{
    if (!onnx_wants_output(node, index))
        return;
    node->site->outputs[index] = NEW(node->job, OnnxValue);
    *node->site->outputs[index] = value;
}

void onnx_set_output(OnnxNode *node, int index, Node *value)
{
    if (value)
        onnx_set_output_value(node, index, (OnnxValue){.tensor = value});
}
