/* Post-training quantization: from a float model and samples of its inputs to an integer model. */
#ifndef TENON_QUANTIZE_QUANTIZE_H
#define TENON_QUANTIZE_QUANTIZE_H

#include "ir/graph.h"

/* How the range of an activation is chosen. */
typedef enum RangeMethod { RANGE_LEAST_ERROR, RANGE_MIN_MAX, RANGE_PERCENTILE } RangeMethod;

/* Start from default_quantize_options. */
typedef struct QuantizeOptions {
    const Tensor *const *calibration; /* see ir/data_set.h */
    RangeMethod method;
    double percentile;    /* of the values that stay within range at each end: above 50, and at most 100 */
    int weight_bits;      /* 2 to 8 */
    int activation_bits;  /* 8 or 16 */
    int accumulator_bits; /* 8 to 32 */
    bool per_tensor;
    bool equalize;
    bool correct_biases;
    bool integer_io;
    StringList float_layers; /* by name */
    /* Optional: called as each stage starts and as it goes on. */
    void (*show_progress)(const char *stage, int64_t done, int64_t total);
} QuantizeOptions;

extern const QuantizeOptions default_quantize_options;

/* Errors are root mean squares, as a fraction of the signal's, on the calibration samples. */
typedef struct LayerError {
    const Layer *layer;
    double weights, activations, total; /* what this layer adds by itself */
} LayerError;

typedef LIST(LayerError) LayerErrorList;

typedef struct QuantizeReport {
    LayerErrorList layers; /* worst first */
    int integer_dots, float_dots;
    int accumulator_bits; /* of the widest integer dot, as proven */
} QuantizeReport;

/* Rewrites the model in place, and leaves it as the default passes do. */
QuantizeReport quantize_model(Graph *model, const QuantizeOptions *options);

#endif
