/* Chooses which runs of steps become chains: first the least memory that any choice needs, then the quickest
 * choice within the budget. */
#include "plan/bands.h"
#include "support/numbers.h"

enum {
    LONGEST_CHAIN = 48,
    MOST_TRIALS = 12000, /* longer models get shorter chains, so that planning stays linear */
    CYCLES_PER_CALL = 60,
};

/* Finer bands need less memory, and coarser ones waste less time. */
typedef struct Grade {
    int64_t least_pixels;
    int slack;
} Grade;

static const Grade grades[] = {{2, 1}, {24, 1}, {96, 2}};

enum { GRADE_COUNT = COUNT_OF(grades) };

/* The best way found to run the steps before some step. */
typedef struct Route {
    int64_t bytes;
    double cycles;
    int from;  /* where its last part starts */
    int grade; /* of that part; -1 for a plain step */
} Route;

typedef struct Search {
    Plan *plan;
    Job *job;
    StageList *stages[GRADE_COUNT]; /* by step */
    int *earliest;                  /* by step: where a chain that ends with it may start */
    int64_t *live, *born;           /* bytes, by step; the latter summed over the steps before it */
    Chain trial;
} Search;

static bool reads(const Step *step, Buffer *buffer)
{
    for (int i = 1; i < step_place_count(step); i++)
        if (step_buffer(step, i) && buffer_owner(step_buffer(step, i)) == buffer)
            return true;
    return false;
}

/* Turns follow only the flow of values, so no stage may replace what another has yet to read. */
static int earliest_start(const Search *search, int index, int longest)
{
    const Step *step = search->plan->steps.items[index];
    if (!search->stages[0][index].count || step->output.buffer->same_as)
        return index + 1;
    int limit = (int)max64(index ? search->earliest[index - 1] : 0, index + 1 - longest);
    int first = index + 1;
    while (first > limit &&
           (step->kind == STEP_BORDER || !reads(search->plan->steps.items[first - 1], step->output.buffer)))
        first--;
    return first;
}

static void survey(Search *search)
{
    Plan *plan = search->plan;
    int count = plan->steps.count;
    int longest = (int)clamp64(MOST_TRIALS / (count + 1), 3, LONGEST_CHAIN);
    search->earliest = NEW_ARRAY(search->job, int, count);
    for (int grade = 0; grade < GRADE_COUNT; grade++)
        search->stages[grade] = NEW_ARRAY(search->job, StageList, count);
    for (int i = 0; i < count; i++) {
        StageList sums = cut_into_partial_sums(plan, i);
        for (int grade = 0; grade < GRADE_COUNT; grade++)
            search->stages[grade][i] =
                sums.count ? sums : cut_into_stages(plan, i, grades[grade].least_pixels);
        search->earliest[i] = earliest_start(search, i, longest);
    }
    search->live = live_bytes_by_step(plan);
    search->born = NEW_ARRAY(search->job, int64_t, count + 2);
    for (int i = 0; i < plan->buffers.count; i++)
        if (buffer_needs_room(plan, plan->buffers.items[i]))
            search->born[plan->buffers.items[i]->first_step + 1] += plan->buffers.items[i]->size;
    for (int i = 0; i <= count; i++)
        search->born[i + 1] += search->born[i];
}

static void gather_stages(const Search *search, Chain *chain, int first, int end, int grade)
{
    chain->first_step = first;
    chain->end_step = end;
    chain->stages.count = 0;
    for (int i = first; i < end; i++)
        for (int k = 0; k < search->stages[grade][i].count; k++)
            PUSH(search->job, chain->stages, search->stages[grade][i].items[k]);
}

/* Calls, rows done twice, and weights that serve fewer pixels each time that they are loaded. */
static double wasted_cycles(const Plan *plan, const Stage *stage)
{
    const Step *band = stage->step;
    int64_t bands = divide_up(stage->rows, stage->height);
    int64_t outputs = shape_count(band->output.shape);
    int64_t pixels = outputs / shape_channels(band->output.shape);
    double macs = band->anchor ? (double)node_macs(band->anchor) : 0;
    double repeated = (double)(bands * stage->height - stage->rows) / (double)stage->height;
    double work = repeated * (macs + 4.0 * (double)outputs) + (double)(bands - 1) * macs / (double)pixels;
    return (double)(bands * CYCLES_PER_CALL) + work / plan->options.machine.lanes;
}

