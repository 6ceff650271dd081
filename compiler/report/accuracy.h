/* How well a model's outputs match labels, or another model's outputs. */
#ifndef TENON_REPORT_ACCURACY_H
#define TENON_REPORT_ACCURACY_H

#include "host/samples.h"

typedef struct Accuracy {
    int64_t sample_count;
    PortList ports;
    Samples outputs;
    const int64_t *labels; /* a class per sample, for the first output; may be NULL */
    Samples wanted;        /* no tensors if there is no other model */
} Accuracy;

/* From class numbers or one-hot rows. Refuses labels that do not suit the model's first output. */
const int64_t *read_labels(const Graph *model, const char *path, const Tensor *labels, int64_t sample_count);

const char *accuracy_text(Job *job, const Accuracy *accuracy);
const char *accuracy_json(Job *job, const Accuracy *accuracy);

/* Of the outputs' root mean square errors, each as a fraction of its wanted values'. */
double worst_relative_error(const Accuracy *accuracy);

#endif
