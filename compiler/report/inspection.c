#include "report/inspection.h"

#include "host/cases.h"
#include "host/worst_cases.h"
#include "ir/interval_math.h"
#include "ir/intervals.h"
#include "report/columns.h"
#include "report/json.h"
#include "report/pulses.h"
#include "report/summary.h"
#include "report/words.h"
#include "support/numbers.h"

#include <inttypes.h>

static OutputFileList worst_files(const Graph *model, const Node *sum)
{
    Job *job = model->job;
    OutputFileList files = {0};
    Witness witness = sum_widest_witness(sum);
    Samples inputs;
    if (witness_as_inputs(model, &witness, &inputs))
        add_case_files(job, &files, ".", "input", model->inputs, inputs);
    else
        for (int i = 0; i < witness.nodes.count; i++)
            PUSH(job, files,
                 (OutputFile){format(job, "operand_%d.npy", i), write_npy(job, witness.values[i]), NULL});
    return files;
}

typedef struct Survey {
    Inspection *inspection;
    const Graph *entry;
    bool with_worst_files;
} Survey;

static SumFacts *facts_of(const Survey *survey, const Node *node)
{
    SumFacts *facts = NEW(node->graph->job, SumFacts);
    *facts =
        (SumFacts){node, node->layer, survey->entry, sum_bits_from_types(node), sum_bounds(node).hull, {0}};
    if (survey->with_worst_files && shape_count(node->type.shape))
        facts->worst_files = worst_files(survey->entry, node);
    return facts;
}

static Node *noted_for(const Table *by_layer, const Node *node)
{
    return table_get_bytes(by_layer, (const void *)&node->layer, sizeof(Layer *));
}

static void note_sums(Graph *graph, void *argument)
{
    const Survey *survey = argument;
    Table chosen = {0}; /* by layer: a dot or a pool, or else the widest add */
    for (int i = 0; i < graph->nodes.count; i++) {
        Node *node = graph->nodes.items[i];
        const Node *rival = noted_for(&chosen, node);
        bool accumulates = node->op != OP_MAP && node_is_sum(node);
        if (accumulates) {
            SumFacts *facts = facts_of(survey, node);
            table_set_bytes(graph->job, &survey->inspection->sums, (const void *)&facts->node, sizeof(Node *),
                            facts);
        }
        if (accumulates ||
            (node_is_add_of_terms(node) && shape_count(node->type.shape) &&
             (!rival || (rival->op == OP_MAP && sum_proven_bits(node) >= sum_proven_bits(rival)))))
            table_set_bytes(graph->job, &chosen, (const void *)&node->layer, sizeof(Layer *), node);
    }
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        if (node->op == OP_MAP && noted_for(&chosen, node) == node)
            PUSH(graph->job, survey->inspection->adds, facts_of(survey, node));
    }
}

Inspection begin_inspection(GraphList entries, const char *title, const EmitOptions *options,
                            bool with_worst_files)
{
    Inspection inspection = {.title = title, .options = options};
    for (int i = 0; i < entries.count; i++) {
        infer_intervals(entries.items[i]);
        graph_visit_nested(entries.items[i], note_sums,
                           &(Survey){&inspection, entries.items[i], with_worst_files});
    }
    return inspection;
}

const SumFacts *layer_sum(const Inspection *inspection, int index)
{
    const EmittedLayer *layer = &inspection->code->layers.items[index];
    return layer->sum ? table_get_bytes(&inspection->sums, (const void *)&layer->sum, sizeof(Node *)) : NULL;
}

static const Type *result_type(const EmittedLayer *layer)
{
    return layer->result && layer->result->op != OP_CALL ? &layer->result->type : NULL;
}

const char *result_text(Job *job, const EmittedLayer *layer)
{
    return result_type(layer) ? type_text(job, *result_type(layer)) : "";
}

static bool has_single_scale(const Port *port)
{
    return port->quantization && tensor_count(port->quantization->scale) == 1;
}

