#include "quantize/rounding/weights.h"

#include "ir/interpret.h"
#include "ir/quick/dot.h"
#include "quantize/rounding/tile.h"
#include "support/numbers.h"

#include <math.h>
#include <string.h>

enum { MAX_SWEEPS = 8, FEWEST_INPUT_BITS = 2, TRIED_GROUPS = 8, HELD_ONE_IN = 4, BLOCK_TRIALS = 12 };

/* How many of a row's weights can make up for each other's errors. */
enum { SPAN = 384, COARSE_SPAN = 2048 };

/* The multiply-adds that one layer may take, roughly: to refine its codes, and to make up for its inputs. */
static const double refining_work = 0x1p29;
static const double correcting_work = 0x1p33;

/* Rows smaller than this share of the largest get no finer scale, which no output could show. */
static const float finest_scale = 0x1p-16F;

typedef struct Rounder {
    WeightTask task;
    const float *weights;
    const Tensor *bias;
    int64_t row_count, group_size, length;
    float layer_scale; /* at which no weight is clipped */
    Moments *moments;
    double rounding_doubt, correcting_doubt; /* the second is 0 if correcting does not help */
    int scale_trials;
    RoundedWeights result;

    /* The rows at hand. */
    int64_t first, count;
    Lanes *originals;
    float *corrected; /* the whole group's targets, if they are not its weights */
    Tile tile;
} Rounder;

static float usable_scale(double scale)
{
    return (float)fmin(fmax(scale, 0x1p-60), 0x1p120);
}

static void load_rows(Rounder *rounder, int64_t first)
{
    int64_t length = rounder->length;
    int64_t place = first % rounder->group_size;
    rounder->first = first;
    rounder->count = min64(LANES, rounder->group_size - place);
    fill_panel(rounder->originals, (Rows){rounder->weights + first * length, rounder->count, length, length});
    if (rounder->corrected)
        fill_panel(rounder->tile.targets,
                   (Rows){rounder->corrected + place * length, rounder->count, length, length});
    else
        memcpy(rounder->tile.targets, rounder->originals, (size_t)length * sizeof(Lanes));
}

static void choose_scales(const Rounder *rounder)
{
    const Tile *tile = &rounder->tile;
    float finest = usable_scale(rounder->layer_scale * finest_scale);
    tile_span(tile);
    for (int64_t block = 0; block < tile->length / tile->run; block++) {
        for (int lane = 0; lane < LANES; lane++) {
            float *scale = &tile->scales[block].at[lane];
            *scale = *scale == 0 ? rounder->layer_scale : *scale > finest ? *scale : finest;
        }
    }
    if (is_coarse(rounder->task.scheme) && !tile->block_trials)
        tile_clip(tile);
    tile_fit_storage(tile);
}

static double accumulator_limit(const QuantizeOptions *options)
{
    return ldexp(1, options->accumulator_bits - 1) - 1;
}

/* The share of the accumulator that a row's sums can reach, with the bias or without it. */
static double accumulator_load(const Rounder *rounder, const int8_t *codes, double bias)
{
    const Grid *input = rounder->task.input;
    double below = (double)(input->zero - input->low);
    double above = (double)(input->high - input->zero);
    int64_t sum = 0;
    int64_t magnitude = 0;
    for (int64_t k = 0; k < rounder->length; k++) {
        sum += codes[k];
        magnitude += codes[k] < 0 ? -codes[k] : codes[k];
    }
    double positive = (double)(magnitude + sum) / 2;
    double negative = (double)(magnitude - sum) / 2;
    double margin = ceil(fabs(bias) * 0x1p-20) - 1; /* the bias passes through f32 */
    double highest = fmax(bias + margin, 0) + positive * above + negative * below;
    double lowest = fmax(margin - bias, 0) + positive * below + negative * above;
    /* A bound that ignores signs must also fit 32 bits, or find-integers takes wider lanes. */
    double crude = fabs(bias) + (double)magnitude * fmax(below, above);
    return fmax(fmax(highest, lowest) / accumulator_limit(rounder->task.options), crude / 0x1p30);
}

