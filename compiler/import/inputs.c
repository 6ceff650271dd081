/* The model's inputs, and what --shape and --set do to them. */
#include "import/import.h"

#include "import/tensors/tensor_file.h"
#include "ir/build.h"
#include "ir/entries.h"
#include "support/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

bool port_is_called(PortNames names, const char *word)
{
    return !strcmp(word, names.name) || (names.alias && !strcmp(word, names.alias));
}

const Setting *take_setting(SettingList settings, PortNames names)
{
    const Setting *found = NULL;
    for (int i = 0; i < settings.count; i++) {
        if (port_is_called(names, settings.items[i].input)) {
            settings.items[i].used = true;
            found = &settings.items[i];
        }
    }
    return found;
}

/* As --shape takes it, with a question mark for each symbolic dimension. */
static const char *pattern_text(Job *job, Shape shape)
{
    Text text = {.job = job};
    for (int i = 0; i < shape.rank; i++)
        text_print(&text, "%s%s", i ? "x" : "",
                   shape.dims[i] < 0 ? "?"
                   : shape_open(&shape, i)
                       ? format(job, "%" PRId64 "..%" PRId64, shape.lengths[i]->low, shape.lengths[i]->high)
                       : format(job, "%" PRId64, shape.dims[i]));
    return shape.rank ? text_string(&text) : "a scalar";
}

static Shape fit_shape(Job *job, const char *option, const Setting *setting, Shape pattern, Shape shape)
{
    bool fits = pattern.rank < 0 || pattern.rank == shape.rank;
    for (int i = 0; fits && i < pattern.rank; i++) {
        const Length *own = shape_open(&pattern, i);
        const Length *given = shape_open(&shape, i);
        if (own && given && own->low == given->low && own->high == given->high) /* it has a name already */
            shape_copy_axis(&shape, i, &pattern, i);
        fits = pattern.dims[i] < 0 || shape_axes_equal(&pattern, i, &shape, i);
    }
    if (!fits)
        refuse(job, "%s %s=%s: that is %s, but the model needs %s", option, setting->input, setting->text,
               pattern_text(job, shape), pattern_text(job, pattern));
    return shape;
}

static Shape settle_shape(Job *job, PortNames names, int position, Shape pattern)
{
    const char *name = names.name;
    if (pattern.rank < 0)
        refuse(job, "the input '%s' has no shape; give one with --shape %s=1x...", name, name);
    Shape shape = pattern;
    if (shape.rank && shape.dims[0] < 0)
        shape.dims[0] = 1;
    for (int i = 0; i < shape.rank; i++)
        if (shape.dims[i] < 0)
            refuse(
                job,
                "the input '%s' has symbolic dimensions; fill them in: --shape %s=%s; or give each a number "
                "or a range, as with --size %s=1..100",
                name, name, pattern_text(job, shape), one_line(job, dimension_name(job, names, position, i)));
    return shape;
}

static bool parse_scalar(const char *word, Element element, Scalar *value)
{
    if (element == BOOL && (!strcmp(word, "true") || !strcmp(word, "false"))) {
        value->integer = *word == 't';
        return true;
    }
    char *end;
    errno = 0;
    if (is_float(element))
        value->real = strtod(word, &end);
    else
        value->integer = element == U64 ? (int64_t)strtoull(word, &end, 10) : strtoll(word, &end, 10);
    bool fits = is_float(element) || (!errno && scalar_narrow(*value, element).integer == value->integer &&
                                      !(element == U64 && strchr(word, '-')));
    return fits && end != word && !*end;
}

/* One value for every element, or as many as there are elements, joined by commas. */
static const Tensor *parse_values(Job *job, const Setting *setting, PortNames names, int position, Type type)
{
    LIST(Scalar) values = {0};
    for (const char *at = setting->text; at; at = strchr(at, ',') ? strchr(at, ',') + 1 : NULL) {
        Scalar value;
        if (!parse_scalar(copy_string(job, at, strcspn(at, ",")), type.element, &value))
            refuse(job, "--set %s=%s: give values of type %s, joined by commas, or a .npy file",
                   setting->input, setting->text, element_name(job, type.element));
        PUSH(job, values, value);
    }
    if (type.shape.rank < 0)
        type.shape = values.count == 1 ? SCALAR_SHAPE : SHAPE(values.count);
    if (type.shape.rank == 1 && type.shape.dims[0] < 0)
        type.shape.dims[0] = values.count;
    Tensor *tensor = tensor_new(job, type.element, settle_shape(job, names, position, type.shape));
    int64_t count = tensor_count(tensor);
    if (values.count != 1 && values.count != count)
        refuse(job, "--set %s=%s: that is %d values, but %s takes one or %" PRId64, setting->input,
               setting->text, values.count, type_text(job, tensor->type), count);
    for (int64_t i = 0; i < count; i++)
        tensor_set(tensor, i, values.items[i % values.count]);
    return tensor;
}

