/* Cuts a kernel's loops, from the outermost inward, until a piece fits a slice. */
#include "backend/plan/trees.h"
#include "backend/select/selector.h"
#include "support/numbers.h"

#include <math.h>

/* A loop of the kernel. */
typedef struct Level {
    int axis;
    int64_t size, trip; /* in positions */
    const Length *length;
    int parts;
    bool is_inside; /* see Cut */
    bool is_walked; /* what fills no trip then goes with the first or the last piece */
} Level;

/* The loops around one statement, the outermost first. */
typedef struct Path {
    const Nest *nest;
    int parts;
    Level levels[MAX_AXES];
    int count;
    int cuttable; /* the levels after so many are written out, or cannot stop */
    int outer;    /* so many go a trip at a time in any case, since an earlier phase has work in each */
    double work;  /* of all their trips */
} Path;

static int64_t slice_work(const Selector *s)
{
    return s->entry->options->slice_work;
}

int64_t slide_piece(const EmitOptions *options)
{
    return max64(options->slice_work / PIECES_IN_SLICE, LEAST_RUN_PIECE);
}

bool fits_slice(const Selector *s, double work)
{
    return !slice_work(s) || work <= (double)slice_work(s);
}

/* A Cortex-M4's instructions for one element, roughly, since a multiply-add takes it about one. */
static int map_work(const Node *node)
{
    enum { CONVERSION = 4, SERIES = 32 };
    Function function = node->map.function;
    Signature signature = function_info[function].signature;
    bool divides =
        function == FN_DIV || function == FN_REM ||
        (function == FN_RESCALE && !node->inputs[2]->is_constant); /* by a power of two, in 64 bits */
    if (divides || function == FN_POW || (signature == TAKES_FLOATS && function != FN_FMA))
        return SERIES;
    return signature == TAKES_MIXED ? CONVERSION : 1;
}

static double formula_work(const Formula *formula)
{
    enum { STORE = 2 };
    double work = STORE + formula->leaves.count;
    for (int i = 0; i < formula->nodes.count; i++)
        work += map_work(formula->nodes.items[i]);
    return work;
}

double step_work(const Step *step)
{
    enum { TAP = 2, SCATTERED = 8, DECODED = 16 };
    const Node *anchor = step->anchor;
    double outputs = (double)shape_count(step->output.shape);
    double work = outputs * formula_work(&step->epilogue) + (anchor ? (double)node_macs(anchor) : 0);
    if (step->total)
        work += (double)shape_count(anchor->type.shape) * formula_work(&step->prologue);
    switch (step->kind) {
    case STEP_WINDOW: return work + TAP * outputs * (double)geometry_tap_count(&anchor->window.geometry);
    case STEP_REDUCE:
        return work + (double)shape_count(anchor->inputs[0]->type.shape) * formula_work(&step->prologue);
    case STEP_SCATTER: return SCATTERED * (double)shape_count(step->inputs.items[2].shape);
    case STEP_BLOCK_ROWS: return DECODED * outputs;
    default: return work;
    }
}

static void add_levels(Path *path, int first, int end, bool is_inside)
{
    for (int axis = first; axis < end; axis++) {
        Axis own = path->nest->axes[axis];
        path->cuttable += path->cuttable == path->count;
        path->levels[path->count++] = (Level){axis,
                                              own.size,
                                              own.step,
                                              own.length,
                                              axis == path->nest->split_axis ? path->parts : 1,
                                              .is_inside = is_inside};
    }
}

/* As loops_walk() writes them. Only a loop that takes one step at a time can have a cut within it. */
static void add_walked_levels(Path *path, int first, int end)
{
    bool may_cut = path->cuttable == path->count;
    for (int axis = first; axis < end; axis++) {
        Axis own = path->nest->axes[axis];
        int cuttable = path->cuttable;
        add_levels(path, axis, axis + 1, true);
        Level *level = &path->levels[path->count - 1];
        level->is_walked = true;
        level->trip = own.unroll ? own.unroll * own.step : max64(own.size, 1);
        path->cuttable = may_cut ? path->count : cuttable;
        may_cut = may_cut && (own.unroll == 1 || own.size <= own.step);
    }
}

