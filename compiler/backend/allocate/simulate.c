/* Simulates a chain, to find the order of its bands and the size of its windows. A band is computed only when
 * a later kernel needs it, so windows stay as small as they can.
 *
 * A chain may go from the last row to the first. Positions are then counted from the buffer's end. */
#include "backend/allocate/bands.h"
#include "support/numbers.h"

typedef struct ChainKernel ChainKernel;

/* One operand, or the output, of one kernel. */
typedef struct Use {
    ChainKernel *kernel;
    const Footprint *footprint;
} Use;

/* How far the simulation has come in one buffer. Positions and lengths are in elements. */
typedef struct ChainTensor {
    Buffer *buffer;
    LIST(Use) uses;
    int64_t alignment; /* a window starts at a multiple of this, so that bands keep their alignment */
    int64_t length;
    int64_t reached; /* the end of what has been touched */
    bool is_window;
    int window_number;               /* from 1, once it has had to slide */
    int64_t needed, capacity, start; /* of a window: the least size, its size, and the first position in it */
} ChainTensor;

/* How far the simulation has come with one kernel. */
struct ChainKernel {
    const BandedKernel *banded;
    ChainTensor **tensors; /* by footprint */
    int64_t band, bands, bands_in_slab;
    bool leaves_chain; /* its result is stored whole, for steps after the chain */
};

typedef struct Simulation {
    Job *job;
    const Entry *entry;
    const Chain *chain;
    Chain *recording; /* where to write the commands; NULL while only measuring */
    ChainKernel *kernels;
    LIST(ChainTensor *) tensors;
    bool is_backward;
    ChainTensor *spent, *fresh; /* the largest input that dies in the chain, and its largest result */
    int64_t lead;               /* how far the start of `fresh` must be before that of `spent` */
    int slack;
    ChainCost cost;
} Simulation;

int command_length(const Chain *chain, int64_t number)
{
    return 1 + (number < chain->kernels.count ? chain->kernels.items[number]->footprints.count : 3);
}

static bool is_done(const ChainKernel *kernel)
{
    return kernel->band == kernel->bands;
}

/* How far the next band is from the first, if each row moves it by `stride`. */
static int64_t next_band_offset(const Simulation *simulation, Use use, int64_t stride)
{
    const BandedKernel *banded = use.kernel->banded;
    int64_t last = banded->rows - banded->height;
    int64_t slab = use.kernel->band / use.kernel->bands_in_slab;
    int64_t row = min64(use.kernel->band % use.kernel->bands_in_slab * banded->height, last);
    return simulation->is_backward
               ? (banded->slabs - 1 - slab) * use.footprint->slab_stride + (last - row) * stride
               : slab * use.footprint->slab_stride + row * stride;
}

static int64_t next_position(const Simulation *simulation, const ChainTensor *tensor, Use use)
{
    int64_t first = use.footprint->first + next_band_offset(simulation, use, use.footprint->stride);
    return simulation->is_backward ? tensor->length - first - use.footprint->span : first;
}

/* A last band that is moved back adds nothing to the rows that it shares with the one before. */
static int64_t first_unwritten(const Simulation *simulation, const ChainTensor *tensor, Use use)
{
    const BandedKernel *banded = use.kernel->banded;
    int64_t end = (use.kernel->band % use.kernel->bands_in_slab + 1) * banded->height;
    return next_position(simulation, tensor, use) + max64(end - banded->rows, 0) * use.footprint->stride;
}

/* The first position that some band has yet to read or write. */
static int64_t first_wanted(const Simulation *simulation, const ChainTensor *tensor)
{
    int64_t first = INT64_MAX;
    for (int i = 0; i < tensor->uses.count; i++)
        if (!is_done(tensor->uses.items[i].kernel))
            first = min64(first, next_position(simulation, tensor, tensor->uses.items[i]));
    return first;
}

static int64_t in_bytes(const ChainTensor *tensor, int64_t count)
{
    return count * element_size(tensor->buffer->element);
}

static void slide_window(const Simulation *simulation, ChainTensor *tensor, int64_t start)
{
    int64_t kept = tensor->reached - start;
    int64_t places[] = {0, start - tensor->start};
    tensor->start = start;
    if (kept <= 0)
        return;
    Job *job = simulation->entry->graph->job;
    Chain *chain = simulation->recording;
    if (!tensor->window_number) {
        PUSH(job, chain->windows,
             (RowWindow){tensor->buffer, tensor->uses.items[0].kernel->banded->step_index});
        tensor->window_number = chain->windows.count;
    }
    PUSH(job, chain->commands, chain->kernels.count + tensor->window_number - 1);
    for (int i = 0; i < 2; i++)
        PUSH(job, chain->commands,
             in_bytes(tensor, simulation->is_backward ? tensor->capacity - places[i] - kept : places[i]));
    PUSH(job, chain->commands, in_bytes(tensor, kept));
}

