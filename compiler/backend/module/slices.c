/* What a run in slices keeps in the context, and how many slices it takes. */
#include "backend/allocate/bands.h"
#include "backend/module/module.h"
#include "support/numbers.h"

#include <math.h>

/* No pointer or index is larger. */
enum { VARIABLE_BYTES = 8 };

static int most_cuts(const Entry *entry, int step_index)
{
    const Step *step = entry->steps.items[step_index];
    int most = step->chain || step->kind == STEP_SHIFT; /* a slide has one */
    StepList steps = kernel_steps(entry, step_index);
    for (int i = 0; i < steps.count; i++) {
        const Pieces *pieces = &steps.items[i]->kernel->pieces;
        for (int k = 0; k < pieces->phases.count; k++)
            most = (int)max64(most, pieces->phases.items[k].cuts.count);
    }
    return most;
}

int64_t progress_bytes(const Entry *entry)
{
    int64_t cuts = 0;
    int64_t loops = 0;
    int64_t found_sizes = 0;
    bool has_commands = false;
    for (int i = 0; i < entry->steps.count; i++) {
        const Step *step = entry->steps.items[i];
        cuts = max64(cuts, most_cuts(entry, i));
        loops = max64(loops, step->kind == STEP_LOOP ? step->output.buffer->counts_trips_of : 0);
        found_sizes += step->kind == STEP_SIZE && step->anchor->op == OP_FIND_SIZE;
        has_commands = has_commands || step->chain;
    }
    const Graph *graph = entry->graph;
    int64_t ports = entry->options->overlay_io ? 0 : graph->inputs.count + graph->outputs.count;
    int64_t sizes = entry->interface.members.count + entry->interface.sizes.kept.count + found_sizes;
    return VARIABLE_BYTES * (1 + ports + sizes + loops + cuts + has_commands);
}

/* It follows tn_fills_slice(). */
typedef struct Tally {
    const Entry *entry;
    int64_t limit, done; /* `done` is of the slice at hand */
    double slices;
    int64_t largest_piece, fullest;
    const Step *step, *largest_step;
    int most_trips; /* of one loop that are followed; the rest are taken to go as those did */
} Tally;

static void take_pieces(Tally *tally, int64_t work, int64_t count)
{
    if (!count)
        return;
    if (work > tally->largest_piece && tally->step->kind != STEP_CALL) {
        tally->largest_piece = work;
        tally->largest_step = tally->step;
    }
    work = min64(max64(work, LEAST_WORK), tally->limit);
    int64_t fitting = min64((tally->limit - tally->done) / work, count);
    tally->done += fitting * work;
    tally->fullest = max64(tally->fullest, tally->done);
    if (fitting == count)
        return;
    int64_t in_slice = tally->limit / work;
    tally->slices += (double)divide_up(count - fitting, in_slice);
    tally->fullest = max64(tally->fullest, min64(count - fitting, in_slice) * work);
    tally->done = ((count - fitting - 1) % in_slice + 1) * work;
}

typedef void Trip(Tally *tally, const void *argument);

/* Trips that end no slice are added up, and so are those of a cycle, once one has been seen. */
static void repeat(Tally *tally, int64_t trips, Trip *trip, const void *argument)
{
    int most = tally->most_trips;
    tally->most_trips = (int)max64(most / 8, 2);
    Tally first = *tally;
    Tally mark = *tally;
    for (int64_t taken = 0, marked = 0, followed = 1; taken < trips; followed++) {
        Tally before = *tally;
        trip(tally, argument);
        taken++;
        if (tally->slices == before.slices) {
            int64_t work = tally->done - before.done;
            int64_t fitting =
                work ? min64((tally->limit - tally->done) / work, trips - taken) : trips - taken;
            tally->done += fitting * work;
            tally->fullest = max64(tally->fullest, tally->done);
            taken += fitting;
        }
        if (tally->done == mark.done) {
            int64_t cycles = (trips - taken) / (taken - marked);
            tally->slices += (double)cycles * (tally->slices - mark.slices);
            taken += cycles * (taken - marked);
        } else if (followed >= most) {
            tally->slices += ceil((tally->slices - first.slices) / (double)taken * (double)(trips - taken));
            break;
        }
        if (!(followed & (followed - 1)) || tally->done == mark.done) {
            mark = *tally;
            marked = taken;
        }
    }
    tally->most_trips = most;
}

