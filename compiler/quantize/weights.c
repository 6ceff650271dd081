/* With C the covariance of the inputs, weights that are off by e give a result that is off by e' C e, once
 * the bias has taken up the mean. A row is rounded in order, each error being passed on to the weights that
 * can make up for it; then each code in turn moves to wherever e' C e is least. */
#include "quantize/weights.h"

#include "ir/interpret.h"
#include "support/numbers.h"

#include <math.h>

enum { MAX_SWEEPS = 12, SCALE_TRIALS = 24, FEW_BITS = 6, FEWEST_INPUT_BITS = 2 };

static const double search_work = 0x1p27; /* the multiply-adds that one layer's scales may take, roughly */

/* Rows smaller than this share of the largest get no finer scale, which no output could show. */
static const double finest_scale = 0x1p-16;

typedef struct Rounder {
    const Moments *moments;
    const QuantizeOptions *options;
    Grid input;
    const Tensor *weights, *bias;
    int64_t row_count, length;
    double low, high; /* of the codes */
    RoundedWeights result;
    double *noises; /* by row */

    /* Of the row at hand. */
    const double *covariance, *means;
    double *row, *codes;
    double *damping;        /* added to the diagonal of C */
    double *feedback;       /* the damped C is (I + U) D (I + U)'; this holds D and U, laid out as C is */
    const double *factored; /* the C that `feedback` is for */
    double *row_image, *codes_image; /* the damped C times each */
} Rounder;

