/* Accumulator proofs: each bound is reached by its witness, and is set against Brevitas' formulas. */
#include "unit.h"

#include "import/import.h"
#include "ir/interpret.h"
#include "ir/intervals.h"
#include "ir/sums.h"
#include "passes/passes.h"

#include <math.h>
#include <string.h>

/* The last sum of a model, as `tenon compile` would see it. */
static Node *last_sum(Job *job, const char *inputs, const char *body)
{
    const char *text = format(job, "tenon 1\nmodel m(%s) -> (y) {\n%s\n}\n", inputs, body);
    Graph *graph =
        import_language(job, "m.tenon", (Bytes){(const uint8_t *)text, strlen(text)}, &(ImportOptions){0});
    run_default_passes(graph, &default_pass_options);
    infer_intervals(graph);
    for (int id = graph->nodes.count - 1; id >= 0; id--)
        if (node_is_sum(graph->nodes.items[id]))
            return graph->nodes.items[id];
    refuse(job, "no sum in %s", body);
}

typedef struct Watch {
    const Node *sum;
    int64_t index, seen;
} Watch;

static void watch_sum(const Node *node, const Tensor *value, void *argument)
{
    Watch *watch = argument;
    if (node == watch->sum)
        watch->seen = tensor_integer(value, watch->index);
}

/* Runs the whole model on the witness, which must be made of its inputs. */
static int64_t reached(Job *job, const Node *sum, Witness witness)
{
    Graph *graph = sum->graph;
    ck_assert_int_eq(witness.nodes.count, graph->inputs.count);
    for (int i = 0; i < graph->inputs.count; i++)
        ck_assert_ptr_eq(witness.nodes.items[i], graph->inputs.items[i].node);
    Watch watch = {sum, witness.index, 0};
    Interpreter *interpreter = interpreter_new(graph);
    interpreter->observe = watch_sum;
    interpreter->argument = &watch;
    interpreter_run(interpreter, job, witness.values);
    ck_assert_int_eq(watch.seen, witness.sum);
    return watch.seen;
}

static void assert_exact(Job *job, const Node *sum, int64_t low, int64_t high)
{
    Interval bounds = sum_bounds(sum).hull;
    ck_assert_int_eq(bounds.low, low);
    ck_assert_int_eq(bounds.high, high);
    ck_assert_int_eq(reached(job, sum, sum_witness(sum, false)), low);
    ck_assert_int_eq(reached(job, sum, sum_witness(sum, true)), high);
    ck_assert_int_eq(reached(job, sum, sum_widest_witness(sum)), high >= -low - 1 ? high : low);
    ck_assert_int_le(sum_proven_bits(sum), sum_bits_from_types(sum));
}

#define CODES "quant(scale = 1)"

TEST(linear_with_zero_point_and_bias)
{
    Node *sum = last_sum(job, "x: i8[2, 3] quant(scale = 1, zero_point = -28)",
                         "const w: i8[2, 3] " CODES " = [[1, -2, 3], [-5, 0, 1]]\n"
                         "const b: i32[2] = [1000, -7]\n"
                         "y = linear(x, w, b)");
    assert_exact(job, sum, -5 * 155 - 100 - 7, 4 * 155 + 2 * 100 + 1000);
    ck_assert_int_eq(node_channel_interval(sum, 0).low, 1000 - 4 * 100 - 2 * 155);
    ck_assert_int_eq(node_channel_interval(sum, 1).high, 5 * 100 + 155 - 7);
    ck_assert_int_eq(sum_proven_bits(sum), 12);
    ck_assert_int_eq(sum_bits_from_types(sum), 17);
}

TEST(convolution_counts_only_taps_that_are_inside)
{
    Node *sum = last_sum(job, "x: u8[1, 2, 1] " CODES,
                         "const w: i8[1, 3, 1] " CODES " = [10, 1, 20]\n"
                         "y = conv(x, w, pad = same)");
    assert_exact(job, sum, 0, 21 * 255);
}

TEST(convolution_is_widest_at_a_border)
{
    Node *sum =
        last_sum(job, "x: u8[1, 5, 5, 2]",
                 "const w: i8[2, 3, 3, 1] = [-9, -9, -9, -9, 4, 4, -9, 4, 4, 1, 1, 1, 1, 1, 1, 1, 1, 1]\n"
                 "y = @dot(x, w, before = [1, 1], after = [1, 1], groups = 2, input_zero = -100)");
    assert_exact(job, sum, -45 * 355 + 16 * 100, 16 * 355);
}

TEST(transposed_convolution_has_a_bound_per_phase)
{
    Node *sum = last_sum(job, "x: u8[1, 6, 1] " CODES,
                         "const w: i8[1, 5, 1] " CODES " = [1, -20, 3, -40, 5]\n"
                         "y = conv_transpose(x, w, stride = 2)");
    assert_exact(job, sum, -60 * 255, 9 * 255);
}

TEST(average_pool)
{
    Node *sum = last_sum(job, "x: i8[1, 4, 5, 2] quant(scale = 1, zero_point = 3)",
                         "y = average_pool(x, size = [2, 3], to = i8 " CODES ")");
    assert_exact(job, sum, 6 * -131, 6 * 124);
}

TEST(padded_window)
{
    Node *sum = last_sum(job, "x: i8[1, 2, 5, 2]",
                         "y = @window(x, sum, size = [3, 3], before = [1, 1], after = [1, 1], to = i32)");
    assert_exact(job, sum, 6 * -128, 6 * 127);
}