/* By how much the mean of each row's result falls short of the float model's. */
static void find_shortfalls(const Rounder *rounder, double *shortfalls)
{
    const Tile *tile = &rounder->tile;
    const Moments *moments = rounder->moments;
    for (int64_t k = 0; k < rounder->length; k++) {
        for (int lane = 0; lane < LANES; lane++) {
            double weight = rounder->originals[k].at[lane];
            double error = weight - tile->targets[k].at[lane] + tile->errors[k].at[lane];
            shortfalls[lane] += error * moments->means[k] + weight * moments->drift_means[k];
        }
    }
}

/* Rounds the rows at hand into the result, and gives each one's load on the accumulator. */
static void store_rows(const Rounder *rounder, double *loads)
{
    const Tile *tile = &rounder->tile;
    int64_t blocks = tile->length / tile->run;
    double shortfalls[LANES] = {0};
    tile_round(tile);
    if (rounder->moments && rounder->task.options->correct_biases)
        find_shortfalls(rounder, shortfalls);
    for (int lane = 0; lane < rounder->count; lane++) {
        int64_t row = rounder->first + lane;
        int8_t *codes = (int8_t *)rounder->result.codes->data + row * tile->length;
        const Lanes *lines = tile->codes; /* read once, since a store of a byte could change anything */
        for (int64_t k = 0, length = tile->length; k < length; k++)
            codes[k] = (int8_t)lines[k].at[lane];
        for (int64_t block = 0; block < blocks; block++)
            ((float *)rounder->result.scales->data)[row * blocks + block] = tile->scales[block].at[lane];
        for (int64_t at = 0, count = tile->units ? blocks / tile->per_unit : 0; at < count; at++)
            ((float *)rounder->result.units->data)[row * count + at] = tile->units[at].at[lane];
        double bias = (rounder->bias ? tensor_real(rounder->bias, row) : 0) + shortfalls[lane];
        if (rounder->task.input) {
            double step = (double)tile->scales->at[lane] * rounder->task.input->scale;
            loads[lane] = accumulator_load(rounder, codes, rint(bias / step));
            bias = rint(bias / step) * step;
        }
        tensor_set_real(rounder->result.bias, row, bias);
    }
}

/* A scale grows until its rows fit, so a bias that is too large for it is no special case. */
static float grown_scale(const Rounder *rounder, float scale, double load)
{
    const Node *dot = rounder->task.dot;
    if (!(scale < 0x1p120))
        refuse(dot->graph->job, "the layer '%s' has values too large to quantize", dot->layer->name);
    return usable_scale(scale * fmax(sqrt(load), 1.02));
}

static void round_with_own_scales(const Rounder *rounder)
{
    const Tile *tile = &rounder->tile;
    choose_scales(rounder);
    tile_try_scales(tile, rounder->scale_trials);
    for (bool fits = false; !fits;) {
        double loads[LANES] = {0};
        Lanes scales = tile->scales[0];
        store_rows(rounder, loads);
        fits = true;
        for (int lane = 0; lane < LANES; lane++) {
            fits = fits && loads[lane] <= 1;
            tile->scales->at[lane] =
                loads[lane] <= 1 ? scales.at[lane] : grown_scale(rounder, scales.at[lane], loads[lane]);
        }
    }
}

static Lanes in_every_lane(float value)
{
    Lanes line;
    for (int lane = 0; lane < LANES; lane++)
        line.at[lane] = value;
    return line;
}

static void correct_group(Rounder *rounder, int64_t group, float *corrected)
{
    rounder->corrected = NULL;
    moments_damp(rounder->moments, rounder->correcting_doubt);
    for (int64_t place = 0; place < rounder->group_size; place += LANES) {
        load_rows(rounder, group * rounder->group_size + place);
        moments_correct(rounder->moments, rounder->originals, rounder->tile.targets);
        for (int lane = 0; lane < rounder->count; lane++)
            for (int64_t k = 0; k < rounder->length; k++)
                corrected[(place + lane) * rounder->length + k] = rounder->tile.targets[k].at[lane];
    }
    rounder->corrected = corrected;
}

