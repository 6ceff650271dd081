/* An inspection as JSON. Its keys are kept from release to release. */
#include "report/inspection.h"

#include "ir/interval_math.h"
#include "report/json.h"
#include "report/pulses.h"
#include "report/summary.h"
#include "report/words.h"
#include "support/numbers.h"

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
                            json_name(job, add->layer->op), "bits", proven_bits(add), "bits_from_types",
                            add->bits_from_types, "range", range_json(add->range)));
    }
    return list;
}

static json_t *layer_json(Job *job, const EmittedLayer *layer, const SumFacts *sum)
{
    json_t *object = typed_json(job, &no_members, layer->layer->name, layer_result_type(layer));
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
        "{s:o, s:s, s:I, s:i, s:i, s:o, s:o, s:o, s:o, s:o, s:o*, s:o*}", "name", json_name(job, graph->name),
        "function", format(job, "%s_run", entry->prefix), "macs", (json_int_t)entry->macs, "first_layer",
        entry->first_layer, "layer_count", entry->end_layer - entry->first_layer, "inputs",
        ports_json(job, entry->interface, graph->inputs), "outputs",
        ports_json(job, entry->interface, graph->outputs), "states", states_json(job, graph), "sizes",
        sizes_json(job, entry->interface), "requirements",
        requirements_json(job, entry->interface->sizes.requirements), "pulse", pulse_json(job, graph),
        "period", graph->period > 1 ? json_integer(graph->period) : NULL);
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