static int64_t expected_scratch(const Search *search, int index)
{
    return scratch_bytes(search->plan->options.unbanded->steps.items[index]);
}

/* A band mostly needs as much as the whole step, and a partial sum its share. */
static int64_t chain_scratch(const Search *search, int first, int end)
{
    int64_t most = 0;
    for (int i = first; i < end; i++)
        most = max64(most, expected_scratch(search, i) / max64(search->stages[0][i].count - 1, 1));
    return most;
}

static Route extend_by_chain(Search *search, const Route *routes, int first, int end, int grade)
{
    const Plan *plan = search->plan;
    gather_stages(search, &search->trial, first, end, grade);
    ChainCost cost = measure_chain(plan, &search->trial, grades[grade].slack);
    int64_t bytes = search->live[first] + search->born[end] - search->born[first + 1] - cost.saved_bytes +
                    chain_scratch(search, first, end);
    double cycles = (double)cost.moved_bytes / 2 / plan->options.machine.lanes;
    for (int i = 0; i < search->trial.stages.count; i++)
        cycles += wasted_cycles(plan, search->trial.stages.items[i]);
    return (Route){max64(routes[first].bytes, bytes),
                   routes[first].cycles + cycles * (double)plan->steps.items[first]->repeats, first, grade};
}

static Route extend_by_step(const Search *search, const Route *routes, int index)
{
    const Buffer *overwritten = operand_to_overwrite(search->plan, index);
    int64_t bytes =
        search->live[index] + expected_scratch(search, index) - (overwritten ? overwritten->size : 0);
    return (Route){max64(routes[index].bytes, bytes), routes[index].cycles, index, -1};
}

/* Within the budget, time decides; past it, memory. */
static bool is_better(Route route, Route other, int64_t budget)
{
    if (max64(route.bytes, other.bytes) > budget && route.bytes != other.bytes)
        return route.bytes < other.bytes;
    return route.cycles < other.cycles;
}

static Route *find_routes(Search *search, int64_t budget, int grade_count)
{
    int count = search->plan->steps.count;
    Route *routes = NEW_ARRAY(search->job, Route, count + 1);
    for (int end = 1; end <= count; end++) {
        Route best = extend_by_step(search, routes, end - 1);
        for (int first = end - 1; first >= search->earliest[end - 1]; first--) {
            for (int grade = 0; grade < grade_count && is_better(routes[first], best, budget); grade++) {
                Route route = extend_by_chain(search, routes, first, end, grade);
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

static void extend_lifetimes(Plan *plan, Chain *chain)
{
    for (int index = chain->first_step; index < chain->end_step; index++) {
        Step *step = plan->steps.items[index];
        step->chain = chain;
        for (int i = 0; i < step_place_count(step); i++) {
            Buffer *buffer = step_buffer(step, i);
            use_buffer(buffer, chain->first_step);
            use_buffer(buffer, chain->end_step - 1);
        }
    }
}

static ChainChoices chains_within_budget(Plan *plan)
{
    Search search = {.plan = plan, .job = plan->graph->job};
    int count = plan->steps.count;
    survey(&search);
    int64_t budget = plan->options.ram_budget;
    const Route *routes = find_routes(&search, budget, GRADE_COUNT);
    int64_t least = routes[count].bytes;
    if (least > budget) /* the last few bytes are not worth much time */
        routes = find_routes(&search, least + least / 64, GRADE_COUNT);
    plan->tensor_bytes = routes[count].bytes;
    int chain_count = 0;
    for (int end = count; end; end = routes[end].from)
        chain_count += routes[end].grade >= 0;
    ChainChoices choices = {NEW_ARRAY(search.job, ChainChoice, chain_count), chain_count, chain_count};
    for (int end = count; end; end = routes[end].from) {
        if (routes[end].grade < 0)
            continue;
        Chain *chain = NEW(search.job, Chain);
        gather_stages(&search, chain, routes[end].from, end, routes[end].grade);
        choices.items[--chain_count] = (ChainChoice){chain, grades[routes[end].grade].slack};
    }
    return choices;
}

ChainChoices choose_chains(Plan *plan)
{
    ChainChoices choices = plan->options.ram_budget ? chains_within_budget(plan) : (ChainChoices){0};
    for (int i = 0; i < choices.count; i++)
        extend_lifetimes(plan, choices.items[i].chain);
    return choices;
}
