/* Checks a module against what its code will rely on. Every module is checked before it is used. */
#include "backend/allocate/bands.h"
#include "backend/module/module.h"
#include "support/numbers.h"

typedef struct Verifier {
    const Module *module;
    const Entry *entry;
    const Step *step;
    int step_index;
    int64_t trips[MAX_NESTING + 2]; /* of the open loops, by depth */
    SizeValues sizes;               /* of the run that is being checked */
    const char *fault;
} Verifier;

static void require(Verifier *v, bool holds, const char *name, const char *fault)
{
    Job *job = v->module->job;
    if (!holds && !v->fault)
        v->fault = format(job, "step %d (%s): %s %s", v->step_index,
                          v->step ? step_heading(job, v->step) : "none", name, fault);
}

/* Whether `upper` starts far enough above `lower` for both to be live. */
static bool is_clear_above(const Buffer *lower, const Buffer *upper)
{
    const Buffer *fresh = lower->overlaps == upper ? lower : upper->overlaps == lower ? upper : NULL;
    int64_t distance = fresh && lower->side == SIDE_LOW ? min64(fresh->distance, lower->size) : lower->size;
    return upper->offset >= lower->offset + distance;
}

static void check_buffers(Verifier *v)
{
    Job *job = v->module->job;
    const Entry *entry = v->entry;
    int64_t states_end = 0;
    for (int i = 0; i < v->module->state.count && v->module->entries.count > 1; i++)
        states_end = max64(states_end, v->module->state.items[i]->offset + v->module->state.items[i]->size);
    BufferList *born = NEW_ARRAY(job, BufferList, entry->steps.count + 1);
    for (int i = 0; i < entry->buffers.count; i++) {
        Buffer *buffer = entry->buffers.items[i];
        if (!buffer_needs_room(entry, buffer) || !buffer->size)
            continue;
        require(v,
                buffer->offset >= 0 && buffer->offset % entry->machine->alignment == 0 &&
                    buffer->offset + buffer->size <= v->module->context_bytes,
                buffer->name, "is not an aligned part of the context");
        require(v, buffer->storage == IN_STATE || buffer->offset >= states_end, buffer->name,
                "overlaps another entry's state");
        PUSH(job, born[buffer->first_step], buffer);
    }
    BufferList live = {0};
    for (v->step_index = 0; v->step_index <= entry->steps.count; v->step_index++) {
        for (int i = live.count - 1; i >= 0; i--)
            if (live.items[i]->last_step < v->step_index)
                live.items[i] = live.items[--live.count];
        for (int i = 0; i < born[v->step_index].count; i++) {
            Buffer *buffer = born[v->step_index].items[i];
            for (int k = 0; k < live.count; k++)
                require(v, is_clear_above(buffer, live.items[k]) || is_clear_above(live.items[k], buffer),
                        buffer->name, "overlaps a live buffer");
            PUSH(job, live, buffer);
        }
    }
}

static void check_layout(Verifier *v, const Access *access)
{
    const Buffer *buffer = access->place.buffer;
    const Layout *layout = buffer->layout;
    const LayoutForm *form = &layout->form;
    int64_t matrix_bytes = form->channels * layout_channel_size(layout) * element_size(buffer->element);
    if (buffer->storage != IN_CONSTANT) {
        require(v, buffer_owner(access->place.buffer)->size >= matrix_bytes, access->name,
                "have no room for a portion");
        return;
    }
    Interval reach[2] = {{INT64_MAX, INT64_MIN}, {INT64_MAX, INT64_MIN}};
    const int64_t *tables[] = {layout->channel_offsets, layout->depth_offsets};
    int64_t counts[] = {layout->channel_offsets ? form->matrices * form->channels : 0,
                        form->phases * form->slots};
    for (int side = 0; side < 2; side++)
        for (const int64_t *offset = tables[side]; counts[side]--; offset++)
            if (*offset != NO_WEIGHT)
                reach[side] = (Interval){min64(reach[side].low, *offset), max64(reach[side].high, *offset)};
    require(v,
            !form->slots || form->transform != AS_GIVEN ||
                (reach[0].low + reach[1].low >= 0 &&
                 reach[0].high + reach[1].high < tensor_count(buffer->values)),
            access->name, "are packed from outside their tensor");
    require(v,
            buffer->size ==
                (layout->codebook ? layout_parts(v->module->job, layout).end : form->matrices * matrix_bytes),
            access->name, "have another size than their layout");
}

