/* What a written file must say about its open sizes, and the version of the language that it needs. */
#include "ir/print_parts.h"

#include "ir/sizes.h"

SizeList declared_sizes(Job *job, GraphList entries)
{
    SizeList all = {0};
    for (int i = 0; i < entries.count; i++) {
        ModelSizes sizes = model_sizes(job, entries.items[i]);
        for (int k = 0; k < sizes.given.count + sizes.kept.count; k++) {
            const Size *size =
                k < sizes.given.count ? sizes.given.items[k] : sizes.kept.items[k - sizes.given.count].size;
            length_list_sizes(job, length_of_size(job, size), &all);
        }
    }
    for (int i = 1; i < all.count; i++) {
        const Size *size = all.items[i];
        int at = i;
        for (; at && length_of_size(job, all.items[at - 1])->number > length_of_size(job, size)->number; at--)
            all.items[at] = all.items[at - 1];
        all.items[at] = size;
    }
    return all;
}

const char *const *written_names(const Graph *model, Port port)
{
    Job *job = model->job;
    if (!port.dim_names || !shape_any_open(port.node->type.shape))
        return NULL;
    const char **names = NEW_ARRAY(job, const char *, MAX_RANK);
    ModelSizes sizes = model_sizes(job, model);
    for (int axis = 0; axis < port.node->type.shape.rank; axis++)
        for (int i = 0; i < sizes.written.count; i++)
            if (sizes.written.items[i].length == shape_open(&port.node->type.shape, axis))
                names[axis] = port.dim_names[axis];
    return names;
}

static bool has_legend(PortList ports)
{
    for (int i = 0; i < ports.count; i++)
        if (ports.items[i].legend)
            return true;
    return false;
}

static bool has_attribute_of_version_2(const Node *node)
{
    return (node->op == OP_DOT && node->dot.compression) ||
           (node->op == OP_GATHER && node->gather.compression) ||
           (node->op == OP_CALL && node->call.updated_count);
}

static bool needs_version_2(const Graph *graph)
{
    if (has_legend(graph->inputs) || has_legend(graph->outputs))
        return true;
    for (int id = 0; id < graph->nodes.count; id++) {
        const Node *node = graph->nodes.items[id];
        if (node->op == OP_DECODE || node->op == OP_TREES || node->op == OP_FIND_SIZE ||
            node->op == OP_RESHAPE || shape_any_open(node->type.shape) || has_attribute_of_version_2(node))
            return true;
        for (int side = 0; side < 2 && node->bodies[side]; side++)
            if (needs_version_2(node->bodies[side]))
                return true;
    }
    return false;
}

int language_version_for(GraphList entries)
{
    return entries.count > 1 || needs_version_2(entries.items[0]) ? 2 : 1;
}