static int64_t count_calls(const Phase *phase, int first, int end)
{
    int64_t count = 1;
    for (int i = first; i < end; i++)
        count *= divide_up(phase->cuts.items[i].span->high, phase->cuts.items[i].piece);
    return count;
}

typedef struct Phases {
    const Phase *first, *end;
} Phases;

static void take_phases(Tally *tally, const void *argument);

/* So many of their shared loops are open already. */
static void enter_phases(Tally *tally, Phases phases, int depth)
{
    if (phases.first < phases.end)
        repeat(tally, count_calls(phases.first, depth, phases.first->shared_cuts), take_phases, &phases);
}

/* One trip of the loops that the first shares with the others. */
static void take_phases(Tally *tally, const void *argument)
{
    Phases phases = *(const Phases *)argument;
    int depth = phases.first->shared_cuts;
    for (; phases.first < phases.end && phases.first->shared_cuts == depth; phases.first++)
        take_pieces(tally, phases.first->work, count_calls(phases.first, depth, phases.first->cuts.count));
    enter_phases(tally, phases, depth);
}

static void take_kernel(Tally *tally, const Kernel *kernel)
{
    enter_phases(tally, (Phases){kernel->pieces.phases.items, LIST_END(kernel->pieces.phases)}, 0);
}

static void take_slide(Tally *tally, int64_t bytes)
{
    int64_t piece = slide_piece(tally->entry->options);
    take_pieces(tally, piece, bytes / piece);
    take_pieces(tally, bytes % piece, bytes % piece != 0);
}

static void take_chain(Tally *tally, const Chain *chain)
{
    for (const int64_t *command = chain->commands.items; command < LIST_END(chain->commands);
         command += command_length(chain, *command)) {
        const BandedKernel *banded = *command < chain->kernels.count ? chain->kernels.items[*command] : NULL;
        tally->step = banded ? banded->step : tally->step;
        if (banded)
            take_kernel(tally, banded->step->kernel);
        else
            take_slide(tally, command[3]);
    }
}

static int take_block(Tally *tally, int index);

static void take_loop_trip(Tally *tally, const void *head)
{
    tally->step = tally->entry->steps.items[*(const int *)head];
    take_pieces(tally, LEAST_WORK, 1);
    take_block(tally, *(const int *)head + 1);
}

/* The arm with more slices counts. Returns the index of the branch's end. */
static int take_branch(Tally *tally, int head)
{
    Tally other = *tally;
    int end = take_block(tally, head + 1);
    if (tally->entry->steps.items[end]->kind != STEP_ELSE)
        return end;
    end = take_block(&other, end + 1);
    if (other.slices > tally->slices || (other.slices == tally->slices && other.done > tally->done)) {
        tally->slices = other.slices;
        tally->done = other.done;
    }
    tally->fullest = max64(tally->fullest, other.fullest);
    tally->largest_step =
        other.largest_piece > tally->largest_piece ? other.largest_step : tally->largest_step;
    tally->largest_piece = max64(tally->largest_piece, other.largest_piece);
    return end;
}

/* Returns the index of the step that ends the block. */
static int take_block(Tally *tally, int index)
{
    for (; index < tally->entry->steps.count; index++) {
        const Step *step = tally->step = tally->entry->steps.items[index];
        if (step->chain) {
            take_chain(tally, step->chain);
            index = step->chain->end_step - 1;
        } else if (step_kind_info[step->kind].has_kernel) {
            take_kernel(tally, step->kernel);
        } else if (step->kind == STEP_SHIFT) {
            take_slide(tally, shape_count(step->output.shape) * element_size(step->output.buffer->element));
        } else if (step->kind == STEP_CALL) {
            take_pieces(tally, tally->limit, 1);
        } else if (step->kind == STEP_LOOP) {
            repeat(tally, step->anchor->loop.trips, take_loop_trip, &index);
            index = end_of_block(tally->entry, index) - 1;
        } else if (step->kind == STEP_IF) {
            index = take_branch(tally, index);
        } else if (step->kind != STEP_SIZE) {
            break;
        }
    }
    return index;
}

Slices count_slices(const Entry *entry)
{
    enum { MOST_TRIPS = 4096 };
    if (!entry->options->slice_work)
        return (Slices){0};
    Tally tally = {entry, entry->options->slice_work, .slices = 1, .most_trips = MOST_TRIPS};
    take_block(&tally, 0);
    return (Slices){(int64_t)fmin(tally.slices, 0x1p62), max64(tally.fullest, tally.largest_piece),
                    tally.largest_piece > tally.limit ? tally.largest_step->layer : NULL};
}
