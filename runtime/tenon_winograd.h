/* Tenon runtime: the one-dimensional transforms of Winograd's 3x3 convolution, in place, for 2 or 4 outputs.
 * An instruction set's header comes first. */
#ifndef TENON_WINOGRAD_H
#define TENON_WINOGRAD_H

#include "tenon_vector.h"

/* Four outputs interpolate at 0, these two with either sign, and infinity. They round better than 1 and 2. */
#define TN_NEAR_POINT 0.625f
#define TN_FAR_POINT 1.5f

TN_INLINE tn_floats tn_add_scaled(tn_floats sum, float factor, tn_floats x)
{
    return tn_fma(tn_floats_of(factor), x, sum);
}

TN_INLINE void tn_winograd2_input(tn_floats *a, tn_floats *b, tn_floats *c, tn_floats *d)
{
    tn_floats second = *b;
    *a = *c - *a;
    *b = *c + second;
    *c = *c - second;
    *d = *d - second;
}

TN_INLINE void tn_winograd2_output(tn_floats *a, tn_floats *b, const tn_floats *c, const tn_floats *d)
{
    *a = *a + *b + *c;
    *b = *b - *c + *d;
}

TN_INLINE void tn_winograd4_input(tn_floats *a, tn_floats *b, tn_floats *c, tn_floats *d, tn_floats *e,
                                  tn_floats *f)
{
    const float near2 = TN_NEAR_POINT * TN_NEAR_POINT;
    const float far2 = TN_FAR_POINT * TN_FAR_POINT;
    tn_floats near_even = tn_add_scaled(*e, -far2, *c);
    tn_floats near_odd = tn_add_scaled(*d, -far2, *b);
    tn_floats far_even = tn_add_scaled(*e, -near2, *c);
    tn_floats far_odd = tn_add_scaled(*d, -near2, *b);
    *a = tn_add_scaled(tn_add_scaled(*e, -(near2 + far2), *c), near2 * far2, *a);
    *f = tn_add_scaled(tn_add_scaled(*f, -(near2 + far2), *d), near2 * far2, *b);
    *b = tn_add_scaled(near_even, TN_NEAR_POINT, near_odd);
    *c = tn_add_scaled(near_even, -TN_NEAR_POINT, near_odd);
    *d = tn_add_scaled(far_even, TN_FAR_POINT, far_odd);
    *e = tn_add_scaled(far_even, -TN_FAR_POINT, far_odd);
}

TN_INLINE void tn_winograd4_output(tn_floats *a, tn_floats *b, tn_floats *c, tn_floats *d, const tn_floats *e,
                                   const tn_floats *f)
{
    const float near = TN_NEAR_POINT;
    const float far = TN_FAR_POINT;
    tn_floats near_sum = *b + *c;
    tn_floats near_difference = *b - *c;
    tn_floats far_sum = *d + *e;
    tn_floats far_difference = *d - *e;
    *a = *a + near_sum + far_sum;
    *b = tn_add_scaled(near * near_difference, far, far_difference);
    *c = tn_add_scaled(near * near * near_sum, far * far, far_sum);
    *d = tn_add_scaled(tn_add_scaled(*f, near * near * near, near_difference), far * far * far,
                       far_difference);
}

#endif