/* With a scale that all rows share, it gives their greatest load. With 0, each row has its own, and fits. */
static double round_all_rows(Job *scratch, Rounder *rounder, float shared_scale)
{
    float *corrected =
        rounder->correcting_doubt ? NEW_ARRAY(scratch, float, rounder->group_size * rounder->length) : NULL;
    double greatest = 0;
    for (int64_t first = 0; first < rounder->row_count; first += rounder->count) {
        if (rounder->moments && first % rounder->group_size == 0) {
            moments_select(rounder->moments, first / rounder->group_size, rounder->task.given->count);
            if (corrected)
                correct_group(rounder, first / rounder->group_size, corrected);
            if (rounder->rounding_doubt != rounder->correcting_doubt)
                moments_damp(rounder->moments, rounder->rounding_doubt);
        }
        load_rows(rounder, first);
        double loads[LANES] = {0};
        rounder->tile.scales[0] = in_every_lane(shared_scale);
        if (shared_scale)
            store_rows(rounder, loads);
        else
            round_with_own_scales(rounder);
        for (int lane = 0; lane < LANES; lane++)
            greatest = fmax(greatest, loads[lane]);
    }
    return greatest;
}

static float best_shared_scale(Rounder *rounder)
{
    Tile plain = rounder->tile;
    plain.moments = NULL;
    double errors[CLIP_TRIALS] = {0};
    for (int64_t first = 0; first < rounder->row_count; first += rounder->count) {
        load_rows(rounder, first);
        for (int trial = 0; trial < CLIP_TRIALS; trial++) {
            Lanes scales = in_every_lane(rounder->layer_scale * clip_factor(&plain, trial));
            Lanes sums = tile_clip_error(&plain, 0, &scales);
            for (int lane = 0; lane < LANES; lane++)
                errors[trial] += sums.at[lane];
        }
    }
    int best = 0;
    for (int trial = 1; trial < CLIP_TRIALS; trial++)
        best = errors[trial] < errors[best] ? trial : best;
    return rounder->layer_scale * clip_factor(&plain, best);
}

static const double doubts[] = {5, 0.6, 0.08, 0.01};

/* For each doubt, the error on patches held back: from rounding, and from the inputs once they are made up
 * for. */
typedef struct DoubtErrors {
    double rounding[COUNT_OF(doubts)], correcting[COUNT_OF(doubts)], uncorrected;
} DoubtErrors;

static void try_doubts(Rounder *rounder, int64_t group, bool may_correct, DoubtErrors *sums)
{
    Moments *moments = rounder->moments;
    Tile tile = rounder->tile;
    tile.sweeps = 0;
    int64_t count = rounder->task.given->count;
    moments_select(moments, group, count - count / HELD_ONE_IN);
    load_rows(rounder, group * rounder->group_size);
    for (int i = 0; i < COUNT_OF(doubts); i++) {
        moments_damp(moments, doubts[i]);
        choose_scales(rounder);
        tile_round(&tile);
        sums->rounding[i] += moments_held_error(moments, NULL, tile.errors);
        if (!may_correct)
            continue;
        moments_correct(moments, rounder->originals, tile.codes);
        for (int64_t k = 0; k < tile.length; k++)
            for (int lane = 0; lane < LANES; lane++)
                tile.errors[k].at[lane] = rounder->originals[k].at[lane] - tile.codes[k].at[lane];
        sums->correcting[i] += moments_held_error(moments, rounder->originals, tile.errors);
    }
    memset(tile.errors, 0, (size_t)tile.length * sizeof(Lanes));
    sums->uncorrected += may_correct ? moments_held_error(moments, rounder->originals, tile.errors) : 0;
}

