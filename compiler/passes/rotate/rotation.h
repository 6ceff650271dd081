/* A fixed orthogonal matrix of any size, which spreads each channel nearly evenly over all of them. */
#ifndef TENON_PASSES_ROTATE_ROTATION_H
#define TENON_PASSES_ROTATE_ROTATION_H

#include "ir/tensor.h"

/* Seeded signs, then the Kronecker product of a Hadamard matrix and a Hartley matrix of odd size. */
typedef struct Rotation {
    int64_t size, odd_size;
    double *signs;
    double *waves; /* cos + sin of each multiple of the odd size's angle */
    double *vector, *spare;
} Rotation;

/* Past this odd factor of the size, a rotation takes too long to apply. */
enum { MAX_ODD_SIZE = 255 };

int64_t odd_factor(int64_t size);

Rotation rotation_new(Job *job, int64_t size);

/* Rotates each run of `size` values along the axis of an f32 tensor, after taking out its mean if `centers`.
 * `chosen` may be NULL, or tell for each index along the axis whether to. */
void rotate_along(const Rotation *rotation, Tensor *tensor, int axis, const bool *chosen, bool centers);

#endif
