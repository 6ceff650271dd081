#include "backend/print/loops.h"

#include "support/numbers.h"

#include <inttypes.h>
#include <stdlib.h>

const Shift no_shift;

const char *pointer_type(Job *job, const Access *access)
{
    return format(job, "%s%s *", access->is_written ? "" : "const ", stored_type(access_element(access)));
}

static Code *tensor_parameter(Loops *loops, const Access *access)
{
    Parameters *parameters = loops->parameters;
    Code *parameter = table_get(&parameters->by_name, access->name);
    if (parameter)
        return parameter;
    parameter = new_parameter(loops->body, pointer_type(loops->job, access), access->name,
                              place_address(parameters->printer, access->place));
    table_set(loops->job, &parameters->by_name, access->name, parameter);
    if (access->part_stride)
        add_assignment(loops->body, parameter,
                       CODE(loops->job, "$0 += $1 * $2;", parameter, parameters->part, access->part_stride));
    return parameter;
}

Loops *start_loops(Parameters *parameters, const Kernel *kernel, const Nest *nest, CFunction *body)
{
    Job *job = body->job;
    Loops *loops = NEW(job, Loops);
    *loops = (Loops){job,
                     parameters,
                     parameters->printer->machine,
                     kernel,
                     nest,
                     body,
                     NEW_ARRAY(job, Cursor, nest->accesses.count),
                     .lane_axis = nest->lane_axis,
                     .crossed_axis = NO_AXIS};
    for (int i = 0; i < nest->accesses.count; i++) {
        loops->cursors[i] = (Cursor){*nest->accesses.items[i], 1, NEW(job, Pointer), 1, NULL};
        loops->cursors[i].access.offset += nest->accesses.items[i]->from_parameter;
        loops->cursors[i].pointers->variable = tensor_parameter(loops, nest->accesses.items[i]);
    }
    return loops;
}

bool takes_sizes(const Loops *loops)
{
    return loops->parameters->printer->options->favor == FAVOR_FLASH;
}

Code *loops_size(const Loops *loops, const char *stem, int64_t value)
{
    Code *number = code_number(loops->job, value);
    if (!takes_sizes(loops))
        return number;
    const char *key = format(loops->job, "%s %" PRId64, stem, value);
    if (!table_get(&loops->parameters->by_name, key))
        table_set(loops->job, &loops->parameters->by_name, key,
                  new_parameter(loops->body, "tn_index", stem, number));
    return table_get(&loops->parameters->by_name, key);
}

int64_t cursor_distance(const Loops *loops, const Cursor *cursor, int axis, int64_t positions)
{
    return (axis == loops->nest->run_axis ? positions / cursor->run_unit : positions) *
           cursor->access.strides[axis];
}

void move_pointer(const Loops *loops, Pointer *pointer, int64_t position)
{
    int64_t step = position - pointer->position;
    if (pointer->last_step && (!takes_sizes(loops) || (step >= 0 && step <= pointer->last_size))) {
        pointer->last_step->number = step;
        for (int axis = 0; axis < MAX_AXES; axis++) /* that load came before these loops */
            pointer->entries[axis] = pointer->unsettled >> axis & 1 ? position : pointer->entries[axis];
    } else if (step) {
        LINE(loops->body, "$0 += $1;", pointer->variable,
             llabs(step) > 8 ? loops_size(loops, "step", step) : code_number(loops->job, step));
    }
    pointer->position = position;
    pointer->unsettled = 0;
    pointer->last_step = NULL;
}

/* Notes where each stream enters the loop. If no other tensor needs an index, returns one that can count the
 * trips. */
static const Cursor *enter_streams(const Loops *loops, int axis)
{
    const Cursor *counter = NULL;
    bool needs_index = false;
    for (const Cursor *cursor = loops->cursors; cursor < loops->cursors + loops->nest->accesses.count;
         cursor++) {
        for (Pointer *pointer = cursor->pointers; pointer < cursor->pointers + cursor->pointer_count;
             pointer++) {
            pointer->entries[axis] = pointer->position;
            pointer->unsettled |= 1U << axis;
        }
        if (cursor->access.strides[axis] && cursor->pointers->streams)
            counter = counter ? counter : cursor;
        else if (cursor->access.strides[axis])
            needs_index = true;
    }
    return needs_index ? NULL : counter;
}