static void touch_band(Simulation *simulation, ChainTensor *tensor, Use use)
{
    int64_t end = max64(tensor->reached, next_position(simulation, tensor, use) + use.footprint->span);
    if (tensor->is_window && end > tensor->reached) {
        int64_t start = first_wanted(simulation, tensor) / tensor->alignment * tensor->alignment;
        tensor->needed = max64(tensor->needed, end - start);
        if (simulation->recording && end > tensor->start + tensor->capacity)
            slide_window(simulation, tensor, start);
    }
    tensor->reached = end;
}

static void record_band(const Simulation *simulation, ChainKernel *kernel)
{
    Job *job = simulation->entry->graph->job;
    PUSH(job, simulation->recording->commands, kernel - simulation->kernels);
    for (int i = 0; i < kernel->banded->footprints.count; i++) {
        const Footprint *footprint = &kernel->banded->footprints.items[i];
        const ChainTensor *tensor = kernel->tensors[i];
        int64_t origin =
            simulation->is_backward ? tensor->length - tensor->start - tensor->capacity : tensor->start;
        PUSH(job, simulation->recording->commands,
             footprint->offset +
                 next_band_offset(simulation, (Use){kernel, footprint}, footprint->row_stride) -
                 (tensor->is_window ? origin : 0));
    }
}

static void measure_lead(Simulation *simulation)
{
    int64_t wanted = first_wanted(simulation, simulation->spent);
    if (wanted != INT64_MAX && simulation->fresh->reached)
        simulation->lead = max64(simulation->lead, in_bytes(simulation->fresh, simulation->fresh->reached) -
                                                       in_bytes(simulation->spent, wanted));
}

/* Runs the next band of the kernel, after the bands of earlier kernels that write what it reads. */
static void run_band(Simulation *simulation, ChainKernel *kernel)
{
    const BandedKernel *banded = kernel->banded;
    for (int i = 1; i < banded->footprints.count; i++) {
        const ChainTensor *tensor = kernel->tensors[i];
        const Footprint *footprint = &banded->footprints.items[i];
        int64_t end = next_position(simulation, tensor, (Use){kernel, footprint}) + footprint->span;
        for (const Use *use = tensor->uses.items; use->kernel < kernel; use++)
            while (use->footprint == use->kernel->banded->footprints.items && !is_done(use->kernel) &&
                   first_unwritten(simulation, tensor, *use) < end)
                run_band(simulation, use->kernel);
    }
    for (int i = 0; i < banded->footprints.count; i++)
        touch_band(simulation, kernel->tensors[i], (Use){kernel, &banded->footprints.items[i]});
    if (simulation->fresh)
        measure_lead(simulation);
    if (simulation->recording)
        record_band(simulation, kernel);
    kernel->band++;
}

static double share_done(const Simulation *simulation, ChainKernel *kernel)
{
    const ChainTensor *output = kernel->tensors[0];
    return (double)next_position(simulation, output, (Use){kernel, kernel->banded->footprints.items}) /
           (double)output->length;
}

/* Kernels whose results leave the chain keep pace with each other. Rows that nothing needs are left out. */
static void simulate(Simulation *simulation)
{
    int count = simulation->chain->kernels.count;
    for (int i = 0; i < count; i++)
        simulation->kernels[i].band = 0;
    for (int i = 0; i < simulation->tensors.count; i++)
        simulation->tensors.items[i]->reached = 0;
    for (;;) {
        ChainKernel *slowest = NULL;
        for (ChainKernel *kernel = simulation->kernels; kernel < simulation->kernels + count; kernel++)
            if (kernel->leaves_chain && !is_done(kernel) &&
                (!slowest || share_done(simulation, kernel) < share_done(simulation, slowest)))
                slowest = kernel;
        if (!slowest)
            return;
        run_band(simulation, slowest);
    }
}

static ChainTensor *tensor_of(Simulation *simulation, Buffer *buffer)
{
    for (int i = simulation->tensors.count - 1; i >= 0; i--)
        if (simulation->tensors.items[i]->buffer == buffer)
            return simulation->tensors.items[i];
    ChainTensor *tensor = NEW(simulation->job, ChainTensor);
    int size = element_size(buffer->element);
    *tensor = (ChainTensor){.buffer = buffer,
                            .alignment = max64(simulation->entry->machine->alignment / size, 1),
                            .length = buffer->size / size};
    PUSH(simulation->job, simulation->tensors, tensor);
    return tensor;
}

static void keep_larger(ChainTensor **kept, ChainTensor *tensor)
{
    if (!*kept || tensor->buffer->size > (*kept)->buffer->size)
        *kept = tensor;
}

/* A tensor that is born and dies within the chain needs only a window. */
static void classify_tensor(Simulation *simulation, ChainTensor *tensor)
{
    Buffer *buffer = tensor->buffer;
    Buffer *owner = buffer_owner(buffer);
    bool is_born = (owner->storage == IN_ARENA || owner->storage == IN_OUTPUT) &&
                   owner->first_step >= simulation->chain->first_step;
    bool dies = owner->last_step < simulation->chain->end_step;
    tensor->is_window = buffer->first_step < 0 || (is_born && dies);
    if (tensor->is_window)
        tensor->length = round_up(tensor->length, tensor->alignment);
    else if ((is_born || dies) && buffer_needs_room(simulation->entry, owner))
        keep_larger(is_born ? &simulation->fresh : &simulation->spent, tensor);
}

