/* Tests the passes and the generated code on random graphs. docs/testing.md says how to use it. */
#include "check.h"
#include "generate.h"
#include "inputs.h"

#include "import/language/save.h"
#include "import/tensors/tensor_file.h"
#include "ir/entries.h"
#include "support/numbers.h"
#include "support/outputs.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "Usage: random_graphs [OPTION...]\n"
    "With no options, runs the quick share that is part of the tests.\n"
    "  --first N, --count N   the seeds (0, 200)\n"
    "  --target T             check generated code against the interpreter; without it, check the passes\n"
    "  --batch N              graphs for each run of the C compiler (16)\n"
    "  --dtype D, --threads N, --favor speed|ram|flash, --overlay-io, --resumable MACS\n"
    "                         as for `tenon compile`\n"
    "  --tall                 taller networks, one at a time, so that --favor ram runs most by bands\n"
    "  --open                 models with open sizes, caches that grow, and several entries\n"
    "  --faults DIR           reduce each graph that fails, and save it there\n"
    "  --save DIR             check nothing, but save each graph and its inputs there\n"
    "  --most-faults N        stop after this many (10)\n";

enum { QUICK_SLICE_WORK = 300, QUICK_TALL_COUNT = 6, QUICK_OPEN_COUNT = 30, QUICK_OPEN_COMPILED = 5 };

typedef struct Campaign {
    Job job;
    Trial settings;
    int64_t first, count, batch, most_faults;
    const char *target, *faults, *saved;
    bool is_tall;
    int passed, refused, failed, banded;
} Campaign;

static void report(Campaign *campaign, Job *job, Trial trial, const char *fault)
{
    const char *stage = campaign->target ? campaign->target : "passes";
    const char *name = format(job, "%s_%" PRIu64 "%s", stage, trial.seeds.items[0] % FIRST_OPEN_SEED,
                              trial.seeds.count > 1 ? "_batch" : "");
    if (campaign->faults) {
        fault = reduce_trial(job, &trial, fault);
        name = path_join(job, campaign->faults, format(job, "%s.tenon", name));
        save_model(trial.is_open ? open_trial_entries(job, &trial, &(int){0})
                                 : one_entry(trial_graph(job, &trial)),
                   name);
    }
    printf("FAIL %s: %s\n", name, fault);
    campaign->failed++;
}

/* Halves a batch that fails until the seeds at fault are found. */
static void judge(Campaign *campaign, Job *job, Trial trial)
{
    if (!trial.seeds.count || campaign->failed >= campaign->most_faults)
        return;
    const char *fault = find_fault(job, &trial);
    int failed = campaign->failed;
    if (!fault) {
        campaign->passed += trial.seeds.count;
        campaign->banded += campaign->is_tall && campaign->target && trial_runs_by_bands(job, &trial);
        return;
    }
    for (int side = 0; side < 2 && trial.seeds.count > 1; side++) {
        Trial half = trial;
        half.seeds.items += side * (trial.seeds.count / 2);
        half.seeds.count = (trial.seeds.count + side) / 2;
        judge(campaign, job, half);
    }
    if (campaign->failed == failed)
        report(campaign, job, trial, fault);
}

static void save_trial(Job *job, const Trial *trial, const char *parent)
{
    const char *folder = path_join(job, parent, format(job, "%" PRIu64, trial->seeds.items[0]));
    Graph *graph = trial_graph(job, trial);
    save_model(one_entry(graph), path_join(job, folder, "model.tenon"));
    Samples inputs = inputs_for(graph);
    for (int k = 0; k < graph->inputs.count; k++)
        write_file(job, path_join(job, folder, format(job, "input_%d.npy", k)),
                   write_npy(job, inputs.tensors[k]));
}

typedef struct Batch {
    Campaign *campaign;
    int64_t first, end;
} Batch;

static void run_batch(Job *job, void *argument)
{
    const Batch *batch = argument;
    Campaign *campaign = batch->campaign;
    Trial trial = campaign->settings;
    for (uint64_t seed = (uint64_t)batch->first; seed < (uint64_t)batch->end; seed++) {
        Trial alone = campaign->settings;
        PUSH(job, alone.seeds, seed);
        if (campaign->saved)
            save_trial(job, &alone, campaign->saved);
        else if ((!campaign->target && !trial.is_open) || trial_is_accepted(job, &alone))
            PUSH(job, trial.seeds, seed);
        else
            campaign->refused++;
    }
    judge(campaign, job, trial);
}