static void open_counted_loop(Loops *loops, int axis, int64_t length, bool is_unrolled)
{
    Job *job = loops->job;
    OpenAxis *open = &loops->axes[axis];
    const char *name = loops->nest->axes[axis].name;
    bool counts_trips = axis == loops->nest->run_axis;
    int64_t step = counts_trips ? 1 : open->step;
    Code *bounds[] = {code_number(job, 0),
                      loops_size(loops, format(job, "%s_count", name), counts_trips ? open->trips : length)};
    for (int side = 0; side < 2 && axis == loops->nest->split_axis; side++) {
        Code *part =
            code_add(job, code_add(job, code_number(job, 0), loops->parameters->part, 1), NULL, side);
        bounds[side] =
            code_add(job, code_number(job, 0),
                     CODE(job, "tn_share($0, $1, $2)", open->trips, part, loops->kernel->parts), step);
    }
    if (open->is_piece)
        narrow_to_piece(loops, axis, open->step / step, bounds);
    if (is_unrolled)
        LINE(loops->body, "TN_LOOP");
    bool overlaps = length % open->step;
    open->index = new_variable(loops->body, "tn_index", overlaps ? "next" : name);
    OPEN(loops->body,
         step == 1 ? "for (tn_index $0 = $1; $0 < $2; $0++)" : "for (tn_index $0 = $1; $0 < $2; $0 += $3)",
         open->index, bounds[0], bounds[1], step);
    if (overlaps)
        open->index = let(loops->body, "tn_index", name,
                          CODE(job, "$0 < $1 ? $0 : $1", open->index,
                               loops_size(loops, format(job, "last_%s", name), length - step)));
}

/* Streams follow the loop by themselves, so they are moved to where its piece starts. */
static void start_piece(Loops *loops, int axis)
{
    int64_t step = loops->axes[axis].step;
    enter_piece(loops, axis);
    for (const Cursor *cursor = loops->cursors; cursor < loops->cursors + loops->nest->accesses.count;
         cursor++) {
        int64_t distance = cursor_distance(loops, cursor, axis, step);
        for (int i = 0; i < cursor->pointer_count && cursor->pointers[i].streams && distance; i++)
            LINE(loops->body, "$0 += $1 / $2 * $3;", cursor->pointers[i].variable, piece_start(loops, axis),
                 step, loops_size(loops, "step", distance));
    }
}

static void open_range(Loops *loops, int axis, int64_t first, int64_t end, int64_t step)
{
    OpenAxis *open = &loops->axes[axis];
    *open =
        (OpenAxis){.origin = first, .step = step, .trips = divide_up(end - first, step), .part = open->part};
    const Cut *cut = loops_cut(loops, axis);
    bool is_rest = open->part == 2;
    open->is_piece = cut && !is_rest;
    open->is_guarded = cut && is_rest && !cut->is_inside;
    if (open->is_guarded) {
        OPEN(loops->body, "if ($0)", is_last_piece(loops, axis));
        loops->block++;
    }
    /* A tile keeps a loop of one trip, if deeper layers can then share its function. */
    bool may_be_shared = loops->is_in_tile_function && takes_sizes(loops) && axis == loops->nest->run_axis;
    if (open->trips == 1 && axis != loops->nest->split_axis && !may_be_shared && !open->is_piece)
        return;
    if (open->is_piece)
        start_piece(loops, axis);
    loops->block++;
    const Cursor *counter = enter_streams(loops, axis);
    counter = open->is_piece ? NULL : counter;
    if (counter) {
        Code *pointer = counter->pointers->variable;
        Code *length = loops_size(loops, "length", cursor_distance(loops, counter, axis, end - first));
        open->goes_on = CODE(
            loops->job, "$0 != $1", pointer,
            let(loops->body, pointer->variable->type, "end", CODE(loops->job, "$0 + $1", pointer, length)));
    }
    /* These loops are already unrolled as far as the registers allow. */
    if (counter) {
        LINE(loops->body, "TN_LOOP");
        OPEN(loops->body, "do");
    } else {
        open_counted_loop(loops, axis, end - first,
                          (loops->kernel->kind == KERNEL_DOT && axis > loops->lane_axis) ||
                              loops->is_in_tile_function);
    }
}

static void close_axis(Loops *loops, int axis)
{
    OpenAxis *open = &loops->axes[axis];
    for (const Cursor *cursor = loops->cursors;
         (open->index || open->goes_on) && cursor < loops->cursors + loops->nest->accesses.count; cursor++) {
        for (Pointer *pointer = cursor->pointers;
             pointer < cursor->pointers + cursor->pointer_count && pointer->streams; pointer++) {
            pointer->last_step = pointer->unsettled >> axis & 1 ? NULL : pointer->last_step;
            move_pointer(loops, pointer,
                         pointer->entries[axis] + cursor_distance(loops, cursor, axis, open->step));
            pointer->position =
                pointer->entries[axis] + cursor_distance(loops, cursor, axis, open->step * open->trips);
        }
    }
    if (open->index || open->goes_on) {
        loops->block++;
        loops->body->depth--;
        add_statement(loops->body, open->goes_on ? CODE(loops->job, "} while ($0);", open->goes_on)
                                                 : code_text(loops->job, "}"));
    }
    OpenAxis closed = *open;
    *open = (OpenAxis){.part = open->part};
    if (closed.is_piece)
        leave_piece(loops, axis);
    if (closed.is_guarded) {
        close_block(loops->body);
        loops->block++;
    }
    loops->crossed_axis = axis == loops->crossed_axis ? NO_AXIS : loops->crossed_axis;
}

