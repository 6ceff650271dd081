/* The table of instructions. The runtime's headers define the functions that it names. */
#include "backend/target/instruction.h"

#define SHAPED(pixels, channels, depth) .m = (pixels), .n = (channels), .k = (depth)
#define WHOLE_VECTOR "tn_load_bytes($a, TN_VECTOR_BYTES)"
#define BYTE_LOADS \
    .sum = I32, .load_weights.code = WHOLE_VECTOR, .unpack = "tn_unpack_bytes($v, $b, $p, $l, $t)"
#define BYTE_WEIGHTS .weights = I8, BYTE_LOADS
#define WORD_WEIGHTS                                               \
    .weights = I16, .sum = I32, .load_weights.code = WHOLE_VECTOR, \
    .load_narrow_weights = "tn_load_i8_as_words($a)", .unpack = "tn_unpack_words($v, $b, $p, $l, $t)"
#define INTERLEAVED(function) .uses = FOR_DEPTHWISE, .input_form = INPUT_INTERLEAVED, .interleave = (function)

/* The lanes are added up at the end, for four channels at a time. */
#define ALONG_DEPTH(count, sum_each)                                                                      \
    .uses = FOR_DOTS, SHAPED(1, 1, count), .is_along_depth = true, .result = sum_each "($0, $1, $2, $3)", \
    .result_channels = 4
#define BYTES_ALONG_DEPTH(element) BYTES_ALONG_DEPTH_BY("tn_dot_bytes", element)
#define BYTES_ALONG_DEPTH_BY(function, element)                                                   \
    ALONG_DEPTH(4, "tn_sum_each"), .input = (element), .weights = I8, .sum = I32,                 \
        .load_input.code = "tn_load_bytes($a, $n)", .load_weights.code = "tn_load_bytes($a, $n)", \
        .multiply = {"$s = " function "($s, $x, $w);"}, .operations = 1
#define ROWS_OF_TAPS .uses = FOR_DEPTHWISE, SHAPED(1, ALL_LANES, 1), .taps_together = 3

/* Products of bytes are summed in 16 bits for as long as the weights allow. */
#define PARTIAL_SUMS                                  \
    .multiply = {"$s = tn_add_partial($s, $x, $w);"}, \
    .first_multiply = "$s = tn_start_partial($s, $x, $w);", .flush = "$s = tn_flush_partial($s);"

/* Any machine */

#define FLOAT_LANES \
    .sum = F32, .multiply = {"$s = tn_fma($x, $w, $s);"}, .operations = 1, .waits_for_sum = true
#define INTEGER_LANES \
    .sum = I32, .multiply = {"$s = tn_add($s, tn_mul($x, $w));"}, .operations = 1, .temporaries = 1
#define SCALARS .uses = FOR_DOTS | FOR_DEPTHWISE, SHAPED(1, 1, 1), .is_scalar = true, .result_channels = 1

static const Instruction float_lanes = {"fma", FOR_DOTS | FOR_DEPTHWISE, SHAPED(1, ALL_LANES, 1),
                                        FLOAT_LANES};
static const Instruction integer_lanes = {"mul", FOR_DOTS | FOR_DEPTHWISE, SHAPED(1, ALL_LANES, 1),
                                          INTEGER_LANES};
static const Instruction floats_along_depth = {"fma along the depth", ALONG_DEPTH(1, "tn_sum_each_floats"),
                                               FLOAT_LANES};
static const Instruction integers_along_depth = {"mul along the depth", ALONG_DEPTH(1, "tn_sum_each"),
                                                 INTEGER_LANES};
static const Instruction float_scalars = {"scalar", SCALARS, .sum = F64, .multiply = {"$s += $x * $w;"},
                                          .operations = 2};
static const Instruction integer_scalars = {"scalar", SCALARS, .sum = I64, .multiply = {"$s += $x * $w;"},
                                            .operations = 1};

const Instruction *const common_instructions[] = {&float_lanes,
                                                  &integer_lanes,
                                                  &floats_along_depth,
                                                  &integers_along_depth,
                                                  &float_scalars,
                                                  &integer_scalars,
                                                  NULL};

/* x86 */

#define REPEATED_FOR(kernels) .uses = (kernels), .load_input.code = "tn_repeat_bytes($a)"
#define REPEATED_INPUT REPEATED_FOR(FOR_DOTS)
#define DOT_BYTES SHAPED(1, ALL_LANES, 4), BYTE_WEIGHTS, .multiply = {"$s = tn_dot_bytes($s, $x, $w);"}
#define DOT_WORDS SHAPED(1, ALL_LANES, 2), WORD_WEIGHTS, .multiply = {"$s = tn_dot_words($s, $x, $w);"}
/* One operand must be unsigned. If the weights are, a signed input can stay as it is. */
#define DOT_UNSIGNED_WEIGHTS                                         \
    SHAPED(1, ALL_LANES, 4), BYTE_LOADS, .input = I8, .weights = U8, \
        .multiply = {"$s = tn_dot_bytes($s, $w, $x);"}

static const Instruction vpmaddubsw_swapped = {"vpmaddubsw",         REPEATED_FOR(FOR_DOTS | FOR_BLOCKS),
                                               DOT_UNSIGNED_WEIGHTS, .needs = NEEDS_PAIRS_IN_16_BITS,
                                               .operations = 2,      .temporaries = 2};
static const Instruction vpdpbusd_swapped = {"vpdpbusd", REPEATED_FOR(FOR_DOTS | FOR_BLOCKS),
                                             DOT_UNSIGNED_WEIGHTS, .operations = 1, .waits_for_sum = true};
static const Instruction vpmaddubsw = {
    "vpmaddubsw",    REPEATED_INPUT,  DOT_BYTES, .input = U8, .needs = NEEDS_PAIRS_IN_16_BITS,
    .operations = 2, .temporaries = 2};
