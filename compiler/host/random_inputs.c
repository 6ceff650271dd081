#include "host/samples.h"

enum { STREAM_STEPS = 3, SMALL_INTEGERS = 10 };

/* Seeds take these in turn. */
typedef enum Spread { MODERATE, WHOLE_RANGE, EXTREMES, SPREAD_COUNT } Spread;

/* SplitMix64. */
static uint64_t next_random(uint64_t *state)
{
    uint64_t bits = *state += 0x9E3779B97F4A7C15U;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
    return bits ^ bits >> 31;
}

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

Samples random_inputs_in_range(const Graph *graph, uint64_t seed, int range)
{
    Job *job = graph->job;
    bool loops = false; /* then a huge integer could keep it running for ever */
    graph_visit_nested((Graph *)graph, note_conditional_loop, &loops);
    Spread spread = loops ? MODERATE : (Spread)(seed % SPREAD_COUNT);
    Samples samples = {NEW_ARRAY(job, const Tensor *, graph->inputs.count),
                       graph->states.count ? STREAM_STEPS : 1, graph->states.count ? STREAM : SINGLE_RUN};
    for (int i = 0; i < graph->inputs.count; i++) {
        const Port *port = &graph->inputs.items[i];
        Tensor *tensor = tensor_new(job, port->node->type.element, samples_shape(job, samples, port));
        for (int64_t k = 0, count = tensor_count(tensor); k < count; k++)
            tensor_set(tensor, k, random_scalar(&seed, tensor->type.element, spread, range));
        samples.tensors[i] = tensor;
    }
    return samples;
}

Samples random_inputs(const Graph *graph, uint64_t seed)
{
    return random_inputs_in_range(graph, seed, 0);
}