void loops_open_axes(Loops *loops, int first, int end)
{
    for (int axis = first; axis < end; axis++) {
        Axis own = loops->nest->axes[axis];
        if (own.length) {
            ASSERT(length_divisor(own.length) % own.step == 0);
            start_ladder(loops, axis);
            open_rung(loops, axis, own.step, true);
        } else {
            open_range(loops, axis, 0, own.size, own.step);
        }
    }
}

void loops_close_axes(Loops *loops, int first, int end)
{
    for (int axis = end - 1; axis >= first; axis--) {
        if (loops->ladders[axis].index) {
            close_rung(loops, axis);
            end_ladder(loops, axis);
        } else {
            close_axis(loops, axis);
        }
    }
}

Code *loops_position(const Loops *loops, int axis)
{
    return loops->axes[axis].index ? loops->axes[axis].index : code_number(loops->job, 0);
}

void loops_open_across_rows(Loops *loops, int axis)
{
    Job *job = loops->job;
    Axis columns = loops->nest->axes[axis];
    open_range(loops, axis, 0, loops->nest->axes[axis - 1].size * columns.size, columns.step);
    loops->crossed_axis = axis;
    Code *first = loops_position(loops, axis);
    for (int pixel = 0; pixel < columns.step; pixel++)
        loops->rows[pixel] = let(loops->body, "tn_index", "row",
                                 CODE(job, pixel ? "(size_t)($0 + $1) / $2" : "(size_t)$0 / $2", first, pixel,
                                      loops_size(loops, "width", columns.size)));
}

int64_t loops_next_part(Loops *loops, int axis)
{
    Axis own = loops->nest->axes[axis];
    if (own.length)
        return climb_ladder(loops, axis);
    int64_t ends[] = {0, own.size - own.size % own.step, own.size};
    close_axis(loops, axis);
    for (int *part = &loops->axes[axis].part; (*part)++ < 2;) {
        int64_t step = min64(ends[*part] - ends[*part - 1], own.step);
        if (step) {
            open_range(loops, axis, ends[*part - 1], ends[*part], step);
            return step;
        }
    }
    return loops->axes[axis].part = 0;
}

int64_t loops_next_tile(Loops *loops, int axis)
{
    if (loops->nest->axes[axis].length)
        return climb_ladder(loops, axis);
    if (loops->axes[axis].step)
        loops_close_axes(loops, axis, axis + 1);
    else
        loops_open_axes(loops, axis, axis + 1);
    return loops->axes[axis].step;
}

/* Unrolled trips, then single steps, and then what is left of a step. */
static void walk_ladder(Loops *loops, int axis, int end, Shift at, Visit *visit, void *argument)
{
    Axis own = loops->nest->axes[axis];
    start_ladder(loops, axis);
    for (int64_t trip = own.unroll * own.step; trip;
         trip = trip > own.step ? own.step : next_rung(loops, axis, trip)) {
        if (trip > own.length->high)
            continue;
        open_rung(loops, axis, trip, trip >= own.step);
        for (at.along[axis] = 0; at.along[axis] < trip; at.along[axis] += own.step)
            loops_walk(loops, axis + 1, end, at, visit, argument);
        close_rung(loops, axis);
    }
    end_ladder(loops, axis);
}

void loops_walk(Loops *loops, int first, int end, Shift at, Visit *visit, void *argument)
{
    if (first == end) {
        visit(argument, at);
        return;
    }
    Axis axis = loops->nest->axes[first];
    if (axis.length) {
        walk_ladder(loops, first, end, at, visit, argument);
        return;
    }
    int64_t trip = axis.unroll * axis.step;
    int64_t looped = trip ? axis.size / trip * trip : 0;
    int64_t start = loops->nest->remainder_first && first == loops->nest->run_axis ? axis.size - looped : 0;
    for (int64_t position = 0; position < axis.size; position += axis.step) {
        bool is_looped = looped && position == start;
        if (is_looped)
            open_range(loops, first, start, start + looped, trip);
        for (int64_t offset = 0; offset < (is_looped ? trip : 1); offset += axis.step) {
            at.along[first] = is_looped ? offset : position;
            loops_walk(loops, first + 1, end, at, visit, argument);
        }
        if (is_looped) {
            close_axis(loops, first);
            position += looped - axis.step;
        }
    }
}

int64_t loops_step_length(const Loops *loops, int axis, const Shift *at)
{
    Axis own = loops->nest->axes[axis];
    return min64(own.step, (own.length ? loops->ladders[axis].step : own.size) - at->along[axis]);
}
