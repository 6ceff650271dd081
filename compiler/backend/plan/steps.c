/* Buffers and steps as they are made. */
#include "backend/code/values.h"
#include "backend/plan/updates.h"
#include "ir/interpret.h"

const StepKindInfo step_kind_info[STEP_KIND_COUNT] = {
    [STEP_MAP] = {"map", true, true, true},
    [STEP_BORDER] = {"border", true, true, true},
    [STEP_DOT] = {"dot", true, true, true},
    [STEP_BLOCK_DOT] = {"block dot", true, true, false},
    [STEP_DEPTHWISE] = {"depthwise", true, true, true},
    [STEP_WINDOW] = {"window", true, true, true},
    [STEP_REDUCE] = {"reduce", true, true, true},
    [STEP_GATHER] = {"gather", true, true, false},
    [STEP_BLOCK_ROWS] = {"block rows", true, true, false},
    [STEP_SCATTER] = {"scatter", true, true, false},
    [STEP_SORT] = {"sort", true, true, false},
    [STEP_TREES] = {"trees", true, true, false},
    [STEP_SHIFT] = {"shift", true, false, false},
    [STEP_CALL] = {"call", true, false, false},
    [STEP_SIZE] = {.name = "size"},
    [STEP_LOOP] = {.name = "loop"},
    [STEP_IF] = {.name = "if"},
    [STEP_ELSE] = {.name = "else"},
    [STEP_END] = {.name = "end"},
};

Buffer *new_buffer(Entry *entry, Storage storage, const char *name, Type type)
{
    shape_check(entry->graph->job, type.shape);
    Buffer *buffer = NEW(entry->graph->job, Buffer);
    *buffer = (Buffer){.storage = storage,
                       .name = name,
                       .element = type.element,
                       .size = type_bytes(type),
                       .first_step = -1,
                       .last_step = -1};
    PUSH(entry->graph->job, entry->buffers, buffer);
    return buffer;
}

Place new_place(Planner *planner, Type type)
{
    return dense_place(new_buffer(planner->entry, IN_ARENA, planner->layer->name, type), type.shape);
}

bool is_in_context(const Entry *entry, const Buffer *buffer)
{
    bool is_port = buffer->storage == IN_INPUT || buffer->storage == IN_OUTPUT;
    return is_port ? entry->options->overlay_io : buffer->storage != IN_CONSTANT;
}

bool buffer_needs_room(const Entry *entry, const Buffer *buffer)
{
    return !buffer->same_as && buffer->first_step >= 0 && is_in_context(entry, buffer);
}

Buffer *buffer_owner(Buffer *buffer)
{
    while (buffer->same_as)
        buffer = buffer->same_as;
    return buffer;
}

Place place_of(Planner *planner, Node *node)
{
    Place *place = &planner->nodes[node->id].place;
    if (!place->buffer && !node->is_constant)
        set_place(planner, node, new_place(planner, node->type));
    if (place->buffer)
        return *place;
    /* A broadcast constant stays small. */
    bool grows =
        node->op == OP_VIEW && shape_count(node->type.shape) > shape_count(node->inputs[0]->type.shape);
    *place = constant_place(planner->job, node_value(grows ? node->inputs[0] : node));
    place->buffer->is_literal = node->is_literal;
    if (grows) {
        place->shape = node->type.shape;
        place->view = node->view;
    }
    return *place;
}

Step *new_step(Planner *planner, StepKind kind, Node *anchor)
{
    Step *step = NEW(planner->job, Step);
    *step = (Step){.kind = kind, .layer = planner->layer, .anchor = anchor, .repeats = planner->repeats};
    return step;
}

void use_buffer(Buffer *buffer, int step_index)
{
    if (!buffer)
        return;
    if (buffer->first_step < 0 || step_index < buffer->first_step)
        buffer->first_step = step_index;
    if (step_index > buffer->last_step)
        buffer->last_step = step_index;
}

bool step_is_open(const Step *step)
{
    for (int i = 0; i < step_place_count(step); i++) {
        const Place *place = step_place((Step *)step, i);
        if (place->shift || shape_any_open(place->shape))
            return true;
    }
    return false;
}

