/* The planner's cheaper rescalings must equal the exact one on every sum of the proven interval. */
#include "backend/lower/lower.h"
#include "ir/build.h"
#include "ir/interpret.h"
#include "ir/intervals.h"
#include "support/numbers.h"
#include "unit.h"

typedef struct Case {
    Interval sums;
    int64_t multiplier, shift, zero;
    Codes codes;
} Case;

static Graph *build_case(Job *job, Case c)
{
    Graph *graph = graph_new(job, "m");
    Node *x =
        graph_add_input(graph, "x", (Type){.element = I32, .shape = SHAPE(c.sums.high - c.sums.low + 1)});
    x = build_clamp(graph, x, (double)c.sums.low, (double)c.sums.high);
    graph_add_output(graph, "y",
                     build_rescale(graph, x, build_integer(graph, I32, c.multiplier),
                                   build_integer(graph, I32, c.shift), build_integer(graph, I32, c.zero),
                                   c.codes));
    return graph;
}

/* Tells whether the rescale was replaced. */
static bool check_case(Job *job, Case c, Machine machine)
{
    Graph *graph = build_case(job, c);
    const Node *exact = graph->outputs.items[0].node;
    infer_intervals(graph);
    fit_rescales(graph, &machine);
    Tensor *sums = tensor_new(job, I32, graph->inputs.items[0].node->type.shape);
    for (int64_t i = 0; i < tensor_count(sums); i++)
        tensor_set_integer(sums, i, c.sums.low + i);
    const Tensor *codes = interpreter_run(interpreter_new(graph), job, (const Tensor *[]){sums})[0];
    for (int64_t i = 0; i < tensor_count(sums); i++) {
        int64_t wanted =
            clamp64(round_shift((c.sums.low + i) * c.multiplier, c.shift, c.codes.rounding) + c.zero,
                    c.codes.low, c.codes.high);
        if (tensor_integer(codes, i) != wanted)
            ck_abort_msg("sum %lld, multiplier %lld, shift %lld: %lld, not %lld", (long long)(c.sums.low + i),
                         (long long)c.multiplier, (long long)c.shift, (long long)tensor_integer(codes, i),
                         (long long)wanted);
    }
    return graph->outputs.items[0].node != exact;
}

static int64_t next_random(uint64_t *state, int64_t count)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)(*state >> 33) % count;
}

static void check_random_cases(Job *job, Machine machine)
{
    enum { CASES = 120 };
    uint64_t state = 1;
    int replaced = 0;
    for (int i = 0; i < CASES; i++) {
        Case c = {.codes = all_codes(I8, i % 3 ? ROUND_TWICE : ROUND_HALF_EVEN)};
        c.shift = 33 + next_random(&state, 5);
        c.multiplier = (1 << 30) + (i % 10 ? next_random(&state, 1 << 30) : 0);
        c.zero = i % 2 ? -128 : next_random(&state, 256) - 128;
        int64_t reach = (i % 4 ? 400 : 6) << (c.shift - 31);
        c.sums.low = next_random(&state, reach) - reach * 2 / 3;
        c.sums.high = c.sums.low + next_random(&state, reach);
        replaced += check_case(job, c, machine);
    }
    ck_assert_int_gt(replaced, CASES / 2);
}

TEST(float_form_is_exact)
{
    check_random_cases(job, (Machine){.features = RESCALES_BY_FMA});
}

TEST(integer_forms_are_exact)
{
    check_random_cases(job, (Machine){.features = RESCALES_BY_FLOOR});
}

/* One step, with nearly a whole tread on either side of it and no clamp to hide a further one. */
TEST(no_stair_is_added_at_an_end)
{
    for (int64_t multiplier = 1282000000; multiplier < 1283000000; multiplier += 50000) {
        Case c = {{27, 133}, multiplier, 36, 0, all_codes(I8, ROUND_TWICE)};
        ck_assert(check_case(job, c, (Machine){.features = RESCALES_BY_FMA | RESCALES_BY_FLOOR}));
    }
}
