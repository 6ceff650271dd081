/* Plans the model and writes its kernels. Only then are scratch and packing known, so it may take several
 * drafts to meet a limit on memory. */
#include "emit/parts.h"
#include "plan/bands.h"
#include "support/numbers.h"

#include <inttypes.h>

enum { NO_BUDGET = 0, LEAST_BUDGET = 1, MOST_DRAFTS = 6 };

static void write_kernels(Emitter *emitter, int index)
{
    Step *step = emitter->plan->steps.items[index];
    const Chain *chain = step->chain;
    if (!chain && step->kind < STEP_CALL)
        PUSH(emitter->job, emitter->kernels[index], emit_kernel(emitter, step, index));
    for (int i = 0; chain && i < chain->stages.count; i++)
        if (chain->stages.items[i]->step_index == index)
            PUSH(emitter->job, emitter->kernels[index],
                 emit_kernel(emitter, chain->stages.items[i]->step, index));
}

static Emitter *draft(Graph *graph, const EmitOptions *options, int64_t budget)
{
    Job *job = graph->job;
    const Machine *machine = &options->target->machine;
    Plan *plan = plan_model(
        graph, (PlanOptions){.machine = *machine, .overlay_io = options->overlay_io, .ram_budget = budget});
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

static int64_t context_bytes(const Emitter *emitter)
{
    return emitter->plan->context_bytes;
}

/* In a small model, scratch and padding can outweigh what bands save. */
static Emitter *smallest_draft(Graph *graph, const EmitOptions *options)
{
    Emitter *banded = draft(graph, options, LEAST_BUDGET);
    if (!banded->plan->chain_count || context_bytes(banded) < banded->plan->unbanded_bytes)
        return banded;
    Emitter *whole = draft(graph, options, NO_BUDGET);
    return context_bytes(whole) <= context_bytes(banded) ? whole : banded;
}

/* Each draft that is too large tells by how much to lower the budget. NULL if none fits. */
static Emitter *quickest_draft_that_fits(Graph *graph, const EmitOptions *options)
{
    int64_t budget = options->max_ram;
    for (int i = 0; i < MOST_DRAFTS && budget > 0; i++) {
        Emitter *emitter = draft(graph, options, budget);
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

Emitter *fit_model(Graph *graph, const EmitOptions *options)
{
    Emitter *wanted =
        options->favor == FAVOR_RAM ? smallest_draft(graph, options) : draft(graph, options, NO_BUDGET);
    if (!options->max_ram || context_bytes(wanted) <= options->max_ram)
        return wanted;
    if (options->favor == FAVOR_RAM)
        refuse_limit(wanted);

    EmitOptions *frugal = NEW(graph->job, EmitOptions); /* its kernels take less scratch */
    *frugal = *options;
    frugal->favor = FAVOR_RAM;
    Emitter *smallest = smallest_draft(graph, frugal);
    Emitter *found = quickest_draft_that_fits(graph, options);
    if (!found && context_bytes(smallest) > options->max_ram)
        refuse_limit(smallest);
    found = found ? found : quickest_draft_that_fits(graph, frugal);
    return found ? found : smallest;
}
