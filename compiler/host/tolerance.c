#include "host/tolerance.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

static const double default_share = 1e-4;

/* The finite magnitudes that are not zero, in rising order. */
typedef struct Sizes {
    double *items;
    int64_t count;
} Sizes;

static int compare_sizes(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

static Sizes sorted_sizes(Job *job, const Tensor *tensor)
{
    int64_t count = tensor_count(tensor);
    Sizes sizes = {NEW_ARRAY(job, double, count), 0};
    for (int64_t i = 0; i < count; i++) {
        double size = fabs(tensor_real(tensor, i));
        if (isfinite(size) && size > 0)
            sizes.items[sizes.count++] = size;
    }
    qsort(sizes.items, (size_t)sizes.count, sizeof *sizes.items, compare_sizes);
    return sizes;
}

/* Masked logits may outnumber the others, so the median cannot find them. They stand above a gap: a wide one
 * if they are all alike, or else a vast one. Gaps below 1 do not count, since rounding noise lies there. */
static Sizes without_masks(Sizes sizes)
{
    const double alike = 4, wide = 100, vast = 1e6;
    for (int64_t i = sizes.count - 1; i >= 0; i--) {
        double gap = sizes.items[i] / fmax(i ? sizes.items[i - 1] : 0, 1);
        bool are_alike = sizes.items[sizes.count - 1] / alike <= sizes.items[i];
        if (are_alike ? gap >= wide : i > 0 && gap >= vast)
            sizes.count = i;
    }
    return sizes;
}

static double typical_size(Job *job, const Tensor *tensor)
{
    const double most_above_median = 1e4;
    Job *scratch = job_temporary(job);
    Sizes sizes = without_masks(sorted_sizes(scratch, tensor));
    int64_t last = sizes.count - 1;
    while (last > 0 && sizes.items[last] / most_above_median > sizes.items[sizes.count / 2])
        last--;
    double typical = last < 0 ? 1 : sizes.items[last];
    job_free(scratch);
    return typical;
}

static double largest_size(const Tensor *tensor)
{
    double largest = 0;
    for (int64_t i = 0, count = tensor_count(tensor); i < count; i++)
        if (isfinite(tensor_real(tensor, i)))
            largest = fmax(largest, fabs(tensor_real(tensor, i)));
    return largest;
}

static double or_default(double stated)
{
    return isnan(stated) ? default_share : stated;
}

Allowance allowance_for(Job *job, const Tensor *wanted, Tolerance tolerance)
{
    if (!is_float(wanted->type.element))
        return (Allowance){0, 0};
    if (!isnan(tolerance.absolute) || !isnan(tolerance.relative))
        return (Allowance){
            or_default(tolerance.absolute) + or_default(tolerance.relative) * largest_size(wanted), 0};
    /* Some processors flush subnormal numbers to zero. */
    double smallest_normal = wanted->type.element == F64 ? DBL_MIN : FLT_MIN;
    return (Allowance){fmax(default_share * typical_size(job, wanted), smallest_normal), default_share};
}
