/* Recurrent layers of floats. x is [steps, batch, features]. */
#ifndef TENON_OPS_RECURRENT_H
#define TENON_OPS_RECURRENT_H

#include "ir/build.h"

/* The weights hold their gates one after another. */
typedef enum Cell {
    CELL_RNN,
    CELL_GRU,  /* update, reset, candidate */
    CELL_LSTM, /* input, output, forget, candidate */
} Cell;

typedef enum GateFunction {
    GATE_SIGMOID,
    GATE_TANH,
    GATE_RELU,
    GATE_AFFINE, /* alpha * x + beta */
    GATE_LEAKY_RELU,
    GATE_THRESHOLDED_RELU,
    GATE_SCALED_TANH, /* alpha * tanh(beta * x) */
    GATE_HARD_SIGMOID,
    GATE_ELU,
    GATE_SOFTSIGN,
    GATE_SOFTPLUS,
    GATE_FUNCTION_COUNT
} GateFunction;

typedef struct GateActivation {
    GateFunction function;
    double alpha, beta;
} GateActivation;

/* One direction. All but the weights may be NULL. The caller checks the shapes. */
typedef struct Recurrence {
    Cell cell;
    Node *input_weights, *state_weights; /* [gates * H, features] and [gates * H, H] */
    Node *input_bias, *state_bias;       /* [gates * H] */
    Node *hidden, *memory;               /* the first states, [batch, H] */
    Node *peepholes;                     /* [3 * H] */
    Node *lengths;                       /* [batch]: later steps keep the state, and give zeros */
    GateActivation activations[3];       /* of the gates, of the candidate, and of an LSTM's memory */
    double clip;                         /* if positive, bounds what enters the first two */
    bool reverse;
    bool reset_after; /* a GRU's reset gate scales the product, not the state */
    bool coupled;     /* an LSTM's forget gate is 1 - its input gate */
    /* [gates * H] or scalars. An LSTM that has them has integer weights, and multiplies by
     * op_dynamic_linear(). */
    Node *input_scales, *state_scales;
} Recurrence;

typedef struct Recurred {
    Node *sequence;        /* [steps, batch, H] */
    Node *hidden, *memory; /* the last states; only an LSTM has a memory */
} Recurred;

int cell_gate_count(Cell cell);

Recurred op_recurrent(Graph *graph, Node *x, const Recurrence *layer);

/* Two layers of one kind and size. Each result holds the forward H channels, then the backward ones. */
Recurred op_bidirectional(Graph *graph, Node *x, const Recurrence *forward, const Recurrence *backward);

#endif
