/* From graphs to a module: steps, their kernels, then order, bands and addresses. */
#include "backend/module/module.h"

#include "backend/allocate/bands.h"
#include "backend/allocate/teamwork.h"
#include "ir/entries.h"
#include "support/numbers.h"
#include "support/text.h"

StepList kernel_steps(const Entry *entry, int step_index)
{
    Job *job = entry->graph->job;
    Step *step = entry->steps.items[step_index];
    StepList steps = {0};
    if (!step->chain && step_kind_info[step->kind].has_kernel)
        PUSH(job, steps, step);
    for (int i = 0; step->chain && i < step->chain->kernels.count; i++)
        if (step->chain->kernels.items[i]->step_index == step_index)
            PUSH(job, steps, step->chain->kernels.items[i]->step);
    return steps;
}

AccessList kernel_accesses(Job *job, const Kernel *kernel)
{
    AccessList accesses = {0};
    for (int i = 0; i < kernel->nests.count; i++)
        for (int k = 0; k < kernel->nests.items[i]->accesses.count; k++)
            PUSH(job, accesses, kernel->nests.items[i]->accesses.items[k]);
    return accesses;
}

static void select_whole_steps(const Entry *entry)
{
    for (int i = 0; i < entry->steps.count; i++) {
        Step *step = entry->steps.items[i];
        if (!step_kind_info[step->kind].has_kernel)
            continue;
        step->kernel = select_kernel(entry, step, step, OWN_LAYOUT);
        for (int k = 0; k < step->kernel->scratch.count; k++)
            step->scratch_bytes += step->kernel->scratch.items[k]->size;
    }
}

static void select_bands(const Entry *entry)
{
    for (int i = 0; i < entry->steps.count; i++) {
        const Step *whole = entry->steps.items[i];
        StepList steps = whole->chain || whole->sums_in_order ? kernel_steps(entry, i) : (StepList){0};
        for (int k = 0; k < steps.count; k++)
            steps.items[k]->kernel = select_kernel(entry, steps.items[k], whole, OWN_LAYOUT);
    }
}

/* A step's kernels run one at a time, and share their scratch. */
static void add_scratch_buffers(Entry *entry, int step_index, StepList steps)
{
    Job *job = entry->graph->job;
    BufferList owners = {0};
    for (int i = 0; i < steps.count; i++) {
        BufferList scratch = steps.items[i]->kernel->scratch;
        for (int k = 0; k < scratch.count; k++) {
            if (k == owners.count)
                PUSH(job, owners, scratch.items[k]);
            else
                scratch.items[k]->same_as = owners.items[k];
            owners.items[k]->size = max64(owners.items[k]->size, scratch.items[k]->size);
            use_buffer(scratch.items[k], step_index);
            PUSH(job, entry->buffers, scratch.items[k]);
        }
    }
}

/* Pools the step's constants. Returns how far its kernels read past a buffer. */
static int64_t settle_step(Module *module, Entry *entry, int step_index)
{
    const Step *step = entry->steps.items[step_index];
    StepList steps = kernel_steps(entry, step_index);
    add_scratch_buffers(entry, step_index, steps);
    for (int i = 0; !steps.count && i < step->inputs.count; i++)
        if (step->inputs.items[i].buffer->storage == IN_CONSTANT)
            pool_constant(module, step->inputs.items[i].buffer, step->layer->name, "values");
    int64_t overread = 0;
    for (int i = 0; i < steps.count; i++) {
        const Kernel *kernel = steps.items[i]->kernel;
        for (int k = 0; k < kernel->nests.count; k++) {
            const Nest *nest = kernel->nests.items[k];
            for (Access **access = nest->accesses.items; access < LIST_END(nest->accesses); access++) {
                if ((*access)->place.buffer->storage == IN_CONSTANT)
                    pool_constant(module, (*access)->place.buffer, step->layer->name, (*access)->name);
                else if (!(*access)->is_written)
                    overread = max64(overread, access_overread(nest, *access));
            }
        }
    }
    return overread;
}

/* Macros have the names in capitals, so those must differ. */
static void name_entries(const Module *module)
{
    Job *job = module->job;
    Table by_macro = {0};
    for (int i = 0; i < module->entries.count; i++) {
        Entry *entry = module->entries.items[i];
        entry->prefix = module->entries.count == 1 ? module->options->name
                                                   : format(job, "%s_%s", module->options->name,
                                                            identifier_part(job, entry->graph->name));
        const Entry *other = table_get(&by_macro, upper_case(job, entry->prefix));
        if (other)
            refuse(job, "the entries '%s' and '%s' would both be %s in C; rename one", other->graph->name,
                   entry->graph->name, upper_case(job, entry->prefix));
        table_set(job, &by_macro, upper_case(job, entry->prefix), entry);
    }
}

