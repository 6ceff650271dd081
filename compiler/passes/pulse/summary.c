/* What each layer of the source model keeps and computes, for the reports. */
#include "passes/pulse/stream.h"
#include "support/table.h"

/* A layer while it is summed up. Its heaviest node speaks for its rows. */
typedef struct Tally {
    int index;
    int64_t weight;
} Tally;

static void count_rows(const Streaming *stream, PulsedLayer *layer, const Node *node)
{
    const Track *track = &stream->tracks[node->id];
    Drift drift = track->drift;
    int64_t steady = rows_count(rows_within(stream->job, track->computed, drift.steady));
    layer->rows = drift.axis == NO_AXIS ? 0 : all_rows(node, drift).end;
    layer->new_rows = steady < drift.shift ? steady : drift.shift;
    layer->again_rows =
        layer->rows && node->op != OP_VIEW ? rows_count(track->computed) - layer->new_rows : 0;
}

static void count_kept_rows(PulsedLayer *layer, const Node *node, const Track *track)
{
    int64_t rows = range_count(track->kept);
    layer->kept_bytes += rows ? rows * row_bytes(node, track->drift) : 0;
    if (rows > layer->kept_rows) {
        layer->kept_rows = rows;
        layer->has_ring = track->slot_rows > 0;
    }
}

static void add_node(const Streaming *stream, Table *tallies, const Node *node, const Layer *const *layer)
{
    Pulse *pulse = stream->pulse;
    Tally *tally = table_get_bytes(tallies, (const void *)layer, sizeof(Layer *));
    if (!tally) {
        tally = NEW(stream->job, Tally);
        *tally = (Tally){pulse->layers.count, -1};
        table_set_bytes(stream->job, tallies, (const void *)layer, sizeof(Layer *), tally);
        PUSH(stream->job, pulse->layers, (PulsedLayer){.layer = *layer});
    }
    int64_t weight = node->op == OP_VIEW ? 0 : shape_count(node->type.shape) + node_macs(node);
    if (weight > tally->weight) {
        tally->weight = weight;
        count_rows(stream, &pulse->layers.items[tally->index], node);
    }
    count_kept_rows(&pulse->layers.items[tally->index], node, &stream->tracks[node->id]);
}

/* For a node that is in no layer. */
static void add_alone(const Streaming *stream, const Node *node, Layer title)
{
    Layer *layer = NEW(stream->job, Layer);
    *layer = title;
    PulsedLayer own = {.layer = layer};
    count_rows(stream, &own, node);
    count_kept_rows(&own, node, &stream->tracks[node->id]);
    PUSH(stream->job, stream->pulse->layers, own);
}

void summarize_stream(const Streaming *stream)
{
    Job *job = stream->job;
    Pulse *pulse = stream->pulse;
    bool *is_downstream = NEW_ARRAY(job, bool, stream->nodes.count);
    for (int i = 0; i < pulse->inputs.count; i++) {
        const Port *port = &stream->graph->inputs.items[pulse->inputs.items[i].port];
        add_alone(stream, port->node, (Layer){port->name, "input"});
        is_downstream[port->node->id] = true;
    }
    Table tallies = {0};
    for (int id = 0; id < stream->nodes.count; id++) {
        const Node *node = stream->nodes.items[id];
        const Track *track = &stream->tracks[id];
        for (int k = 0; k < node->input_count; k++)
            is_downstream[id] = is_downstream[id] || is_downstream[node->inputs[k]->id];
        if (is_downstream[id] && node->op != OP_INPUT && *node->layer->name)
            add_node(stream, &tallies, node, &node->layer);
        else if (node->op != OP_INPUT && range_count(track->kept))
            add_alone(stream, node, (Layer){"", op_names[node->op]});
        int64_t macs = node->is_constant ? 0 : node_macs(node);
        pulse->whole_macs += macs;
        pulse->macs += macs / all_rows(node, track->drift).end * rows_count(track->computed);
    }
}
