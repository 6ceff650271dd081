#include "check.h"

#include "generate.h"
#include "host/compare.h"
#include "host/runner.h"
#include "import/import.h"
#include "ir/interpret.h"
#include "ir/intervals.h"
#include "ir/print.h"
#include "passes/passes.h"
#include "passes/widths.h"

#include <inttypes.h>
#include <string.h>

enum { RUNS = 4, SHUFFLED_PASSES = 4 };

/* Values follow from an input's name, so they are the same in a batch, alone, and after a reduction. */
static Samples inputs_for(const Graph *graph)
{
    Job *job = graph->job;
    Samples inputs = blank_samples(job, graph->inputs, (Samples){.count = RUNS, .sequence = STREAM});
    for (int i = 0; i < graph->inputs.count; i++) {
        Port port = graph->inputs.items[i];
        Dice dice = {0};
        for (const char *letter = port.name; *letter; letter++)
            dice.state = roll(&dice) + (uint64_t)*letter;
        for (int run = 0; run < RUNS; run++) {
            const Tensor *values =
                random_tensor(job, &dice, port.node->type.element, port.node->type.shape, 2);
            memcpy(sample_at(job, inputs, i, run)->data, values->data, (size_t)type_bytes(values->type));
        }
    }
    return inputs;
}

static Tolerance tolerance_for(Precision precision, Element dtype)
{
    double error = precision == PRECISION_BRAIN || dtype == BF16 ? 0.2
                   : precision == PRECISION_HALF || dtype == F16 ? 0.03
                                                                 : 1e-4;
    return (Tolerance){error, error};
}

static void compare_outputs(const Graph *graph, Samples wanted, Samples actual, const char *stage,
                            Element dtype)
{
    Text report = {.job = graph->job};
    for (int i = 0; i < graph->outputs.count; i++) {
        const char *name = graph->outputs.items[i].name;
        if (!tensors_match(&report, name, wanted.tensors[i], actual.tensors[i],
                           tolerance_for((Precision)*name, dtype), 4))
            refuse(graph->job, "%s changes an output\n%s", stage, text_string(&report));
    }
}

static void check_interval(const Node *node, const Tensor *value, void *argument)
{
    const char **fault = argument;
    int64_t channels = shape_channels(node->type.shape);
    for (int64_t i = 0, count = is_float(node->type.element) ? 0 : tensor_count(value); i < count && !*fault;
         i++) {
        Interval proven = node_channel_interval(node, i % channels);
        int64_t seen = tensor_get(value, i).integer;
        seen = node->type.element == U64 && seen < 0 ? INT64_MAX : seen;
        if (seen < proven.low || seen > proven.high)
            *fault = format(node->graph->job,
                            "a value leaves its interval\nnode %d (%s) is %" PRId64 ", not in [%" PRId64
                            ", %" PRId64 "]",
                            node->id, op_names[node->op], seen, proven.low, proven.high);
    }
}

/* Interprets the graph, and holds every value against its proven interval. */
static Samples run_watched(Graph *graph, Samples inputs)
{
    Job *job = graph->job;
    const char *fault = NULL;
    infer_intervals(graph);
    Interpreter *interpreter = interpreter_new(graph);
    interpreter->observe = check_interval;
    interpreter->argument = (void *)&fault;
    Samples outputs = blank_samples(job, graph->outputs, inputs);
    for (int run = 0; run < RUNS; run++) {
        const Tensor **given = NEW_ARRAY(job, const Tensor *, graph->inputs.count);
        for (int i = 0; i < graph->inputs.count; i++)
            given[i] = sample_at(job, inputs, i, run);
        const Tensor **results = interpreter_run(interpreter, job, given);
        for (int i = 0; i < graph->outputs.count; i++)
            memcpy(sample_at(job, outputs, i, run)->data, results[i]->data,
                   (size_t)type_bytes(results[i]->type));
    }
    if (fault)
        refuse(job, "%s", fault);
    return outputs;
}

static void widen(void *graph)
{
    widen_sums(graph);
}

static void widen_constants(void *graph)
{
    widen_constant_sums(graph);
}

