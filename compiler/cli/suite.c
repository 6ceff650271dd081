#include "cli/suite.h"

#include "host/cases.h"

#include <inttypes.h>
#include <math.h>

/* A stream's sums read its states, so its worst cases are those of the whole window. */
static SamplesList worst_cases_of(Graph *graph, const char *path, const Options *options)
{
    if (!graph->pulse)
        return worst_case_inputs(graph);
    Options whole = *options;
    whole.pulses = (SettingList){0};
    SamplesList cases = worst_case_inputs(prepare_model(graph->job, path, &whole));
    for (int i = 0; i < cases.count; i++)
        cases.items[i] = window_as_pulses(graph, cases.items[i]);
    return cases;
}

Cases list_cases(Graph *graph, const Suite *suite, const Options *options)
{
    Job *job = graph->job;
    Cases cases = {.suite = suite, .first_seed = options->seed, .random_count = options->random};
    if (options->worst_case)
        cases.worst = worst_cases_of(graph, suite->model, options);
    cases.count = suite->cases.count + (suite->input_files.count > 0) + options->random + cases.worst.count;
    if (!cases.count && options->worst_case)
        refuse(job, "%s: --worst-case: the model's inputs control no integer sum; use --random N",
               suite->model);
    if (!cases.count)
        refuse(job,
               "%s: there are no test_* folders in '%s'; write some with --record, or compare with the "
               "interpreter with --random 3",
               suite->model, suite->folder);
    return cases;
}

Case case_at(Job *job, const Cases *cases, int64_t index)
{
    StringList folders = cases->suite->cases;
    StringList files = cases->suite->input_files;
    if (index < folders.count)
        return (Case){IN_FOLDER, path_name(folders.items[index]), .folder = folders.items[index]};
    index -= folders.count + (files.count > 0);
    if (index < 0)
        return (Case){FROM_FILES, path_name(files.items[0]), .files = files};
    int64_t seed = cases->first_seed + index;
    if (index < cases->random_count)
        return (Case){FROM_SEED, format(job, "random_%" PRId64, seed), .seed = (uint64_t)seed};
    index -= cases->random_count;
    return (Case){WORST, format(job, "worst_%" PRId64, index), .worst = cases->worst.items[index]};
}

Samples case_inputs(const Graph *graph, Case item)
{
    switch (item.origin) {
    case IN_FOLDER: return load_case_inputs(graph, item.folder);
    case FROM_FILES: return load_inputs(graph, item.files);
    case FROM_SEED: return random_inputs(graph, item.seed);
    default: return item.worst;
    }
}

/* Infinities say little about a model, and NaN says nothing. */
typedef enum Blindness { SOME_FINITE, NONE_FINITE, ALL_NAN } Blindness;

static Blindness blindness_of(Samples outputs, int index)
{
    Blindness blindness = ALL_NAN;
    bool is_empty = true;
    for (int64_t part = 0; part < part_count(outputs); part++) {
        const Tensor *output = samples_part(outputs, part)[index];
        for (int64_t i = 0, count = tensor_count(output); i < count && blindness != SOME_FINITE; i++) {
            double value = tensor_real(output, i);
            blindness = isfinite(value) ? SOME_FINITE : isinf(value) ? NONE_FINITE : blindness;
            is_empty = false;
        }
    }
    return is_empty ? SOME_FINITE : blindness;
}

/* Also sums the outputs' blindness. */
static Verdict judge_inputs(const Graph *graph, Samples inputs, Runner judge, int *total)
{
    Job *job = graph->job;
    judge.graph = graph_in(job, judge.graph);
    Verdict verdict = {
        .inputs = inputs,
        .outputs = run_samples(judge, translate_samples(job, inputs, graph->inputs, judge.graph->inputs))};
    *total = 0;
    for (int i = 0; i < judge.graph->outputs.count; i++) {
        Blindness blindness = blindness_of(verdict.outputs, i);
        *total += (int)blindness;
        if (blindness == ALL_NAN && !verdict.blind_outputs++)
            verdict.first_blind = i;
    }
    return verdict;
}

Verdict judge_case(const Graph *graph, Case item, Runner judge)
{
    int least;
    Verdict best = judge_inputs(graph, case_inputs(graph, item), judge, &least);
    for (int range = 1; item.origin == FROM_SEED && least && range < RANDOM_RANGE_COUNT; range++) {
        int total;
        Verdict other = judge_inputs(graph, random_inputs_in_range(graph, item.seed, range), judge, &total);
        if (total < least) {
            best = other;
            least = total;
        }
    }
    return best;
}