static void start_simulation(Simulation *simulation)
{
    BandedKernelList kernels = simulation->chain->kernels;
    bool has_partial_sums = false;
    simulation->kernels = NEW_ARRAY(simulation->job, ChainKernel, kernels.count);
    for (int i = 0; i < kernels.count; i++) {
        const BandedKernel *banded = kernels.items[i];
        ChainKernel *kernel = &simulation->kernels[i];
        *kernel =
            (ChainKernel){banded, NEW_ARRAY(simulation->job, ChainTensor *, banded->footprints.count),
                          .bands = band_count(banded), .bands_in_slab = band_count(banded) / banded->slabs};
        for (int k = 0; k < banded->footprints.count; k++) {
            const Footprint *footprint = &banded->footprints.items[k];
            ChainTensor *tensor = kernel->tensors[k] = tensor_of(simulation, footprint->buffer);
            tensor->alignment =
                common_divisor(common_divisor(tensor->alignment, footprint->stride), footprint->slab_stride);
            PUSH(simulation->job, tensor->uses, (Use){kernel, footprint});
        }
        has_partial_sums = has_partial_sums || banded->footprints.items[0].buffer->first_step < 0;
    }
    for (int i = 0; i < simulation->tensors.count; i++)
        classify_tensor(simulation, simulation->tensors.items[i]);
    for (int i = 0; i < kernels.count; i++)
        simulation->kernels[i].leaves_chain = !simulation->kernels[i].tensors[0]->is_window;
    if (!simulation->spent || has_partial_sums || !simulation->entry->aims.ram_budget)
        simulation->fresh = NULL;
}

/* How far apart the starts of the two buffers must be. The fresh one is the lower, unless going backward. */
static int64_t least_distance(const Simulation *simulation)
{
    int64_t growth = simulation->fresh->buffer->size - simulation->spent->buffer->size;
    return max64(simulation->is_backward ? simulation->lead - growth : simulation->lead, 0);
}

static void size_windows(Simulation *simulation)
{
    for (int i = 0; i < simulation->tensors.count; i++) {
        ChainTensor *tensor = simulation->tensors.items[i];
        if (!tensor->is_window)
            continue;
        int64_t least = round_up(tensor->needed, tensor->alignment);
        const BandedKernel *writer = tensor->uses.items[0].kernel->banded;
        int64_t band =
            max64(writer->footprints.items[0].span, writer->footprints.items[0].stride * writer->height);
        int64_t kept = max64(least - round_up(band, tensor->alignment), 0);
        tensor->capacity = min64(kept ? least * simulation->slack : least, tensor->length);
        int64_t whole = tensor->buffer->first_step < 0 ? 0 : tensor->buffer->size;
        simulation->cost.saved_bytes += whole - in_bytes(tensor, tensor->capacity);
        int64_t cache = simulation->entry->machine->cache_bytes;
        if (in_bytes(tensor, least) <= cache)
            simulation->cost.cached_bytes += max64(whole - cache, 0);
        simulation->cost.moved_bytes += in_bytes(tensor, kept) * ((tensor->length - tensor->capacity) /
                                                                  max64(tensor->capacity - kept, 1));
    }
}

static void simulate_for_cost(Job *scratch, void *argument)
{
    Simulation *simulation = argument;
    simulation->job = scratch;
    start_simulation(simulation);
    simulate(simulation);
    size_windows(simulation);
    if (simulation->fresh)
        simulation->cost.saved_bytes +=
            shared_bytes(simulation->fresh->buffer, simulation->spent->buffer, least_distance(simulation));
}

ChainCost measure_chain(const Entry *entry, const Chain *chain, int slack)
{
    Simulation simulation = {.entry = entry, .chain = chain, .slack = slack};
    with_scratch(entry->graph->job, simulate_for_cost, &simulation);
    return simulation.cost;
}

void write_commands(Entry *entry, Chain *chain, int slack)
{
    Job *job = entry->graph->job;
    Simulation simulation = {.job = job, .entry = entry, .chain = chain, .slack = slack};
    start_simulation(&simulation);
    /* Successive chains alternate their direction, so that their results stay in the same bytes. */
    simulation.is_backward = simulation.fresh && buffer_owner(simulation.spent->buffer)->side == SIDE_LOW;
    simulate(&simulation);
    size_windows(&simulation);
    if (simulation.fresh)
        let_overlap(simulation.fresh->buffer, buffer_owner(simulation.spent->buffer), !simulation.is_backward,
                    least_distance(&simulation));
    for (int i = 0; i < simulation.tensors.count; i++) {
        ChainTensor *tensor = simulation.tensors.items[i];
        if (!tensor->is_window)
            continue;
        if (tensor->buffer->first_step < 0)
            PUSH(job, entry->buffers, tensor->buffer);
        tensor->buffer->first_step = chain->first_step;
        tensor->buffer->last_step = chain->end_step - 1;
        tensor->buffer->size = in_bytes(tensor, tensor->capacity);
    }
    simulation.recording = chain;
    simulate(&simulation);
}