/* The place starts at element `start` of its buffer. */
static void check_access(Verifier *v, const Kernel *kernel, const Nest *nest, const Access *access,
                         int64_t start)
{
    Buffer *buffer = access->place.buffer;
    const Buffer *owner = buffer_owner(buffer);
    Interval extent;
    if (buffer->layout || !access_extent(nest, access, &extent))
        return;
    int64_t travel =
        access->place.loop_depth ? (v->trips[access->place.loop_depth] - 1) * access->place.trip_stride : 0;
    int64_t low = start + extent.low + min64(travel, 0);
    int64_t end = (start + extent.high + max64(travel, 0) + (kernel->parts - 1) * access->part_stride + 1) *
                  element_size(buffer->element);
    bool may_overread = !access->is_written && is_in_context(v->entry, buffer) &&
                        end - access_overread(nest, access) <= buffer->size &&
                        buffer->offset + end <= v->module->context_bytes;
    require(v, low >= 0 && (end <= buffer->size || may_overread), access->name, "is out of bounds");
    require(v,
            !access->is_written || (buffer->storage != IN_CONSTANT &&
                                    (owner->storage != IN_INPUT || is_in_context(v->entry, owner))),
            access->name, "may not be written");
    require(v,
            !is_in_context(v->entry, owner) ||
                (owner->first_step <= v->step_index && v->step_index <= owner->last_step),
            access->name, "is not live");
}

/* A copy with this run's sizes; NULL if it then does nothing. */
static const Nest *nest_in_run(const Verifier *v, const Nest *nest, Nest *copy)
{
    *copy = *nest;
    for (int axis = 0; axis < nest->rank; axis++) {
        if (nest->axes[axis].length &&
            !(copy->axes[axis].size = length_value(nest->axes[axis].length, v->sizes)))
            return NULL;
    }
    return copy;
}

/* `command` has the offsets of one band, if the step runs by bands. */
static void check_bounds(Verifier *v, const Kernel *kernel, const int64_t *command)
{
    for (int i = 0; i < kernel->nests.count; i++) {
        const Nest *nest = nest_in_run(v, kernel->nests.items[i], &(Nest){0});
        for (int k = 0; nest && k < nest->accesses.count; k++) {
            Access access = *nest->accesses.items[k];
            access.place = place_at(access.place, v->sizes);
            check_access(v, kernel, nest, &access,
                         access.place.band_operand ? command[access.place.band_operand]
                                                   : access.place.view.offset);
        }
    }
    for (int i = 0; kernel->kind == KERNEL_DOT && i < kernel->tiling.lone_kernels.count; i++)
        check_bounds(v, kernel->tiling.lone_kernels.items[i], command);
}

static void check_tiling(Verifier *v, const Kernel *kernel)
{
    const Tiling *tiling = &kernel->tiling;
    const Instruction *instruction = &tiling->instruction;
    const Nest *nest = kernel->nests.items[0];
    const Layout *layout = tiling->weights->place.buffer->layout;
    Axis channels = nest->axes[tiling->channel_axis];
    bool takes_runs = kernel->kind == KERNEL_DOT && instruction->k > 1 && !tiling->panel && !tiling->picks;
    require(v, !takes_runs || tiling->input->strides[nest->run_axis] == 1, "input", "is not a run");
    if (!layout) {
        int axis = instruction->is_along_depth ? nest->run_axis : tiling->channel_axis;
        require(v,
                instruction->is_scalar || nest->axes[axis].size == 1 || tiling->weights->strides[axis] == 1,
                "weights", "are not runs");
        return;
    }
    const LayoutForm *form = &layout->form;
    int64_t steps =
        kernel->kind == KERNEL_DOT
            ? divide_up(nest->axes[nest->run_axis].size / form->k, form->per_element) * form->per_element
            : tiling->weight_loads;
    int64_t trips = nest_product(nest, tiling->first_depth_axis - (kernel->step->total != NULL),
                                 kernel->kind == KERNEL_DOT ? nest->run_axis : tiling->listed_axis);
    require(v,
            form->n == max64(instruction->n, tiling->least_block) && form->k == instruction->k &&
                form->in_halves == instruction->in_halves && form->is_stream == instruction->streams &&
                (channels.step % form->block == 0 || channels.step >= channels.size) &&
                form->channels >= channels.size && form->slots == trips * steps * form->k,
            "weights", "are not laid out for their instruction and tile");
}

static void check_kernel(Verifier *v, const Kernel *kernel)
{
    AccessList accesses = kernel_accesses(v->module->job, kernel);
    for (int i = 0; i < accesses.count; i++)
        if (accesses.items[i]->place.buffer->layout)
            check_layout(v, accesses.items[i]);
    if (!v->step->chain)
        check_bounds(v, kernel, NULL);
    if (v->step->weights && kernel->step->weights)
        check_tiling(v, kernel->kind == KERNEL_WINOGRAD ? kernel->winograd.products : kernel);
}

static void check_chain(Verifier *v, const Chain *chain)
{
    for (const int64_t *command = chain->commands.items; command < LIST_END(chain->commands);
         command += command_length(chain, *command)) {
        if (*command < chain->kernels.count) {
            v->step_index = chain->kernels.items[*command]->step_index;
            v->step = v->entry->steps.items[v->step_index];
            check_bounds(v, chain->kernels.items[*command]->step->kernel, command);
            continue;
        }
        const Buffer *window = chain->windows.items[*command - chain->kernels.count].buffer;
        require(v,
                min64(command[1], command[2]) >= 0 &&
                    max64(command[1], command[2]) + command[3] <= window->size,
                window->name, "slides out of bounds");
    }
}

