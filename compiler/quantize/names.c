#include "quantize/names.h"

#include "ir/numbering.h"
#include "support/text.h"

#include <string.h>

enum { MOST_LAYERS_NAMED = 12 };

static size_t short_name_length(const Layer *layer)
{
    return strcspn(layer->name, ";");
}

const char *short_name(Job *job, const Layer *layer)
{
    return copy_string(job, layer->name, short_name_length(layer));
}

bool layer_is_named(const Layer *layer, const char *name)
{
    size_t length = short_name_length(layer);
    return !strcmp(name, layer->name) || (strlen(name) == length && !strncmp(name, layer->name, length));
}

bool is_kept_float(const Node *node, const QuantizeOptions *options)
{
    for (int i = 0; i < options->float_layers.count; i++)
        if (layer_is_named(node->layer, options->float_layers.items[i]))
            return true;
    return false;
}

const char *name_layers(Graph *model, NodeTest *matches, const QuantizeOptions *options)
{
    Job *job = model->job;
    NodeList nodes = number_nodes(job, model)->nodes;
    Text text = {.job = job};
    Table seen = {0};
    for (int number = 0; number < nodes.count; number++) {
        Node *node = nodes.items[number];
        if (!matches(node, options) || table_get(&seen, node->layer->name))
            continue;
        if (seen.count < MOST_LAYERS_NAMED)
            text_print(&text, "%s'%s' (%s)", seen.count ? ", " : "", short_name(job, node->layer),
                       node->layer->op);
        table_set(job, &seen, node->layer->name, node);
    }
    if (seen.count > MOST_LAYERS_NAMED)
        text_print(&text, " and %zu more", seen.count - MOST_LAYERS_NAMED);
    return text_string(&text);
}
