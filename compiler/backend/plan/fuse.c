#include "backend/plan/fuse.h"

#include "passes/constants.h"
#include "support/numbers.h"

#include <limits.h>
#include <stdlib.h>

/* A guess: longer formulas would cost more registers, and more of the C compiler's time, than they save. */
enum { MAX_FUSED_MAPS = 64, MAX_MAPS_OF_SIBLINGS = 256 };

/* Where a formula is cut, all its live values become tensors. To save those, maps alone may go on this long.
 */
enum { MOST_FRUGAL_MAPS = 1024 };

/* A sum of more would have to carry, as long sums do. */
enum { MOST_BLOCKS = 2048 };

typedef struct Fusion {
    const Graph *graph;
    const Machine *machine;
    int most_maps; /* in a formula with no anchor */
    const NodeList *users;
    Group **groups;
    bool *feeds_anchor;   /* it is among its group's prologue */
    bool *is_cut;         /* it must reach memory */
    bool *follows_anchor; /* only maps lie between them, so it may be that anchor's epilogue */
} Fusion;

static bool is_anchor(const Node *node)
{
    return node->op == OP_DOT || node->op == OP_BLOCK_DOT || node->op == OP_WINDOW || node->op == OP_REDUCE;
}

/* The one group that uses the node, and on which side of its anchor; else NULL. */
static Group *sole_consumer(const Fusion *fusion, const Node *node, bool *in_prologue)
{
    NodeList users = fusion->users[node->id];
    if (fusion->is_cut[node->id] || users.count != node->use_count)
        return NULL;
    Group *group = NULL;
    for (int i = 0; i < users.count; i++) {
        const Node *user = users.items[i];
        bool user_in_prologue = user->op == OP_REDUCE || fusion->feeds_anchor[user->id];
        if ((user->op != OP_MAP && user->op != OP_REDUCE) ||
            (node_is_map(user, FN_LOOKUP) && user->inputs[1] == node) ||
            (i && (fusion->groups[user->id] != group || user_in_prologue != *in_prologue)))
            return NULL;
        group = fusion->groups[user->id];
        *in_prologue = user_in_prologue;
    }
    return group;
}

static int64_t most_maps_of(const Fusion *fusion, const Group *group)
{
    if (group->anchor)
        return MAX_FUSED_MAPS;
    return max64(fusion->most_maps, group->siblings.count ? MAX_MAPS_OF_SIBLINGS : 0);
}

static bool map_can_join(const Fusion *fusion, const Node *map, const Group *group, bool in_prologue)
{
    const Node *end = in_prologue ? group->anchor->inputs[0] : group->result;
    int64_t count = shape_count(end->type.shape);
    bool group_is_wide = in_prologue ? !node_fits_lanes(group->anchor) : group->is_wide;
    bool width_matters = fusion->machine->lanes > 1 && (in_prologue || count >= fusion->machine->lanes);
    return shape_count(map->type.shape) == count &&
           (!width_matters || node_fits_lanes(map) != group_is_wide) &&
           (in_prologue ? group->prologue : group->epilogue).count < most_maps_of(fusion, group) &&
           (in_prologue || !group->anchor || !group->is_wide == node_fits_lanes(map));
}

static bool anchor_can_join(const Fusion *fusion, const Node *anchor, const Group *group)
{
    return !group->anchor && !group->siblings.count && group->epilogue.count <= MAX_FUSED_MAPS &&
           shape_equal(anchor->type.shape, group->result->type.shape) &&
           (!group->is_wide || fusion->machine->lanes == 1 || !node_fits_lanes(anchor)) &&
           !(anchor->op == OP_REDUCE && anchor->reduce.running);
}

/* Whether the dot is a batch of integer products, which the group scales and adds up. */
static bool gives_blocks(const Node *dot, const Group *group)
{
    const Node *total = group->anchor;
    Shape shape = dot->type.shape;
    if (group->blocks || group->is_wide || dot->op != OP_DOT || dot->type.element != I32 ||
        dot->dot.batch_rank != 1 || dot->dot.geometry.rank || dot->dot.groups > 1 || !node_macs(dot))
        return false;
    return total->reduce.reduction == REDUCE_SUM && !total->reduce.running && total->reduce.axes == 1 &&
           total->type.element == F32 && total->inputs[0]->type.element == F32 && node_fits_lanes(dot) &&
           shape_equal(shape, total->inputs[0]->type.shape) && shape.dims[0] <= MOST_BLOCKS &&
           dot->inputs[1]->is_constant && dot->inputs[1]->type.shape.dims[0] == shape.dims[0];
}

