/* One direction of an LSTM, as its float and integer cells see it. */
#ifndef TENON_IMPORT_TFLITE_LSTM_H
#define TENON_IMPORT_TFLITE_LSTM_H

#include "import/tflite/sequence.h"

/* In the file's order. A coupled LSTM has no input gate, and uses one minus the forget gate. */
typedef enum Gate { INPUT_GATE, FORGET_GATE, CELL_GATE, OUTPUT_GATE, GATE_COUNT } Gate;

enum { OUTPUT_STATE, CELL_STATE };
enum { LSTM_ACTIVATION, LSTM_CELL_CLIP, LSTM_PROJECTION_CLIP };

/* What is left out is NULL. */
typedef struct Lstm {
    Operation *op;
    Gate first_gate;
    int64_t size; /* of one gate */
    bool asymmetric;
    float cell_clip, projection_clip; /* 0 for none */

    /* Of all the gates, stacked. If quantized, they have a scale per row. */
    Node *weights, *recurrent_weights;
    Node *bias; /* NULL with layer normalization, which adds the biases itself */

    Node *biases[GATE_COUNT], *peepholes[GATE_COUNT], *norm_weights[GATE_COUNT];
    Node *projection, *projection_bias;
    Type states[MAX_CELL_STATES];
} Lstm;

/* One gate's part of [batch, gates * size]. */
Node *lstm_gate(Graph *graph, const Lstm *lstm, Node *stacked, Gate gate);

Node *integer_lstm_drives(const Lstm *lstm, Node *x);
Advance advance_integer_lstm; /* for i8 */
Advance advance_wide_lstm;    /* for i16 */

#endif
