#include "quantize/histogram.h"

#include <float.h>
#include <math.h>

enum {
    BIN_SHIFT = 32 - BIN_BITS,
    FIRST_NEGATIVE_BIN = BIN_COUNT / 2,
    TRIALS_PER_OCTAVE = 12, /* of the search for the least error */
    OCTAVES_SEARCHED = 6,
};

void histogram_add(Histogram *histogram, const Tensor *values)
{
    for (int64_t i = 0, count = tensor_count(values); i < count; i++) {
        Scalar value = tensor_get(values, i);
        if (!(fabs(value.real) <= FLT_MAX))
            continue;
        histogram->count++;
        histogram->sum_of_squares += value.real * value.real;
        histogram->least = value.real < histogram->least ? value.real : histogram->least;
        histogram->most = value.real > histogram->most ? value.real : histogram->most;
        histogram->bins[scalar_to_bits(value, F32) >> BIN_SHIFT] += value.real != 0;
    }
}

double histogram_power(const Histogram *histogram)
{
    return histogram->count ? histogram->sum_of_squares / (double)histogram->count : 0;
}

/* The end of a bin that is farther from 0 if `eighths` is 8, and its middle if that is 4. */
static double value_in_bin(const Histogram *histogram, int bin, uint64_t eighths)
{
    double value = scalar_from_bits(((uint64_t)bin << BIN_SHIFT) + (eighths << (BIN_SHIFT - 3)), F32).real;
    return fmax(histogram->least, fmin(value, histogram->most));
}

/* A tensor that was always 0 gets a fine scale, since the next layer's bias is rounded to a multiple of it.
 */
static float usable_scale(double step)
{
    return (float)(step == 0 ? 0x1p-12 : fmax(step, 0x1p-60));
}

Grid grid_spanning(double least, double most, int bits)
{
    int64_t half = INT64_C(1) << (bits - 1);
    if (bits > 8)
        return (Grid){I16, usable_scale(fmax(-least, most) / (double)(half - 1)), 0, least < 0 ? 1 - half : 0,
                      half - 1};
    float scale = usable_scale((most - least) / (double)(2 * half - 1));
    return (Grid){I8, scale, llround(-least / scale) - half, -half, half - 1};
}

Grid symmetric_grid(Grid grid)
{
    double steps = fmax((double)(grid.high - grid.zero), (double)(grid.zero - grid.low));
    return (Grid){grid.element, (float)(grid.scale * steps / (double)grid.high), 0, grid.low, grid.high};
}

double grid_noise(const Histogram *histogram, Grid grid)
{
    double step = grid.scale;
    double lowest = step * (double)(grid.low - grid.zero);
    double highest = step * (double)(grid.high - grid.zero);
    double sum = 0;
    for (int bin = 0; bin < BIN_COUNT; bin++) {
        if (!histogram->bins[bin])
            continue;
        double value = value_in_bin(histogram, bin, 4);
        double clipped = fmax(fmax(lowest - value, value - highest), 0);
        double rounding = fabs(value) < step / 2 ? value * value : step * step / 12;
        sum += (double)histogram->bins[bin] * (clipped * clipped + rounding);
    }
    return histogram->count ? sum / (double)histogram->count : 0;
}

/* The value of one sign past which the given share of all the values lies. */
static double tail_start(const Histogram *histogram, int first_bin, double share)
{
    double allowed = share * (double)histogram->count;
    for (int bin = first_bin + FIRST_NEGATIVE_BIN - 1; bin >= first_bin; bin--) {
        allowed -= (double)histogram->bins[bin];
        if (allowed < 0)
            return value_in_bin(histogram, bin, 8);
    }
    return 0;
}

/* Draws in each end of the range in turn. */
static Grid least_error_grid(const Histogram *histogram, int bits)
{
    const double extremes[] = {histogram->least, histogram->most};
    double ends[] = {histogram->least, histogram->most};
    double least_noise = grid_noise(histogram, grid_spanning(ends[0], ends[1], bits));
    for (int turn = 1; turn <= 3; turn++) {
        int side = turn % 2;
        for (int trial = 0; trial <= TRIALS_PER_OCTAVE * OCTAVES_SEARCHED && extremes[side] != 0; trial++) {
            double tried[] = {ends[0], ends[1]};
            tried[side] = extremes[side] * exp2(-(double)trial / TRIALS_PER_OCTAVE);
            double noise = grid_noise(histogram, grid_spanning(tried[0], tried[1], bits));
            if (noise < least_noise) {
                least_noise = noise;
                ends[side] = tried[side];
            }
        }
    }
    return grid_spanning(ends[0], ends[1], bits);
}

Grid choose_grid(const Histogram *histogram, int bits, RangeMethod method, double percentile)
{
    if (method == RANGE_LEAST_ERROR)
        return least_error_grid(histogram, bits);
    double share = 1 - percentile / 100;
    double least = tail_start(histogram, FIRST_NEGATIVE_BIN, share);
    double most = tail_start(histogram, 0, share);
    if (method == RANGE_PERCENTILE && least < most)
        return grid_spanning(least, most, bits);
    return grid_spanning(histogram->least, histogram->most, bits);
}
