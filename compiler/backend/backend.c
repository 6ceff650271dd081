/* The backend from top to bottom: lower the graph, fit a module to the options, verify it, and describe or
 * print it. */
#include "backend/backend.h"

#include "backend/allocate/allocate.h"
#include "backend/lower/lower.h"
#include "backend/print/printer.h"
#include "ir/copy.h"
#include "ir/entries.h"
#include "ir/intervals.h"
#include "ir/learned.h"
#include "ir/sums.h"
#include "passes/layout/dots.h"
#include "support/numbers.h"

/* Lowering changes what a sum starts at, so its proven width is noted first. */
typedef struct SumWidth {
    const Node *sum;
    const Node *source; /* the sum as the model has it */
    int bits;
} SumWidth;

static void list_sums(Graph *graph, void *argument)
{
    NodeList *sums = argument;
    for (int i = 0; i < graph->nodes.count; i++) {
        Node *node = graph->nodes.items[i];
        if (node->op != OP_MAP && node_is_sum(node) && !node->is_constant)
            PUSH(graph->job, *sums, node);
    }
}

static void fill_vectors(Graph *graph, void *machine)
{
    join_small_groups(graph, ((const Machine *)machine)->lanes);
}

/* Gives the SumWidth of each sum. A joined dot takes the place of its source, so the two lists pair up. */
static Table join_groups_and_note_widths(Graph *graph, const Machine *machine)
{
    NodeList sources = {0};
    NodeList sums = {0};
    graph_sweep_nested(graph);
    graph_visit_nested(graph, list_sums, &sources);
    graph_visit_nested(graph, fill_vectors, (void *)machine);
    graph_visit_nested(graph, list_sums, &sums);
    ASSERT(sums.count == sources.count);
    infer_intervals(graph);
    Table widths = {0};
    for (int i = 0; i < sums.count; i++) {
        SumWidth *width = NEW(graph->job, SumWidth);
        *width = (SumWidth){sums.items[i], sources.items[i], sum_proven_bits(sums.items[i])};
        if (graph_is_updatable(graph)) /* a learned bias may be anything that its sum was proven to hold */
            width->bits = (int)min64(width->bits, element_bits(sums.items[i]->type.element));
        table_set_bytes(graph->job, &widths, (const void *)&width->sum, sizeof(Node *), width);
    }
    return widths;
}

static void describe_kernels(EmittedLayer *layer, const Entry *entry, int index)
{
    Job *job = entry->graph->job;
    const Step *step = entry->steps.items[index];
    StepList steps = kernel_steps(entry, index);
    layer->kernel = steps.count ? steps.items[0]->kernel->description : step_kind_info[step->kind].name;
    layer->cycles = step->kernel ? step->kernel->cost * (double)step->repeats : 0;
    if (step->chain)
        layer->kernel = format(job, "%s, by %s", layer->kernel,
                               steps.count > 1 && step->kind != STEP_BORDER ? "partial sums" : "bands");
    for (int i = 0; i < steps.count; i++) {
        AccessList accesses = kernel_accesses(job, steps.items[i]->kernel);
        for (int k = 0; k < accesses.count; k++)
            if (accesses.items[k]->place.buffer->storage == IN_CONSTANT)
                layer->weight_bytes += accesses.items[k]->place.buffer->size;
    }
}

static EmittedLayer describe_step(const Entry *entry, int index, const Table *widths)
{
    const Step *step = entry->steps.items[index];
    const SumWidth *width = table_get_bytes(widths, (const void *)&step->anchor, sizeof(Node *));
    const Node *result =
        step->epilogue.result && step->epilogue.result->graph ? step->epilogue.result : step->anchor;
    EmittedLayer layer = {.layer = step->layer,
                          .anchor = step->anchor,
                          .result = result,
                          .macs = step->anchor ? node_macs(step->anchor) * step->repeats : 0,
                          .sum = width ? width->source : NULL,
                          .accumulator_bits = width ? width->bits : 0};
    describe_kernels(&layer, entry, index);
    return layer;
}

static void describe_entry(Emitted *emitted, const Entry *entry, const Table *widths)
{
    Job *job = entry->graph->job;
    EmittedEntry described = {entry->graph,
                              entry->prefix,
                              &entry->interface,
                              entry->kept_offsets,
                              .first_layer = emitted->layers.count,
                              .slices = count_slices(entry)};
    const int64_t *live = live_bytes_by_step(entry);
    int *layer_at = NEW_ARRAY(job, int, entry->steps.count + 1);
    for (int i = 0; i < entry->steps.count; i++) {
        layer_at[i] = emitted->layers.count;
        if (!step_kind_info[entry->steps.items[i]->kind].is_layer)
            continue;
        EmittedLayer layer = describe_step(entry, i, widths);
        layer.live_bytes = live[i];
        described.macs += layer.macs;
        emitted->cycles += layer.cycles;
        PUSH(job, emitted->layers, layer);
    }
    described.end_layer = emitted->layers.count;
    emitted->macs += described.macs;
    PUSH(job, emitted->entries, described);
    int last_layer = emitted->layers.count ? emitted->layers.count - 1 : 0;
    for (int i = 0; i <= entry->steps.count; i++)
        layer_at[i] = i == entry->steps.count || layer_at[i] > last_layer ? last_layer : layer_at[i];
    for (int i = 0; i < entry->buffers.count; i++) {
        const Buffer *buffer = entry->buffers.items[i];
        if (buffer_needs_room(entry, buffer) && buffer->storage != IN_STATE)
            PUSH(job, emitted->buffers,
                 (EmittedBuffer){buffer->name, buffer->offset, buffer->size, layer_at[buffer->first_step],
                                 layer_at[buffer->last_step]});
    }
}