/* "i8[1, 10], scale 0.5, zero point 3" */
static const char *port_text(Job *job, const SizeMembers *interface, const Port *port)
{
    const char *type = port_type_text(job, interface, port->node->type);
    if (!has_single_scale(port))
        return port->quantization ? format(job, "%s, scales along axis %d", type, port->quantization->axis)
                                  : type;
    return format(job, "%s, scale %.9g, zero point %" PRId64, type, tensor_real(port->quantization->scale, 0),
                  tensor_integer(port->quantization->zero_point, 0));
}

static void add_port_rows(Columns *table, const SizeMembers *interface, const char *role, PortList ports)
{
    for (int i = 0; i < ports.count; i++)
        ADD_ROW(table, format(table->job, "%s %d", role, ports.items[i].position), ports.items[i].name,
                port_text(table->job, interface, &ports.items[i]));
}

static const char *count_or_nothing(Job *job, int64_t count)
{
    return count ? count_text(job, count) : "";
}

static void print_layers(Text *text, const Inspection *inspection, const EmittedEntry *entry)
{
    const Emitted *code = inspection->code;
    Job *job = text->job;
    Columns table = {.job = job, .alignment = "rlllrrrrrl", .has_heading = true};
    ADD_ROW(&table, "#", "layer", "op", "result", "MACs", "weights", "RAM", "sum bits", "by types", "kernel");
    for (int i = entry->first_layer; i < entry->end_layer; i++) {
        const EmittedLayer *layer = &code->layers.items[i];
        ADD_ROW(
            &table, format(job, "%d", i), shortened(job, layer->layer->name), layer->layer->op,
            result_text(job, layer), count_or_nothing(job, layer->macs),
            count_or_nothing(job, layer->weight_bytes), count_or_nothing(job, layer->live_bytes),
            count_or_nothing(job, layer->accumulator_bits),
            count_or_nothing(job, layer_sum(inspection, i) ? layer_sum(inspection, i)->bits_from_types : 0),
            layer->kernel);
    }
    print_columns(text, &table);
}

static int add_bits(const SumFacts *add)
{
    return interval_is_unbounded(add->range) ? 65 : interval_signed_bits(add->range);
}

static void print_adds(Text *text, const Inspection *inspection, const Graph *entry)
{
    Job *job = text->job;
    Columns table = {.job = job, .alignment = "rllrr", .has_heading = true};
    ADD_ROW(&table, "add", "layer", "op", "sum bits", "by types");
    bool has_any = false;
    for (int i = 0; i < inspection->adds.count; i++) {
        const SumFacts *add = inspection->adds.items[i];
        if (add->entry != entry)
            continue;
        has_any = true;
        ADD_ROW(&table, format(job, "%d", i), shortened(job, add->layer->name), add->layer->op,
                count_text(job, add_bits(add)), count_text(job, add->bits_from_types));
    }
    if (!has_any)
        return;
    text_print(text, "\n");
    print_columns(text, &table);
}

static void print_entry(Text *text, const Inspection *inspection, const EmittedEntry *entry)
{
    Job *job = text->job;
    const Graph *graph = entry->graph;
    Columns ports = {.job = job, .alignment = "lll"};
    if (inspection->code->entries.count > 1)
        ADD_ROW(&ports, "entry", graph->name, format(job, "%s_run", entry->prefix));
    add_port_rows(&ports, entry->interface, "input", graph->inputs);
    add_port_rows(&ports, entry->interface, "output", graph->outputs);
    for (int i = 0; i < graph->states.count; i++) {
        const State *state = &graph->states.items[i];
        ADD_ROW(&ports, "state", shortened(job, state->name),
                format(job, "%s%s", type_text(job, state->node->type), state->is_shared ? ", shared" : ""));
    }
    RequirementList requirements = entry->interface->sizes.requirements;
    print_columns(text, &ports);
    for (int i = 0; i < requirements.count; i++)
        text_line(text, "a run needs %s", requirement_text(job, requirements.items[i]));
    text_print(text, "\n");
    print_layers(text, inspection, entry);
    print_adds(text, inspection, graph);
    print_pulse(text, graph);
}