/* A run that one call copies or fills becomes several. */
static void shorten_run(const Selector *s, Axis *run, int64_t work_of_each)
{
    if (fits_slice(s, (double)(run->step * work_of_each)))
        return;
    int64_t length = slice_work(s) / PIECES_IN_SLICE / work_of_each / LEAST_RUN_PIECE * LEAST_RUN_PIECE;
    run->step = min64(max64(length, LEAST_RUN_PIECE), run->step);
    run->unroll = 1;
}

/* The positions of a level that so many trips of each thread take. */
static int64_t positions_taken(Level level, int64_t trips)
{
    return min64(trips * level.trip * level.parts, level.size);
}

/* The trips of the busiest thread, and one for the rest. */
static int64_t count_trips(Level level)
{
    if (level.length)
        return divide_up(divide_up(level.size, level.trip), level.parts);
    return divide_up(level.size / level.trip, level.parts) + (!level.is_walked && level.size % level.trip);
}

/* The share of the path's work that one trip of the first `count` levels takes. */
static double share_of_trip(const Path *path, int count)
{
    double share = 1;
    for (const Level *level = path->levels; level < path->levels + count; level++)
        share *= (double)positions_taken(*level, 1) / (double)max64(level->size, 1);
    return share;
}

/* How many levels must go a trip at a time, or nearly, for a piece of so much work to fit. */
static int depth_that_fits(const Selector *s, const Path *path, double work)
{
    int depth = 0;
    while (depth < path->cuttable && !fits_slice(s, work * share_of_trip(path, depth)))
        depth++;
    return depth;
}

static const Length *span_of(Job *job, Level level)
{
    if (!level.length)
        return length_constant(job, count_trips(level) * level.trip);
    const Length *span = level.length;
    if (level.parts > 1)
        span = length_times(job, length_divide_up(job, span, level.trip * level.parts), level.trip);
    /* A sum of no terms still has a result. */
    return level.is_inside ? length_max(job, span, length_constant(job, 1)) : span;
}

/* The first `depth` levels are cut, and the last of them may take several trips if `may_join`. Within the
 * first `alone`, a call must be at one place only, since it leaves something there for the next. The end of
 * an open axis has several tiles, so that goes by its smallest. */
static Phase cut_path(const Selector *s, const Path *path, int depth, bool may_join, int alone)
{
    Phase phase = {.nest = path->nest};
    double work = path->work;
    for (int i = 0; i < path->count; i++) {
        Level level = path->levels[i];
        int64_t all = count_trips(level);
        int64_t trips = i < depth ? 1 : all;
        if (i == depth - 1 && may_join && all) {
            double fitting =
                (double)slice_work(s) / PIECES_IN_SLICE / (path->work * share_of_trip(path, depth));
            trips = divide_up(all, divide_up(all, (int64_t)fmax(fmin(fitting, (double)all), 1)));
        }
        bool is_narrowed = i < alone && level.length && !level.is_inside;
        int64_t piece =
            is_narrowed ? common_divisor(level.trip, length_divisor(level.length)) : trips * level.trip;
        bool is_cut = trips < all || (is_narrowed && piece < level.size);
        int64_t taken = is_cut ? min64(piece * level.parts, level.size) : level.size;
        work *= (double)taken / (double)max64(level.size, 1);
        if (level.length)
            PUSH(s->job, phase.factors,
                 (OpenFactor){level.length, taken, is_cut ? phase.cuts.count : -1, level.parts});
        if (is_cut)
            PUSH(s->job, phase.cuts, (Cut){level.axis, piece, span_of(s->job, level), level.is_inside});
    }
    phase.work = (int64_t)fmin(fmax(round(work), LEAST_WORK), 0x1p62);
    return phase;
}