/* `widths` has a table for each entry. */
static Emitted *describe_module(Module *module, const Table *widths)
{
    Emitted *emitted = NEW(module->job, Emitted);
    *emitted = (Emitted){
        .module = module, .weight_bytes = module->weight_bytes, .context_bytes = module->context_bytes};
    for (int i = 0; i < module->entries.count; i++)
        describe_entry(emitted, module->entries.items[i], &widths[i]);
    int last_layer = (int)max64(emitted->layers.count - 1, 0);
    for (int i = 0; i < module->state.count; i++) {
        const Buffer *state = module->state.items[i];
        PUSH(module->job, emitted->buffers,
             (EmittedBuffer){state->name, state->offset, state->size, 0, last_layer});
    }
    return emitted;
}

static void inherit_widths(Job *job, Table *widths, Copies copies)
{
    for (const Copy *copy = copies.items; copy < LIST_END(copies); copy++)
        table_set_bytes(job, widths, (const void *)&copy->node, sizeof(Node *),
                        table_get_bytes(widths, (const void *)&copy->original, sizeof(Node *)));
}

/* Gives the SumWidth of each sum. */
static Table suit_shapes(Graph *graph, const EmitOptions *options)
{
    const Machine *machine = &options->target->machine;
    graph->is_lowered = true;
    lower_decodes(graph, machine);
    graph_visit_nested(graph, turn_scores_to_rows, (void *)machine);
    if (options->favor == FAVOR_SPEED && !options->max_ram &&
        !graph_is_updatable(graph)) { /* these take RAM */
        graph_visit_nested(graph, remove_shuffles, (void *)machine);
        graph_visit_nested(graph, split_lone_outputs, (void *)machine);
    }
    return join_groups_and_note_widths(graph, machine);
}

static void suit_arithmetic(Graph *graph, const Machine *machine, Table *widths)
{
    inherit_widths(graph->job, widths, split_wide_sums(graph, machine));
    lower_graph(graph, machine);
    inherit_widths(graph->job, widths, loop_over_rows(graph, machine));
}

typedef struct Fitting {
    GraphList graphs;
    GraphList *levels; /* the same for each level */
    GraphList copies;  /* those of the levels' graphs that are their own */
    const EmitOptions *options;
    Module *module;
} Fitting;

static void find_integer_dot(Graph *graph, void *found)
{
    for (int i = 0; i < graph->nodes.count; i++)
        *(bool *)found |=
            graph->nodes.items[i]->op == OP_DOT && is_integer(graph->nodes.items[i]->type.element);
}

/* A level with other instructions may want its activations in other types, so it gets a copy of the graph.
 * All else is as the best level has it, so that their constants agree. */
static Graph *graph_of_level(Fitting *fitting, Graph *graph, const Target *level)
{
    Machine machine = fitting->options->target->machine;
    bool has_integer_dot = false;
    graph_visit_nested(graph, find_integer_dot, &has_integer_dot);
    if (!has_integer_dot || machine.instructions == level->machine.instructions)
        return graph;
    machine.instructions = level->machine.instructions;
    Graph *copy = graph_copy(graph->job, graph);
    copy->is_lowered = true;
    infer_intervals(copy);
    suit_arithmetic(copy, &machine, &(Table){0});
    PUSH(graph->job, fitting->copies, copy);
    return copy;
}

static void fit_to_options(void *argument)
{
    Fitting *fitting = argument;
    const EmitOptions *options = fitting->options;
    if (options->target->levels) {
        fitting->module = fit_levels(fitting->levels, options);
        return;
    }
    fitting->module = fit_module(fitting->graphs, options);
    verify_module(fitting->module);
}

Emitted *plan_entries(GraphList graphs, const EmitOptions *options)
{
    Job *job = graphs.items[0]->job;
    const Target *target = options->target;
    Table *widths = NEW_ARRAY(job, Table, graphs.count);
    Fitting fitting = {graphs, NEW_ARRAY(job, GraphList, target->level_count), .options = options};
    for (int i = 0; i < graphs.count; i++) {
        widths[i] = suit_shapes(graphs.items[i], options);
        for (int level = 0; level < target->level_count; level++) {
            Graph *own = graph_of_level(&fitting, graphs.items[i], &target->levels[level]);
            PUSH(job, fitting.levels[level], own);
        }
        suit_arithmetic(graphs.items[i], &target->machine, &widths[i]);
    }
    /* Loops that compute their own inputs are slower, so --max-ram first tries without. */
    if (options->favor == FAVOR_RAM || (options->max_ram && attempt(job, fit_to_options, &fitting))) {
        for (int i = 0; i < graphs.count; i++)
            inherit_widths(job, &widths[i], sink_into_loops(graphs.items[i]));
        for (int i = 0; i < fitting.copies.count; i++)
            sink_into_loops(fitting.copies.items[i]);
    }
    if (!fitting.module)
        fit_to_options(&fitting);
    return describe_module(fitting.module, widths);
}

Emitted *emit_entries(GraphList graphs, const EmitOptions *options)
{
    Emitted *emitted = plan_entries(graphs, options);
    Module *module = emitted->module;
    int weights = module->pool.count;
    emitted->files = print_module(module);
    for (int i = weights; i < module->pool.count; i++)
        emitted->golden_bytes += module->pool.items[i]->size;
    return emitted;
}

Emitted *plan_model(Graph *graph, const EmitOptions *options)
{
    return plan_entries(one_entry(graph), options);
}

Emitted *emit_model(Graph *graph, const EmitOptions *options)
{
    return emit_entries(one_entry(graph), options);
}

const char *plan_text(Job *job, const Emitted *emitted)
{
    return dump_module(job, emitted->module);
}
