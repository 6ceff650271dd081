/* tenon test: the cases of one suite, on each target. */
#include "cli/stored_options.h"
#include "cli/suite.h"
#include "host/cases.h"
#include "host/layers.h"
#include "host/platform.h"

#include <string.h>

enum { MOST_VALUES_SHOWN = 10 };

typedef struct Check {
    Job *job;
    const Suite *suite;
    Options options; /* with one target */
    TestReport *report;
    const char *label; /* of the model and target */
    Runner subject;
    Graph *reference; /* gives the wanted outputs where no file does; loaded on first use */
    Case current;
} Check;

static Graph *load_reference(const Check *check)
{
    return load_model(check->job, check->options.against ? check->options.against : check->suite->model,
                      &check->options);
}

static const Tensor **reference_outputs(Check *check, Samples *actual)
{
    if (!check->reference)
        check->reference = load_reference(check);
    Graph *reference = check->reference;
    const Graph *graph = check->subject.graph;
    Samples inputs = translate_samples(check->job, check->current.inputs, graph->inputs, reference->inputs);
    *actual = translate_samples(check->job, *actual, graph->outputs, reference->outputs);
    return run_samples((Runner){.graph = reference}, inputs).tensors;
}

/* Builds the model again with every layer's result as an output. */
static void find_first_layer(Check *check, Text *findings)
{
    Options options = check->options;
    options.max_ram = 0;
    const char *path = check->suite->model;
    Samples inputs = check->current.inputs;
    if (options.against || options.interpret) {
        options.passes = options.against && !options.passes ? "" : options.passes;
        options.interpret = true;
        Graph *subject = prepare_model(check->job, path, &options);
        compare_model_layers(findings, subject, load_reference(check), inputs, options.tolerance);
        return;
    }
    Graph *graph = prepare_model(check->job, path, &options);
    EmitOptions emit = emit_options(check->job, path, &options);
    int first_probe = expose_emitted_layers(graph, &emit);
    compare_program_layers(findings, make_runner(graph, path, &options), first_probe, inputs,
                           options.tolerance);
}

static void check_case(void *argument)
{
    Check *check = argument;
    Job *job = check->job;
    const Graph *graph = check->subject.graph;
    const Options *options = &check->options;
    const char *folder = check->current.folder;
    if (folder)
        check->current.inputs = load_case_inputs(graph, folder);
    const Tensor **wanted = folder && !options->against ? load_case_outputs(graph, folder) : NULL;
    Samples actual = run_samples(check->subject, check->current.inputs);
    if (!wanted)
        wanted = reference_outputs(check, &actual);
    Text findings = {.job = job};
    for (int i = 0; i < graph->outputs.count; i++)
        tensors_match(&findings, format(job, "output %d '%s'", i, graph->outputs.items[i].name), wanted[i],
                      actual.tensors[i], options->tolerance,
                      options->verbose ? INT64_MAX : MOST_VALUES_SHOWN);
    if (findings.length && options->layers)
        find_first_layer(check, &findings);
    add_test_result(check->report,
                    (TestResult){check->label, check->current.name,
                                 findings.length ? TEST_FAILED : TEST_PASSED, text_string(&findings)});
}

static void add_refusal(const Check *check, const char *name, const char *message)
{
    if (!message)
        return;
    print_refusal(message);
    add_test_result(check->report, (TestResult){check->label, name, TEST_REFUSED, message});
}

void refuse_lack_of_worst_case(Job *job, const Suite *suite)
{
    refuse(job, "%s: --worst-case: the model's inputs control no integer sum; use --random N", suite->model);
}

static void check_cases(void *argument)
{
    Check *check = argument;
    Job *job = check->job;
    const Suite *suite = check->suite;
    Graph *graph = prepare_model(job, suite->model, &check->options);
    CaseList cases = {0};
    for (int i = 0; i < suite->cases.count; i++)
        PUSH(job, cases, (Case){.name = path_name(suite->cases.items[i]), .folder = suite->cases.items[i]});
    if (suite->input_files.count)
        PUSH(job, cases,
             (Case){.name = path_name(suite->input_files.items[0]),
                    .inputs = load_inputs(graph, suite->input_files)});
    CaseList made_up = made_up_cases(graph, &check->options);
    for (int i = 0; i < made_up.count; i++)
        PUSH(job, cases, made_up.items[i]);
    if (!cases.count && check->options.worst_case)
        refuse_lack_of_worst_case(job, suite);
    if (!cases.count)
        refuse(job,
               "%s: there are no test_* folders in '%s'; write some with --record, or compare with the "
               "interpreter with --random 3",
               suite->model, suite->folder);
    check->subject = make_runner(graph, suite->model, &check->options);
    for (int i = 0; i < cases.count; i++) {
        check->current = cases.items[i];
        add_refusal(check, check->current.name, attempt(job, check_case, check));
    }
}

static void check_target(Job *scratch, void *argument)
{
    Check check = *(Check *)argument;
    check.job = scratch;
    add_refusal(&check, "(setup)", attempt(scratch, check_cases, &check));
}

static StringList expand_targets(Job *job, StringList names)
{
    StringList targets = {0};
    for (int i = 0; i < names.count; i++) {
        StringList group = is_target_group(names.items[i]) ? targets_of_group(job, names.items[i])
                                                           : (StringList){&names.items[i], 1, 1};
        for (int k = 0; k < group.count; k++)
            PUSH(job, targets, group.items[k]);
    }
    return targets;
}

static void check_targets(void *argument)
{
    Check *check = argument;
    Job *job = check->job;
    check->options = with_stored_options(job, check->suite->folder, check->suite->given);
    StringList targets = check->options.interpret ? (StringList){(const char *[]){"interpreter"}, 1, 1}
                                                  : expand_targets(job, check->options.targets);
    for (int i = 0; i < targets.count; i++) {
        check->options.targets = (StringList){&targets.items[i], 1, 1};
        check->label = format(job, "%s [%s]", check->suite->model, targets.items[i]);
        with_scratch(job, check_target, check);
    }
}

void check_suite(Job *job, const Suite *suite, TestReport *report)
{
    Check check = {.job = job, .suite = suite, .report = report, .label = suite->model};
    const char *message = attempt(job, check_targets, &check);
    add_refusal(&check, "(setup)", message);
}
