#include "host/random_sizes.h"
#include "host/samples.h"
#include "ir/pulse.h"
#include "support/numbers.h"

enum { STREAM_STEPS = 3, MOST_PULSES = 256, SMALL_INTEGERS = 10 };

/* Seeds take these in turn. */
typedef enum Spread { MODERATE, WHOLE_RANGE, EXTREMES, SPREAD_COUNT } Spread;

static const struct {
    double low, high;
} ranges[RANDOM_RANGE_COUNT] = {{-1, 1}, {0, 1}, {1, 4}, {0, 0.01}, {-1, 0}, {10, 100}};

static Scalar random_scalar(uint64_t *state, Element element, Spread spread, int range)
{
    uint64_t bits = next_random(state);
    if (is_float(element)) {
        double unit = (double)(bits >> 11) * 0x1p-53;
        double value = ranges[range].low + (ranges[range].high - ranges[range].low) * unit;
        return (Scalar){.real = spread == EXTREMES && !range ? 4 * value : value};
    }
    if (element == BOOL)
        return (Scalar){.integer = (int64_t)(bits & 1)};
    if (spread == MODERATE && element_bits(element) > 16)
        return (Scalar){.integer = (int64_t)(bits % SMALL_INTEGERS)}; /* likely an index or a count */
    if (spread == EXTREMES)
        return (Scalar){.integer = bits & 1 ? element_min(element) : element_max(element)};
    return scalar_from_bits(bits, element);
}

static void note_conditional_loop(Graph *graph, void *found)
{
    for (int i = 0; i < graph->nodes.count; i++)
        *(bool *)found |= graph->nodes.items[i]->op == OP_LOOP && graph->nodes.items[i]->loop.conditional;
}

/* Pulses first fill their window. */
static int count_steps(const Graph *graph)
{
    int64_t filling = 0;
    for (int i = 0; graph->pulse && i < graph->pulse->inputs.count; i++)
        filling = max64(filling, graph->pulse->inputs.items[i].window / graph->pulse->inputs.items[i].frames);
    return graph->states.count ? STREAM_STEPS + (int)min64(filling, MOST_PULSES) : 1;
}

Samples random_inputs_in_range(const Graph *graph, uint64_t seed, int range)
{
    Job *job = graph->job;
    bool loops = false; /* then a huge integer could keep it running for ever */
    graph_visit_nested((Graph *)graph, note_conditional_loop, &loops);
    Spread spread = loops ? MODERATE : (Spread)(seed % SPREAD_COUNT);
    SizeValuesList sizes = random_sizes(graph, seed, count_steps(graph));
    int port_count = graph->inputs.count;
    const Tensor **tensors = NEW_ARRAY(job, const Tensor *, sizes.count *port_count);
    for (int i = 0; i < port_count; i++) {
        Type type = graph->inputs.items[i].node->type;
        for (int run = 0; run < sizes.count; run++) {
            Tensor *tensor = tensor_new(job, type.element, shape_at(type.shape, sizes.items[run]));
            for (int64_t k = 0, count = tensor_count(tensor); k < count; k++)
                tensor_set(tensor, k, random_scalar(&seed, type.element, spread, range));
            tensors[run * port_count + i] = tensor;
        }
    }
    Samples samples = {.count = sizes.count, .sequence = graph->states.count ? STREAM : SINGLE_RUN};
    for (int run = 0; run < sizes.count; run++)
        add_run(job, &samples, port_count, run, tensors + (ptrdiff_t)run * port_count);
    return samples;
}

Samples random_inputs(const Graph *graph, uint64_t seed)
{
    return random_inputs_in_range(graph, seed, 0);
}
