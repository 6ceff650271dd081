/* Chooses which sequences of steps become chains, by dynamic programming over the steps.
 *
 * With a budget: first the least memory that any choice needs,
 * then the quickest choice within the budget. For the cache: simply the quickest. */
#include "backend/allocate/bands.h"
#include "support/numbers.h"

/* These are estimates and guesses, not measurements. They steer the choice, and never affect results. */
enum {
    LONGEST_CHAIN = 48,
    MOST_TRIALS = 12000,         /* longer models get shorter chains, so that planning stays linear */
    CYCLES_PER_CALL = 60,        /* to dispatch a command, and for its kernel to set up its loops */
    FAR_BYTES_PER_CYCLE = 16,    /* from beyond the second-level cache */
    BANDS_IN_CACHE = 8,          /* so that those of a few tensors, and the weights, fit there together */
    LEAST_PIXELS_FOR_CACHE = 32, /* enough for several tiles of a dot */
};

/* Fine, middling and coarse. The sizes are guesses. */
static const Granularity ram_granularities[] = {{2, 1, 0}, {24, 1, 0}, {96, 2, 0}};

enum { MOST_GRANULARITIES = COUNT_OF(ram_granularities) };

/* The best way found to run the steps before some step. */
typedef struct Route {
    int64_t bytes;
    double cycles;
    int from;        /* where its last part starts */
    int granularity; /* of that part; -1 for a plain step */
} Route;

typedef struct Search {
    Entry *entry;
    Job *job;
    const Granularity *granularities;
    int granularity_count;
    BandedKernelList *kernels[MOST_GRANULARITIES]; /* by step */
    int *earliest;                                 /* by step: where a chain that ends with it may start */
    int64_t *live, *born; /* bytes, by step; the latter summed over the steps before it */
    Chain trial;
} Search;

static bool reads(const Step *step, Buffer *buffer)
{
    for (int i = 1; i < step_place_count(step); i++)
        if (step_buffer(step, i) && buffer_owner(step_buffer(step, i)) == buffer)
            return true;
    return false;
}

/* Bands are ordered only by the flow of values, so no step in a chain may replace what another has yet to
 * read. Nor may it work in place, as the update of a state can: a last band would do some rows twice. */
static int earliest_start(const Search *search, int index, int longest)
{
    const Step *step = search->entry->steps.items[index];
    if (!search->kernels[0][index].count)
        return index + 1;
    Buffer *written = buffer_owner(step->output.buffer);
    bool replaces = written != step->output.buffer;
    if (replaces && reads(step, written))
        return index + 1;
    bool is_harmless = step->kind == STEP_BORDER && !replaces;
    int limit = (int)max64(index ? search->earliest[index - 1] : 0, index + 1 - longest);
    int first = index + 1;
    while (first > limit && (is_harmless || !reads(search->entry->steps.items[first - 1], written)))
        first--;
    return first;
}

static bool is_for_cache(const Search *search)
{
    return search->granularities[0].band_bytes;
}

static BandedKernelList cut_step(const Search *search, int index, int granularity)
{
    Entry *entry = search->entry;
    if (is_for_cache(search))
        return largest_place_bytes(entry->steps.items[index]) > entry->machine->cache_bytes / 2
                   ? cut_into_bands(entry, index, search->granularities[granularity])
                   : (BandedKernelList){0};
    BandedKernelList first = granularity ? search->kernels[0][index] : cut_into_partial_sums(entry, index);
    bool sums_parts = first.count > 1 && entry->steps.items[index]->kind != STEP_BORDER;
    return sums_parts ? first : cut_into_bands(entry, index, search->granularities[granularity]);
}

