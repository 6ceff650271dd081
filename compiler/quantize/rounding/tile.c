/* A row is rounded in order, each error being passed on to the weights that can make up for it. Then each
 * code in turn moves to wherever the error in the result is least. */
#include "quantize/rounding/tile.h"

#include "support/numbers.h"

#include <math.h>

Tile tile_new(Job *job, int64_t length, int64_t run, int bits)
{
    Element element = integer_element(true, bits);
    return (Tile){
        .length = length,
        .run = run,
        .low = (float)max64(element_min(element), -INT8_MAX), /* -128 can saturate some instructions */
        .high = (float)element_max(element),
        .targets = NEW_ARRAY(job, Lanes, length),
        .scales = NEW_ARRAY(job, Lanes, length / run),
        .codes = NEW_ARRAY(job, Lanes, length),
        .errors = NEW_ARRAY(job, Lanes, length),
    };
}

/* The sum has no room for a fraction, so it rounds to even; unlike rintf(), that works on whole vectors. */
static inline float nearest_code(float steps, float low, float high)
{
    float code = (float)(steps + 0x1.8p23F) - 0x1.8p23F;
    code = code > low ? code : low;
    return code < high ? code : high;
}

ANY_VECTORS static void widen_scales(Lanes *restrict scales, const Lanes *restrict weights, int64_t count,
                                     float low, float high)
{
    for (int64_t k = 0; k < count; k++) {
        for (int lane = 0; lane < LANES; lane++) {
            float up = weights[k].at[lane] / high;
            float down = weights[k].at[lane] / low;
            float needed = up > down ? up : down;
            scales->at[lane] = needed > scales->at[lane] ? needed : scales->at[lane];
        }
    }
}

void tile_span(const Tile *tile)
{
    for (int64_t block = 0; block < tile->length / tile->run; block++) {
        tile->scales[block] = (Lanes){0};
        widen_scales(&tile->scales[block], tile->targets + block * tile->run, tile->run, tile->low,
                     tile->high);
    }
}

float clip_factor(const Tile *tile, int trial)
{
    return (float)pow(1 - fmin(0.5 / tile->high, 0.06), trial);
}

ANY_VECTORS static void add_clip_error(Lanes *restrict sums, const Lanes *restrict weights,
                                       const Lanes *restrict scales, float importance, float low, float high)
{
    for (int lane = 0; lane < LANES; lane++) {
        float error = weights->at[lane] -
                      scales->at[lane] * nearest_code(weights->at[lane] / scales->at[lane], low, high);
        sums->at[lane] += importance * error * error;
    }
}

static float diagonal_at(const Moments *moments, int64_t k)
{
    return moments->covariance[k * moments->span + k % moments->span];
}

Lanes tile_clip_error(const Tile *tile, int64_t block, const Lanes *scales)
{
    Lanes sums = {0};
    for (int64_t k = block * tile->run; k < (block + 1) * tile->run; k++)
        add_clip_error(&sums, &tile->targets[k], scales, tile->moments ? diagonal_at(tile->moments, k) : 1,
                       tile->low, tile->high);
    return sums;
}

static Lanes times(Lanes line, float factor)
{
    for (int lane = 0; lane < LANES; lane++)
        line.at[lane] *= factor;
    return line;
}

typedef struct Best {
    Lanes scales, errors;
} Best;

static void keep_better(Best *best, const Lanes *scales, Lanes errors, bool is_first)
{
    for (int lane = 0; lane < LANES; lane++) {
        if (is_first || errors.at[lane] < best->errors.at[lane]) {
            best->scales.at[lane] = scales->at[lane];
            best->errors.at[lane] = errors.at[lane];
        }
    }
}

void tile_clip(const Tile *tile)
{
    float factors[CLIP_TRIALS];
    for (int trial = 0; trial < CLIP_TRIALS; trial++)
        factors[trial] = clip_factor(tile, trial);
    for (int64_t block = 0; block < tile->length / tile->run; block++) {
        Best best = {0};
        for (int trial = 0; trial < CLIP_TRIALS; trial++) {
            Lanes scales = times(tile->scales[block], factors[trial]);
            keep_better(&best, &scales, tile_clip_error(tile, block, &scales), !trial);
        }
        tile->scales[block] = best.scales;
    }
}

void tile_try_scales(const Tile *tile, int trials)
{
    Lanes guess = tile->scales[0];
    Best best = {.scales = guess};
    for (int trial = 0; trial < trials; trial++) {
        Lanes scales = tile->scales[0] = times(guess, (float)pow(1.7, (trial + 0.5) / trials - 0.5));
        tile_round(tile);
        keep_better(&best, &scales, moments_product(tile->moments, tile->errors, tile->errors), !trial);
    }
    tile->scales[0] = best.scales;
}

/* Gives weight k the code nearest to its target plus `shift`, and tells whether that is a change. */
ANY_VECTORS static bool round_line(const Tile *tile, int64_t k, const Lanes *shift)
{
    Lanes targets = tile->targets[k];
    Lanes scales = tile->scales[k / tile->run];
    Lanes old = tile->codes[k];
    Lanes codes;
    Lanes errors;
    int changes = 0;
    for (int lane = 0; lane < LANES; lane++)
        codes.at[lane] =
            nearest_code((targets.at[lane] + shift->at[lane]) / scales.at[lane], tile->low, tile->high);
    for (int lane = 0; lane < LANES; lane++) {
        errors.at[lane] = targets.at[lane] - scales.at[lane] * codes.at[lane];
        changes |= codes.at[lane] != old.at[lane];
    }
    tile->codes[k] = codes;
    tile->errors[k] = errors;
    return changes;
}

static bool improve_codes(const Tile *tile)
{
    const Moments *moments = tile->moments;
    bool changed = false;
    for (int64_t k = 0; k < tile->length; k++) {
        Lanes others = {0};
        tile->errors[k] = others;
        add_panel_products(&others, moments_row(moments, moments->covariance, k),
                           tile->errors + k - k % moments->span);
        Lanes shift = times(others, 1 / diagonal_at(moments, k));
        changed |= round_line(tile, k, &shift);
    }
    return changed;
}

static void fit_scales(const Tile *tile, const Lanes *first)
{
    Lanes slopes = moments_product(tile->moments, tile->codes, tile->errors);
    Lanes curvatures = moments_product(tile->moments, tile->codes, tile->codes);
    for (int lane = 0; lane < LANES; lane++) {
        float fitted = tile->scales->at[lane] + slopes.at[lane] / curvatures.at[lane];
        if (fitted > 0.8F * first->at[lane] && fitted < 1.25F * first->at[lane])
            tile->scales->at[lane] = fitted;
    }
    for (int64_t k = 0; k < tile->length; k++)
        for (int lane = 0; lane < LANES; lane++)
            tile->errors[k].at[lane] =
                tile->targets[k].at[lane] - tile->scales->at[lane] * tile->codes[k].at[lane];
}

void tile_round(const Tile *tile)
{
    const Moments *moments = tile->moments;
    for (int64_t k = 0; k < tile->length; k++) {
        Lanes shift = {0};
        if (moments) {
            Rows earlier = moments_row(moments, moments->factors, k);
            earlier.length = k % moments->span;
            add_panel_products(&shift, earlier, tile->errors + k - earlier.length);
        }
        round_line(tile, k, &shift);
    }
    Lanes first = tile->scales[0];
    for (int sweep = 0; moments && sweep < tile->sweeps && improve_codes(tile); sweep++)
        if (tile->fits_scales)
            fit_scales(tile, &first);
}
