#include "ir/data_set.h"

#include "ir/interpret.h"

int64_t count_samples(const Graph *graph, const Tensor *const *data_set)
{
    return graph->inputs.count ? data_set[0]->type.shape.dims[0] : 1;
}

/* They share the data set's memory. */
static const Tensor **take_sample(Job *job, const Graph *graph, const Tensor *const *data_set, int64_t index)
{
    const Tensor **inputs = NEW_ARRAY(job, const Tensor *, graph->inputs.count);
    for (int i = 0; i < graph->inputs.count; i++) {
        Tensor *input = tensor_reshaped(job, data_set[i], graph->inputs.items[i].node->type.shape);
        input->data = (char *)input->data + index * type_bytes(input->type);
        inputs[i] = input;
    }
    return inputs;
}

typedef struct SampleRun {
    Interpreter *interpreter;
    const Tensor *const *data_set;
    int64_t index;
} SampleRun;

static void run_sample(Job *scratch, void *argument)
{
    const SampleRun *run = argument;
    interpreter_run(run->interpreter, scratch,
                    take_sample(scratch, run->interpreter->graph, run->data_set, run->index));
}

void observe_samples(Graph *graph, const Tensor *const *data_set, Observer *observe, void *argument)
{
    SampleRun run = {interpreter_new(graph), data_set, 0};
    run.interpreter->observe = observe;
    run.interpreter->argument = argument;
    for (int64_t count = count_samples(graph, data_set); run.index < count; run.index++)
        with_scratch(graph->job, run_sample, &run);
}