static const Instruction vpmaddwd = {"vpmaddwd",   REPEATED_INPUT,  DOT_WORDS,
                                     .input = I16, .operations = 1, .temporaries = 1};
static const Instruction vpmaddwd_paired = {"vpmaddwd in pairs of lanes",
                                            FOR_DOTS,
                                            SHAPED(1, 4, 4),
                                            WORD_WEIGHTS,
                                            .input = I16,
                                            .pairs_lanes = true,
                                            .load_input.code = "tn_repeat_eight_bytes($a)",
                                            .multiply = {"$s = tn_dot_words($s, $x, $w);"},
                                            .result = "tn_add_lane_pairs($0, $1)",
                                            .operations = 1,
                                            .temporaries = 1};
static const Instruction vpdpbusd = {"vpdpbusd",  REPEATED_INPUT,  DOT_BYTES,
                                     .input = U8, .operations = 1, .waits_for_sum = true};
static const Instruction vpdpwssd = {"vpdpwssd",   REPEATED_INPUT,  DOT_WORDS,
                                     .input = I16, .operations = 1, .waits_for_sum = true};
static const Instruction vpdpbusd_along_depth = {"vpdpbusd along the depth", BYTES_ALONG_DEPTH(U8)};
static const Instruction vpdpbusd_depthwise = {"vpdpbusd", INTERLEAVED("tn_interleave_bytes"), DOT_BYTES,
                                               .input = U8};
static const Instruction word_pairs = {"word pairs", INTERLEAVED("tn_interleave_words"), DOT_WORDS,
                                       .input = U8};

/* Narrow codes are summed in 16 bits. Wide ones give their signs to the input, which halves their range. */
static const Instruction vpmaddubsw_in_words = {"vpmaddubsw, vpaddw",
                                                REPEATED_FOR(FOR_BLOCKS),
                                                .needs = NEEDS_SUMS_IN_16_BITS,
                                                SHAPED(1, ALL_LANES, 4),
                                                BYTE_LOADS,
                                                .input = I8,
                                                .weights = U8,
                                                .multiply = {"$s = tn_dot_bytes_in_words($s, $w, $x);"},
                                                .result = "tn_add_word_pairs($0)",
                                                .operations = 2,
                                                .temporaries = 1};
static const Instruction vpmaddubsw_signed = {"vpsignb, vpmaddubsw",
                                              REPEATED_FOR(FOR_BLOCKS),
                                              SHAPED(1, ALL_LANES, 4),
                                              BYTE_WEIGHTS,
                                              .input = I8,
                                              .multiply = {"$s = tn_dot_signed_bytes($s, $x, $w);"},
                                              .operations = 4,
                                              .temporaries = 4};

static const Instruction vpmaddwd_along_depth = {"vpmaddwd along the depth",
                                                 ALONG_DEPTH(2, "tn_sum_each"),
                                                 .input = I16,
                                                 .weights = I8,
                                                 .sum = I32,
                                                 .load_input.code = "tn_load_bytes($a, 2 * $n)",
                                                 .load_weights.code = "tn_widen_bytes($a, $n)",
                                                 .multiply = {"$s = tn_dot_words($s, $x, $w);"},
                                                 .operations = 1,
                                                 .temporaries = 1};

const Instruction *const avx2_instructions[] = {
    &vpmaddubsw_in_words,  &vpmaddubsw_swapped, &vpmaddubsw_signed,
    &vpmaddubsw,           &vpmaddwd_paired,    &vpmaddwd,
    &vpmaddwd_along_depth, &word_pairs,         NULL};
const Instruction *const vnni_instructions[] = {
    &vpdpbusd_swapped, &vpdpbusd, &vpdpwssd, &vpdpbusd_along_depth, &vpdpbusd_depthwise, &word_pairs, NULL};

/* The lower levels of the target x86 read the same weights as VNNI does. */

#define SPLIT_BYTES(unsigned_bytes, signed_bytes)                                                            \
    SHAPED(1, ALL_LANES, 4), BYTE_LOADS,                                                                     \
        .multiply = {"$s = tn_dot_split_bytes($s, " unsigned_bytes ", " signed_bytes ");"}, .operations = 2, \
        .input_operations = 1, .temporaries = 4

static const Instruction split_swapped = {"pmaddwd, twice", REPEATED_FOR(FOR_DOTS | FOR_BLOCKS),
                                          SPLIT_BYTES("$w", "$x"), .input = I8, .weights = U8};
static const Instruction split = {"pmaddwd, twice", REPEATED_INPUT, SPLIT_BYTES("$x", "$w"), .input = U8,
                                  .weights = I8};
static const Instruction widened = {"pmaddwd, widened",
                                    REPEATED_INPUT,
                                    SHAPED(1, ALL_LANES, 4),
                                    BYTE_WEIGHTS,
                                    .input = I16,
                                    .widen = "tn_widen_half($v, $i)",
                                    .multiply = {"$s = tn_dot_words($s, $x, $w);"},
                                    .operations = 2,
                                    .temporaries = 1};
static const Instruction split_along_depth = {
    "pmaddwd along the depth", BYTES_ALONG_DEPTH_BY("tn_dot_split_bytes", U8), .temporaries = 4};
static const Instruction split_depthwise = {"pmaddwd, twice", INTERLEAVED("tn_interleave_bytes"),
                                            SPLIT_BYTES("$x", "$w"), .input = U8, .weights = I8};

const Instruction *const sse2_as_vnni_instructions[] = {
    &split_swapped, &widened, &split, &vpmaddwd, &split_along_depth, &split_depthwise, &word_pairs, NULL};