bool step_is_plain_3x3(const Step *step)
{
    const Node *dot = step->anchor;
    bool plain = step->kind == STEP_DOT && dot->inputs[0]->type.element == F32 &&
                 dot->inputs[1]->type.element == F32 && dot->dot.geometry.rank == 2 && dot->dot.groups == 1;
    for (int i = 0; plain && i < 2; i++) {
        Slide slide = dot->dot.geometry.axes[i];
        plain = slide.size == 3 && slide.stride == 1 && slide.dilation == 1;
    }
    return plain;
}

const char *step_heading(Job *job, const Step *step)
{
    Text text = {.job = job};
    if (*step->layer->name || *step->layer->op)
        text_print(&text, "%s: %s, ", comment_text(job, step->layer->name),
                   comment_text(job, step->layer->op));
    const Node *anchor = step->anchor;
    bool multiplies = anchor && (anchor->op == OP_DOT || anchor->op == OP_BLOCK_DOT);
    for (int k = 0; anchor && k < anchor->input_count && k < 1 + multiplies; k++)
        text_print(&text, "%s %s ", comment_text(job, type_text(job, anchor->inputs[k]->type)),
                   !k && multiplies ? "x" : "->");
    Type result = {.element = step->output.buffer->element, .shape = step->output.shape};
    return format(job, "%s%s", text_string(&text), comment_text(job, type_text(job, result)));
}

int step_place_count(const Step *step)
{
    return 1 + step->inputs.count + step->prologue.leaves.count + step->epilogue.leaves.count +
           step->siblings.count;
}

bool step_writes(const Step *step, int index)
{
    return !index || index >= step_place_count(step) - step->siblings.count;
}

Place *step_place(Step *step, int index)
{
    int leaf = index - 1 - step->inputs.count;
    int sibling = leaf - step->prologue.leaves.count - step->epilogue.leaves.count;
    if (sibling >= 0)
        return &step->siblings.items[sibling].place;
    if (leaf < 0)
        return index ? &step->inputs.items[index - 1] : &step->output;
    return leaf < step->prologue.leaves.count
               ? &step->prologue.leaves.items[leaf].place
               : &step->epilogue.leaves.items[leaf - step->prologue.leaves.count].place;
}

Buffer *step_buffer(const Step *step, int index)
{
    return step_place((Step *)step, index)->buffer;
}

void add_step(Planner *planner, Step *step)
{
    if (step_kind_info[step->kind].has_kernel && !shape_count(step->output.shape))
        return;
    int index = planner->entry->steps.count;
    for (int i = 0; i < step_place_count(step); i++)
        use_buffer(step_buffer(step, i), index);
    PUSH(planner->job, planner->entry->steps, step);
}

Step *copy_place(Planner *planner, Place from, Place to)
{
    if (places_equal(from, to))
        return NULL;
    Node *value = NEW(planner->job, Node);
    *value = (Node){.op = OP_INPUT, .type = {.element = from.buffer->element, .shape = from.shape}};
    Step *step = new_step(planner, STEP_MAP, NULL);
    step->epilogue.result = value;
    PUSH(planner->job, step->epilogue.leaves, (Leaf){.node = value, .place = from});
    step->output = to;
    add_step(planner, step);
    return step;
}

void shift_elements(Planner *planner, Buffer *buffer, Interval extent, int64_t shift)
{
    if (!shift || extent.high < extent.low)
        return;
    Step *step = new_step(planner, STEP_SHIFT, NULL);
    Place place = dense_place(buffer, SHAPE(extent.high - extent.low + 1));
    place.view.offset = extent.low;
    step->output = place;
    place.view.offset += shift;
    PUSH(planner->job, step->inputs, place);
    add_step(planner, step);
}

Place dense_copy(Planner *planner, Place from)
{
    Place to = new_place(planner, (Type){.element = from.buffer->element, .shape = from.shape});
    copy_place(planner, from, to);
    return to;
}

int end_of_block(const Entry *entry, int head)
{
    int index = head + 1;
    for (int depth = 1; depth; index++) {
        StepKind kind = entry->steps.items[index]->kind;
        depth += (kind == STEP_LOOP || kind == STEP_IF) - (kind == STEP_END);
    }
    return index;
}