static double inner_product(const double *a, const double *b, int64_t count)
{
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

static double variance_at(const Rounder *rounder, int64_t k)
{
    int64_t span = rounder->moments->span;
    return fmax(rounder->covariance[k * span + k % span], 0);
}

/* Few patches show correlations that are only chance, so then the diagonal counts for more. */
static void load_row(Rounder *rounder, int64_t row)
{
    const Moments *moments = rounder->moments;
    int64_t length = rounder->length;
    int64_t group = row / (rounder->row_count / moments->dot->dot.groups);
    rounder->covariance = moments->covariance + group * length * moments->span;
    rounder->means = moments->means + group * length;
    double mean_variance = 0;
    for (int64_t k = 0; k < length; k++) {
        rounder->row[k] = tensor_real(rounder->weights, row * length + k);
        mean_variance += variance_at(rounder, k) / (double)length;
    }
    double doubt = 0.25 * (double)moments->span / (double)max64(moments->patch_count, 1);
    double rounding = (double)rounder->input.scale * rounder->input.scale / 12;
    for (int64_t k = 0; k < length; k++)
        rounder->damping[k] = doubt * variance_at(rounder, k) + 0.002 * mean_variance + rounding;
}

/* image += amount times column k of the damped C */
static void add_column(const Rounder *rounder, double *image, int64_t k, double amount)
{
    if (amount == 0)
        return;
    int64_t span = rounder->moments->span;
    int64_t first = k - k % span;
    const double *column = rounder->covariance + k * span;
    for (int64_t j = 0, count = min64(span, rounder->length - first); j < count; j++)
        image[first + j] += amount * column[j];
    image[k] += amount * rounder->damping[k];
}

static void find_image(const Rounder *rounder, double *image, const double *vector)
{
    for (int64_t k = 0; k < rounder->length; k++)
        image[k] = 0;
    for (int64_t k = 0; k < rounder->length; k++)
        add_column(rounder, image, k, vector[k]);
}

static double nearest_code(const Rounder *rounder, double steps)
{
    return steps < rounder->low ? rounder->low : steps > rounder->high ? rounder->high : rint(steps);
}

static void factor_span(Rounder *rounder, int64_t first, int64_t count)
{
    int64_t span = rounder->moments->span;
    double *factors = rounder->feedback + first * span;
    double weighted[MAX_SPAN];
    for (int64_t k = count - 1; k >= 0; k--) {
        for (int64_t m = k + 1; m < count; m++)
            weighted[m] = factors[k * span + m] * factors[m * span + m];
        for (int64_t j = k; j >= 0; j--) {
            double rest = rounder->covariance[(first + j) * span + k] -
                          inner_product(factors + j * span + k + 1, weighted + k + 1, count - k - 1);
            factors[j * span + k] =
                j == k ? fmax(rest, 0) + rounder->damping[first + k] : rest / factors[k * span + k];
        }
    }
}

static void round_in_order(Rounder *rounder, double scale)
{
    int64_t span = rounder->moments->span;
    for (int64_t first = 0; first < rounder->length && rounder->factored != rounder->covariance;
         first += span)
        factor_span(rounder, first, min64(span, rounder->length - first));
    rounder->factored = rounder->covariance;
    double *codes = rounder->codes;
    for (int64_t k = 0; k < rounder->length; k++)
        codes[k] = rounder->row[k] / scale;
    for (int64_t k = 0; k < rounder->length; k++) {
        codes[k] = nearest_code(rounder, codes[k]);
        double error = rounder->row[k] / scale - codes[k];
        int64_t first = k - k % span;
        for (int64_t j = k + 1, end = min64(first + span, rounder->length); j < end; j++)
            codes[j] += error * rounder->feedback[k * span + j - first];
    }
}

static bool improve_codes(Rounder *rounder, double scale)
{
    bool changed = false;
    for (int64_t k = 0; k < rounder->length; k++) {
        double slope = rounder->codes_image[k] - rounder->row_image[k] / scale;
        double best = rounder->codes[k] - slope / (variance_at(rounder, k) + rounder->damping[k]);
        double change = nearest_code(rounder, best) - rounder->codes[k];
        add_column(rounder, rounder->codes_image, k, change);
        rounder->codes[k] += change;
        changed |= change != 0;
    }
    return changed;
}

/* Returns the scale, which follows the codes a little unless other rows share it. */
static float round_row(Rounder *rounder, double first_scale)
{
    double scale = first_scale;
    round_in_order(rounder, scale);
    find_image(rounder, rounder->row_image, rounder->row);
    find_image(rounder, rounder->codes_image, rounder->codes);
    for (int sweep = 0; sweep < MAX_SWEEPS && improve_codes(rounder, scale); sweep++) {
        double fitted = inner_product(rounder->codes, rounder->row_image, rounder->length) /
                        inner_product(rounder->codes, rounder->codes_image, rounder->length);
        if (!rounder->options->per_tensor && fitted > 0.8 * first_scale && fitted < 1.25 * first_scale)
            scale = fitted;
    }
    return (float)scale;
}

static double accumulator_limit(const QuantizeOptions *options)
{
    return ldexp(1, options->accumulator_bits - 1) - 1;
}

/* The share of the accumulator that the row's sums can reach, with the bias or without it. */
static double accumulator_load(const Rounder *rounder, double bias)
{
    double below = (double)(rounder->input.zero - rounder->input.low);
    double above = (double)(rounder->input.high - rounder->input.zero);
    double positive = 0;
    double negative = 0;
    for (int64_t k = 0; k < rounder->length; k++)
        *(rounder->codes[k] > 0 ? &positive : &negative) += fabs(rounder->codes[k]);
    double margin = ceil(fabs(bias) * 0x1p-20) - 1; /* the bias passes through f32 */
    double highest = fmax(bias + margin, 0) + positive * above + negative * below;
    double lowest = fmax(margin - bias, 0) + positive * below + negative * above;
    /* A bound that ignores signs must also fit 32 bits, or find-integers takes wider lanes. */
    double crude = fabs(bias) + (positive + negative) * fmax(below, above);
    return fmax(fmax(highest, lowest) / accumulator_limit(rounder->options), crude / 0x1p30);
}

/* Rounds the row at hand into the result, and returns its load on the accumulator. */
static double store_row(Rounder *rounder, int64_t row, double first_scale)
{
    float scale = round_row(rounder, first_scale);
    double bias = rounder->bias ? tensor_real(rounder->bias, row) : 0;
    double drift = 0;
    double noise = 0;
    for (int64_t k = 0; k < rounder->length; k++) {
        double error = scale * rounder->codes[k] - rounder->row[k];
        drift += error * rounder->means[k];
        noise +=
            error * (scale * rounder->codes_image[k] - rounder->row_image[k] - error * rounder->damping[k]);
        tensor_set_real(rounder->result.codes, row * rounder->length + k, rounder->codes[k]);
    }
    double step = (double)scale * rounder->input.scale;
    double bias_steps = rint((rounder->options->correct_biases ? bias - drift : bias) / step);
    rounder->noises[row] = fmax(noise, 0) + pow(bias_steps * step + drift - bias, 2);
    tensor_set_real(rounder->result.scales, row, scale);
    tensor_set_real(rounder->result.bias, row, bias_steps);
    return accumulator_load(rounder, bias_steps);
}

/* The scale at which no weight of these rows is clipped. */
static double spanning_scale(const Rounder *rounder, int64_t first, int64_t end)
{
    double scale = 0;
    for (int64_t i = first * rounder->length; i < end * rounder->length; i++) {
        double weight = tensor_real(rounder->weights, i);
        scale = fmax(scale, weight / (weight < 0 ? rounder->low : rounder->high));
    }
    return scale;
}

/* With few bits it pays to clip the largest weights. */
static double best_scale(Rounder *rounder, int64_t first, int64_t end, double spanning)
{
    double scales[SCALE_TRIALS];
    double errors[SCALE_TRIALS] = {0};
    for (int trial = 0; trial < SCALE_TRIALS; trial++)
        scales[trial] = spanning * pow(1 - fmin(0.5 / rounder->high, 0.06), trial);
    for (int64_t row = first; row < end; row++) {
        load_row(rounder, row);
        for (int64_t k = 0; k < rounder->length; k++) {
            double importance = variance_at(rounder, k) + rounder->damping[k];
            for (int trial = 0; trial < SCALE_TRIALS; trial++) {
                double error =
                    scales[trial] * nearest_code(rounder, rounder->row[k] / scales[trial]) - rounder->row[k];
                errors[trial] += importance * error * error;
            }
        }
    }
    int best = 0;
    for (int trial = 1; trial < SCALE_TRIALS; trial++)
        best = errors[trial] < errors[best] ? trial : best;
    return scales[best];
}

/* With few codes, luck in how the weights fall on them counts for much. So try scales nearby in full. */
static double luckiest_scale(Rounder *rounder, int64_t row, double guess)
{
    double work = (double)tensor_count(rounder->weights) * (double)rounder->moments->span;
    int trials = rounder->options->weight_bits > FEW_BITS ? 0 : (int)fmin(SCALE_TRIALS, search_work / work);
    double best = guess;
    double least_error = INFINITY;
    load_row(rounder, row);
    for (int trial = 0; trial < trials; trial++) {
        double first_scale = guess * pow(1.7, (trial + 0.5) / trials - 0.5);
        double scale = round_row(rounder, first_scale);
        double error = scale * (scale * inner_product(rounder->codes, rounder->codes_image, rounder->length) -
                                2 * inner_product(rounder->codes, rounder->row_image, rounder->length));
        best = error < least_error ? first_scale : best;
        least_error = fmin(error, least_error);
    }
    return best;
}

/* Rows that share a scale. It grows until they fit, so a bias that is too large for it is no special case. */
static void round_rows(Rounder *rounder, int64_t first, int64_t end, double layer_scale)
{
    double spanning = spanning_scale(rounder, first, end);
    double scale =
        spanning ? fmax(best_scale(rounder, first, end, spanning), layer_scale * finest_scale) : layer_scale;
    if (spanning && end == first + 1)
        scale = luckiest_scale(rounder, first, scale);
    for (;;) {
        double load = 0;
        for (int64_t row = first; row < end; row++) {
            load_row(rounder, row);
            load = fmax(load, store_row(rounder, row, fmin(fmax(scale, 0x1p-60), 0x1p120)));
        }
        if (load <= 1)
            return;
        if (!(scale < 0x1p120))
            refuse(rounder->moments->dot->graph->job, "the layer '%s' has values too large to quantize",
                   rounder->moments->dot->layer->name);
        scale *= fmax(sqrt(load), 1.02);
    }
}

static Rounder start_rounder(const Moments *moments, Grid input, const QuantizeOptions *options)
{
    const Node *dot = moments->dot;
    Job *job = dot->graph->job;
    int64_t length = moments->length;
    Element element = integer_element(true, options->weight_bits);
    return (Rounder){
        .moments = moments,
        .options = options,
        .input = input,
        .weights = node_value(dot->inputs[1]),
        .bias = dot->input_count == 3 ? node_value(dot->inputs[2]) : NULL,
        .row_count = shape_channels(dot->type.shape),
        .length = length,
        .low = (double)max64(element_min(element), -INT8_MAX), /* -128 can saturate some instructions */
        .high = (double)element_max(element),
        .row = NEW_ARRAY(job, double, length),
        .codes = NEW_ARRAY(job, double, length),
        .damping = NEW_ARRAY(job, double, length),
        .row_image = NEW_ARRAY(job, double, length),
        .codes_image = NEW_ARRAY(job, double, length),
    };
}

static double row_power(Rounder *rounder, int64_t row)
{
    load_row(rounder, row);
    find_image(rounder, rounder->row_image, rounder->row);
    double mean = inner_product(rounder->row, rounder->means, rounder->length) +
                  (rounder->bias ? tensor_real(rounder->bias, row) : 0);
    return inner_product(rounder->row, rounder->row_image, rounder->length) + mean * mean;
}

/* So that the codes are saved as one block with their scales. */
static void describe_codes(Job *job, RoundedWeights weights)
{
    const Tensor *scales = weights.scales;
    scales = tensor_is_uniform(scales) ? tensor_reshaped(job, scales, SCALAR_SHAPE) : scales;
    Quantization *quantization = NEW(job, Quantization);
    *quantization = (Quantization){.scale = scales, .zero_point = tensor_new(job, I32, scales->type.shape)};
    weights.codes->type.quantization = quantization;
}

RoundedWeights round_weights(const Moments *moments, Grid input, const QuantizeOptions *options)
{
    Job *job = moments->dot->graph->job;
    Rounder rounder = start_rounder(moments, input, options);
    int64_t rows = rounder.row_count;
    rounder.feedback = NEW_ARRAY(job, double, moments->length * moments->span);
    rounder.noises = NEW_ARRAY(job, double, rows);
    rounder.result = (RoundedWeights){
        .codes = tensor_new(job, integer_element(true, options->weight_bits), rounder.weights->type.shape),
        .scales = tensor_new(job, F32, SHAPE(rows)),
        .bias = tensor_new(job, I32, SHAPE(rows)),
        .input_scale = input.scale,
    };
    double layer_scale = spanning_scale(&rounder, 0, rows);
    int64_t sharing = options->per_tensor ? rows : 1;
    for (int64_t row = 0; row < rows; row += sharing)
        round_rows(&rounder, row, row + sharing, layer_scale ? layer_scale : 0x1p-20);
    for (int64_t row = 0; row < rows; row++) {
        rounder.result.noise += rounder.noises[row] / (double)rows;
        rounder.result.power += row_power(&rounder, row) / (double)rows;
    }
    describe_codes(job, rounder.result);
    return rounder.result;
}

/* Without rounding anything: a step s costs s^2 / 12 for each term, on either side of the product. */
static double estimated_noise(Rounder *rounder, double input_noise, bool *is_cramped)
{
    double levels = (double)(rounder->input.high - rounder->input.low);
    double room = fmin(accumulator_limit(rounder->options), 0x1p29);
    double noise = 0;
    for (int64_t row = 0; row < rounder->row_count; row++) {
        load_row(rounder, row);
        double magnitude = 0;
        double variance = 0;
        for (int64_t k = 0; k < rounder->length; k++) {
            magnitude += fabs(rounder->row[k]);
            variance += variance_at(rounder, k);
        }
        double natural = spanning_scale(rounder, row, row + 1);
        double fitting = 0.6 * magnitude * levels / room; /* a little over half of the terms share a sign */
        *is_cramped |= fitting > natural;
        noise += pow(fmax(natural, fitting), 2) / 12 * variance +
                 input_noise * inner_product(rounder->row, rounder->row, rounder->length);
    }
    return noise;
}

int choose_input_bits(const Moments *moments, const Histogram *input, const QuantizeOptions *options)
{
    Rounder rounder = start_rounder(moments, (Grid){0}, options);
    int best = options->activation_bits;
    double least_noise = INFINITY;
    bool is_cramped = true;
    for (int bits = best; bits >= FEWEST_INPUT_BITS && is_cramped; bits--) {
        rounder.input = choose_grid(input, bits, options->method, options->percentile);
        is_cramped = false;
        double noise = estimated_noise(&rounder, grid_noise(input, rounder.input), &is_cramped);
        best = noise < least_noise ? bits : best;
        least_noise = fmin(noise, least_noise);
    }
    return best;
}