const Instruction *const avx2_as_vnni_instructions[] = {
    &vpmaddubsw_in_words, &vpmaddubsw_swapped, &split_swapped, &vpmaddubsw, &widened, &split, &vpmaddwd,
    &split_along_depth,   &split_depthwise,    &word_pairs,    NULL};

/* WebAssembly has the one product of words that x86 has too. */

static const Instruction dot_i16x8 = {"i32x4.dot_i16x8_s", REPEATED_INPUT,  DOT_WORDS,
                                      .input = I16,        .operations = 2, .temporaries = 1};

const Instruction *const wasm_instructions[] = {&dot_i16x8, &word_pairs, NULL};

/* 64-bit Arm. A multiply can take one lane of its input, so one load serves four steps. */

#define BY_LANE(kernels, load) .uses = (kernels), .load_input = {load, .parts = 4}, .waits_for_sum = true
#define CODES_BY_LANE BY_LANE(FOR_DOTS | FOR_BLOCKS, "tn_load_bytes($a, 4 * $n)")
#define ROWS_IN_HALVES .input = I8, .in_halves = true, .load_input.code = "tn_in_halves($v)"

/* Without a dot product, bytes are multiplied into 16 bits and added in pairs. Two products of -128 would
 * wrap. */
#define SMULL SHAPED(1, ALL_LANES, 4), BYTE_WEIGHTS
#define ADD_PAIRS "$s = tn_add_pairs($s, $t);"
#define SMULL_SMLAL_STAGES(low, high)                           \
    .multiply = {"tn_words $t = tn_low_products(" low ", $w);", \
                 "$t = tn_add_high_products($t, " high ", $w);", ADD_PAIRS}
#define SMULL_TWICE_STAGES(low, high)                                      \
    .multiply = {"tn_words $t = tn_low_products(" low ", $w);", ADD_PAIRS, \
                 "$t = tn_high_products(" high ", $w);", ADD_PAIRS}
#define SMULL_SMLAL(low, high) SMULL, .needs = NEEDS_NO_LEAST_WEIGHT, SMULL_SMLAL_STAGES(low, high)
#define SMULL_TWICE(low, high) SMULL, SMULL_TWICE_STAGES(low, high)
#define SMULL_DOTS(stages)                                                                              \
    CODES_BY_LANE, stages("tn_repeat_pair($x, 2 * $i)", "tn_repeat_pair($x, 2 * $i + 1)"), .input = I8, \
        .in_halves = true, .operations = 3, .input_operations = 2, .temporaries = 3, .together = 4
#define SMULL_DEPTHWISE(stages)                                             \
    INTERLEAVED("tn_interleave_bytes"), stages("$x", "$x"), ROWS_IN_HALVES, \
        .aligned_interleave = "tn_interleave_bytes_in_halves", .together = 4

static const Instruction fmla = {"fmla",
                                 BY_LANE(FOR_DOTS, "tn_load_$e($a, $n)"),
                                 SHAPED(1, ALL_LANES, 1),
                                 .sum = F32,
                                 .multiply = {"$s = tn_fma_by_lane($s, $x, $i, $w);"},
                                 .operations = 1};
static const Instruction smlal = {"smlal",
                                  BY_LANE(FOR_DOTS, "tn_load_bytes($a, 4 * $n)"),
                                  SHAPED(1, ALL_LANES, 2),
                                  WORD_WEIGHTS,
                                  .input = I16,
                                  .in_halves = true,
                                  .multiply = {"$s = tn_dot_words_by_lane($s, $x, $i, $w);"},
                                  .operations = 2};
static const Instruction smlal_depthwise = {"smlal", INTERLEAVED("tn_interleave_words"), DOT_WORDS,
                                            ROWS_IN_HALVES};
static const Instruction smull_smlal = {"smull, smlal", SMULL_DOTS(SMULL_SMLAL)};
static const Instruction smull_twice = {"smull", SMULL_DOTS(SMULL_TWICE)};
static const Instruction smull_smlal_depthwise = {"smull, smlal", SMULL_DEPTHWISE(SMULL_SMLAL)};
static const Instruction smull_twice_depthwise = {"smull", SMULL_DEPTHWISE(SMULL_TWICE)};
static const Instruction sdot = {
    "sdot",         CODES_BY_LANE, SHAPED(1, ALL_LANES, 4),
    BYTE_WEIGHTS,   .input = I8,   .multiply = {"$s = tn_dot_bytes_by_lane($s, $x, $i, $w);"},
    .operations = 1};
static const Instruction sdot_along_depth = {"sdot along the depth", BYTES_ALONG_DEPTH(I8)};
static const Instruction sdot_depthwise = {"sdot", INTERLEAVED("tn_interleave_bytes"), DOT_BYTES,
                                           .input = I8};

const Instruction *const neon_instructions[] = {&fmla,
                                                &smull_smlal,
                                                &smull_twice,
                                                &smlal,
                                                &smull_smlal_depthwise,
                                                &smull_twice_depthwise,
                                                &smlal_depthwise,
                                                NULL};
const Instruction *const sdot_instructions[] = {
    &fmla, &sdot, &smlal, &sdot_along_depth, &sdot_depthwise, &smlal_depthwise, NULL};

/* A lone pixel is left to sdot. */
static const Instruction smmla = {"smmla",
                                  FOR_DOTS | FOR_BLOCKS,
                                  SHAPED(2, 2, 8),
                                  BYTE_WEIGHTS,
                                  .input = I8,
                                  .load_input.code = "tn_load_two_pixels($a, $b)",
                                  .multiply = {"$s = tn_dot_matrices($s, $x, $w);"},
                                  .result = "tn_matrix_row($0, $1, $i)",
                                  .operations = 1,
                                  .input_operations = 1,
                                  .waits_for_sum = true};

