#include "quantize/moments.h"

#include "ir/interpret.h"
#include "support/numbers.h"

#include <math.h>

/* Each dot uses at least this many patches, and more while they take no more than this many products. */
static const double enough_patches = 4096;
static const double cheap_products = 0x1p28;

Moments *moments_new(const Node *dot, int64_t sample_count)
{
    Job *job = dot->graph->job;
    Shape weights = dot->inputs[1]->type.shape;
    int64_t length = shape_product(weights, 1, weights.rank);
    int64_t span = divide_up(length, divide_up(length, MAX_SPAN));
    int64_t inputs = dot->dot.groups * length;
    double patches =
        (double)sample_count * (double)shape_product(dot->type.shape, 0, dot->type.shape.rank - 1);
    Moments *moments = NEW(job, Moments);
    *moments = (Moments){
        .dot = dot,
        .length = length,
        .span = span,
        .means = NEW_ARRAY(job, double, inputs),
        .covariance = NEW_ARRAY(job, double, inputs *span),
        .share = fmax(enough_patches, cheap_products / (double)(inputs * (span + 32))) / patches,
        .taps = NEW_ARRAY(job, int64_t, geometry_tap_count(&dot->dot.geometry)),
        .patch = NEW_ARRAY(job, double, length),
    };
    return moments;
}

/* At random, since a fixed stride could keep meeting one column of the image. */
static bool takes_patch(Moments *moments)
{
    moments->random = moments->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return ldexp((double)(moments->random >> 32), -32) < moments->share;
}

static void gather_patch(Moments *moments, const Tensor *input, int64_t group)
{
    int64_t depth = shape_channels(moments->dot->inputs[1]->type.shape);
    for (int64_t tap = 0; tap < moments->length / depth; tap++) {
        int64_t start = (moments->taps[tap] * moments->dot->dot.groups + group) * depth;
        for (int64_t i = 0; i < depth; i++) {
            double value = moments->taps[tap] < 0 ? 0 : tensor_get(input, start + i).real;
            moments->patch[tap * depth + i] = isfinite(value) ? value : 0;
        }
    }
}

/* Only the lower triangle, until moments_finish. */
static void add_patch(Moments *moments, int64_t group)
{
    for (int64_t k = 0; k < moments->length; k++) {
        double value = moments->patch[k];
        if (value == 0)
            continue;
        int64_t place = k % moments->span;
        const double *partners = moments->patch + k - place;
        double *products = moments->covariance + (group * moments->length + k) * moments->span;
        moments->means[group * moments->length + k] += value;
        for (int64_t j = 0; j <= place; j++)
            products[j] += value * partners[j];
    }
}

void moments_add(Moments *moments, const Tensor *input)
{
    const Node *dot = moments->dot;
    int64_t pixels = shape_product(dot->type.shape, 0, dot->type.shape.rank - 1);
    for (int64_t pixel = 0; pixel < pixels; pixel++) {
        if (!takes_patch(moments))
            continue;
        locate_taps(&dot->dot.geometry, &input->type.shape, &dot->type.shape, pixel, moments->taps);
        for (int64_t group = 0; group < dot->dot.groups; group++) {
            gather_patch(moments, input, group);
            add_patch(moments, group);
        }
        moments->patch_count++;
    }
}

void moments_finish(Moments *moments)
{
    int64_t span = moments->span;
    double count = (double)max64(moments->patch_count, 1);
    for (int64_t k = 0; k < moments->dot->dot.groups * moments->length; k++) {
        int64_t place = k % moments->length % span;
        moments->means[k] /= count;
        for (int64_t j = 0; j <= place; j++) {
            int64_t partner = k - place + j;
            double value =
                moments->covariance[k * span + j] / count - moments->means[k] * moments->means[partner];
            moments->covariance[k * span + j] = moments->covariance[partner * span + place] = value;
        }
    }
}