static void survey(Search *search)
{
    Entry *entry = search->entry;
    int count = entry->steps.count;
    int longest = (int)clamp64(MOST_TRIALS / (count + 1), 3, LONGEST_CHAIN);
    search->earliest = NEW_ARRAY(search->job, int, count);
    for (int granularity = 0; granularity < search->granularity_count; granularity++)
        search->kernels[granularity] = NEW_ARRAY(search->job, BandedKernelList, count);
    for (int i = 0; i < count; i++) {
        for (int granularity = 0; granularity < search->granularity_count; granularity++)
            search->kernels[granularity][i] = cut_step(search, i, granularity);
        search->earliest[i] = earliest_start(search, i, longest);
    }
    search->live = live_bytes_by_step(entry);
    search->born = NEW_ARRAY(search->job, int64_t, count + 2);
    for (int i = 0; i < entry->buffers.count; i++)
        if (buffer_needs_room(entry, entry->buffers.items[i]))
            search->born[entry->buffers.items[i]->first_step + 1] += entry->buffers.items[i]->size;
    for (int i = 0; i <= count; i++)
        search->born[i + 1] += search->born[i];
}

static void gather_kernels(const Search *search, Chain *chain, int first, int end, int granularity)
{
    chain->first_step = first;
    chain->end_step = end;
    chain->kernels.count = 0;
    for (int i = first; i < end; i++)
        for (int k = 0; k < search->kernels[granularity][i].count; k++)
            PUSH(search->job, chain->kernels, search->kernels[granularity][i].items[k]);
}

/* Calls, rows done twice, and weights that serve fewer pixels each time that they are loaded. */
static double wasted_cycles(const Entry *entry, const BandedKernel *banded)
{
    const Step *band = banded->step;
    int64_t bands = band_count(banded);
    int64_t outputs = shape_count(band->output.shape);
    int64_t pixels = outputs / shape_channels(band->output.shape);
    double macs = band->anchor ? (double)node_macs(band->anchor) : 0;
    double repeated =
        (double)(bands * banded->height - banded->slabs * banded->rows) / (double)banded->height;
    double work = repeated * (macs + 4.0 * (double)outputs) + (double)(bands - 1) * macs / (double)pixels;
    return (double)(bands * CYCLES_PER_CALL) + work / entry->machine->lanes;
}

/* A band mostly needs as much as the whole step, and a partial sum its share. */
static int64_t chain_scratch(const Search *search, int first, int end)
{
    int64_t most = 0;
    for (int i = first; i < end; i++)
        most = max64(most, search->entry->steps.items[i]->scratch_bytes /
                               max64(search->kernels[0][i].count - 1, 1));
    return most;
}

/* Weights that do not stay in the cache together come back for every band. */
static double refetched_bytes(const Entry *entry, const Chain *chain)
{
    int64_t held = 0;
    double fetched = 0;
    for (int i = 0; i < chain->kernels.count; i++) {
        const BandedKernel *banded = chain->kernels.items[i];
        int64_t bytes =
            banded->step->kind == STEP_DOT ? type_bytes(banded->step->anchor->inputs[1]->type) : 0;
        held += bytes;
        fetched += (double)(band_count(banded) - 1) * (double)bytes;
    }
    return held > entry->machine->cache_bytes / 2 ? fetched : 0;
}

static Route extend_by_chain(Search *search, const Route *routes, int first, int end, int granularity)
{
    const Entry *entry = search->entry;
    gather_kernels(search, &search->trial, first, end, granularity);
    ChainCost cost = measure_chain(entry, &search->trial, search->granularities[granularity].slack);
    int64_t bytes = search->live[first] + search->born[end] - search->born[first + 1] - cost.saved_bytes +
                    chain_scratch(search, first, end);
    double cycles = (double)cost.moved_bytes / 2 / entry->machine->lanes;
    for (int i = 0; i < search->trial.kernels.count; i++)
        cycles += wasted_cycles(entry, search->trial.kernels.items[i]);
    if (is_for_cache(search))
        cycles += (refetched_bytes(entry, &search->trial) - (double)cost.cached_bytes) / FAR_BYTES_PER_CYCLE;
    return (Route){max64(routes[first].bytes, bytes),
                   routes[first].cycles + cycles * (double)entry->steps.items[first]->repeats, first,
                   granularity};
}

static Route extend_by_step(const Search *search, const Route *routes, int index)
{
    const Buffer *overwritten = operand_to_overwrite(search->entry, index);
    int64_t bytes = search->live[index] + search->entry->steps.items[index]->scratch_bytes -
                    (overwritten ? overwritten->size : 0);
    return (Route){max64(routes[index].bytes, bytes), routes[index].cycles, index, -1};
}

