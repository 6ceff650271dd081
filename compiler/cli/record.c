/* tenon test --record */
#include "cli/stored_options.h"
#include "cli/suite.h"
#include "host/cases.h"
#include "host/worst_cases.h"
#include "support/outputs.h"

#include <inttypes.h>
#include <stdio.h>

enum { DEFAULT_RANDOM_CASES = 3 };

CaseList made_up_cases(Graph *graph, const Options *options)
{
    Job *job = graph->job;
    CaseList cases = {0};
    for (int64_t seed = options->seed; seed < options->seed + options->random; seed++) {
        Case seeded = {.name = format(job, "random_%" PRId64, seed),
                       .inputs = random_inputs(graph, (uint64_t)seed)};
        PUSH(job, cases, seeded);
    }
    SamplesList worst = options->worst_case ? worst_case_inputs(graph) : (SamplesList){0};
    for (int i = 0; i < worst.count; i++)
        PUSH(job, cases, (Case){.name = format(job, "worst_%d", i), .inputs = worst.items[i]});
    return cases;
}

static const char *unused_folder(Job *job, const char *parent)
{
    for (int number = 0;; number++) {
        const char *folder = path_join(job, parent, format(job, "test_data_set_%d", number));
        if (!path_exists(folder))
            return folder;
    }
}

void record_suite(Job *job, const Suite *suite)
{
    Options options = with_stored_options(job, suite->folder, suite->given);
    if (!suite->cases.count && !suite->input_files.count && !options.random && !options.worst_case)
        options.random = DEFAULT_RANDOM_CASES;
    options.worst_case |= options.random > 0;
    Graph *graph = prepare_model(job, suite->model, &options);
    CaseList cases = made_up_cases(graph, &options);
    if (suite->input_files.count) {
        Case given = {.folder = unused_folder(job, suite->folder),
                      .inputs = load_inputs(graph, suite->input_files)};
        PUSH(job, cases, given);
    }
    int new_count = cases.count;
    for (int i = 0; i < suite->cases.count; i++) {
        Case old = {.folder = suite->cases.items[i],
                    .inputs = load_case_inputs(graph, suite->cases.items[i])};
        PUSH(job, cases, old);
    }
    if (!cases.count)
        refuse_lack_of_worst_case(job, suite);

    /* The interpreter defines the results, but cannot call the user's kernels. */
    options.interpret = !options.build.sources.count;
    options.targets = (StringList){(const char *[]){"portable"}, 1, 1};
    Runner runner = make_runner(graph, suite->model, &options);
    OutputFileList files = {0};
    for (int i = 0; i < cases.count; i++) {
        Case *item = &cases.items[i];
        if (!item->folder)
            item->folder = path_join(job, suite->folder, format(job, "test_%s", item->name));
        if (i < new_count)
            add_case_files(job, &files, item->folder, "input", graph->inputs, item->inputs);
        add_case_files(job, &files, item->folder, "output", graph->outputs,
                       run_samples(runner, item->inputs));
    }
    add_stored_options(job, &files, suite->folder, suite->given);
    write_outputs(job, &(Outputs){.files = files, .updated = paths_of(job, files)});
    for (int i = 0; i < cases.count; i++)
        printf("recorded %s\n", cases.items[i].folder);
}