/* The first `shared` levels go a trip at a time in any case. */
static void add_phase(const Selector *s, const Path *path, PhaseKind kind, int shared)
{
    shared = (int)max64(shared, path->outer);
    int depth = (int)max64(depth_that_fits(s, path, path->work), shared);
    bool is_inside = depth && path->levels[depth - 1].is_inside;
    Phase phase = cut_path(s, path, depth, depth > shared, is_inside ? depth : shared);
    phase.kind = kind;
    phase.shared_cuts = cut_path(s, path, shared, false, shared).cuts.count;
    PUSH(s->job, s->kernel->pieces.phases, phase);
}

/* The paths have their first `shared` levels in common. They stay one function if a trip of those fits. */
static void add_phases(const Selector *s, const Path *preparing, Path computing, int shared)
{
    double work = preparing->work + computing.work;
    if (fits_slice(s, work * share_of_trip(&computing, shared))) {
        computing.work = work;
        computing.cuttable = shared;
        add_phase(s, &computing, PHASE_WHOLE, 0);
        return;
    }
    add_phase(s, preparing, PHASE_PREPARING, shared);
    add_phase(s, &computing, PHASE_COMPUTING, shared);
}

/* Of so many elements for each trip of the path. */
static double work_at_each_trip(const Path *path, double each)
{
    for (const Level *level = path->levels; level < path->levels + path->count; level++)
        each *= (double)divide_up(level->size, level->trip);
    return each;
}

/* Scratch for so many sums, if a call may return before they are whole. A long sum is two, and a count. */
static void keep_sums(Selector *s, int64_t count, int64_t size)
{
    Pieces *pieces = &s->kernel->pieces;
    const Phase *last = &pieces->phases.items[pieces->phases.count - 1];
    bool is_needed = false;
    for (int i = 0; i < last->cuts.count; i++)
        is_needed = is_needed || last->cuts.items[i].is_inside;
    if (!is_needed)
        return;
    count = s->kernel->carry_period ? 2 * count + 1 : count;
    pieces->kept_size = size;
    s->nest = s->kernel->nests.items[0];
    pieces->kept = add_scratch(s, "kept", U8, count * size);
    pieces->kept->reach = count * size - 1;
}

static int64_t value_size(const Selector *s)
{
    return max64(4 * (int64_t)s->machine->lanes, sizeof(int64_t));
}

static void add_pixel_levels(Path *path, const Tiling *tiling)
{
    int columns = tiling->channel_axis - 1;
    add_levels(path, tiling->first_pixel_axis, columns - tiling->crosses_rows, false);
    add_levels(path, columns, columns + 1, false);
    if (tiling->crosses_rows)
        path->levels[path->count - 1].size *= path->nest->axes[columns - 1].size;
}

static void add_depth_levels(Path *path, const Kernel *kernel)
{
    const Tiling *tiling = &kernel->tiling;
    int first = tiling->first_depth_axis;
    if (kernel->kind == KERNEL_DEPTHWISE)
        add_levels(path, first, tiling->listed_axis, true);
    else if (tiling->input_scales)
        add_levels(path, first, first + 2, true);
    else
        add_walked_levels(path, first, path->nest->run_axis + 1);
}

/* The loops that fill a panel, or unpack weights, after the first `shared` levels of the tiles' path. */
static Path path_to_scratch(const Selector *s, Path path, int shared)
{
    const Tiling *tiling = &s->kernel->tiling;
    Nest *nest = s->kernel->nests.items[0];
    int first = tiling->channel_axis + 1;
    path.count = path.cuttable = shared;
    if (tiling->unpacked) {
        path.work = work_at_each_trip(&path, (double)shape_count(tiling->unpacked->place.shape));
        add_depth_levels(&path, s->kernel);
        return path;
    }
    bool interleaves = tiling->instruction.input_form == INPUT_INTERLEAVED;
    int pixels = interleaves ? 1 : tiling->columns;
    path.work =
        work_at_each_trip(&path, (double)(pixels * nest_product(nest, first, tiling->first_depth_axis)));
    if (interleaves) { /* each plane has a loop of its own, and a call takes a piece of them all */
        add_levels(&path, first + 1, first + 2, false);
        return path;
    }
    if (tiling->instruction.input_form == INPUT_GATHERED)
        shorten_run(s, &nest->axes[tiling->first_depth_axis - 1], pixels);
    add_walked_levels(&path, first, tiling->first_depth_axis);
    return path;
}