/* Within the budget, time decides; past it, memory. */
static bool is_better(Route route, Route other, int64_t budget)
{
    if (max64(route.bytes, other.bytes) > budget && route.bytes != other.bytes)
        return route.bytes < other.bytes;
    return route.cycles < other.cycles;
}

static Route *find_routes(Search *search, int64_t budget)
{
    int count = search->entry->steps.count;
    Route *routes = NEW_ARRAY(search->job, Route, count + 1);
    for (int end = 1; end <= count; end++) {
        Route best = extend_by_step(search, routes, end - 1);
        for (int first = end - 1; first >= search->earliest[end - 1]; first--) {
            for (int granularity = 0; granularity < search->granularity_count; granularity++) {
                if (!is_for_cache(search) && !is_better(routes[first], best, budget))
                    break;
                Route route = extend_by_chain(search, routes, first, end, granularity);
                if (is_better(route, best, budget))
                    best = route;
                if (route.bytes > budget)
                    break;
            }
        }
        routes[end] = best;
    }
    return routes;
}

static void extend_lifetimes(Entry *entry, Chain *chain)
{
    for (int index = chain->first_step; index < chain->end_step; index++) {
        Step *step = entry->steps.items[index];
        step->chain = chain;
        for (int i = 0; i < step_place_count(step); i++) {
            Buffer *buffer = step_buffer(step, i);
            use_buffer(buffer, chain->first_step);
            use_buffer(buffer, chain->end_step - 1);
        }
    }
}

static ChainChoices follow_routes(const Search *search, const Route *routes)
{
    int count = search->entry->steps.count;
    int chain_count = 0;
    for (int end = count; end; end = routes[end].from)
        chain_count += routes[end].granularity >= 0;
    ChainChoices choices = {NEW_ARRAY(search->job, ChainChoice, chain_count), chain_count, chain_count};
    for (int end = count; end; end = routes[end].from) {
        if (routes[end].granularity < 0)
            continue;
        Chain *chain = NEW(search->job, Chain);
        gather_kernels(search, chain, routes[end].from, end, routes[end].granularity);
        choices.items[--chain_count] =
            (ChainChoice){chain, search->granularities[routes[end].granularity].slack};
    }
    return choices;
}

static ChainChoices chains_within_budget(Entry *entry)
{
    Search search = {.entry = entry,
                     .job = entry->graph->job,
                     .granularities = ram_granularities,
                     .granularity_count = MOST_GRANULARITIES};
    survey(&search);
    const Route *routes = find_routes(&search, entry->aims.ram_budget);
    int64_t least = routes[entry->steps.count].bytes;
    if (least > entry->aims.ram_budget) /* the last few bytes are not worth much time */
        routes = find_routes(&search, least + least / 64);
    entry->tensor_bytes = routes[entry->steps.count].bytes;
    return follow_routes(&search, routes);
}

static ChainChoices chains_for_cache(Entry *entry)
{
    Granularity granularity = {LEAST_PIXELS_FOR_CACHE, 2, entry->machine->cache_bytes / BANDS_IN_CACHE};
    Search search = {
        .entry = entry, .job = entry->graph->job, .granularities = &granularity, .granularity_count = 1};
    survey(&search);
    ChainChoices choices = follow_routes(&search, find_routes(&search, INT64_MAX));
    for (int i = 0; i < choices.count; i++)
        for (int k = choices.items[i].chain->first_step; k < choices.items[i].chain->end_step; k++)
            entry->steps.items[k]->sums_in_order = true;
    /* Threads do better with whole layers, which must then round as the bands would. */
    return entry->options->threads > 1 ? (ChainChoices){0} : choices;
}

ChainChoices choose_chains(Entry *entry)
{
    ChainChoices choices = {0};
    if (entry->aims.ram_budget)
        choices = chains_within_budget(entry);
    else if (entry->aims.for_cache && entry->machine->cache_bytes)
        choices = chains_for_cache(entry);
    for (int i = 0; i < choices.count; i++)
        extend_lifetimes(entry, choices.items[i].chain);
    return choices;
}
