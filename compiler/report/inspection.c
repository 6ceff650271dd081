#include "report/inspection.h"

#include "ir/sums.h"
#include "report/columns.h"
#include "report/json.h"
#include "report/summary.h"
#include "report/words.h"
#include "support/numbers.h"

#include <inttypes.h>

bool layer_has_sum(const EmittedLayer *layer)
{
    return layer->accumulator_bits && layer->anchor && node_is_sum(layer->anchor);
}

int64_t *live_bytes(Job *job, const Emitted *code)
{
    int count = code->layers.count;
    int64_t *bytes = NEW_ARRAY(job, int64_t, count + 1);
    for (int i = 0; i < code->buffers.count; i++) {
        const EmittedBuffer *buffer = &code->buffers.items[i];
        bytes[clamp64(buffer->first_layer, 0, count)] += buffer->size;
        bytes[clamp64((int64_t)buffer->last_layer + 1, 0, count)] -= buffer->size;
    }
    for (int i = 1; i < count; i++)
        bytes[i] += bytes[i - 1];
    return bytes;
}

static bool has_single_scale(const Port *port)
{
    return port->quantization && tensor_count(port->quantization->scale) == 1;
}

const char *port_text(Job *job, const Port *port)
{
    const char *type = type_text(job, port->node->type);
    if (!has_single_scale(port))
        return port->quantization ? format(job, "%s, scales along axis %d", type, port->quantization->axis)
                                  : type;
    return format(job, "%s, scale %.9g, zero point %" PRId64, type, tensor_real(port->quantization->scale, 0),
                  tensor_integer(port->quantization->zero_point, 0));
}

static void add_port_rows(Columns *table, const char *role, PortList ports)
{
    for (int i = 0; i < ports.count; i++)
        ADD_ROW(table, format(table->job, "%s %d", role, ports.items[i].position), ports.items[i].name,
                port_text(table->job, &ports.items[i]));
}

static const char *count_or_nothing(Job *job, int64_t count)
{
    return count ? count_text(job, count) : "";
}

static void print_layers(Text *text, const Emitted *code)
{
    Job *job = text->job;
    const int64_t *live = live_bytes(job, code);
    Columns table = {.job = job, .alignment = "rlllrrrrrl", .has_heading = true};
    ADD_ROW(&table, "#", "layer", "op", "result", "MACs", "weights", "RAM", "sum bits", "by types", "kernel");
    for (int i = 0; i < code->layers.count; i++) {
        const EmittedLayer *layer = &code->layers.items[i];
        ADD_ROW(&table, format(job, "%d", i), shortened(job, layer->layer->name), layer->layer->op,
                type_text(job, layer->result->type), count_or_nothing(job, layer->macs),
                count_or_nothing(job, layer->weight_bytes), count_or_nothing(job, live[i]),
                count_or_nothing(job, layer->accumulator_bits),
                count_or_nothing(job, layer_has_sum(layer) ? sum_bits_from_types(layer->anchor) : 0),
                layer->kernel);
    }
    print_columns(text, &table);
}

const char *inspection_text(Job *job, const Inspection *inspection)
{
    const Graph *graph = inspection->graph;
    Columns ports = {.job = job, .alignment = "lll"};
    add_port_rows(&ports, "input", graph->inputs);
    add_port_rows(&ports, "output", graph->outputs);
    for (int i = 0; i < graph->states.count; i++)
        ADD_ROW(&ports, "state", graph->states.items[i].name,
                type_text(job, graph->states.items[i].node->type));
    Text text = {.job = job};
    print_columns(&text, &ports);
    text_print(&text, "\n");
    print_layers(&text, inspection->code);
    text_print(&text, "\n%s", compile_summary(job, inspection->options, inspection->code));
    return text_string(&text);
}

static void set_integer(json_t *object, const char *key, int64_t value)
{
    json_object_set_new(object, key, json_integer(value));
}

static json_t *typed_json(Job *job, const char *name, Type type)
{
    json_t *shape = json_array();
    for (int i = 0; i < type.shape.rank; i++)
        json_array_append_new(shape, json_integer(type.shape.dims[i]));
    return json_pack("{s:o, s:s, s:o}", "name", json_name(job, name), "type", element_name(job, type.element),
                     "shape", shape);
}

static json_t *ports_json(Job *job, PortList ports)
{
    json_t *list = json_array();
    for (int i = 0; i < ports.count; i++) {
        const Port *port = &ports.items[i];
        json_t *object = typed_json(job, port->name, port->node->type);
        set_integer(object, "position", port->position);
        if (has_single_scale(port)) {
            json_object_set_new(object, "scale", json_real(tensor_real(port->quantization->scale, 0)));
            set_integer(object, "zero_point", tensor_integer(port->quantization->zero_point, 0));
        }
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *layer_json(Job *job, const EmittedLayer *layer, int64_t live)
{
    json_t *object = typed_json(job, layer->layer->name, layer->result->type);
    json_object_set_new(object, "op", json_name(job, layer->layer->op));
    json_object_set_new(object, "kernel", json_string(layer->kernel));
    set_integer(object, "macs", layer->macs);
    set_integer(object, "weight_bytes", layer->weight_bytes);
    set_integer(object, "live_bytes", live);
    if (layer->accumulator_bits)
        set_integer(object, "accumulator_bits", layer->accumulator_bits);
    if (layer_has_sum(layer)) {
        Interval range = sum_bounds(layer->anchor).hull;
        set_integer(object, "accumulator_bits_from_types", sum_bits_from_types(layer->anchor));
        json_object_set_new(object, "accumulator_range",
                            json_pack("[II]", (json_int_t)range.low, (json_int_t)range.high));
    }
    return object;
}

const char *inspection_json(Job *job, const Inspection *inspection)
{
    const Emitted *code = inspection->code;
    const int64_t *live = live_bytes(job, code);
    json_t *layers = json_array();
    for (int i = 0; i < code->layers.count; i++)
        json_array_append_new(layers, layer_json(job, &code->layers.items[i], live[i]));
    json_t *buffers = json_array();
    for (int i = 0; i < code->buffers.count; i++) {
        const EmittedBuffer *buffer = &code->buffers.items[i];
        json_array_append_new(
            buffers, json_pack("{s:o, s:I, s:I, s:i, s:i}", "name", json_name(job, buffer->name), "offset",
                               (json_int_t)buffer->offset, "bytes", (json_int_t)buffer->size, "first_layer",
                               buffer->first_layer, "last_layer", buffer->last_layer));
    }
    json_t *model = json_pack("{s:s}", "target", target_name(inspection->options->target));
    set_integer(model, "macs", code->macs);
    set_integer(model, "weight_bytes", code->weight_bytes);
    set_integer(model, "context_bytes", code->context_bytes);
    json_object_set_new(model, "inputs", ports_json(job, inspection->graph->inputs));
    json_object_set_new(model, "outputs", ports_json(job, inspection->graph->outputs));
    json_object_set_new(model, "layers", layers);
    json_object_set_new(model, "buffers", buffers);
    return json_text(job, model);
}