const Instruction *const i8mm_instructions[] = {
    &fmla, &smmla, &sdot, &smlal, &sdot_along_depth, &sdot_depthwise, &smlal_depthwise, NULL};

/* 32-bit Arm has the same products of bytes, and a load that repeats them. */

#define REPEATED_IN_HALVES(type) \
    .uses = FOR_DOTS, .input = (type), .in_halves = true, .load_input.code = "tn_repeat_in_halves($a)"
#define VMULL_DOTS(stages) \
    REPEATED_IN_HALVES(I8), stages("$x", "$x"), .operations = 3, .temporaries = 2, .unrolled_steps = 4

/* One load gives two steps of a pixel, and one gives two vectors of weights, or four for a lone pixel. The
 * tiles take all 16 registers. */
#define MOVING_DOTS .uses = FOR_DOTS, .moves_pointers = true, .holds_inputs = true, .longest_loop = 450
#define NEXT_VECTORS(type) \
    {"TN_NEXT_VECTORS($a, $n, $d)", "tn_vectors", 2, "(" type ")$v.parts[$i]", .lone_parts = 4}
#define VMULL_TILES(depth)                                                                               \
    MOVING_DOTS, SHAPED(1, ALL_LANES, depth), .input = I8, .weights = I8, .sum = I32, .in_halves = true, \
        .together = 2, .shapes = {{1, 1}, {1, 2}, {1, 4}, {1, 8}, {2, 4}, {3, 2}, {4, 1}}
#define VMULL_FOURS                                                                               \
    VMULL_TILES(4),                                                                               \
        .load_input = {"TN_NEXT_PAIRS($a, $n, $p, $d)", .type = "tn_vectors", .parts = 2,         \
                       .part = "$v.parts[$i]"},                                                   \
        .load_weights = NEXT_VECTORS("tn_ints"), .unpack = "tn_unpack_bytes($v, $b, $p, $l, $t)", \
        .operations = 3

/* Weights that share one scale are mostly small enough for this. */
static const Instruction vmull_vmlal_thrice = {
    "vmull, vmlal thrice",
    VMULL_TILES(8),
    .needs = NEEDS_PACKED_WEIGHTS | NEEDS_PLAIN_OPERANDS | NEEDS_FOURS_IN_16_BITS,
    .load_input = {"TN_NEXT_PAIRS($a, 2, $p, $d)", .type = "tn_vectors"},
    .load_weights = {"TN_NEXT_VECTORS($a, 2 * $n, $d)", .type = "tn_vectors", .parts = 1,
                     .part = "(&$v.parts[2 * $i])", .lone_parts = 2},
    .multiply = {"tn_words $t = tn_low_products($x.parts[0], $w[0]);",
                 "$t = tn_add_high_products($t, $x.parts[0], $w[0]);",
                 "$t = tn_add_low_products($t, $x.parts[1], $w[1]);",
                 "$t = tn_add_high_products($t, $x.parts[1], $w[1]);", ADD_PAIRS},
    .operations = 5};
static const Instruction vmull_vmlal_tiles = {"vmull, vmlal", VMULL_FOURS, SMULL_SMLAL_STAGES("$x", "$x"),
                                              .needs = NEEDS_PACKED_WEIGHTS | NEEDS_NO_LEAST_WEIGHT};
static const Instruction vmull_twice_tiles = {"vmull", VMULL_FOURS, SMULL_TWICE_STAGES("$x", "$x"),
                                              .needs = NEEDS_PACKED_WEIGHTS};
static const Instruction vmull_vmlal = {"vmull, vmlal", VMULL_DOTS(SMULL_SMLAL), .together = 2};
static const Instruction vmull_twice = {"vmull", VMULL_DOTS(SMULL_TWICE), .together = 2};
static const Instruction vmlal = {"vmlal", REPEATED_IN_HALVES(I16), DOT_WORDS, .operations = 2};

static const Instruction vmlal_depthwise = {"vmlal, vaddw",
                                            FOR_DEPTHWISE,
                                            .input = I8,
                                            .weights = I8,
                                            .sum = I32,
                                            SHAPED(1, 8, 1),
                                            .moves_pointers = true,
                                            .load_input = {"TN_NEXT_HALF($a, $n, $d)", .type = "int8x8_t"},
                                            .load_weights = {"TN_NEXT_VECTOR($a, 8 * $n, $d)",
                                                             .type = "tn_ints", .parts = 2,
                                                             .part = "tn_half($v, $i)"},
                                            PARTIAL_SUMS,
                                            .sum_type = "tn_wide_sums",
                                            .result = "tn_wide_sum($0, $i)",
                                            .start = "tn_wide_sums_of($0, $1)",
                                            .taps_together = 3,
                                            .shapes = {{1, 1}, {2, 1}, {3, 1}, {4, 1}, {5, 1}}};

/* Only the multiply-add that rounds twice can take a lane. */
static const Instruction vmla_by_lane = {
    "vmla",
    MOVING_DOTS,
    .needs = NEEDS_PACKED_WEIGHTS | NEEDS_PLAIN_OPERANDS,
    SHAPED(1, ALL_LANES, 1),
    .sum = F32,
    .load_input = {"TN_NEXT_FLOATS($a, $n, $d)", .parts = 4},
    .load_weights = NEXT_VECTORS("tn_floats"),
    .multiply = {"$s = tn_fma_by_lane($s, $x, $i, $w);"},
    .operations = 1,
    .waits_for_sum = true,
    .shapes = {{1, 1}, {1, 2}, {1, 4}, {1, 8}, {2, 4}, {3, 3}, {4, 2}, {6, 1}}};