/* An anchor that finds its consumer taken keeps its own maps, as far as the last of the narrowest. */
static void cut_after(const Fusion *fusion, Node *anchor, const Group *group)
{
    Node *own[MAX_FUSED_MAPS + 1] = {anchor};
    int count = 1;
    int open_uses = anchor->use_count;
    const Node *best = anchor;
    for (int i = group->epilogue.count - 1; i > 0; i--) {
        Node *map = group->epilogue.items[i];
        int own_operands = 0;
        int constants = 0;
        for (int k = 0; k < map->input_count; k++) {
            constants += map->inputs[k]->is_constant;
            for (int j = 0; j < count; j++)
                own_operands += map->inputs[k] == own[j];
        }
        if (map->is_constant || own_operands + constants < map->input_count)
            continue;
        if (open_uses == own_operands && element_size(map->type.element) <= element_size(best->type.element))
            best = map;
        open_uses += map->use_count - own_operands;
        own[count++] = map;
    }
    fusion->is_cut[best->id] = true;
}

/* A pattern is computed in its reader's formula. It is stored after all if it cannot be. */
static void join_constant(const Fusion *fusion, Node *map)
{
    bool in_prologue = false;
    Group *group = sole_consumer(fusion, map, &in_prologue);
    NodeList *maps = !group ? NULL : in_prologue ? &group->prologue : &group->epilogue;
    bool joins = maps && maps->count < MAX_FUSED_MAPS;
    fusion->groups[map->id] = joins ? group : NULL;
    fusion->feeds_anchor[map->id] = in_prologue;
    if (joins)
        PUSH(fusion->graph->job, *maps, map);
}

bool is_sibling(const Group *group, const Node *node)
{
    for (int i = 0; group && i < group->siblings.count; i++)
        if (group->siblings.items[i] == node)
            return true;
    return false;
}

/* The id of the first node that reads one of the group's results. */
static int first_reader(const Fusion *fusion, const Group *group)
{
    int first = INT_MAX;
    for (int i = 0; i <= group->siblings.count; i++) {
        NodeList users = fusion->users[(i ? group->siblings.items[i - 1] : group->result)->id];
        first = users.count ? (int)min64(first, users.items[0]->id) : first;
    }
    return first;
}

typedef LIST(Group *) GroupList;

/* The groups that read the node, if they can be one step; else none. No result may be needed before
 * the last is ready. */
static GroupList groups_to_merge(const Fusion *fusion, const Node *node)
{
    NodeList users = fusion->users[node->id];
    GroupList groups = {0};
    int maps = 1;
    int last_result = 0;
    int first_read = INT_MAX;
    if (users.count != node->use_count || users.count > MAX_MAPS_OF_SIBLINGS || fusion->is_cut[node->id])
        return groups;
    for (int i = 0; i < users.count; i++) {
        const Node *user = users.items[i];
        Group *group = fusion->groups[user->id];
        if (user->op != OP_MAP || group->anchor || fusion->follows_anchor[group->result->id] ||
            (node_is_map(user, FN_LOOKUP) && user->inputs[1] == node) ||
            !shape_equal(group->result->type.shape, node->type.shape) ||
            !map_can_join(fusion, node, group, false))
            return (GroupList){0};
        bool is_new = true;
        for (int k = 0; k < groups.count; k++)
            is_new = is_new && groups.items[k] != group;
        if (!is_new)
            continue;
        PUSH(fusion->graph->job, groups, group);
        maps += group->epilogue.count;
        last_result = (int)max64(last_result, group->result->id);
        first_read = (int)min64(first_read, first_reader(fusion, group));
    }
    return maps <= MAX_MAPS_OF_SIBLINGS && last_result < first_read ? groups : (GroupList){0};
}

static int later_first(const void *first, const void *second)
{
    return (*(Node *const *)second)->id - (*(Node *const *)first)->id;
}

