/* The backend from top to bottom: lower, plan, write each kernel, lay out memory, write the files. */
#include "emit/parts.h"
#include "emit/values.h"
#include "ir/intervals.h"
#include "ir/sums.h"
#include "passes/layout/dots.h"
#include "plan/lower.h"

#include <string.h>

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

static void sweep(Graph *graph, void *unused)
{
    (void)unused;
    graph_sweep(graph);
}

/* Gives the SumWidth of each sum. A joined dot takes the place of its source, so the two lists pair up. */
static Table join_groups_and_note_widths(Graph *graph, const Machine *machine)
{
    NodeList sources = {0};
    NodeList sums = {0};
    graph_visit_nested(graph, sweep, NULL);
    graph_visit_nested(graph, list_sums, &sources);
    graph_visit_nested(graph, fill_vectors, (void *)machine);
    graph_visit_nested(graph, list_sums, &sums);
    ASSERT(sums.count == sources.count);
    infer_intervals(graph);
    Table widths = {0};
    for (int i = 0; i < sums.count; i++) {
        SumWidth *width = NEW(graph->job, SumWidth);
        *width = (SumWidth){sums.items[i], sources.items[i], sum_proven_bits(sums.items[i])};
        table_set_bytes(graph->job, &widths, (const void *)&width->sum, sizeof(Node *), width);
    }
    return widths;
}

static EmittedLayer describe_step(const Step *step, KernelList kernels, const Table *widths)
{
    const SumWidth *width = table_get_bytes(widths, (const void *)&step->anchor, sizeof(Node *));
    const Node *result = step->after.result && step->after.result->graph ? step->after.result : step->anchor;
    EmittedLayer layer = {.layer = step->layer,
                          .anchor = step->anchor,
                          .result = result,
                          .kernel = kernels.count ? describe_kernels(step, kernels) : "call",
                          .macs = step->anchor ? node_macs(step->anchor) * step->repeats : 0,
                          .sum = width ? width->source : NULL,
                          .accumulator_bits = width ? width->bits : 0};
    for (int k = 0; k < kernels.count; k++) {
        const Kernel *kernel = kernels.items[k];
        for (int i = 0; i < kernel->arguments.count; i++)
            if (kernel->arguments.items[i].place.buffer->storage == IN_CONSTANT)
                layer.weight_bytes += kernel->arguments.items[i].place.buffer->size;
    }
    return layer;
}

static void describe_model(Emitted *emitted, const Emitter *emitter, const Table *widths)
{
    Job *job = emitter->job;
    const Plan *plan = emitter->plan;
    const int64_t *live = live_bytes_by_step(plan);
    int *layer_at = NEW_ARRAY(job, int, plan->steps.count + 1);
    for (int i = 0; i < plan->steps.count; i++) {
        layer_at[i] = emitted->layers.count;
        if (plan->steps.items[i]->kind > STEP_CALL)
            continue;
        EmittedLayer layer = describe_step(plan->steps.items[i], emitter->kernels[i], widths);
        layer.live_bytes = live[i];
        emitted->macs += layer.macs;
        PUSH(job, emitted->layers, layer);
    }
    int last_layer = emitted->layers.count ? emitted->layers.count - 1 : 0;
    for (int i = 0; i <= plan->steps.count; i++)
        layer_at[i] = i == plan->steps.count || layer_at[i] > last_layer ? last_layer : layer_at[i];
    for (int i = 0; i < plan->buffers.count; i++) {
        const Buffer *buffer = plan->buffers.items[i];
        if (buffer_needs_room(plan, buffer))
            PUSH(job, emitted->buffers,
                 (EmittedBuffer){buffer->name, buffer->offset, buffer->size, layer_at[buffer->first_step],
                                 layer_at[buffer->last_step]});
    }
    emitted->context_bytes = plan->context_bytes;
}