static const Instruction vfma_depthwise = {
    "vfma",
    ROWS_OF_TAPS,
    .needs = NEEDS_PLAIN_OPERANDS,
    FLOAT_LANES,
    .moves_pointers = true,
    .load_input.code = "TN_NEXT_FLOATS($a, $n, $d)",
    .load_weights.code = "TN_NEXT_FLOATS($a, $n, $d)",
    .shapes = {{1, 1}, {2, 1}, {3, 1}, {4, 1}, {5, 1}, {6, 1}, {7, 1}, {8, 1}}};

const Instruction *const armv7_instructions[] = {
    &vmull_vmlal_thrice, &vmull_vmlal_tiles,     &vmull_twice_tiles,
    &vmull_vmlal,        &vmull_twice,           &vmlal,
    &vmlal_depthwise,    &smull_smlal_depthwise, &smull_twice_depthwise,
    &vmla_by_lane,       &vfma_depthwise,        NULL};

/* RISC-V's multiplies take the input from a scalar register, so a tile has one vector more. */

#define BY_SCALAR .uses = FOR_DOTS, .operations = 1, .temporaries = -1, .unrolled_steps = 8
#define WORD_SUMS(kind)                                      \
    .input = I16, .sum = I32, .sum_type = "tn_" kind "sums", \
    .put_aside = "tn_" kind "results $t; tn_store_" kind "sums($t, $s);"
#define WORDS_OF(kind) {"tn_" kind "words_from_$e($a, $n)", .type = "tn_" kind "words"}
#define WORDS_BY_SCALAR(kind)                                                                      \
    BY_SCALAR, WORD_SUMS(kind), .weights = I16, .load_input = {"*$a", .type = "int16_t"},          \
        .load_weights = WORDS_OF(kind), .load_narrow_weights = "tn_" kind "words_from_i8($a, $n)", \
        .multiply = {"$s = tn_add_" kind "scaled($s, $x, $w);"}
#define WORDS_BY_WORDS                                                       \
    WORD_SUMS(""), .load_input = WORDS_OF(""), .load_weights = WORDS_OF(""), \
        .multiply = {"$s = tn_add_products($s, $x, $w);"}, .start = "tn_sums_of($0)"

/* Its sums take groups of eight registers. */
static const Instruction vwmacc_wide = {"vwmacc, wide",
                                        WORDS_BY_SCALAR("wide_"),
                                        SHAPED(1, 32, 1),
                                        .needs =
                                            NEEDS_PACKED_WEIGHTS | NEEDS_PLAIN_OPERANDS | NEEDS_FULL_VECTORS,
                                        .start = "tn_wide_sums_of($0, $1)",
                                        .result = "$0[$i]",
                                        .registers = 4};
static const Instruction vwmacc = {"vwmacc",
                                   WORDS_BY_SCALAR(""),
                                   SHAPED(1, ALL_LANES, 1),
                                   .needs = NEEDS_PACKED_WEIGHTS | NEEDS_PLAIN_OPERANDS,
                                   .start = "tn_sums_of($0)",
                                   .result = "*$0",
                                   .registers = 8};
static const Instruction vwmacc_along_depth = {"vwmacc along the depth",
                                               FOR_DOTS,
                                               WORDS_BY_WORDS,
                                               SHAPED(1, 1, 1),
                                               .weights = I8,
                                               .is_along_depth = true,
                                               .result = "tn_sum_each(*$0, *$1, *$2, *$3)",
                                               .result_channels = 4,
                                               .operations = 1};
static const Instruction vwmacc_depthwise = {"vwmacc",
                                             ROWS_OF_TAPS,
                                             WORDS_BY_WORDS,
                                             .weights = I16,
                                             .settle = "TN_SETTLE_SUMS($s);",
                                             .result = "*$0",
                                             .shapes = {{1, 1}, {2, 1}, {3, 1}, {4, 1}, {5, 1}}};
static const Instruction vmacc = {"vmacc",
                                  BY_SCALAR,
                                  SHAPED(1, ALL_LANES, 1),
                                  .sum = I32,
                                  .load_weights.code = "tn_widened(tn_load_$e($a, $n))",
                                  .multiply = {"$s = tn_add($s, tn_mul($x, $w));"}};
static const Instruction vfmacc = {"vfmacc", BY_SCALAR, SHAPED(1, ALL_LANES, 1), .sum = F32,
                                   .multiply = {"$s = tn_fma($x, $w, $s);"}};
static const Instruction vfmacc_depthwise = {"vfmacc", ROWS_OF_TAPS, FLOAT_LANES, .shapes = {{1, 1}, {2, 1}}};

const Instruction *const rvv_instructions[] = {&vwmacc_wide, &vwmacc, &vwmacc_along_depth, &vwmacc_depthwise,
                                               &vmacc,       &vfmacc, &vfmacc_depthwise,   NULL};

/* Microcontrollers. The shapes are those that gcc 12 and clang 19 fit into the registers without a spill in
 * the inner loop. The longest loop should fit the kilobyte of cache that small chips have. */

#define STREAMS_OF(type) .streams = true, .input = (type), .sum = I32
#define STREAMS STREAMS_OF(I8)
#define WORDS(limit)                                                                        \
    {"tn_next_words($a, $n, $d)", .type = "tn_pair", .parts = 2, .part = "tn_part($v, $i)", \
     .most_pixels = (limit)}

/* A word of weights serves two channels. Widening a word of input gives bytes 0 and 2, then 1 and 3. */
#define TWO_CHANNELS(type)                                                                                 \
    .uses = FOR_DOTS, .streams = true, .input = (type), SHAPED(1, 2, 2), .weights = I8, .in_halves = true, \
    .load_weights = WORDS(3), .result_channels = 1, .operations = 2, .longest_loop = 240