/* A bolder choice must win by more than the few patches held back could by chance. */
static void choose_doubts(Rounder *rounder)
{
    WeightTask task = rounder->task;
    int64_t groups = task.dot->dot.groups;
    bool may_correct = task.exact && task.options->correct_biases &&
                       (double)task.given->count * (double)(rounder->row_count * rounder->length) <=
                           correcting_work * (is_coarse(task.scheme) ? 16 : 1);
    DoubtErrors errors = {0};
    for (int64_t group = 0; group < groups; group += divide_up(groups, TRIED_GROUPS))
        try_doubts(rounder, group, may_correct, &errors);
    double margin = 1 + 1 / (double)max64(task.given->count / HELD_ONE_IN, 1);
    double least_rounding = errors.rounding[0];
    double least_correcting = errors.uncorrected;
    rounder->rounding_doubt = doubts[0];
    for (int i = 0; i < COUNT_OF(doubts); i++) {
        if (margin * errors.rounding[i] < least_rounding) {
            least_rounding = errors.rounding[i];
            rounder->rounding_doubt = doubts[i];
        }
        if (may_correct && margin * errors.correcting[i] < least_correcting) {
            least_correcting = errors.correcting[i];
            rounder->correcting_doubt = doubts[i];
        }
    }
}

static double spanning_scale(const float *weights, int64_t count, const Tile *tile)
{
    float least = 0;
    float most = 0;
    for (int64_t i = 0; i < count; i++) {
        least = weights[i] < least ? weights[i] : least;
        most = weights[i] > most ? weights[i] : most;
    }
    return fmax((double)least / tile->low, (double)most / tile->high);
}

static Rounder start_rounder(Job *scratch, const Tensor *weights, int64_t groups, Scheme scheme)
{
    int64_t rows = weights->type.shape.dims[0];
    int64_t length = tensor_count(weights) / rows;
    Rounder rounder = {
        .task.scheme = scheme,
        .weights = floats_of(scratch, weights),
        .row_count = rows,
        .group_size = rows / groups,
        .length = length,
        .originals = panel_new(scratch, length),
        .tile = tile_new(scratch, length, scheme),
    };
    double spanning = spanning_scale(rounder.weights, rows * length, &rounder.tile);
    rounder.layer_scale = usable_scale(spanning ? spanning : 0x1p-20);
    rounder.tile.has_half_scales = scheme.format || (scheme.block && rounder.layer_scale > 0x1p-16);
    if (is_coarse(scheme) && scheme.block && scheme.block <= USUAL_BLOCK)
        rounder.tile.block_trials = BLOCK_TRIALS;
    return rounder;
}

static void use_patches(Job *scratch, Rounder *rounder)
{
    WeightTask task = rounder->task;
    Tile *tile = &rounder->tile;
    tile->moments = rounder->moments = moments_new(
        scratch, task.given, task.exact, is_coarse(task.scheme) ? COARSE_SPAN : SPAN, task.scheme.block);
    double lanes = (double)(task.dot->dot.groups * round_up(rounder->group_size, LANES));
    double sweeps = refining_work / (lanes * (double)(rounder->length * (rounder->moments->span + LANES)));
    tile->sweeps = (int)fmin(MAX_SWEEPS, sweeps + is_coarse(task.scheme));
    tile->fits_scales = is_coarse(task.scheme) && !task.scheme.block && !task.options->per_tensor;
    int trials = tile->fits_scales ? (int)fmin(CLIP_TRIALS, sweeps / MAX_SWEEPS) : 0;
    rounder->scale_trials = trials > 2 ? trials : 0;
    choose_doubts(rounder);
}