typedef struct Collision {
    Place written, read;
    bool is_found;
} Collision;

/* Places in one buffer may interleave, as the parts of a concat do, so this marks every element. */
static void find_collision(Job *scratch, void *argument)
{
    Collision *collision = argument;
    Interval extent = place_extent(collision->written);
    bool *is_written = NEW_ARRAY(scratch, bool, extent.high - extent.low + 1);
    for (int64_t i = 0, count = shape_count(collision->written.shape); i < count; i++)
        is_written[place_element_offset(collision->written, i) - extent.low] = true;
    for (int64_t i = 0, count = shape_count(collision->read.shape); i < count; i++) {
        int64_t offset = place_element_offset(collision->read, i);
        collision->is_found |=
            offset >= extent.low && offset <= extent.high && is_written[offset - extent.low];
    }
}

static bool places_collide(Job *job, Place written, Place read)
{
    if (element_size(written.buffer->element) != element_size(read.buffer->element))
        return true;
    Interval extents[] = {place_extent(written), place_extent(read)};
    Collision collision = {written, read, false};
    if (extents[0].low <= extents[1].high && extents[1].low <= extents[0].high)
        with_scratch(job, find_collision, &collision);
    return collision.is_found;
}

/* Only a shift, a scatter's own data, and a map that reads each element where it writes it may be done in
 * place. Other kernels read an element again after it has been written. */
static void check_in_place(Verifier *v, Step *step)
{
    if (step->kind == STEP_SHIFT) {
        const Buffer *owner = buffer_owner(step->output.buffer);
        Interval to = place_extent(step->output);
        Interval from = place_extent(step->inputs.items[0]);
        require(v,
                min64(to.low, from.low) >= 0 &&
                    max64(to.high, from.high) < owner->size / element_size(step->output.buffer->element),
                owner->name, "is shifted out of bounds");
        require(v, is_in_context(v->entry, owner), owner->name, "may not be shifted");
    }
    if (!step_kind_info[step->kind].has_kernel)
        return;
    for (int side = 0; side <= step->siblings.count; side++) {
        Place written = side ? step->siblings.items[side - 1].place : step->output;
        for (int i = step->kind == STEP_SCATTER ? 2 : 1; i < step_place_count(step); i++) {
            Place read = *step_place(step, i);
            if (!step_writes(step, i) && read.buffer &&
                buffer_owner(read.buffer) == buffer_owner(written.buffer))
                require(v,
                        (!step->chain && step_can_overwrite(step, read.buffer)) ||
                            !places_collide(v->module->job, place_at(written, v->sizes),
                                            place_at(read, v->sizes)),
                        read.buffer->name, "is read where it is written");
        }
    }
}

static void check_steps(Verifier *v)
{
    const Entry *entry = v->entry;
    for (int index = 0, depth = 0; index < entry->steps.count; index++) {
        const Step *step = v->step = entry->steps.items[index];
        v->step_index = index;
        if (step->kind == STEP_LOOP) {
            Loop loop = step->anchor->loop;
            v->trips[++depth] = max64(loop.length ? length_value(loop.length, v->sizes) : loop.trips, 1);
        }
        depth -= step->kind == STEP_END && step->anchor->op == OP_LOOP;
        check_in_place(v, entry->steps.items[index]);
        StepList steps = kernel_steps(entry, index);
        for (int k = 0; k < steps.count; k++)
            check_kernel(v, steps.items[k]->kernel);
        if (step->chain && index == step->chain->first_step)
            check_chain(v, step->chain);
    }
}

/* The runs with every size at its highest, and with just one there, as far as the entry takes them. */
static void check_runs(Verifier *v)
{
    enum { MOST_RUNS = 4 };
    Job *job = v->module->job;
    SizeList sizes = {0};
    graph_list_sizes(job, v->entry->graph, &sizes);
    RequirementList requirements = v->entry->interface.sizes.requirements;
    for (int highest = -1; highest < (sizes.count > 1 ? min64(sizes.count, MOST_RUNS - 1) : 0); highest++) {
        for (int i = 0; i < sizes.count; i++)
            set_size_value(job, &v->sizes, sizes.items[i],
                           highest < 0 || i == highest ? sizes.items[i]->high : sizes.items[i]->low);
        bool is_taken = true;
        for (int i = 0; i < requirements.count; i++)
            is_taken = is_taken && requirement_holds(requirements.items[i], v->sizes);
        if (is_taken)
            check_steps(v);
    }
}

const char *find_module_fault(const Module *module)
{
    Verifier v = {.module = module};
    for (int i = 0; i < module->entries.count; i++) {
        v.entry = module->entries.items[i];
        check_buffers(&v);
        check_runs(&v);
    }
    return v.fault;
}

void verify_module(const Module *module)
{
    const char *fault = find_module_fault(module);
    if (fault)
        BUG(fault);
}