static void check_passes(Graph *graph, PassList passes)
{
    Samples inputs = inputs_for(graph);
    Samples wanted = run_watched(graph, inputs);
    for (int i = 0; i < passes.count; i++) {
        PassFunction *run = passes.items[i]->run;
        if (run == infer_widths || run == fold ||
            run == fold_keeping_quantizers) { /* the one change that is meant: a sum no longer wraps */
            if (attempt(graph->job, run == infer_widths ? widen : widen_constants, graph))
                return;
            wanted = run_watched(graph, inputs);
        }
        run_passes(graph, passes.items[i]->name, &default_pass_options);
        compare_outputs(graph, wanted, run_watched(graph, inputs), passes.items[i]->name, NO_ELEMENT);
    }
}

static PassList shuffled_passes(Job *job, uint64_t seed)
{
    Dice dice = {seed};
    PassList passes = {0};
    while (passes.count < SHUFFLED_PASSES) {
        const Pass *pass = &all_passes[between(&dice, 0, pass_count - 1)];
        if (pass->run != equalize_activations) /* it needs data */
            PUSH(job, passes, pass);
    }
    return passes;
}

static void check_printing(Graph *graph)
{
    const char *text = print_graph(graph);
    Graph *read = import_language(graph->job, "printed.tenon", (Bytes){(const uint8_t *)text, strlen(text)},
                                  &(ImportOptions){0});
    Samples inputs = inputs_for(graph);
    Samples wanted = run_samples((Runner){.graph = graph}, inputs);
    compare_outputs(graph, wanted, run_samples((Runner){.graph = read}, inputs), "printing", NO_ELEMENT);
}

static void check_dtype(Graph *graph, Element dtype)
{
    Samples inputs = inputs_for(graph);
    Samples wanted = run_samples((Runner){.graph = graph}, inputs);
    run_passes(graph, "", &(PassOptions){.dtype = dtype});
    Samples actual = run_watched(graph, inputs);
    for (int i = 0; i < graph->outputs.count; i++)
        if (*graph->outputs.items[i].name != PRECISION_SINGLE)
            actual.tensors[i] = wanted.tensors[i];
    compare_outputs(graph, wanted, actual, "--dtype", dtype);
}

typedef struct Compilation {
    Graph *graph;
    Element dtype;
} Compilation;

static void prepare(void *argument)
{
    const Compilation *compilation = argument;
    PassOptions options = default_pass_options;
    options.dtype = compilation->dtype;
    run_default_passes(compilation->graph, &options);
}

bool trial_is_accepted(Job *job, const Trial *trial)
{
    const char *refusal = attempt(job, prepare, &(Compilation){trial_graph(job, trial), trial->dtype});
    return !refusal || !strstr(refusal, " sum c");
}

bool trial_runs_by_bands(Job *job, const Trial *trial)
{
    Graph *graph = trial_graph(job, trial);
    prepare(&(Compilation){graph, trial->dtype});
    const Emitted *code = emit_model(graph, &trial->emit);
    for (int i = 0; i < code->layers.count; i++)
        if (strstr(code->layers.items[i].kernel, "by bands"))
            return true;
    return false;
}

static void check_code(Graph *graph, const Trial *trial)
{
    prepare(&(Compilation){graph, trial->dtype});
    Samples inputs = inputs_for(graph);
    Samples wanted = run_samples((Runner){.graph = graph}, inputs);
    const Program *program = build_program(graph, &trial->emit, &(BuildOptions){0});
    compare_outputs(graph, wanted, run_samples((Runner){graph, program}, inputs), "generated code",
                    trial->dtype);
}

void check_trial(Job *job, const Trial *trial)
{
    if (trial->emit.target) {
        check_code(trial_graph(job, trial), trial);
        return;
    }
    uint64_t seed = trial->seeds.items[0];
    check_passes(trial_graph(job, trial), passes_named(job, "default,bias-to-column,column-to-bias"));
    check_passes(trial_graph(job, trial), shuffled_passes(job, seed));
    if (seed % 3 == 0)
        check_printing(trial_graph(job, trial));
    else
        check_dtype(trial_graph(job, trial), seed % 3 == 1 ? F16 : BF16);
}
