#include "quantize/errors.h"

#include "passes/constants.h"
#include "support/table.h"
#include "support/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static double relative_error(double noise, double power)
{
    return noise ? sqrt(noise / fmax(power, noise)) : 0;
}

static int worst_first(const void *first, const void *second)
{
    const LayerError *a = first;
    const LayerError *b = second;
    return a->total != b->total ? (a->total < b->total) - (a->total > b->total)
                                : strcmp(a->layer->name, b->layer->name);
}

/* An input or a state belongs to no layer, so it gets one by its own name. */
static const Layer *layer_of(const Graph *model, const Node *node)
{
    if (node_is_map(node, FN_CAST) && !node_behind_views(node->inputs[0])->input_count)
        node = node_behind_views(node->inputs[0]);
    Layer *layer = NEW(model->job, Layer);
    *layer = *node->layer;
    for (int i = 0; i < model->inputs.count && node->op == OP_INPUT; i++)
        if (model->inputs.items[i].node == node)
            *layer = (Layer){model->inputs.items[i].name, "input"};
    for (int i = 0; i < model->states.count && node->op == OP_STATE; i++)
        if (model->states.items[i].node == node)
            *layer = (Layer){model->states.items[i].name, "state"};
    layer->name = short_name(model->job, layer);
    return layer;
}

/* A layer may store several tensors, as a norm does. Their errors are independent, so the squares add. */
static void add_error(Job *job, LayerErrorList *errors, Table *by_name, LayerError error)
{
    const char *key = format(job, "%s;%s", error.layer->name, error.layer->op);
    int *index = table_get(by_name, key);
    if (!index) {
        index = NEW(job, int);
        *index = errors->count;
        table_set(job, by_name, key, index);
        PUSH(job, *errors, (LayerError){.layer = error.layer});
    }
    LayerError *sum = &errors->items[*index];
    sum->weights = hypot(sum->weights, error.weights);
    sum->activations = hypot(sum->activations, error.activations);
    sum->total = hypot(sum->weights, sum->activations);
}

LayerErrorList layer_errors(const Graph *model, Site *sites, const RoundedWeights *rounded,
                            LayerErrorList embeddings)
{
    const NodeList *users = graph_users(model);
    LayerErrorList errors = {0};
    Table by_name = {0};
    for (int i = 0; i < embeddings.count; i++)
        add_error(model->job, &errors, &by_name, embeddings.items[i]);
    for (int id = 0; id < model->nodes.count; id++) {
        Site *site = &sites[id];
        if (!site->is_stored)
            continue;
        const Node *node = site->origin ? site->origin : node_behind_views(site->node);
        RoundedWeights weights = rounded[node->id];
        if (node->is_constant && users[id].count) /* a constant has no layer of its own */
            node = users[id].items[0];
        double noise = grid_noise(site->histogram, grid_owner(site)->grid);
        LayerError error = {
            .layer = layer_of(model, node),
            .weights = relative_error(weights.noise, weights.power),
            .activations = relative_error(noise, histogram_power(site->histogram)),
        };
        add_error(model->job, &errors, &by_name, error);
    }
    if (errors.count)
        qsort(errors.items, (size_t)errors.count, sizeof *errors.items, worst_first);
    return errors;
}