const char *inspection_text(Job *job, const Inspection *inspection)
{
    Text text = {.job = job};
    for (int i = 0; i < inspection->code->entries.count; i++) {
        text_print(&text, "%s", i ? "\n" : "");
        print_entry(&text, inspection, &inspection->code->entries.items[i]);
    }
    text_print(&text, "\n%s", compile_summary(job, inspection->options, inspection->code));
    return text_string(&text);
}

static const SizeMembers no_members;

static void set_integer(json_t *object, const char *key, int64_t value)
{
    json_object_set_new(object, key, json_integer(value));
}

static json_t *typed_json(Job *job, const SizeMembers *interface, const char *name, const Type *type)
{
    json_t *shape = type ? json_array() : NULL;
    json_t *lengths = type && shape_any_open(type->shape) ? json_array() : NULL;
    for (int i = 0; type && i < type->shape.rank; i++) {
        const Length *length = shape_length(job, type->shape, i);
        json_array_append_new(shape, json_integer(length->high));
        if (lengths)
            json_array_append_new(lengths, json_name(job, port_length_text(job, interface, length)));
    }
    return json_pack("{s:o, s:s*, s:o*, s:o*}", "name", json_name(job, name), "type",
                     type ? element_name(job, type->element) : NULL, "shape", shape, "lengths", lengths);
}

static json_t *legend_json(Job *job, const Legend *legend)
{
    json_t *list = json_array();
    for (int i = 0; i < legend->names.count; i++)
        json_array_append_new(list, json_name(job, legend->names.items[i]));
    return list;
}