/* One group in place of all that read the node; or NULL. A map then need not reach memory. */
static Group *merge_consumers(const Fusion *fusion, const Node *node)
{
    Job *job = fusion->graph->job;
    GroupList groups = groups_to_merge(fusion, node);
    if (groups.count < 2)
        return NULL;
    Group *merged = NEW(job, Group);
    NodeList results = {0};
    for (int i = 0; i < groups.count; i++) {
        const Group *group = groups.items[i];
        merged->is_wide = merged->is_wide || group->is_wide;
        for (int k = 0; k <= group->siblings.count; k++)
            PUSH(job, results, k ? group->siblings.items[k - 1] : group->result);
        for (int k = 0; k < group->epilogue.count; k++) {
            PUSH(job, merged->epilogue, group->epilogue.items[k]);
            fusion->groups[group->epilogue.items[k]->id] = merged;
        }
    }
    qsort((void *)merged->epilogue.items, (size_t)merged->epilogue.count, sizeof(Node *), later_first);
    qsort((void *)results.items, (size_t)results.count, sizeof(Node *), later_first);
    merged->result = results.items[0];
    for (int i = results.count - 1; i > 0; i--)
        PUSH(job, merged->siblings, results.items[i]);
    return merged;
}

/* As the real parts of complex numbers are. Such a view is slow to load, so that is best done once. */
static bool is_interleaved(const Node *node)
{
    int last = node->type.shape.rank - 1;
    return node->op == OP_VIEW && !node->is_constant && last >= 0 && node->view.strides[last] == 2;
}

static void assign_groups(const Fusion *fusion)
{
    Job *job = fusion->graph->job;
    for (int id = fusion->graph->nodes.count - 1; id >= 0; id--) {
        Node *node = fusion->graph->nodes.items[id];
        if (node_is_computed_constant(node))
            join_constant(fusion, node);
        if (is_interleaved(node))
            merge_consumers(fusion, node);
        if (node->is_constant || (node->op != OP_MAP && !is_anchor(node)))
            continue;
        bool in_prologue = false;
        Group *group = sole_consumer(fusion, node, &in_prologue);
        if (!group && node->op == OP_MAP) {
            group = merge_consumers(fusion, node);
            in_prologue = false;
        }
        if (group && in_prologue && gives_blocks(node, group)) {
            group->blocks = node;
            fusion->groups[id] = group;
            continue;
        }
        if (group && is_anchor(node) && !in_prologue && group->anchor)
            cut_after(fusion, node, group);
        if (!group || !(is_anchor(node) ? !in_prologue && anchor_can_join(fusion, node, group)
                                        : map_can_join(fusion, node, group, in_prologue))) {
            group = NEW(job, Group);
            group->result = node;
            in_prologue = false;
        }
        fusion->groups[id] = group;
        fusion->feeds_anchor[id] = in_prologue;
        if (is_anchor(node)) {
            group->anchor = node;
        } else if (in_prologue) {
            PUSH(job, group->prologue, node);
        } else {
            PUSH(job, group->epilogue, node);
            group->is_wide = group->is_wide || !node_fits_lanes(node);
        }
    }
}

Group **fuse_graph(Graph *graph, const EmitOptions *options)
{
    Job *job = graph->job;
    int count = graph->nodes.count;
    Fusion fusion = {graph,
                     &options->target->machine,
                     options->favor == FAVOR_RAM ? MOST_FRUGAL_MAPS : MAX_FUSED_MAPS,
                     graph_users(graph),
                     NEW_ARRAY(job, Group *, count),
                     NEW_ARRAY(job, bool, count),
                     NEW_ARRAY(job, bool, count),
                     NEW_ARRAY(job, bool, count)};
    for (int id = 0; id < count; id++) {
        const Node *node = graph->nodes.items[id];
        fusion.follows_anchor[id] = is_anchor(node) && !node->is_constant;
        for (int k = 0; k < node->input_count && node->op == OP_MAP; k++)
            fusion.follows_anchor[id] |= fusion.follows_anchor[node->inputs[k]->id];
    }
    assign_groups(&fusion); /* finds the cuts */
    assign_groups(&fusion);
    return fusion.groups;
}