/* Gives the unpacking a phase of its own, unless a portion and all that uses it fit a slice: then false. */
static bool cut_unpacking(Selector *s, Path *path)
{
    enum { SLOTS_TOGETHER = 32 };
    Unpacking *unpacking = &s->kernel->unpacking;
    const LayoutForm *form = &unpacking->codes->place.buffer->layout->form;
    Path own = *path;
    own.work =
        work_at_each_trip(path, (double)(form->channels * form->slots * unpacking_work(s->step->codebook)));
    if (fits_slice(s, (own.work + path->work) * share_of_trip(path, path->count))) {
        path->work += own.work;
        return false;
    }
    unpacking->next_bit = add_scratch(s, "next_bit", U32, 1);
    int channels = nest_add_axis(s->nest, "unpacked", form->channels);
    s->nest->axes[nest_add_axis(s->nest, "slot", form->slots)].step = SLOTS_TOGETHER;
    add_levels(&own, channels, channels + 2, false);
    path->outer = path->count;
    add_phase(s, &own, PHASE_UNPACKING, path->outer);
    return true;
}

static void cut_tiles(Selector *s, Path path)
{
    enum { VALUES_IN_WIDE_SUM = 3 };
    const Tiling *tiling = &s->kernel->tiling;
    const Instruction *instruction = &tiling->instruction;
    int channel_axis = tiling->channel_axis;
    add_levels(&path, 0, tiling->first_pixel_axis, false);
    if (s->kernel->unpacking.codes && !cut_unpacking(s, &path)) {
        add_phase(s, &path, PHASE_WHOLE, 0);
        return;
    }
    add_levels(&path, channel_axis, channel_axis + tiling->channels_outside, false);
    int after_channels = path.count;
    add_pixel_levels(&path, tiling);
    int after_pixels = path.count;
    add_levels(&path, channel_axis, channel_axis + !tiling->channels_outside, false);
    int after_tile = path.count;
    add_levels(&path, channel_axis + 1, channel_axis + 1 + (s->step->total != NULL), true);
    add_depth_levels(&path, s->kernel);
    path.cuttable = tiling->passes > 1 ? after_tile : path.cuttable;
    if (tiling->panel || tiling->unpacked) {
        ASSERT(!tiling->panel || !tiling->unpacked);
        int shared = tiling->panel ? after_pixels - (instruction->input_form == INPUT_INTERLEAVED)
                     : tiling->channels_outside ? after_channels
                                                : after_tile;
        Path preparing = path_to_scratch(s, path, shared);
        add_phases(s, &preparing, path, shared);
    } else {
        add_phase(s, &path, PHASE_WHOLE, 0);
    }
    int64_t pixels = (int64_t)tiling->rows * tiling->columns;
    int64_t sums = pixels / instruction->m * tiling->vectors * tiling->splits;
    int64_t totals = pixels * divide_up(path.nest->axes[channel_axis].step, s->kernel->epilogue.lanes);
    keep_sums(s, tiling->input_scales ? totals : sums + (s->step->total ? totals : 0),
              value_size(s) * (instruction->sum_type && instruction->n > 1 ? VALUES_IN_WIDE_SUM : 1));
}

static void cut_reduction(Selector *s, Path path)
{
    const Kernel *kernel = s->kernel;
    add_levels(&path, 0, kernel->reduce.kept, false);
    add_levels(&path, kernel->reduce.kept, path.nest->rank, true);
    add_phase(s, &path, PHASE_WHOLE, 0);
    /* A search for a position keeps that, and the value there. */
    keep_sums(s, max64(path.nest->axes[path.nest->lane_axis].step / kernel->prologue.lanes, 2),
              value_size(s));
}

