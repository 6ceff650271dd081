/* Checks the pulses against the inputs and the strides, and runs the stages. */
#include "passes/pulse/stream.h"
#include "support/numbers.h"
#include "support/text.h"

#include <inttypes.h>

enum { SIZES_SUGGESTED = 3 };

/* As --pulse takes it. */
static const char *setting_text(Job *job, const Port *port, int axis, int64_t frames)
{
    Shape shape = port->node->type.shape;
    Text text = {.job = job};
    text_print(&text, "%s=", one_line(job, port->name));
    for (int i = 0; i < shape.rank; i++)
        text_print(&text, "%s%" PRId64, i ? "x" : "", i == axis ? frames : shape.dims[i]);
    return text_string(&text);
}

static PulsedInput pulsed_input(const Graph *graph, int index, const Setting *setting)
{
    Job *job = graph->job;
    const Port *port = &graph->inputs.items[index];
    Shape window = port->node->type.shape;
    Shape frames = parse_shape(job, "--pulse", setting, (PortNames){.name = port->name}, port->position);
    const char *given = format(job, "--pulse %s=%s", setting->input, setting->text);
    if (shape_any_open(window) || shape_any_open(frames))
        refuse(job, "%s: a pulse and its window have fixed sizes, unlike %s", given,
               shape_text(job, shape_any_open(window) ? window : frames));
    PulsedInput input = {.port = index};
    int differences = 0;
    for (int axis = 0; axis < window.rank && frames.rank == window.rank; axis++) {
        if (frames.dims[axis] != window.dims[axis]) {
            input = (PulsedInput){index, axis, frames.dims[axis], window.dims[axis]};
            differences++;
        }
    }
    if (differences != 1 || input.frames >= input.window || !shape_count(frames))
        refuse(job, "%s: the input is %s; give that shape with fewer frames, but at least 1, along one axis",
               given, shape_text(job, window));
    const Quantization *quantization = port->quantization;
    if (quantization && tensor_count(quantization->scale) > 1 &&
        (quantization->block_size || quantization->axis == input.axis))
        refuse(job, "%s: the input's scales differ along axis %d, so a frame cannot move along it", given,
               input.axis);
    return input;
}

/* The pulses keep their proportions, as multiples of the shortest ones that have them. */
static bool set_multiple(const Streaming *stream, const int64_t *units, int64_t multiple)
{
    bool fits = true;
    for (int i = 0; i < stream->pulse->inputs.count; i++) {
        PulsedInput *input = &stream->pulse->inputs.items[i];
        input->frames = units[i] * multiple;
        fits = fits && input->frames < input->window;
    }
    return fits;
}

static const char *pulses_text(const Streaming *stream)
{
    Text text = {.job = stream->job};
    for (int i = 0; i < stream->pulse->inputs.count; i++) {
        PulsedInput input = stream->pulse->inputs.items[i];
        const Port *port = &stream->graph->inputs.items[input.port];
        text_print(&text, "%s--pulse %s", i ? " " : "",
                   setting_text(stream->job, port, input.axis, input.frames));
    }
    return text_string(&text);
}

_Noreturn static void refuse_pulses(const Streaming *stream, const int64_t *units, int64_t given,
                                    int64_t least, const Layer *layer)
{
    Job *job = stream->job;
    set_multiple(stream, units, given);
    const char *fault = format(job, "%s does not suit the stride of layer '%s' (%s)", pulses_text(stream),
                               layer->name, one_line(job, layer->op));
    if (!set_multiple(stream, units, least))
        refuse(job, "%s, and no pulse shorter than the window suits all the strides", fault);
    Text sizes = {.job = job};
    int64_t first = max64(given / least - 1, 1);
    for (int64_t n = first; n < first + SIZES_SUGGESTED && set_multiple(stream, units, n * least); n++)
        text_print(&sizes, "%s%s", n > first ? ", or " : "", pulses_text(stream));
    refuse(job, "%s; the frames must be a multiple of %" PRId64 ", as in %s", fault, units[0] * least,
           text_string(&sizes));
}

/* Lengthens the shortest pulses until every stride divides them. The given ones must be a multiple of those.
 */
static void find_suited_drifts(Streaming *stream)
{
    int count = stream->pulse->inputs.count;
    int64_t given = 0;
    for (int i = 0; i < count; i++)
        given = common_divisor(given, stream->pulse->inputs.items[i].frames);
    int64_t *units = NEW_ARRAY(stream->job, int64_t, count);
    for (int i = 0; i < count; i++)
        units[i] = stream->pulse->inputs.items[i].frames / given;
    int64_t least = 1;
    const Layer *unsuited = NULL;
    while (set_multiple(stream, units, least)) {
        Misfit misfit = find_drifts(stream);
        if (!misfit.node)
            break;
        least *= misfit.factor;
        unsuited = unsuited || given % least == 0 ? unsuited : misfit.node->layer;
    }
    if (unsuited)
        refuse_pulses(stream, units, given, least, unsuited);
    set_multiple(stream, units, given);
    find_drifts(stream);
}

typedef struct Pulsing {
    GraphList entries;
    PulseOptions options;
} Pulsing;

static void pulse_entry(Graph *graph, PulseOptions options)
{
    Job *job = graph->job;
    Pulse *pulse = NEW(job, Pulse);
    for (int i = 0; i < graph->inputs.count; i++) {
        const Port *port = &graph->inputs.items[i];
        const Setting *setting =
            take_setting(options.shapes, (PortNames){.name = port->name, .alias = port->alias});
        if (setting)
            PUSH(job, pulse->inputs, pulsed_input(graph, i, setting));
    }
    if (!pulse->inputs.count)
        return;
    graph_sweep(graph);
    Streaming stream = {job, graph, options, pulse, graph->nodes, NEW_ARRAY(job, Track, graph->nodes.count)};
    find_suited_drifts(&stream);
    find_wanted_rows(&stream);
    find_starts(&stream);
    summarize_stream(&stream);
    rebuild_as_stream(&stream);
    graph_verify(graph, "--pulse");
    graph->pulse = pulse;
}

static void pulse_each(void *argument)
{
    const Pulsing *pulsing = argument;
    for (int i = 0; i < pulsing->entries.count; i++)
        pulse_entry(pulsing->entries.items[i], pulsing->options);
}

void pulse_entries(GraphList entries, const char *place, PulseOptions options)
{
    Job *job = entries.items[0]->job;
    const char *refusal = attempt(job, pulse_each, &(Pulsing){entries, options});
    if (refusal)
        refuse(job, "%s: %s", place, refusal);
    refuse_unused_inputs(entries, place, "--pulse", options.shapes);
}
