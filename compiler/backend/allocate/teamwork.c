#include "backend/allocate/teamwork.h"

#include "backend/allocate/bands.h"
#include "ir/sizes.h"
#include "support/numbers.h"

#include <math.h>

enum {
    STAGE_CYCLES = 1000,      /* to hand out the parts and hear back: a few trips of a cache line */
    BYTES_PER_CYCLE = 8,      /* of weights from memory, however few rows use them */
    MOST_STEPS_IN_STAGE = 16, /* it only keeps planning linear */
};

/* A shared kernel's parts are uneven, and read what other cores wrote. A guess. */
static const double split_penalty = 1.3;

static bool is_plain_kernel(const Step *step)
{
    return step_kind_info[step->kind].has_kernel && !step->chain;
}

static bool is_split(const Step *step)
{
    return is_plain_kernel(step) && step->kernel->parts > 1;
}

static double weight_cycles(const Step *step)
{
    const Buffer *weights =
        step->weights || step->kind == STEP_BLOCK_DOT ? step->inputs.items[1].buffer : NULL;
    return weights && weights->storage == IN_CONSTANT ? (double)weights->size / BYTES_PER_CYCLE : 0;
}

/* The steps from `first` up to `end` cost `cycles` at the largest sizes, and are taken to shrink as the
 * costliest of them does. `trips` may be NULL. */
static Worth find_worth(const Entry *entry, int first, int end, double cycles, const Length *trips)
{
    Job *job = entry->graph->job;
    const Kernel *costliest = NULL;
    double fixed_cycles = 0;
    for (int i = first; i < end; i++) {
        const Step *step = entry->steps.items[i];
        if (!is_plain_kernel(step))
            continue;
        fixed_cycles += weight_cycles(step);
        costliest = costliest && costliest->cost >= step->kernel->cost ? costliest : step->kernel;
    }
    Worth worth = {0};
    if (trips)
        PUSH(job, worth.factors, trips);
    const Nest *nest = costliest && costliest->nests.count ? costliest->nests.items[0] : NULL;
    for (int axis = 0; nest && axis < nest->rank; axis++) {
        const Length *length = nest->axes[axis].length;
        /* A loop may find its sizes only after it has started. */
        if (length && !(entry->steps.items[first]->kind == STEP_LOOP && length_depends_on_data(job, length)))
            PUSH(job, worth.factors, length);
    }
    double lowest = 1;
    double highest = 1;
    for (int i = 0; i < worth.factors.count; i++) {
        lowest *= (double)worth.factors.items[i]->low;
        highest *= (double)worth.factors.items[i]->high;
    }
    double least = ceil(highest * fmin((LEAST_PARALLEL_WORK - fixed_cycles) / fmax(cycles, 1), 1));
    if (least <= lowest || highest > (double)MAX_ELEMENTS * MAX_ELEMENTS)
        return (Worth){0};
    worth.least = (int64_t)least;
    return worth;
}

static bool lives_within(const Buffer *buffer, int first, int end)
{
    const Buffer *owner = buffer_owner((Buffer *)buffer);
    return owner->storage == IN_ARENA && owner->first_step >= first && owner->last_step < end;
}

bool is_local_to_loop(const Entry *entry, const Buffer *buffer, int head)
{
    return lives_within(buffer, head, entry->steps.items[head]->stage->end_step);
}

/* A trip may write only its own row of a result, and what no other trip sees. A user's kernel need not be
 * safe to call from two threads. */
static bool trips_are_independent(const Entry *entry, int head, int end)
{
    const Step *first = entry->steps.items[head];
    if (first->anchor->loop.carried_count || first->anchor->loop.conditional)
        return false;
    for (int i = head; i < end; i++) {
        const Step *step = entry->steps.items[i];
        if (step->kind == STEP_CALL || step->chain)
            return false;
        for (int k = 0; k < step_place_count(step); k++) {
            Place place = *step_place((Step *)step, k);
            bool is_own_row = place.loop_depth == first->output.buffer->counts_trips_of && place.trip_stride;
            if (step_writes(step, k) && place.buffer && !is_own_row && !lives_within(place.buffer, head, end))
                return false;
        }
    }
    return true;
}

/* In cycles, at the largest sizes. */
typedef struct Times {
    double alone, shared;
} Times;

static Times share_range(Entry *entry, int first, int end);

static Times share_loop(Entry *entry, int head, int end)
{
    Step *step = entry->steps.items[head];
    Loop loop = step->anchor->loop;
    int threads = entry->options->threads;
    Times trip = share_range(entry, head + 1, end - 1);
    double trips = loop.conditional ? 1 : (double)loop.trips;
    Times all = {trips * trip.alone, trips * trip.shared};
    /* Each thread's copy of the buffers takes RAM, and a run cannot pause inside a stage. */
    if (entry->options->favor == FAVOR_RAM || entry->aims.ram_budget || entry->options->slice_work ||
        all.alone < LEAST_PARALLEL_WORK || loop.trips > INT32_MAX || !trips_are_independent(entry, head, end))
        return all;
    int most_left = (int)fmin(ceil(trip.alone / trip.shared) - 1, threads - 1);
    if (loop.trips <= max64(most_left, 1))
        return all;
    Stage *stage = NEW(entry->graph->job, Stage);
    *stage = (Stage){end, find_worth(entry, head, end, all.alone, loop.length), most_left};
    step->stage = stage;
    double rest = fmin((double)(loop.trips % threads) * trip.shared, trip.alone);
    return (Times){all.alone, floor(trips / threads) * trip.alone + rest + STAGE_CYCLES};
}

