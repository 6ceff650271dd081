#include "host/runner.h"

#include "host/work_files.h"
#include "ir/interpret.h"

#include <string.h>

struct Runs {
    PortList outputs;
    Feed inputs;
    int64_t next;
    Interpreter *interpreter;
    FILE *answer; /* of a program, which has done all the runs */
};

Runs *start_runs(Runner runner, Feed inputs)
{
    Graph *graph = runner.graph;
    Runs *runs = NEW(graph->job, Runs);
    *runs = (Runs){.outputs = graph->outputs, .inputs = inputs};
    if (runner.program)
        runs->answer = run_program(graph->job, runner.program, inputs);
    else
        runs->interpreter = interpreter_new(graph);
    return runs;
}

const Tensor **next_outputs(Job *scratch, Runs *runs)
{
    if (runs->interpreter) {
        if (runs->inputs.sequence == DATA_SET)
            interpreter_reset(runs->interpreter);
        return interpreter_run(runs->interpreter, scratch,
                               runs->inputs.read(scratch, runs->inputs.source, runs->next++));
    }
    const Tensor **outputs = NEW_ARRAY(scratch, const Tensor *, runs->outputs.count);
    for (int i = 0; i < runs->outputs.count; i++) {
        Type type = runs->outputs.items[i].node->type;
        outputs[i] = tensor_new(scratch, type.element, type.shape);
        read_work_file(scratch, runs->answer, outputs[i]->data, (size_t)type_bytes(type));
    }
    return outputs;
}

Samples run_samples(Runner runner, Samples inputs)
{
    const Graph *graph = runner.graph;
    Samples all = blank_samples(graph->job, graph->outputs, inputs);
    Job *running = job_temporary(graph->job);
    Job *scratch = job_temporary(running);
    runner.graph = graph_in(running, graph);
    Runs *runs = start_runs(runner, feed_of(running, inputs, graph->inputs));
    for (int64_t run = 0; run < inputs.count; run++) {
        job_clear(scratch);
        const Tensor **outputs = next_outputs(scratch, runs);
        for (int i = 0; i < graph->outputs.count; i++)
            memcpy(sample_at(scratch, all, i, run)->data, outputs[i]->data,
                   (size_t)type_bytes(outputs[i]->type));
    }
    job_free(running);
    return all;
}