TEST(adaptive_pool_with_unequal_windows)
{
    Node *sum = last_sum(job, "x: i8[1, 7, 5, 2] " CODES,
                         "y = adaptive_average_pool(x, size = [2, 3], to = i8 " CODES ")");
    assert_exact(job, sum, 4 * 3 * -128, 4 * 3 * 127);
}

TEST(scale_and_bias)
{
    Node *sum = last_sum(job, "x: u8[4, 2] " CODES,
                         "const s: i8[2] " CODES " = [127, -50]\n"
                         "const b: i16[2] " CODES " = [1000, 5]\n"
                         "y = x * s + b");
    assert_exact(job, sum, -50 * 255 + 5, 127 * 255 + 1000);
}

TEST(hadamard_transform)
{
    assert_exact(job, last_sum(job, "x: u8[2, 8] " CODES, "y = hadamard(x)"), -4 * 255, 8 * 255);
    Node *staged = last_sum(job, "x: i8[1, 256] " CODES, "y = hadamard(x)");
    ck_assert_int_eq(reached(job, staged, sum_widest_witness(staged)), 256 * -128);
    ck_assert_int_eq(sum_proven_bits(staged), 16);
}

TEST(add_of_mixed_signs)
{
    assert_exact(job, last_sum(job, "a: u8[3] " CODES ", b: i8[2, 3] " CODES, "y = a + b"), -128, 382);
}

TEST(product_of_two_inputs)
{
    assert_exact(job, last_sum(job, "a: i8[2, 3], b: u8[4, 3]", "y = @dot(a, b)"), 3 * -128 * 255,
                 3 * 127 * 255);
}

TEST(a_later_layer_has_its_own_input_as_witness)
{
    Node *sum = last_sum(job, "x: i8[1, 2]",
                         "const w: i8[1, 2] = [3, -2]\n"
                         "y = @dot(@max(x, 0), w)");
    Witness witness = sum_widest_witness(sum);
    ck_assert_ptr_eq(witness.nodes.items[0], sum->inputs[0]);
    ck_assert_int_eq(witness.sum, 3 * 127);
}

/* Brevitas takes ceil(log2(V)) bits, with a sign if an operand has one. Weights here are all at one extreme.
 */
TEST(brevitas_formulas_fall_short)
{
    static const struct {
        const char *inputs, *body;
        double brevitas_value;
        int brevitas_bits, needed_bits;
        bool is_unsigned;
    } cases[] = {
        {"x: u1[1, 4]", "const w: u1[1, 4] = 1\ny = @dot(x, w)", 1 * 1 * 4, 2, 3, true},
        {"x: u8[1, 129]", "const w: i8[1, 129] = -128\ny = @dot(x, w)", 255.0 * 255 * 129, 23, 24, false},
        {"x: u8[1, 5, 64] " CODES, "const w: i8[1, 3, 64] " CODES " = -128\ny = conv(x, w)",
         255 * 255 * 3 * 1, 18, 24, false},
        {"x: u8[1, 6, 1] " CODES,
         "const w: i8[1, 5, 1] " CODES " = -128\ny = conv_transpose(x, w, stride = 2)", 255 * 255 * 2, 17, 18,
         false},
        {"x: u8[1, 4, 4, 1] " CODES, "const w: i8[1, 3, 3, 1] " CODES " = -128\ny = conv_transpose(x, w)",
         255 * 255 * (3 + 3), 19, 20, false},
        {"x: i2[1, 3, 3, 1] " CODES, "y = average_pool(x, size = [3, 3], to = i8 " CODES ")", 3 * 9, 5, 6,
         false},
        {"x: i8[1, 257, 1] " CODES, "y = adaptive_average_pool(x, size = [1], to = i8 " CODES ")", 255 * 257,
         16, 17, false},
        {"x: u8[1] " CODES, "const s: i8[1] " CODES " = 127\nconst b: i16[1] " CODES " = 1000\ny = x * s + b",
         255 * 254, 16, 17, false},
        {"x: u8[1, 4] " CODES, "y = hadamard(x)", 255 * 4, 10, 11, false},
        {"a: u8[1] " CODES ", b: u1[1] " CODES, "y = a + b", 255 + 1, 8, 9, true},
        {"a: u8[1] " CODES ", b: i8[1] " CODES, "y = a + b", 255 + 255, 9, 10, false},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Node *sum = last_sum(job, cases[i].inputs, cases[i].body);
        int64_t value = reached(job, sum, sum_widest_witness(sum));
        ck_assert_int_eq((int)ceil(log2(cases[i].brevitas_value)), cases[i].brevitas_bits);
        ck_assert_int_eq(sum_proven_bits(sum) - cases[i].is_unsigned, cases[i].needed_bits);
        ck_assert_int_gt(interval_signed_bits((Interval){value, value}) - cases[i].is_unsigned,
                         cases[i].brevitas_bits);
    }
}

TEST(brevitas_linear_formula_against_every_small_type)
{
    for (int bits = 2; bits <= 8; bits++) {
        for (int terms = 1; terms < 40; terms += 3) {
            int most = (1 << bits) - 1;
            const char *inputs = format(job, "x: u%d[1, %d]", bits, terms);
            const char *body = "const w: %c%d[1, %d] = %d\ny = @dot(x, w)";
            Node *plain = last_sum(job, inputs, format(job, body, 'u', bits, terms, most));
            Node *narrow = last_sum(job, inputs, format(job, body, 'i', bits, terms, -most / 2));
            ck_assert_int_eq(sum_proven_bits(plain) - 1, (int)ceil(log2(most * most * terms)));
            ck_assert_int_eq(sum_proven_bits(narrow), (int)ceil(log2(most * (most - 1) * terms)));
        }
    }
}
