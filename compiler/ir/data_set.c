#include "ir/data_set.h"

#include "ir/interpret.h"

#include <inttypes.h>
#include <string.h>

static bool ends_with(Shape samples, Shape input, int skipped)
{
    int rank = input.rank - skipped;
    return samples.rank == rank + 1 &&
           !memcmp(samples.dims + 1, input.dims + skipped, (size_t)rank * sizeof *input.dims);
}

int64_t count_samples_of(Job *job, const Port *input, Shape samples)
{
    Shape shape = input->node->type.shape;
    if (shape_equal(samples, shape))
        return 1;
    bool has_leading_one = shape.rank && shape.dims[0] == 1;
    if (!ends_with(samples, shape, 0) && !(has_leading_one && ends_with(samples, shape, 1)))
        refuse(job,
               "the input '%s' is %s, so its samples must %sadd a leading axis, but they have the shape %s",
               input->name, shape_text(job, shape), has_leading_one ? "replace the leading 1 or " : "",
               shape_text(job, samples));
    if (!samples.dims[0])
        refuse(job, "there are no samples for the input '%s'", input->name);
    return samples.dims[0];
}

int64_t count_samples(const Graph *graph, const Tensor *const *data_set)
{
    Job *job = graph->job;
    int64_t count = 1;
    for (int i = 0; i < graph->inputs.count; i++) {
        const Port *input = &graph->inputs.items[i];
        int64_t own = count_samples_of(job, input, data_set[i]->type.shape);
        if (data_set[i]->type.element != input->node->type.element)
            refuse(job, "the input '%s' is %s, but its samples are %s", input->name,
                   element_name(job, input->node->type.element),
                   element_name(job, data_set[i]->type.element));
        if (i && own != count)
            refuse(job, "the input '%s' has %" PRId64 " samples, but '%s' has %" PRId64,
                   graph->inputs.items[0].name, count, input->name, own);
        count = own;
    }
    return count;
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

typedef struct Step {
    Interpreter *interpreter;
    const Tensor *const *data_set;
    int64_t index;
} Step;

static void run_step(Job *scratch, void *argument)
{
    const Step *step = argument;
    interpreter_run(step->interpreter, scratch,
                    take_sample(scratch, step->interpreter->graph, step->data_set, step->index));
}

void observe_samples(Graph *graph, const Tensor *const *data_set, Observer *observe, void *argument)
{
    Step step = {interpreter_new(graph), data_set, 0};
    step.interpreter->observe = observe;
    step.interpreter->argument = argument;
    for (int64_t count = count_samples(graph, data_set); step.index < count; step.index++)
        with_scratch(graph->job, run_step, &step);
}