#define SMLAD_OF(type) \
    TWO_CHANNELS(type), .sum = I32, .load_bias = {.code = "tn_next_words($a, 2, $d)"}, .sum_type = "tn_pair"
#define SMLAD SMLAD_OF(I8), .swaps_middle = true
#define UNPACKS_WORDS .unpack = "tn_unpack_word($v, $b, $p, $l, $t)"
#define PACKED_PAIRS                                                                                        \
    .multiply = {"$s = tn_add_packed($s, $x, $w);"}, .first_multiply = "$s = tn_start_packed($s, $x, $w);", \
    .result = "tn_packed_sum($0, $i)", .raised_result = "tn_raised_sum($0, $i)", .weight_operations = 1
#define SPLIT_PAIRS                                                                                       \
    .multiply = {"$s = tn_add_split($s, $x, $w);"}, .first_multiply = "$s = tn_start_split($s, $x, $w);", \
    .result = "tn_part($0, $i)", .weight_operations = 2
#define PANEL_OF_WORDS .input_form = INPUT_WIDENED, .load_input = WORDS(0)
#define FROM_PANEL PANEL_OF_WORDS, .shapes = {{1, 1}, {1, 2}, {1, 3}, {1, 4}, {2, 1}, {3, 1}, {4, 1}}
#define WIDENS_AS_IT_GOES                                                       \
    .load_input = {"tn_next_loose_word($a, $d)", .type = "int32_t", .parts = 2, \
                   .part = "tn_widen_pair($v, $i)"},                            \
    .input_operations = 1
#define FROM_BYTES WIDENS_AS_IT_GOES, .shapes = {{1, 1}, {1, 2}, {1, 3}, {1, 4}}

static const Instruction smlad_packed_bytes = {"smlad, packed", SMLAD, PACKED_PAIRS, FROM_BYTES,
                                               .needs = NEEDS_ONE_RUN | NEEDS_PACKED_PAIRS};
static const Instruction smlad_bytes = {"smlad",       SMLAD,      SPLIT_PAIRS,
                                        UNPACKS_WORDS, FROM_BYTES, .needs = NEEDS_ONE_RUN};
static const Instruction smlad_packed = {"smlad, packed", SMLAD, PACKED_PAIRS, FROM_PANEL,
                                         .needs = NEEDS_PACKED_PAIRS};
static const Instruction smlad = {"smlad", SMLAD, SPLIT_PAIRS, UNPACKS_WORDS, FROM_PANEL};

/* One AND takes two weights of a few bits to the tops of a word's halves. Sums that cannot spare the bits for
 * that get them at the tops of its bytes. */
#define TOPS_OF_HALVES                                                                                      \
    .raises_to = 16, .holds_packed = true, .unpack = "tn_tops_of_halves($v, $b, $p)",                       \
    .unpacked_type = "tn_pair", .multiply = {"$s = tn_add_each($s, $x, $w);"}, .result = "tn_part($0, $i)", \
    .weight_operations = 2
#define TOPS_OF_BYTES SPLIT_PAIRS, .raises_to = 8, .unpack = "tn_tops_of_bytes($v, $b, $p)"

static const Instruction smlad_lone_tops_of_halves = {"smlad, raised",        SMLAD,
                                                      TOPS_OF_HALVES,         WIDENS_AS_IT_GOES,
                                                      .needs = NEEDS_ONE_RUN, .shapes = {{1, 1}, {1, 2}}};
static const Instruction smlad_lone_tops_of_bytes = {"smlad, raised", SMLAD, TOPS_OF_BYTES, FROM_BYTES,
                                                     .needs = NEEDS_ONE_RUN};
static const Instruction smlad_tops_of_halves = {"smlad, raised", SMLAD, TOPS_OF_HALVES, PANEL_OF_WORDS,
                                                 .shapes = {{1, 1}, {1, 2}, {2, 1}, {3, 1}}};
static const Instruction smlad_tops_of_bytes = {"smlad, raised", SMLAD, TOPS_OF_BYTES, FROM_PANEL};
static const Instruction smlad_halves_raised = {"smlad, raised", SMLAD_OF(I16), TOPS_OF_BYTES, FROM_PANEL};

/* Activations of 16 bits need no widening. Their panel lines the pixels up, for loads of two words. */
#define FROM_HALVES .load_input = {"tn_next_loose_word($a, $d)", .type = "int32_t"}, .needs = NEEDS_ONE_RUN
#define SMLALD                                                                           \
    TWO_CHANNELS(I16), UNPACKS_WORDS, .sum = I64,                                        \
        .load_bias = {.code = "tn_next_long_pair($a, $d)", .type = "tn_long_pair"},      \
        .sum_type = "tn_long_pair", .multiply = {"$s = tn_add_long_split($s, $x, $w);"}, \
        .result = "tn_long_part($0, $i)", .weight_operations = 2

static const Instruction smlad_lone_halves = {"smlad",     SMLAD_OF(I16),
                                              SPLIT_PAIRS, UNPACKS_WORDS,
                                              FROM_HALVES, .shapes = {{1, 1}, {1, 2}, {1, 3}, {1, 4}}};
static const Instruction smlad_halves = {"smlad", SMLAD_OF(I16), SPLIT_PAIRS, UNPACKS_WORDS, FROM_PANEL};
static const Instruction smlald_lone = {"smlald", SMLALD, FROM_HALVES, .shapes = {{1, 1}}};
static const Instruction smlald = {"smlald", SMLALD, PANEL_OF_WORDS, .shapes = {{1, 1}, {2, 1}}};