static void run_campaign(Campaign *campaign)
{
    campaign->settings.emit.target = campaign->target ? target_named(&campaign->job, campaign->target) : NULL;
    int64_t step = campaign->target && !campaign->is_tall ? max64(campaign->batch, 1) : 1;
    int64_t first = campaign->first + (campaign->settings.is_open ? FIRST_OPEN_SEED
                                       : campaign->is_tall        ? FIRST_TALL_SEED
                                                                  : 0);
    int64_t end = first + campaign->count;
    for (int64_t seed = first; seed < end && campaign->failed < campaign->most_faults; seed += step)
        with_scratch(&campaign->job, run_batch, &(Batch){campaign, seed, min64(seed + step, end)});
}

static void run_as_told(void *campaign)
{
    run_campaign(campaign);
}

static void run_quick_share(void *argument)
{
    static const char *const targets[] = {"portable", "native"};
    Campaign *campaign = argument;
    run_campaign(campaign);
    for (int i = 0; i < COUNT_OF(targets); i++) {
        campaign->target = targets[i];
        campaign->first = i * campaign->batch;
        campaign->count = campaign->batch;
        run_campaign(campaign);
    }
    campaign->settings.is_open = true;
    for (int i = 0; i < 2; i++) {
        campaign->target = i ? "native" : NULL;
        campaign->first = 0;
        campaign->count = i ? QUICK_OPEN_COMPILED : QUICK_OPEN_COUNT;
        run_campaign(campaign);
    }
    campaign->settings.is_open = false;
    campaign->is_tall = true;
    campaign->settings.emit.favor = FAVOR_RAM;
    campaign->count = QUICK_TALL_COUNT;
    for (int i = 0; i < COUNT_OF(targets); i++) {
        campaign->target = targets[i];
        campaign->first = i * campaign->count;
        campaign->settings.emit.overlay_io = !i;
        campaign->settings.emit.slice_work = i ? 0 : QUICK_SLICE_WORK;
        run_campaign(campaign);
    }
    if (campaign->banded < QUICK_TALL_COUNT)
        refuse(&campaign->job, "too few of the tall networks ran by bands");
}

static bool read_options(Campaign *campaign, int count, char **words)
{
    static const struct option options[] = {
        {"first", 1, NULL, 's'}, {"count", 1, NULL, 'n'},      {"target", 1, NULL, 't'},
        {"batch", 1, NULL, 'b'}, {"dtype", 1, NULL, 'd'},      {"threads", 1, NULL, 'j'},
        {"favor", 1, NULL, 'f'}, {"overlay-io", 0, NULL, 'i'}, {"tall", 0, NULL, 'l'},
        {"open", 0, NULL, 'p'},  {"faults", 1, NULL, 'o'},     {"most-faults", 1, NULL, 'm'},
        {"save", 1, NULL, 'w'},  {"resumable", 1, NULL, 'r'},  {0}};
    EmitOptions *emit = &campaign->settings.emit;
    for (int option; (option = getopt_long(count, words, "", options, NULL)) != -1;) {
        const char *value = optarg ? optarg : "";
        switch (option) {
        case 's': campaign->first = atoll(value); break;
        case 'n': campaign->count = atoll(value); break;
        case 't': campaign->target = value; break;
        case 'b': campaign->batch = atoll(value); break;
        case 'd': campaign->settings.dtype = element_named(value); break;
        case 'j': emit->threads = atoi(value); break;
        case 'f':
            emit->favor = !strcmp(value, "ram")     ? FAVOR_RAM
                          : !strcmp(value, "flash") ? FAVOR_FLASH
                                                    : FAVOR_SPEED;
            break;
        case 'i': emit->overlay_io = true; break;
        case 'r': emit->slice_work = atoll(value); break;
        case 'l': campaign->is_tall = true; break;
        case 'p': campaign->settings.is_open = true; break;
        case 'o': campaign->faults = value; break;
        case 'w': campaign->saved = value; break;
        case 'm': campaign->most_faults = atoll(value); break;
        default: return false;
        }
    }
    bool is_plain = !campaign->is_tall && !campaign->saved && !campaign->settings.dtype;
    return optind == count && (is_plain || !campaign->settings.is_open);
}

int main(int count, char **words)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    static Campaign campaign = {
        .settings.emit.name = "random_model", .count = 200, .batch = 16, .most_faults = 10};
    if (!read_options(&campaign, count, words)) {
        fputs(usage, stderr);
        return 2;
    }
    const char *problem = attempt(&campaign.job, count > 1 ? run_as_told : run_quick_share, &campaign);
    if (problem)
        printf("FAIL: %s\n", problem);
    if (campaign.is_tall)
        printf("%d ran by bands\n", campaign.banded);
    if (campaign.refused)
        printf("%d graphs were rightly refused, for a sum that could overflow\n", campaign.refused);
    printf("%d passed, %d failed\n", campaign.passed, campaign.failed + (problem != NULL));
    return problem || campaign.failed;
}