RoundedWeights round_weights(Job *job, WeightTask task)
{
    Job *scratch = job_temporary(job);
    const Node *dot = task.dot;
    const Tensor *weights = node_value(dot->inputs[1]);
    Rounder rounder = start_rounder(scratch, weights, dot->dot.groups, task.scheme);
    rounder.task = task;
    rounder.bias = dot_bias(dot) ? node_value(dot_bias(dot)) : NULL;
    rounder.result = (RoundedWeights){
        .codes = tensor_new(job, task.scheme.format ? I8 : integer_element(true, task.scheme.weight_bits),
                            weights->type.shape),
        .scales = tensor_new(job, F32, SHAPE(rounder.row_count, rounder.length / rounder.tile.run)),
        .bias = tensor_new(job, F32, SHAPE(rounder.row_count)),
        .format = task.scheme.format,
    };
    if (rounder.tile.units)
        rounder.result.units =
            tensor_new(job, F32, SHAPE(rounder.row_count, rounder.length / task.scheme.format->weights));
    if (task.given && task.given->count)
        use_patches(scratch, &rounder);
    float scale = task.options->per_tensor ? best_shared_scale(&rounder) : 0;
    for (double load; (load = round_all_rows(scratch, &rounder, scale)) > 1;)
        scale = grown_scale(&rounder, scale, load);
    job_free(scratch);
    return rounder.result;
}

double weight_noise(Job *job, const Tensor *weights, Scheme scheme)
{
    enum { TILES = 4 };
    Job *scratch = job_temporary(job);
    Shape shape = weights->type.shape;
    shape.dims[0] = min64(shape.dims[0], (int64_t)TILES * LANES);
    Rounder rounder = start_rounder(scratch, tensor_reshaped(scratch, weights, shape), 1, scheme);
    double sum = 0;
    for (int64_t first = 0; first < rounder.row_count; first += LANES) {
        load_rows(&rounder, first);
        choose_scales(&rounder);
        tile_round(&rounder.tile);
        for (int64_t k = 0; k < rounder.length; k++)
            for (int lane = 0; lane < LANES; lane++)
                sum += (double)rounder.tile.errors[k].at[lane] * rounder.tile.errors[k].at[lane];
    }
    job_free(scratch);
    return sum / (double)shape_count(shape);
}

/* Without rounding anything: a step s costs s^2 / 12 for each term, on either side of the product. */
static double estimated_noise(const Rounder *rounder, const Histogram *input, double variance, Grid grid,
                              bool *is_cramped)
{
    double levels = (double)(grid.high - grid.low);
    double room = fmin(accumulator_limit(rounder->task.options), 0x1p29);
    double input_noise = grid_noise(input, grid);
    double noise = 0;
    for (int64_t row = 0; row < rounder->row_count; row += divide_up(rounder->row_count, LANES)) {
        const float *weights = rounder->weights + row * rounder->length;
        double magnitude = 0;
        for (int64_t k = 0; k < rounder->length; k++) {
            magnitude += fabsf(weights[k]);
            noise += input_noise * weights[k] * weights[k];
        }
        double natural = spanning_scale(weights, rounder->length, &rounder->tile);
        double fitting = 0.6 * magnitude * levels / room; /* a little over half of the terms share a sign */
        *is_cramped |= fitting > natural;
        noise += pow(fmax(natural, fitting), 2) / 12 * variance * (double)rounder->length;
    }
    return noise;
}

int choose_input_bits(const Node *dot, Scheme scheme, const Histogram *input, double variance, int bits,
                      const QuantizeOptions *options)
{
    Job *scratch = job_temporary(dot->graph->job);
    Rounder rounder = start_rounder(scratch, node_value(dot->inputs[1]), 1, scheme);
    rounder.task.options = options;
    int best = bits;
    double least_noise = INFINITY;
    for (bool is_cramped = true; bits >= FEWEST_INPUT_BITS && is_cramped; bits--) {
        is_cramped = false;
        double noise =
            estimated_noise(&rounder, input, variance,
                            choose_grid(input, bits, options->method, options->percentile), &is_cramped);
        best = noise < least_noise ? bits : best;
        least_noise = fmin(noise, least_noise);
    }
    job_free(scratch);
    return best;
}