static Times share_range(Entry *entry, int first, int end)
{
    Times sum = {0};
    for (int index = first, next; index < end; index = next) {
        const Step *step = entry->steps.items[index];
        next = step->kind == STEP_LOOP ? end_of_block(entry, index) : index + 1;
        Times own = {1, 1};
        if (step->kind == STEP_LOOP)
            own = share_loop(entry, index, next);
        else if (is_plain_kernel(step))
            own.alone = own.shared = 1 + step->kernel->cost;
        if (is_split(step))
            own.shared = fmin(own.alone * split_penalty / step->kernel->parts + STAGE_CYCLES, own.alone);
        sum = (Times){sum.alone + own.alone, sum.shared + own.shared};
    }
    return sum;
}

void share_loops(Entry *entry)
{
    if (entry->options->threads < 2)
        return;
    share_range(entry, 0, entry->steps.count);
    /* For each step, the end of the outermost shared loop that it is in. */
    int *ends = NEW_ARRAY(entry->graph->job, int, entry->steps.count + 1);
    for (int i = 0, end = 0; i < entry->steps.count; i++) {
        const Stage *stage = entry->steps.items[i]->stage;
        ends[i] = end = i < end ? end : stage ? stage->end_step : 0;
    }
    for (int i = 0; i < entry->buffers.count; i++) {
        Buffer *buffer = entry->buffers.items[i];
        buffer->is_per_thread =
            buffer_needs_room(entry, buffer) && lives_within(buffer, 0, ends[buffer->first_step]);
    }
}

/* Bytes that a step touches: in the context, or else in one of the caller's buffers. */
typedef struct Touch {
    const Buffer *port;
    int64_t start, end;
    bool is_written;
    bool is_split; /* the step is */
} Touch;

typedef LIST(Touch) TouchList;

static int64_t longest_overread(const Kernel *kernel)
{
    int64_t bytes = 0;
    for (int i = 0; i < kernel->nests.count; i++) {
        const Nest *nest = kernel->nests.items[i];
        for (int k = 0; k < nest->accesses.count; k++) {
            const Access *access = nest->accesses.items[k];
            if (!access->is_written && access->place.buffer->storage != IN_CONSTANT)
                bytes = max64(bytes, access_overread(nest, access));
        }
    }
    return bytes;
}

static void add_touches(Job *job, const Entry *entry, const Step *step, TouchList *touches)
{
    int places = step_place_count(step);
    int64_t overread = longest_overread(step->kernel);
    for (int i = 0; i < places + step->kernel->scratch.count; i++) {
        Buffer *buffer = i < places ? step_buffer(step, i) : step->kernel->scratch.items[i - places];
        if (!buffer || buffer->storage == IN_CONSTANT)
            continue;
        const Buffer *owner = buffer_owner(buffer);
        PUSH(job, *touches,
             (Touch){is_in_context(entry, owner) ? NULL : owner, owner->offset,
                     owner->offset + owner->size + (i ? overread : 0), !i || i >= places, is_split(step)});
    }
}

/* Whether a touch from `newest` on must wait for an earlier one. Steps that are not split all go to one
 * thread, and so keep their order anyway. */
static bool must_wait(TouchList touches, int newest)
{
    for (const Touch *a = touches.items; a < touches.items + newest; a++)
        for (const Touch *b = touches.items + newest; b < LIST_END(touches); b++)
            if (a->port == b->port && a->start < b->end && b->start < a->end &&
                (a->is_written || b->is_written) && (a->is_split || b->is_split))
                return true;
    return false;
}

/* The layer hook, or a pause, must come between any two steps. */
static int end_of_stage(Job *job, const Entry *entry, int first)
{
    int most = entry->options->layer_hook || entry->options->slice_work ? 1 : MOST_STEPS_IN_STAGE;
    TouchList touches = {0};
    int end = first;
    for (; end < min64(first + most, entry->steps.count) && is_plain_kernel(entry->steps.items[end]); end++) {
        int newest = touches.count;
        add_touches(job, entry, entry->steps.items[end], &touches);
        if (must_wait(touches, newest))
            break;
    }
    return end;
}

void group_stages(Entry *entry)
{
    if (entry->options->threads < 2)
        return;
    Job *scratch = job_temporary(entry->graph->job);
    for (int first = 0, end; first < entry->steps.count; first = end) {
        end = (int)max64(end_of_stage(scratch, entry, first), first + 1);
        double cycles = 0;
        for (int i = first; i < end; i++)
            cycles += is_split(entry->steps.items[i]) ? 1 + entry->steps.items[i]->kernel->cost : 0;
        if (cycles == 0)
            continue;
        Stage *stage = NEW(entry->graph->job, Stage);
        *stage = (Stage){.end_step = end, .worth = find_worth(entry, first, end, cycles, NULL)};
        entry->steps.items[first]->stage = stage;
    }
    job_free(scratch);
}

bool has_teamwork(const Entry *entry)
{
    for (int i = 0; i < entry->steps.count; i++) {
        const Step *step = entry->steps.items[i];
        if (step->stage)
            return true;
        for (int k = 0; step->chain && i == step->chain->first_step && k < step->chain->kernels.count; k++)
            if (step->chain->kernels.items[k]->step->kernel->parts > 1)
                return true;
    }
    return false;
}
