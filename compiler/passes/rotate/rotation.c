#include "passes/rotate/rotation.h"

#include <math.h>
#include <string.h>

int64_t odd_factor(int64_t size)
{
    return size / (size & -size);
}

Rotation rotation_new(Job *job, int64_t size)
{
    static const double full_turn = 6.283185307179586;
    int64_t odd_size = odd_factor(size);
    Rotation rotation = {size,
                         odd_size,
                         NEW_ARRAY(job, double, size),
                         NEW_ARRAY(job, double, odd_size),
                         NEW_ARRAY(job, double, size),
                         NEW_ARRAY(job, double, size)};
    /* Without the signs, a level that all channels share would gather in one. */
    uint64_t state = (uint64_t)size;
    for (int64_t i = 0; i < size; i++) {
        state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
        rotation.signs[i] = (state >> 63 ? -1 : 1) / sqrt((double)size);
    }
    for (int64_t i = 0; i < odd_size; i++) {
        double angle = full_turn * (double)i / (double)odd_size;
        rotation.waves[i] = cos(angle) + sin(angle);
    }
    return rotation;
}

/* From `vector` into `spare`. */
static void transform(const Rotation *rotation)
{
    int64_t run = rotation->size / rotation->odd_size;
    double *values = rotation->vector;
    for (int64_t half = 1; half < run; half *= 2)
        for (int64_t start = 0; start < rotation->size; start += 2 * half)
            for (int64_t i = start; i < start + half; i++) {
                double difference = values[i] - values[i + half];
                values[i] += values[i + half];
                values[i + half] = difference;
            }
    memset(rotation->spare, 0, (size_t)rotation->size * sizeof(double));
    for (int64_t to = 0; to < rotation->odd_size; to++)
        for (int64_t from = 0; from < rotation->odd_size; from++) {
            double wave = rotation->waves[to * from % rotation->odd_size];
            for (int64_t i = 0; i < run; i++)
                rotation->spare[to * run + i] += wave * values[from * run + i];
        }
}

static void rotate_run(const Rotation *rotation, float *values, int64_t stride, bool centers)
{
    double sum = 0;
    for (int64_t i = 0; i < rotation->size && centers; i++)
        sum += values[i * stride];
    double mean = sum / (double)rotation->size;
    for (int64_t i = 0; i < rotation->size; i++)
        rotation->vector[i] = (values[i * stride] - mean) * rotation->signs[i];
    transform(rotation);
    for (int64_t i = 0; i < rotation->size; i++)
        values[i * stride] = (float)rotation->spare[i];
}

void rotate_along(const Rotation *rotation, Tensor *tensor, int axis, const bool *chosen, bool centers)
{
    Shape shape = tensor->type.shape;
    int64_t inner = shape_product(shape, axis + 1, shape.rank);
    for (int64_t at = 0, end = shape_product(shape, 0, axis + 1); at < end; at += rotation->size)
        for (int64_t i = 0; i < inner && (!chosen || chosen[at % shape.dims[axis]]); i++)
            rotate_run(rotation, (float *)tensor->data + at * inner + i, inner, centers);
}
