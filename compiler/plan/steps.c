/* Buffers and steps as they are made. */
#include "ir/interpret.h"
#include "plan/planner.h"
#include "support/numbers.h"

Buffer *new_buffer(Plan *plan, Storage storage, const char *name, Type type)
{
    Buffer *buffer = NEW(plan->graph->job, Buffer);
    *buffer = (Buffer){.storage = storage,
                       .name = name,
                       .element = type.element,
                       .size = type_bytes(type),
                       .first_step = -1,
                       .last_step = -1};
    PUSH(plan->graph->job, plan->buffers, buffer);
    return buffer;
}

Place new_place(Planner *planner, Type type)
{
    return dense_place(new_buffer(planner->plan, IN_ARENA, planner->layer->name, type), type.shape);
}

Place plan_scratch(Plan *plan, int step_index, Element element, int64_t count)
{
    Step *step = plan->steps.items[step_index];
    Type type = {.element = element, .shape = SHAPE(count)};
    int at = step->scratch_taken;
    while (at < step->scratch.count && step->scratch.items[at]->element != element)
        at++;
    if (at == step->scratch.count)
        PUSH(plan->graph->job, step->scratch, new_buffer(plan, IN_ARENA, "scratch", type));
    step->scratch_taken = at + 1;
    Buffer *buffer = step->scratch.items[at];
    buffer->size = max64(buffer->size, type_bytes(type));
    use_buffer(buffer, step_index);
    return dense_place(buffer, type.shape);
}

int64_t scratch_bytes(const Step *step)
{
    int64_t bytes = 0;
    for (int i = 0; i < step->scratch.count; i++)
        bytes += step->scratch.items[i]->size;
    return bytes;
}

Place place_of(Planner *planner, Node *node)
{
    Place *place = &planner->places[node->id];
    if (place->buffer)
        return *place;
    if (!node->is_constant)
        return *place = new_place(planner, node->type);
    /* A broadcast constant stays small. */
    bool grows =
        node->op == OP_VIEW && shape_count(node->type.shape) > shape_count(node->inputs[0]->type.shape);
    *place = constant_place(planner->job, node_value(grows ? node->inputs[0] : node));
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

int step_place_count(const Step *step)
{
    return 1 + step->inputs.count + step->before.leaves.count + step->after.leaves.count;
}

Place *step_place(Step *step, int index)
{
    int leaf = index - 1 - step->inputs.count;
    if (leaf < 0)
        return index ? &step->inputs.items[index - 1] : &step->output;
    return leaf < step->before.leaves.count
               ? &step->before.leaves.items[leaf].place
               : &step->after.leaves.items[leaf - step->before.leaves.count].place;
}

Buffer *step_buffer(const Step *step, int index)
{
    return step_place((Step *)step, index)->buffer;
}

void add_step(Planner *planner, Step *step)
{
    if (step->kind < STEP_CALL && !shape_count(step->output.shape))
        return;
    int index = planner->plan->steps.count;
    for (int i = 0; i < step_place_count(step); i++)
        use_buffer(step_buffer(step, i), index);
    PUSH(planner->job, planner->plan->steps, step);
}

void copy_place(Planner *planner, Place from, Place to)
{
    if (places_equal(from, to))
        return;
    Node *value = NEW(planner->job, Node);
    *value = (Node){.op = OP_INPUT, .type = {.element = from.buffer->element, .shape = from.shape}};
    Step *step = new_step(planner, STEP_MAP, NULL);
    step->after.result = value;
    PUSH(planner->job, step->after.leaves, (Leaf){.node = value, .place = from});
    step->output = to;
    add_step(planner, step);
}

Place dense_copy(Planner *planner, Place from)
{
    Place to = new_place(planner, (Type){.element = from.buffer->element, .shape = from.shape});
    copy_place(planner, from, to);
    return to;
}