#define SMLAD_DEPTHWISE(type)                                                                             \
    .uses = FOR_DEPTHWISE, STREAMS_OF(type), SHAPED(1, 1, 2), .weights = I16, .input_form = INPUT_PAIRED, \
    .load_input.code = "tn_halves($v, $u)", .load_weights = WORDS(0),                                     \
    .multiply = {"$s = tn_add_taps($s, $x, $w, $i);"},                                                    \
    .first_multiply = "$s = tn_start_taps($s, $x, $w, $i);", .taps_together = 3,                          \
    .shapes = {{1, 1}, {2, 1}, {3, 1}, {4, 1}, {5, 1}, {6, 1}}

static const Instruction smlad_depthwise = {"smlad", SMLAD_DEPTHWISE(I8)};
static const Instruction smlad_depthwise_halves = {"smlad", SMLAD_DEPTHWISE(I16)};

/* Left to itself, the C compiler starts many products at once, and has no registers left for the sums. */
static const Instruction vfp = {
    "vmul, vadd",  SCALARS,         .sum = F32,       .multiply = {"$s += $x * $w;", "TN_SETTLE($s);"},
    .together = 4, .operations = 2, .temporaries = 3, .registers = 32};

const Instruction *const dsp_instructions[] = {&smlad_lone_tops_of_halves,
                                               &smlad_lone_tops_of_bytes,
                                               &smlad_tops_of_halves,
                                               &smlad_tops_of_bytes,
                                               &smlad_packed_bytes,
                                               &smlad_bytes,
                                               &smlad_packed,
                                               &smlad,
                                               &smlad_depthwise,
                                               &smlad_halves_raised,
                                               &smlad_lone_halves,
                                               &smlad_halves,
                                               &smlad_depthwise_halves,
                                               &smlald_lone,
                                               &smlald,
                                               &vfp,
                                               NULL};

/* With only a plain multiply, a tile is as large as the registers allow, since each operand is a load. */
#define PLAIN_PRODUCTS                                                                        \
    SHAPED(1, 1, 1), .load_bias = WORDS(0), .multiply = {"$s = tn_add_product($s, $x, $w);"}, \
        .result_channels = 1
#define PLAIN_DOTS(type, load)                                                                             \
    .uses = FOR_DOTS, STREAMS_OF(type), PLAIN_PRODUCTS, .weights = I8, .load_input.code = load "($a, $d)", \
    .load_weights.code = "tn_next_byte($a, $d)", .holds_inputs = true, .longest_loop = 240
#define PLAIN_DEPTHWISE(type)                                                \
    .uses = FOR_DEPTHWISE, STREAMS_OF(type), PLAIN_PRODUCTS, .weights = I16, \
    .load_weights.code = "tn_next_half($a, $d)", .taps_together = 3

#define MLA(type, load)                                              \
    PLAIN_DOTS(type, load), .most_own_pointers = 2, .operations = 1, \
        .shapes = {{1, 1}, {1, 4}, {1, 8}, {2, 1}, {2, 2}, {2, 3}}
#define MLA_DEPTHWISE(type) PLAIN_DEPTHWISE(type), .shapes = {{1, 1}, {2, 1}, {3, 1}, {4, 1}, {5, 1}, {6, 1}}
#define MUL_ADD(type, load)                                          \
    PLAIN_DOTS(type, load), .most_own_pointers = 3, .operations = 2, \
        .shapes = {{1, 1}, {1, 4}, {1, 8}, {2, 1}, {4, 4}, {3, 1}, {3, 4}, {3, 2}}
#define MUL_ADD_DEPTHWISE(type) \
    PLAIN_DEPTHWISE(type), .shapes = {{1, 1}, {2, 1}, {3, 1}, {4, 1}, {5, 1}, {6, 1}, {7, 1}, {8, 1}}

static const Instruction mla = {"mla", MLA(I8, "tn_next_byte")};
static const Instruction mla_halves = {"mla", MLA(I16, "tn_next_half")};
static const Instruction mla_depthwise = {"mla", MLA_DEPTHWISE(I8)};
static const Instruction mla_depthwise_halves = {"mla", MLA_DEPTHWISE(I16)};
static const Instruction mul_add = {"mul, add", MUL_ADD(I8, "tn_next_byte")};
static const Instruction mul_add_halves = {"mul, add", MUL_ADD(I16, "tn_next_half")};
static const Instruction mul_add_depthwise = {"mul, add", MUL_ADD_DEPTHWISE(I8)};
static const Instruction mul_add_depthwise_halves = {"mul, add", MUL_ADD_DEPTHWISE(I16)};

const Instruction *const m3_instructions[] = {&mla, &mla_depthwise, &mla_halves, &mla_depthwise_halves, NULL};
const Instruction *const rv32_instructions[] = {&mul_add, &mul_add_depthwise, &mul_add_halves,
                                                &mul_add_depthwise_halves, NULL};

#define MULS(pairs)                                                                                      \
    .uses = FOR_DOTS, STREAMS_OF(U8), SHAPED(1, 2, 1), .weights = I8, .input_form = INPUT_GATHERED,      \
    .load_input.code = "tn_next_input($a, $d)", .load_weights.code = "tn_next_half($a, $d)",             \
    .load_bias = {.code = "tn_next_words($a, 2, $d)"}, .unpack = "tn_unpack_word($v, $b, $p, $l, $t)",   \
    .multiply = {"$s = tn_add_" pairs "_half($s, $x, $w);"},                                             \
    .multiply_run = "TN_ADD_RUN(tn_" pairs "_sums, $0, $1, $2, $3, $x, $w, $n);", .sum_type = "tn_pair", \
    .result_channels = 1, .operations = 6, .longest_loop = 60, .shapes = {{1, 1}, {1, 2}, {1, 4}}

static const Instruction muls_packed = {"muls, packed", MULS("packed"), .needs = NEEDS_PACKED_PAIRS,
                                        .result = "tn_packed_sum($0, $i)",
                                        .raised_result = "tn_raised_sum($0, $i)"};
