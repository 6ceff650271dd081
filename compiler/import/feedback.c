/* --state: an output that the caller would hand back as the next run's input stays inside the model. */
#include "import/import.h"

#include "ops/quantized.h"

#include <string.h>

/* What the pattern's * stands for in the word: "" if it has none, and NULL if the word does not match. */
static const char *match(Job *job, const char *pattern, const char *word)
{
    size_t before = strcspn(pattern, "*");
    if (!word || !pattern[before])
        return word && !strcmp(pattern, word) ? "" : NULL;
    const char *suffix = pattern + before + 1;
    size_t around = before + strlen(suffix);
    if (strlen(word) < around || strncmp(word, pattern, before) != 0 ||
        strcmp(word + strlen(word) - strlen(suffix), suffix) != 0)
        return NULL;
    return copy_string(job, word + before, strlen(word) - around);
}

static const char *fill(Job *job, const char *pattern, const char *part)
{
    size_t before = strcspn(pattern, "*");
    return pattern[before] ? format(job, "%.*s%s%s", (int)before, pattern, part, pattern + before + 1)
                           : pattern;
}

static Port take_port(PortList *ports, int index)
{
    Port port = ports->items[index];
    memmove(ports->items + index, ports->items + index + 1, (size_t)(--ports->count - index) * sizeof port);
    return port;
}

static Port take_input(Graph *graph, const char *place, const char *name)
{
    for (int i = 0; i < graph->inputs.count; i++)
        if (port_is_called((PortNames){graph->inputs.items[i].name, graph->inputs.items[i].alias}, name))
            return take_port(&graph->inputs, i);
    refuse(graph->job, "%s: the model has no input '%s' left%s", place, name,
           port_list_text(graph->job, graph->inputs));
}

/* A converter gives the two ends scales of their own, and the state is what the codes stand for. */
static Node *in_codes_of(Graph *graph, Port input, Port output)
{
    if (!input.quantization || !output.quantization)
        return output.node;
    Affine from = quantized_affine(graph->job, output.quantization);
    Affine to = quantized_affine(graph->job, input.quantization);
    if (from.scale == to.scale && from.zero == to.zero)
        return output.node;
    Type type = input.node->type;
    type.quantization = input.quantization;
    return quantized_convert(graph, quantized_as(graph, output.node, output.quantization), encoding_of(type));
}

static void keep_as_state(Graph *graph, const char *place, Port input, Port output)
{
    Job *job = graph->job;
    Type type = input.node->type;
    if (type.element != output.node->type.element || !shape_equal(type.shape, output.node->type.shape))
        refuse(job, "%s: the output '%s' is %s, but the input '%s' is %s", place, output.name,
               type_text(job, output.node->type), input.name, type_text(job, type));
    Tensor *zeros = tensor_new(job, type.element, type.shape);
    int64_t zero = input.quantization ? quantized_affine(job, input.quantization).zero : 0;
    for (int64_t i = 0; zero && i < tensor_count(zeros); i++)
        tensor_set_integer(zeros, i, zero);
    graph->layer = output.node->layer;
    input.node->op = OP_STATE;
    Node *next = in_codes_of(graph, input, output);
    PUSH(job, graph->states, (State){input.name, zeros, input.node, next});
}

static void feed_back(Graph *graph, const char *path, Setting pair)
{
    Job *job = graph->job;
    const char *place = format(job, "%s: --state %s=%s", path, pair.input, pair.text);
    const char *stars[] = {strchr(pair.input, '*'), strchr(pair.text, '*')};
    if (!stars[0] != !stars[1] || stars[0] != strrchr(pair.input, '*') || stars[1] != strrchr(pair.text, '*'))
        refuse(job, "%s: put one * on each side, or none", place);
    int states = graph->states.count;
    for (int i = 0; i < graph->outputs.count; i++) {
        const char *part = match(job, pair.input, graph->outputs.items[i].name);
        part = part ? part : match(job, pair.input, graph->outputs.items[i].alias);
        if (!part)
            continue;
        Port input = take_input(graph, place, fill(job, pair.text, part));
        keep_as_state(graph, place, input, take_port(&graph->outputs, i--));
    }
    if (states == graph->states.count)
        refuse(job, "%s: the model has no output '%s' left%s", place, pair.input,
               port_list_text(job, graph->outputs));
    if (!graph->outputs.count)
        refuse(job, "%s: that would leave the model no output", place);
}

void keep_states(Graph *graph, const char *path, SettingList pairs)
{
    for (int i = 0; i < pairs.count; i++)
        feed_back(graph, path, pairs.items[i]);
}
