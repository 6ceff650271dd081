#include "ir/data_set.h"

#include "ir/quick/workspace.h"

int64_t count_samples(const Graph *graph, const Tensor *const *data_set)
{
    return graph->inputs.count ? data_set[0]->type.shape.dims[0] : 1;
}

const Tensor **take_sample(Job *job, const Graph *graph, const Tensor *const *data_set, int64_t index)
{
    const Tensor **inputs = NEW_ARRAY(job, const Tensor *, graph->inputs.count);
    for (int i = 0; i < graph->inputs.count; i++) {
        Tensor *input = tensor_reshaped(job, data_set[i], graph->inputs.items[i].node->type.shape);
        input->data = (char *)input->data + index * type_bytes(input->type);
        inputs[i] = input;
    }
    return inputs;
}

void observe_samples(Graph *graph, const Tensor *const *data_set, Observer *observe, void *argument)
{
    Job *job = job_temporary(graph->job);
    Job *scratch = job_temporary(job);
    Interpreter *interpreter = quick_interpreter_new(job, graph);
    interpreter->observe = observe;
    interpreter->argument = argument;
    for (int64_t index = 0, count = count_samples(graph, data_set); index < count; index++) {
        job_clear(scratch);
        interpreter_run(interpreter, scratch, take_sample(scratch, graph, data_set, index));
    }
    job_free(job);
}