static const Instruction muls = {"muls", MULS("split"), .result = "tn_part($0, $i)"};
static const Instruction muls_depthwise = {"muls", PLAIN_DEPTHWISE(U8), .shapes = {{1, 1}, {2, 1}, {3, 1}}};
static const Instruction muls_halves = {"muls", PLAIN_DOTS(I16, "tn_next_half"), .most_own_pointers = 1,
                                        .operations = 2, .shapes = {{1, 1}, {1, 2}, {1, 3}}};
static const Instruction muls_depthwise_halves = {"muls", PLAIN_DEPTHWISE(I16),
                                                  .shapes = {{1, 1}, {2, 1}, {3, 1}}};

const Instruction *const m0_instructions[] = {&muls_packed,           &muls, &muls_depthwise, &muls_halves,
                                              &muls_depthwise_halves, NULL};

/* A sum must be in an even integer register, and there are eight of those. */
#define HELIUM_DOTS(type, depth)                                                            \
    .uses = FOR_DOTS, .streams = true, .input = (type), SHAPED(1, 1, depth), .weights = I8, \
    .input_form = INPUT_GATHERED, .operations = 1, .holds_inputs = true
#define VMLADAVA(element, depth)                                                                         \
    HELIUM_DOTS(element, depth), .sum = I32,                                                             \
        .load_bias = {"tn_next_sums($a, $d)", .type = "tn_pair", .parts = 2, .part = "tn_part($v, $i)"}, \
        .sum_type = "int32_t", .result = "tn_join_sums($0, $1, $2, $3)"
#define VMLADAVA_BYTES                                                 \
    VMLADAVA(I8, 16), .load_input.code = "tn_next_bytes($a, x$p, $d)", \
                      .load_weights.code = "tn_next_bytes($a, w, $d)", \
                      .multiply = {"$s = tn_add_products($s, $x, $w);"}, .longest_loop = 160

static const Instruction vmladava_raised = {"vmladava, raised",
                                            VMLADAVA_BYTES,
                                            .raises_to = 8,
                                            .holds_packed = true,
                                            .unpack = "tn_tops_of_lanes($v, $b, $p)",
                                            .weight_operations = 1,
                                            .shapes = {{1, 4}, {2, 4}}};
static const Instruction vmladava = {"vmladava", VMLADAVA_BYTES,
                                     .unpack = "tn_unpack_bytes($v, $b, $p, $l, $t)",
                                     .shapes = {{1, 4}, {1, 8}, {2, 4}}};
static const Instruction vmladava_halves = {"vmladava.s16",
                                            VMLADAVA(I16, 8),
                                            .load_input.code = "tn_next_eight($a, x$p, $d)",
                                            .load_weights.code = "tn_next_halves($a, w, $d)",
                                            .unpack = "tn_unpack_words($v, $b, $p, $l, $t)",
                                            .multiply = {"$s = tn_add_half_products($s, $x, $w);"},
                                            .shapes = {{1, 4}, {1, 8}, {2, 4}},
                                            .longest_loop = 224};

/* A sum takes an even register and an odd one, so the input's pointers can have no homes. */
static const Instruction vmlaldava = {"vmlaldava",
                                      HELIUM_DOTS(I16, 8),
                                      .sum = I64,
                                      .load_input = {"tn_next_eight_anywhere($a, $d)", .type = "tn_ints"},
                                      .load_weights = {"tn_next_halves($a, w, $d)", .type = "tn_ints"},
                                      .load_bias = {"tn_next_long($a, $d)", .type = "int64_t"},
                                      .unpack = "tn_unpack_words($v, $b, $p, $l, $t)",
                                      .multiply = {"$s = tn_add_long_products($s, $x, $w);"},
                                      .result_channels = 1,
                                      .shapes = {{1, 1}, {1, 2}, {1, 4}, {2, 1}, {2, 2}},
                                      .longest_loop = 160};

/* Its two vectors of sums hold the even channels and the odd ones. */
#define EIGHT_CHANNELS(type)                                                                             \
    .uses = FOR_DEPTHWISE, .needs = NEEDS_REQUANTIZER, STREAMS_OF(type), SHAPED(1, 8, 1), .weights = I8, \
    .load_weights.code = "tn_next_halves($a, w, $d)", .load_bias.code = "tn_next_wide_sums($a, $d)",     \
    .sum_type = "tn_wide_sums", .result = "tn_wide_sum($0, $i)", .shapes = {{1, 1}, {2, 1}}

static const Instruction vmul_depthwise = {"vmul.i16", EIGHT_CHANNELS(I8),
                                           .load_input.code = "tn_next_halves($a, x$p, $d)", PARTIAL_SUMS};
static const Instruction vmull_depthwise = {"vmullb, vmullt", EIGHT_CHANNELS(I16),
                                            .load_input.code = "tn_next_eight($a, x$p, $d)",
                                            .multiply = {"$s = tn_add_wide_products($s, $x, $w);"}};

/* The input stays in an integer register. Two neighbours are one load. */
static const Instruction vfma_by_scalar = {"vfma",
                                           FOR_DOTS,
                                           SHAPED(1, ALL_LANES, 1),
                                           .sum = F32,
                                           .load_input = {"tn_load_scalars_$e($a, $n)", .type = "tn_pair",
                                                          .parts = 2, .part = "tn_part($v, $i)",
                                                          .most_pixels = 3},
                                           .multiply = {"$s = tn_fma_scalar($x, $w, $s);"},
                                           .operations = 1,
                                           .temporaries = -1};

const Instruction *const helium_instructions[] = {
    &vmladava_raised, &vmladava,  &vmul_depthwise, &vmladava_halves,
    &vmull_depthwise, &vmlaldava, &vfma_by_scalar, NULL};
