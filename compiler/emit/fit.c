/* Plans the model and writes its kernels. Only then are scratch and packing known, so it may take several
 * drafts to meet a limit on memory. */
#include "emit/parts.h"
#include "plan/bands.h"
#include "support/numbers.h"

#include <inttypes.h>

enum { LEAST_BUDGET = 1, MOST_DRAFTS = 6 };

static void write_kernels(Emitter *emitter, int index)
{
    Step *step = emitter->plan->steps.items[index];
    const Chain *chain = step->chain;
    if (!chain && step->kind < STEP_CALL)
        PUSH(emitter->job, emitter->kernels[index], emit_kernel(emitter, step, index));
    for (int i = 0; chain && i < chain->stages.count; i++) {
        const Stage *stage = chain->stages.items[i];
        step->scratch_taken = 0;
        if (stage->step_index == index)
            PUSH(emitter->job, emitter->kernels[index], emit_kernel(emitter, stage->step, index));
    }
}

static Emitter *draft(Graph *graph, const EmitOptions *options, PlanOptions aims)
{
    Job *job = graph->job;
    const Machine *machine = &options->target->machine;
    aims.machine = *machine;
    aims.overlay_io = options->overlay_io;
    Plan *plan = plan_model(graph, aims);
    Emitter *emitter = NEW(job, Emitter);
    *emitter = (Emitter){.job = job,
                         .options = options,
                         .machine = machine,
                         .plan = plan,
                         .kernels = NEW_ARRAY(job, KernelList, plan->steps.count),
                         .functions = {.job = job}};
    include_basic_runtime(emitter);
    for (int i = 0; i < plan->steps.count; i++)
        write_kernels(emitter, i);
    assign_offsets(plan);
    return emitter;
}

static Emitter *unbanded_draft(Graph *graph, const EmitOptions *options)
{
    return draft(graph, options, (PlanOptions){0});
}

static Emitter *banded_draft(const Emitter *unbanded, int64_t budget)
{
    return draft(unbanded->plan->graph, unbanded->options,
                 (PlanOptions){.ram_budget = budget, .unbanded = unbanded->plan});
}

static int64_t context_bytes(const Emitter *emitter)
{
    return emitter->plan->context_bytes;
}

/* In a small model, scratch and padding can outweigh what bands save. */
static Emitter *smallest_draft(Emitter *unbanded)
{
    Emitter *banded = banded_draft(unbanded, LEAST_BUDGET);
    return context_bytes(banded) < context_bytes(unbanded) ? banded : unbanded;
}

/* Each draft that is too large tells by how much to lower the budget. NULL if none fits. */
static Emitter *quickest_draft_that_fits(const Emitter *unbanded)
{
    const EmitOptions *options = unbanded->options;
    int64_t budget = options->max_ram;
    for (int i = 0; i < MOST_DRAFTS && budget > 0; i++) {
        Emitter *emitter = banded_draft(unbanded, budget);
        int64_t excess = context_bytes(emitter) - options->max_ram;
        if (excess <= 0)
            return emitter;
        if (emitter->plan->tensor_bytes > budget)
            break;
        budget = emitter->plan->tensor_bytes - excess;
    }
    return NULL;
}

/* Of the steps that are under way at the fullest time, the one with the largest tensor. */
static const Step *step_that_sets_size(const Plan *plan)
{
    int64_t most;
    const Step *found = plan->steps.items[fullest_step(plan, &most)];
    const Chain *chain = found->chain;
    most = 0;
    for (int index = chain ? chain->first_step : 0; chain && index < chain->end_step; index++) {
        const Step *step = plan->steps.items[index];
        for (int i = 0; i < step_place_count(step); i++) {
            Buffer *buffer = step_buffer(step, i);
            if (buffer && buffer_needs_room(plan, buffer_owner(buffer)) && buffer->size > most) {
                most = buffer->size;
                found = step;
            }
        }
    }
    return found;
}

static _Noreturn void refuse_limit(const Emitter *smallest)
{
    Job *job = smallest->job;
    const Layer *layer = smallest->plan->steps.count ? step_that_sets_size(smallest->plan)->layer : NULL;
    refuse(job, "no plan fits --max-ram %" PRId64 "; the least that would is %" PRId64 " bytes%s",
           smallest->options->max_ram, context_bytes(smallest),
           layer && *layer->name ? format(job, ", set by layer '%s' (%s)", layer->name, layer->op) : "");
}

static bool fits(const Emitter *emitter)
{
    return !emitter->options->max_ram || context_bytes(emitter) <= emitter->options->max_ram;
}

static bool has_chains(const Plan *plan)
{
    for (int i = 0; i < plan->steps.count; i++)
        if (plan->steps.items[i]->chain)
            return true;
    return false;
}

Emitter *fit_model(Graph *graph, const EmitOptions *options)
{
    Emitter *first = draft(
        graph, options,
        (PlanOptions){.bands_for_cache = options->favor == FAVOR_SPEED, .has_threads = options->threads > 1});
    if (options->favor != FAVOR_RAM && fits(first))
        return first;
    Emitter *unbanded = has_chains(first->plan) ? unbanded_draft(graph, options) : first;
    if (options->favor != FAVOR_RAM) {
        Emitter *found = fits(unbanded) ? unbanded : quickest_draft_that_fits(unbanded);
        if (found)
            return found;
        EmitOptions *frugal = NEW(graph->job, EmitOptions); /* its kernels take less scratch */
        *frugal = *options;
        frugal->favor = FAVOR_RAM;
        unbanded = unbanded_draft(graph, frugal);
        found = fits(unbanded) ? unbanded : quickest_draft_that_fits(unbanded);
        if (found)
            return found;
    }
    Emitter *smallest = smallest_draft(unbanded);
    if (!fits(smallest))
        refuse_limit(smallest);
    return smallest;
}
