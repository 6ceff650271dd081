/* Where a model's tensors are stored as codes. Between those places, find-integers does the arithmetic. */
#ifndef TENON_QUANTIZE_SITES_H
#define TENON_QUANTIZE_SITES_H

#include "quantize/histogram.h"
#include "quantize/moments.h"

typedef enum Kind {
    KIND_REAL,      /* it stays a float */
    KIND_SUM,       /* wide integers, still to be rescaled */
    KIND_POINTWISE, /* a function of the codes of `source` alone, so at most a table */
    KIND_CODES,     /* stored, or moved from a tensor that is */
} Kind;

typedef enum Fit {
    FIT_CLIPPED, /* by the user's method */
    FIT_WHOLE,   /* its extremes matter most, as do the largest of some logits */
    FIT_ROOMY,   /* it only becomes floats again: 16 bits, with room past what calibration saw */
} Fit;

typedef struct Site Site;
struct Site {
    Node *node;
    Kind kind;
    bool is_stored;
    bool is_quantized_dot;
    bool is_kept_sum;   /* to stay float, though its operands may all be codes */
    bool feeds_dot;     /* some quantized dot comes after it */
    bool in_softmax;    /* a step of one, other than the last */
    Site *source;       /* of a pointwise function, or of codes */
    Site *owner;        /* of codes: the site whose grid they are on, which may have an owner in turn */
    const Node *origin; /* of a sum: the node where it began */
    Fit fit;
    bool is_symmetric; /* as the weights of a dot, whose zero point would cost a second sum */
    int bits;

    /* Filled in by calibration. */
    Histogram *histogram; /* if stored */
    Moments *moments;     /* of a quantized dot with constant weights */
    Grid grid;            /* if it has no owner */
};

/* A site per node, by id. */
Site *plan_sites(Graph *model, const QuantizeOptions *options);

static inline Site *grid_owner(Site *site)
{
    while (site->owner)
        site = site->owner;
    return site;
}

/* Whether the dot's weights are rounded a row at a time, rather than stored as an activation is. */
bool has_constant_rows(const Node *dot);

/* TensorFlow joins the names of fused operators by semicolons. The first will do. */
const char *short_name(Job *job, const Layer *layer);
bool layer_is_named(const Layer *layer, const char *name);
bool is_kept_float(const Node *node, const QuantizeOptions *options);

#endif