static json_t *ports_json(Job *job, const SizeMembers *interface, PortList ports)
{
    json_t *list = json_array();
    for (int i = 0; i < ports.count; i++) {
        const Port *port = &ports.items[i];
        json_t *object = typed_json(job, interface, port->name, &port->node->type);
        set_integer(object, "position", port->position);
        if (port->legend)
            json_object_set_new(object, port->legend->are_columns ? "columns" : "names",
                                legend_json(job, port->legend));
        if (has_single_scale(port)) {
            json_object_set_new(object, "scale", json_real(tensor_real(port->quantization->scale, 0)));
            set_integer(object, "zero_point", tensor_integer(port->quantization->zero_point, 0));
        }
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *range_json(Interval range)
{
    return json_pack("[II]", (json_int_t)range.low, (json_int_t)range.high);
}

static json_t *adds_json(Job *job, const Inspection *inspection)
{
    json_t *list = json_array();
    for (int i = 0; i < inspection->adds.count; i++) {
        const SumFacts *add = inspection->adds.items[i];
        json_array_append_new(
            list, json_pack("{s:o, s:o, s:i, s:i, s:o}", "name", json_name(job, add->layer->name), "op",
                            json_name(job, add->layer->op), "bits", add_bits(add), "bits_from_types",
                            add->bits_from_types, "range", range_json(add->range)));
    }
    return list;
}

static json_t *layer_json(Job *job, const EmittedLayer *layer, const SumFacts *sum)
{
    json_t *object = typed_json(job, &no_members, layer->layer->name, result_type(layer));
    json_object_set_new(object, "op", json_name(job, layer->layer->op));
    json_object_set_new(object, "kernel", json_string(layer->kernel));
    set_integer(object, "macs", layer->macs);
    set_integer(object, "weight_bytes", layer->weight_bytes);
    set_integer(object, "live_bytes", layer->live_bytes);
    if (layer->accumulator_bits)
        set_integer(object, "accumulator_bits", layer->accumulator_bits);
    if (sum) {
        set_integer(object, "accumulator_bits_from_types", sum->bits_from_types);
        json_object_set_new(object, "accumulator_range", range_json(sum->range));
    }
    return object;
}

static json_t *states_json(Job *job, const Graph *graph)
{
    json_t *list = json_array();
    for (int i = 0; i < graph->states.count; i++) {
        const State *state = &graph->states.items[i];
        json_t *object = typed_json(job, &no_members, state->name, &state->node->type);
        json_object_set_new(object, "shared", json_boolean(state->is_shared));
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *sizes_json(Job *job, const SizeMembers *interface)
{
    json_t *list = json_array();
    SizeFactsList sizes = size_facts(job, interface);
    for (int i = 0; i < sizes.count; i++)
        json_array_append_new(list, json_pack("{s:o, s:s, s:o}", "name", json_name(job, sizes.items[i].name),
                                              "kind", sizes.items[i].kind, "range",
                                              range_json(sizes.items[i].range)));
    return list;
}

static json_t *requirements_json(Job *job, RequirementList requirements)
{
    json_t *list = json_array();
    for (int i = 0; i < requirements.count; i++)
        json_array_append_new(list, json_name(job, requirement_text(job, requirements.items[i])));
    return list;
}

static void set_slices(json_t *object, Slices slices)
{
    if (!slices.count)
        return;
    set_integer(object, "slices", slices.count);
    set_integer(object, "largest_slice_macs", slices.largest);
}

static json_t *entry_json(Job *job, const EmittedEntry *entry)
{
    const Graph *graph = entry->graph;
    return json_pack(
        "{s:o, s:s, s:I, s:i, s:i, s:o, s:o, s:o, s:o, s:o, s:o*}", "name", json_name(job, graph->name),
        "function", format(job, "%s_run", entry->prefix), "macs", (json_int_t)entry->macs, "first_layer",
        entry->first_layer, "layer_count", entry->end_layer - entry->first_layer, "inputs",
        ports_json(job, entry->interface, graph->inputs), "outputs",
        ports_json(job, entry->interface, graph->outputs), "states", states_json(job, graph), "sizes",
        sizes_json(job, entry->interface), "requirements",
        requirements_json(job, entry->interface->sizes.requirements), "pulse", pulse_json(job, graph));
}

const char *inspection_json(Job *job, const Inspection *inspection, const char *text)
{
    const Emitted *code = inspection->code;
    json_t *layers = json_array();
    for (int i = 0; i < code->layers.count; i++)
        json_array_append_new(layers, layer_json(job, &code->layers.items[i], layer_sum(inspection, i)));
    json_t *buffers = json_array();
    for (int i = 0; i < code->buffers.count; i++) {
        const EmittedBuffer *buffer = &code->buffers.items[i];
        json_array_append_new(
            buffers, json_pack("{s:o, s:I, s:I, s:i, s:i}", "name", json_name(job, buffer->name), "offset",
                               (json_int_t)buffer->offset, "bytes", (json_int_t)buffer->size, "first_layer",
                               buffer->first_layer, "last_layer", buffer->last_layer));
    }
    Slices most = {0};
    json_t *entries = json_array();
    json_t *inputs = json_array();
    json_t *outputs = json_array();
    for (int i = 0; i < code->entries.count; i++) {
        json_t *entry = entry_json(job, &code->entries.items[i]);
        Slices own = code->entries.items[i].slices;
        set_slices(entry, own);
        most = (Slices){max64(most.count, own.count), max64(most.largest, own.largest), NULL};
        json_array_extend(inputs, json_object_get(entry, "inputs"));
        json_array_extend(outputs, json_object_get(entry, "outputs"));
        json_array_append_new(entries, entry);
    }
    json_t *model = json_pack("{s:s}", "target", target_name(inspection->options->target));
    set_integer(model, "macs", code->macs);
    set_integer(model, "weight_bytes", code->weight_bytes);
    set_integer(model, "context_bytes", code->context_bytes);
    set_slices(model, most);
    json_object_set_new(model, "inputs", inputs);
    json_object_set_new(model, "outputs", outputs);
    json_object_set_new(model, "entries", entries);
    json_object_set_new(model, "layers", layers);
    json_object_set_new(model, "adds", adds_json(job, inspection));
    json_object_set_new(model, "buffers", buffers);
    if (text)
        json_object_set_new(model, "text", json_name(job, text));
    return json_text(job, model);
}
