#include "host/runner.h"

#include "ir/interpret.h"

#include <string.h>

typedef struct Step {
    Interpreter *interpreter;
    Samples inputs, outputs;
    int64_t run;
} Step;

static void interpret_step(Job *scratch, void *argument)
{
    const Step *step = argument;
    const Graph *graph = step->interpreter->graph;
    const Tensor **inputs = NEW_ARRAY(scratch, const Tensor *, graph->inputs.count);
    for (int i = 0; i < graph->inputs.count; i++)
        inputs[i] = sample_at(scratch, step->inputs, i, step->run);
    const Tensor **outputs = interpreter_run(step->interpreter, scratch, inputs);
    for (int i = 0; i < graph->outputs.count; i++)
        memcpy(sample_at(scratch, step->outputs, i, step->run)->data, outputs[i]->data,
               (size_t)type_bytes(outputs[i]->type));
}

Samples run_samples(Runner runner, Samples inputs)
{
    if (runner.program)
        return run_program(runner.program, inputs);
    Graph *graph = runner.graph;
    Step step = {interpreter_new(graph), inputs, blank_samples(graph->job, graph->outputs, inputs), 0};
    for (; step.run < inputs.count; step.run++) {
        if (inputs.sequence == DATA_SET)
            interpreter_reset(step.interpreter);
        with_scratch(graph->job, interpret_step, &step);
    }
    return step.outputs;
}