static const Tensor *load_values(Job *job, const Setting *setting, Type type)
{
    const Tensor *tensor = convert_tensor(job, setting->text, load_tensor(job, setting->text), type.element);
    fit_shape(job, "--set", setting, type.shape, tensor->type.shape);
    return tensor;
}

Node *import_input(Graph *graph, ImportOptions *options, PortNames names, int position, Type type)
{
    Job *job = graph->job;
    const Caller *caller = options->caller;
    const Tensor *given = caller ? caller->describe_input(caller->self, names, position, &type) : NULL;
    if (given) {
        Tensor *tensor = NEW(job, Tensor);
        *tensor = (Tensor){type, given->data};
        return build_const(graph, tensor);
    }
    const Setting *shape = take_setting(options->shapes, names);
    const Setting *value = take_setting(options->values, names);
    bool is_one_value = value && !is_tensor_file(value->text) && !strchr(value->text, ',');
    for (int axis = 0; axis < type.shape.rank; axis++) {
        const Length *length =
            type.shape.dims[axis] < 0 ? import_dimension(job, options, names, position, axis) : NULL;
        if (length && (!value || is_one_value || length_is_constant(length)))
            shape_set_length(job, &type.shape, axis, length);
    }
    if (shape)
        type.shape =
            fit_shape(job, "--shape", shape, type.shape, parse_shape(job, "--shape", shape, names, position));
    if (value) {
        Tensor *tensor = NEW(job, Tensor);
        Shape open = type.shape;
        bool fills_open_axes = is_one_value && shape_any_open(open);
        type.shape = fills_open_axes ? SCALAR_SHAPE : type.shape;
        *tensor = is_tensor_file(value->text) ? *load_values(job, value, type)
                                              : *parse_values(job, value, names, position, type);
        tensor->type.quantization = type.quantization;
        if (!fills_open_axes)
            return build_const(graph, tensor);
        Node *filled =
            build_broadcast(graph, build_const(graph, tensor), settle_shape(job, names, position, open));
        filled->type.quantization = type.quantization;
        return filled;
    }
    type.shape = settle_shape(job, names, position, type.shape);
    shape_check(job, type.shape);
    Node *node = graph_add_input(graph, names.name, type);
    graph->inputs.items[graph->inputs.count - 1].position = position;
    graph->inputs.items[graph->inputs.count - 1].alias = names.alias;
    return node;
}

void check_legend(Job *job, const Legend *legend, Type type)
{
    if (legend->are_columns && (!type.shape.rank || shape_open(&type.shape, type.shape.rank - 1) ||
                                shape_channels(type.shape) != legend->names.count))
        refuse(job, "%d names do not suit the columns of %s", legend->names.count, type_text(job, type));
    if (!legend->are_columns && !is_integer(type.element))
        refuse(job, "only integers can stand for names, and this is %s", type_text(job, type));
}

const char *port_list_text(Job *job, PortList ports)
{
    Text names = {.job = job};
    for (int i = 0; i < ports.count; i++)
        text_print(&names, "%s'%s'", i ? ", " : "; it has ", ports.items[i].name);
    return text_string(&names);
}

void refuse_unused_inputs(GraphList entries, const char *place, const char *option, SettingList settings)
{
    Job *job = entries.items[0]->job;
    for (int i = 0; i < settings.count; i++)
        if (!settings.items[i].used)
            refuse(job, "%s: %s: the model has no input '%s'%s", place, option, settings.items[i].input,
                   port_list_text(job, entries_inputs(entries)));
}

void refuse_unused_settings(GraphList entries, const char *place, const ImportOptions *options)
{
    refuse_unused_inputs(entries, place, "--shape", options->shapes);
    refuse_unused_sizes(entries.items[0]->job, place, options);
    refuse_unused_inputs(entries, place, "--set", options->values);
}
