/* Arithmetic on intervals of whole numbers. Nothing wraps: what leaves 64 bits becomes UNBOUNDED. */
#ifndef TENON_IR_INTERVAL_MATH_H
#define TENON_IR_INTERVAL_MATH_H

#include "ir/graph.h"
#include "support/numbers.h"

#define UNBOUNDED ((Interval){INT64_MIN, INT64_MAX})

static inline Interval interval_of(int64_t value)
{
    return (Interval){value, value};
}

static inline Interval element_interval(Element element)
{
    return (Interval){element_min(element), element_max(element)};
}

static inline bool interval_is_point(Interval a)
{
    return a.low == a.high;
}

static inline bool interval_within(Interval inner, Interval outer)
{
    return outer.low <= inner.low && inner.high <= outer.high;
}

static inline bool interval_is_unbounded(Interval a)
{
    return interval_within(UNBOUNDED, a);
}

/* Whether the type is known to hold every value of a result that was computed here. */
static inline bool interval_fits(Interval a, Element element)
{
    return !interval_is_unbounded(a) && interval_within(a, element_interval(element));
}

static inline Interval interval_hull(Interval a, Interval b)
{
    return (Interval){min64(a.low, b.low), max64(a.high, b.high)};
}

static inline Interval interval_add(Interval a, Interval b)
{
    Interval sum;
    if (__builtin_add_overflow(a.low, b.low, &sum.low) || __builtin_add_overflow(a.high, b.high, &sum.high))
        return UNBOUNDED;
    return sum;
}

static inline Interval interval_subtract(Interval a, Interval b)
{
    Interval rest;
    if (__builtin_sub_overflow(a.low, b.high, &rest.low) || __builtin_sub_overflow(a.high, b.low, &rest.high))
        return UNBOUNDED;
    return rest;
}

static inline Interval interval_scale(Interval a, int64_t factor)
{
    int64_t first;
    int64_t second;
    if (__builtin_mul_overflow(a.low, factor, &first) || __builtin_mul_overflow(a.high, factor, &second))
        return UNBOUNDED;
    return (Interval){min64(first, second), max64(first, second)};
}

static inline Interval interval_multiply(Interval a, Interval b)
{
    return interval_hull(interval_scale(a, b.low), interval_scale(a, b.high));
}

#endif
