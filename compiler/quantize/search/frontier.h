/* The plans that give the least error for their price, from the cheapest to the most accurate. */
#ifndef TENON_QUANTIZE_SEARCH_FRONTIER_H
#define TENON_QUANTIZE_SEARCH_FRONTIER_H

#include "quantize/search/choices.h"

typedef struct Pricing {
    double per_cycle, per_byte;
    double
        noise_per_cycle; /* time also counts as error, so that it decides where accuracy is all but equal */
    double most_bytes;   /* for all the layers together; 0 for no limit */
    bool starts_plain;   /* rather than at the cheapest */
} Pricing;

typedef struct Point {
    const int *picks; /* a choice for each layer */
    double cycles, bytes, noise;
} Point;

typedef LIST(Point) Frontier;

Frontier find_frontier(Job *job, Menu menu, Pricing pricing);

#endif