Periods state_start(Job *job, const Buffer *state)
{
    enum { LEAST_BYTES = 64 }; /* fewer would save less than the loops take */
    bool is_whole = job->is_updatable || state->size < LEAST_BYTES;
    return is_whole ? (Periods){1, 1, tensor_count(state->values), state->values}
                    : tensor_periods(job, state->values);
}

/* A lone entry packs its states among its other buffers. Those of several lie at the start of the context,
 * where no entry keeps anything else. Returns how many bytes they take there. */
static int64_t place_states(Module *module, GraphList graphs)
{
    Job *job = module->job;
    StateNumbers numbers = number_states(graphs);
    int64_t end = 0;
    for (int i = 0; i < graphs.count; i++) {
        const Entry *entry = module->entries.items[i];
        for (int k = 0; k < entry->graph->states.count; k++) {
            Buffer *buffer = entry->states[k];
            if (numbers.by_entry[i][k] < module->state.count) {
                buffer->offset = module->state.items[numbers.by_entry[i][k]]->offset;
                continue;
            }
            PUSH(job, module->state, buffer);
            buffer->offset = end;
            end += round_up(buffer->size, entry->machine->alignment);
            if (buffer->size && !holds_one_literal(job, buffer))
                pool_constant(module, constant_place(job, state_start(job, buffer).values).buffer,
                              buffer->name, "start");
        }
    }
    return graphs.count > 1 ? end : 0;
}

static void place_kept_sizes(Module *module, GraphList graphs)
{
    StateNumbers numbers = number_kept_sizes(graphs);
    for (int i = 0; i < module->entries.count; i++) {
        Entry *entry = module->entries.items[i];
        const ModelSizes *sizes = &entry->interface.sizes;
        entry->kept_offsets = NEW_ARRAY(module->job, int64_t, sizes->kept.count);
        for (int k = 0; k < sizes->kept.count; k++) {
            entry->kept_offsets[k] = module->context_bytes + 4 * (int64_t)numbers.by_entry[i][k];
            if (numbers.by_entry[i][k] == module->kept_sizes.count)
                PUSH(module->job, module->kept_sizes, sizes->kept.items[k].size);
        }
    }
    module->handovers = list_handovers(graphs);
    module->kept_sizes_offset = module->context_bytes;
    module->context_bytes +=
        round_up(4 * (int64_t)module->kept_sizes.count, module->largest->machine->alignment);
}

/* One run is under way at a time, so the entries share this too. */
static void place_progress(Module *module)
{
    int64_t bytes = 0;
    for (int i = 0; i < module->entries.count && module->options->slice_work; i++)
        bytes = max64(bytes, progress_bytes(module->entries.items[i]));
    module->progress_offset = module->context_bytes;
    module->context_bytes += round_up(bytes, module->largest->machine->alignment);
}

Module *draft_module(GraphList graphs, const EmitOptions *options, Catalog *catalog, BandAims aims)
{
    Job *job = graphs.items[0]->job;
    Module *module = NEW(job, Module);
    *module = (Module){.job = job, .options = options, .catalog = catalog};
    for (int i = 0; i < graphs.count; i++) {
        Entry *entry = plan_entry(graphs.items[i], options, catalog);
        PUSH(job, module->entries, entry);
        select_whole_steps(entry);
        schedule_entry(entry, aims);
        select_bands(entry);
    }
    name_entries(module);
    share_weights(module);

    int64_t *overreads = NEW_ARRAY(job, int64_t, graphs.count);
    for (int i = 0; i < graphs.count; i++)
        for (int k = 0; k < module->entries.items[i]->steps.count; k++)
            overreads[i] = max64(overreads[i], settle_step(module, module->entries.items[i], k));
    int64_t state_bytes = place_states(module, graphs);
    for (int i = 0; i < graphs.count; i++) {
        Entry *entry = module->entries.items[i];
        share_loops(entry);
        int64_t bytes =
            round_up(max64(assign_offsets(entry, state_bytes) + overreads[i], 1), entry->machine->alignment);
        group_stages(entry);
        module->largest = bytes > module->context_bytes ? entry : module->largest;
        module->context_bytes = max64(module->context_bytes, bytes);
    }
    place_progress(module);
    place_kept_sizes(module, graphs);
    if (options->stowage == STOW_APART)
        module->context_bytes += round_up(WEIGHTS_SLOT_BYTES, options->target->machine.alignment);
    for (int i = 0; i < module->pool.count; i++)
        module->weight_bytes += module->pool.items[i]->size;
    return module;
}
