/* How well a model's outputs match labels, or another model's outputs. */
#ifndef TENON_REPORT_ACCURACY_H
#define TENON_REPORT_ACCURACY_H

#include "report/top_1.h"

/* Sums over the samples so far. */
typedef struct Deviation {
    double noise, power; /* of the squares of the errors, and of the wanted values */
    double largest;
} Deviation;

typedef struct Accuracy {
    int64_t sample_count;
    PortList ports;
    Top1 *top_1, *other_top_1; /* NULL without labels, or without another model */
    Deviation *deviations;     /* for each port; NULL without another model */
} Accuracy;

/* Each has a tensor per port. It leaves the count of samples to the caller. */
void add_deviations(Accuracy *accuracy, const Tensor **outputs, const Tensor **wanted);

const char *accuracy_text(Job *job, const Accuracy *accuracy);
const char *accuracy_json(Job *job, const Accuracy *accuracy);

/* Of the outputs' root mean square errors, each as a fraction of its wanted values'. */
double worst_relative_error(const Accuracy *accuracy);

#endif