static void declare_user_functions(Text *text, const Plan *plan)
{
    Table declared = {0};
    for (int i = 0; i < plan->steps.count; i++) {
        const Step *step = plan->steps.items[i];
        if (step->kind != STEP_CALL)
            continue;
        const Call *call = &step->anchor->call;
        const char *key = call->header ? call->header : call->symbol;
        if (table_get(&declared, key))
            continue;
        table_set(text->job, &declared, key, text);
        if (call->header && strpbrk(call->header, "\"\\\n\r"))
            refuse(text->job, "the header's name '%s' cannot stand in an #include", call->header);
        if (call->header) {
            text_line(text, "#include \"%s\"", call->header);
            continue;
        }
        text_print(text, "void %s(", call->symbol);
        for (int k = 0; k < step->inputs.count; k++)
            text_print(text, "%s%s%s *", k ? ", " : "", k < step->anchor->input_count ? "const " : "",
                       stored_type(step->inputs.items[k].buffer->element));
        text_line(text, ");");
    }
}

static void find_floats(Graph *graph, void *found)
{
    for (int i = 0; i < graph->nodes.count; i++)
        *(bool *)found |= is_float(graph->nodes.items[i]->type.element);
}

/* An integer model needs nothing of floating point. */
void include_basic_runtime(Emitter *emitter)
{
    bool has_floats = false;
    graph_visit_nested(emitter->plan->graph, find_floats, &has_floats);
    const char *header = emitter->options->target->header;
    include_runtime(emitter, header ? header : "tenon_scalar.h");
    if (has_floats && emitter->options->target->float_header)
        include_runtime(emitter, emitter->options->target->float_header);
    if (has_floats)
        include_runtime(emitter, emitter->machine->lanes > 1 ? "tenon_vector_math.h" : "tenon_float.h");
}

static const char *write_source(Emitter *emitter, const char *ties, const char *entry_points)
{
    StringList headers = emitter->headers;
    const char *name = emitter->options->name;
    Text text = {.job = emitter->job};
    text_line(&text, "/* The model %s, for the target %s. Generated by Tenon. */\n", name,
              emitter->options->target->name);
    text_line(&text, "/* Floats are fused and regrouped only where the code says so. */");
    text_line(&text, "#if defined(__clang__)\n#pragma clang diagnostic push");
    text_line(&text, "#pragma clang diagnostic ignored \"-Wignored-pragmas\"");
    text_line(&text, "#pragma clang diagnostic ignored \"-Wunknown-pragmas\"");
    text_line(&text, "#pragma float_control(precise, on)\n#pragma clang diagnostic pop");
    text_line(&text, "#pragma STDC FP_CONTRACT OFF\n#elif defined(__GNUC__)");
    text_line(&text, "#pragma GCC optimize(\"fp-contract=off\", \"no-unsafe-math-optimizations\")\n#endif\n");
    text_line(&text, "#include \"%s.h\"\n", name);
    for (int i = 0; i < headers.count; i++)
        text_line(&text, "#include \"%s\"", headers.items[i]);
    declare_user_functions(&text, emitter->plan);
    if (emitter->options->layer_hook)
        text_line(&text, "void %s_after_layer(int index);", name);
    text_print(&text, "\n%s%s\n%s%s", ties,
               emitter->options->one_source ? define_constants(emitter, "") : declare_constants(emitter),
               text_string(&emitter->functions), entry_points);
    return text_string(&text);
}

Emitted *emit_model(Graph *graph, const EmitOptions *options)
{
    Job *job = graph->job;
    const Machine *machine = &options->target->machine;
    Table widths = join_groups_and_note_widths(graph, machine);
    lower_graph(graph, machine);
    Emitter emitter = *fit_model(graph, options);
    const char *entry_points = write_entry_points(&emitter);

    Emitted *emitted = NEW(job, Emitted);
    emitted->weight_bytes = emitter.constant_bytes;
    entry_points = format(job, "%s%s", entry_points, write_self_test(&emitter));
    emitted->golden_bytes = emitter.constant_bytes - emitted->weight_bytes;
    StringList headers = emitter.headers;
    const char *ties = tie_constants(&emitter, entry_points);
    add_text_file(job, &emitted->files, format(job, "%s.h", options->name), write_header(&emitter));
    add_text_file(job, &emitted->files, format(job, "%s.c", options->name),
                  write_source(&emitter, ties, entry_points));
    if (!options->one_source)
        add_text_file(job, &emitted->files, format(job, "%s_constants.c", options->name),
                      define_constants(&emitter, ties));
    for (int i = 0; i < headers.count; i++)
        add_runtime_file(job, &emitted->files, headers.items[i]);
    describe_model(emitted, &emitter, &widths);
    return emitted;
}