/* The heap is filled, and then emptied. An item sinks through all its layers at worst. */
static void cut_sort(const Selector *s, Path path)
{
    enum { LAYER_WORK = 24 };
    int items = s->kernel->row_axis;
    double each = LAYER_WORK * bit_length((uint64_t)path.nest->axes[items - 1].size);
    add_levels(&path, 0, items - 1, false);
    Path filling = path;
    add_levels(&filling, items, items + 1, false);
    add_levels(&path, items - 1, items, false);
    filling.work = work_at_each_trip(&filling, each);
    path.work = work_at_each_trip(&path, each);
    add_phases(s, &filling, path, items - 1);
}

static void cut_trees(const Selector *s, Path path)
{
    const TreeTables *tables = s->step->trees;
    double rows = (double)path.nest->axes[TREES_ROW].size;
    add_levels(&path, TREES_ROW, TREES_ROW + 1, false);
    Path starting = path;
    starting.work = rows * row_start_work(tables);
    add_levels(&path, TREES_GROUP, TREES_TREE + 1, false);
    path.work = rows * (double)(tables->groups * tables->trees) * tree_work(tables);
    add_phases(s, &starting, path, 1);
}

static void cut_border(const Selector *s)
{
    double work = 0;
    for (int i = 0; i < s->kernel->nests.count; i++)
        work += (double)nest_product(s->kernel->nests.items[i], 0, s->kernel->nests.items[i]->rank);
    if (fits_slice(s, work)) {
        PUSH(s->job, s->kernel->pieces.phases, (Phase){.work = max64((int64_t)work, LEAST_WORK)});
        return;
    }
    for (int i = 0; i < s->kernel->nests.count; i++) {
        Nest *nest = s->kernel->nests.items[i];
        Path path = {nest, 1, .work = (double)nest_product(nest, 0, nest->rank)};
        shorten_run(s, &nest->axes[nest->rank - 1], 1);
        add_levels(&path, 0, nest->rank, false);
        add_phase(s, &path, PHASE_WHOLE, 0);
    }
}

/* Its loops are those over the axes from `first` up to `end`. The last may be one run. */
static void cut_plainly(const Selector *s, Path path, int first, int end, bool has_run)
{
    Nest *nest = s->kernel->nests.items[0];
    int64_t elements = nest_product(nest, first, end);
    if (has_run && end && elements)
        shorten_run(s, &nest->axes[end - 1], (int64_t)ceil(path.work / (double)elements));
    add_levels(&path, first, end, false);
    add_phase(s, &path, PHASE_WHOLE, 0);
}

void cut_into_pieces(Selector *s)
{
    const Kernel *kernel = s->kernel;
    if (!slice_work(s))
        return;
    if (kernel->kind == KERNEL_BORDER) {
        cut_border(s);
        return;
    }
    Path path = {kernel->nests.items[0], kernel->parts, .work = step_work(s->step)};
    if (kernel->kind == KERNEL_GATHER && kernel->unpacking.codes) { /* a row is unpacked at once */
        path.work += (double)(shape_count(s->step->output.shape) * unpacking_work(s->step->codebook));
        cut_plainly(s, path, 0, path.nest->lane_axis, false);
        return;
    }
    switch (kernel->kind) {
    case KERNEL_DOT:
    case KERNEL_DEPTHWISE: cut_tiles(s, path); break;
    case KERNEL_WINOGRAD: cut_plainly(s, path, WINOGRAD_CHUNK, WINOGRAD_CHUNK + 1, false); break;
    case KERNEL_REDUCE: cut_reduction(s, path); break;
    case KERNEL_SORT: cut_sort(s, path); break;
    case KERNEL_TREES: cut_trees(s, path); break;
    case KERNEL_GATHER:
    case KERNEL_BLOCK_ROWS:
    case KERNEL_SCATTER: cut_plainly(s, path, 0, kernel->row_axis, kernel->kind != KERNEL_BLOCK_ROWS); break;
    default: cut_plainly(s, path, 0, path.nest->rank, kernel->kind == KERNEL_COPY);
    }
}
