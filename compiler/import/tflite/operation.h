/* What an operator's lowering works with. To add one, write a lowering and give it a row in its file's table.
 */
#ifndef TENON_IMPORT_TFLITE_OPERATION_H
#define TENON_IMPORT_TFLITE_OPERATION_H

#include "import/tflite/reader.h"
#include "ops/convolution.h"
#include "ops/quantized.h"

typedef struct Builtin Builtin;

/* One use of an operator in the file, being lowered. */
typedef struct Operation {
    Job *job;
    Graph *graph;
    Scope *scope;
    const char *name; /* of its operator */
    FlatTable code, table, options;
    FlatVector inputs, outputs;
    int position; /* among its subgraph's */
    int variant;
    int first_node;   /* nodes from this id on were made by this operation */
    bool is_reported; /* if it is refused, the cause is among the failures already */
} Operation;

/* Returns the first output; or NULL, having set the outputs itself. */
typedef Node *Lowering(Operation *op);

struct Builtin {
    const char *name;
    Lowering *lower;
    int variant; /* tells apart the operators that share a lowering */
    Openness openness;
};

/* Each ends with an empty row. */
extern const Builtin tflite_activation_builtins[];
extern const Builtin tflite_arithmetic_builtins[];
extern const Builtin tflite_control_builtins[];
extern const Builtin tflite_convolution_builtins[];
extern const Builtin tflite_custom_builtins[];
extern const Builtin tflite_detection_builtins[];
extern const Builtin tflite_fourier_builtins[];
extern const Builtin tflite_index_builtins[];
extern const Builtin tflite_loop_builtins[];
extern const Builtin tflite_lstm_builtins[];
extern const Builtin tflite_matrix_builtins[];
extern const Builtin tflite_random_builtins[];
extern const Builtin tflite_rearrange_builtins[];
extern const Builtin tflite_recurrent_builtins[];
extern const Builtin tflite_reduce_builtins[];
extern const Builtin tflite_resize_builtins[];
extern const Builtin tflite_shape_builtins[];
extern const Builtin tflite_slice_builtins[];
extern const Builtin tflite_stablehlo_builtins[];

/* Custom operators, by their names. A row's variant is the newest version that it knows. */
extern const Builtin tflite_compression_customs[];
extern const Builtin tflite_detection_customs[];
extern const Builtin tflite_list_customs[];
extern const Builtin tflite_mediapipe_customs[];
extern const Builtin tflite_signal_customs[];
extern const Builtin tflite_speech_customs[];
extern const Builtin tflite_stream_customs[];

Node *operation_input(Operation *op, int index);
Node *operation_optional_input(Operation *op, int index); /* NULL if it is left out */
Node *operation_float_input(Operation *op, int index);    /* refuses any other type */
Node *operation_plain_input(Operation *op, int index);    /* refuses a quantized one */
NodeList operation_inputs(Operation *op);                 /* all of them, and at least one */
Value operation_value(Operation *op, int index);

/* Inputs that decide a shape must be known when the model is compiled. */
const Tensor *operation_constant(Operation *op, int index);
Shape operation_integers(Operation *op,
                         int index);             /* at most MAX_RANK values, of either sign, within 32 bits */
Shape operation_shape(Operation *op, int index); /* those, checked as a shape */
int64_t operation_integer(Operation *op, int index);
int operation_axis(Operation *op, int index, Shape shape);

/* These may also follow from the sizes, or be counts that the run finds. */
const Length *operation_length(Operation *op, int index, int64_t position); /* one element of an input */
const Length *operation_count(Operation *op, int index);                    /* its only element */
Shape operation_lengths(Operation *op, int index);              /* all of them; a fixed one may be negative */
Shape operation_open_shape(Operation *op, int index);           /* those, checked as a shape */
void require_per_axis(Operation *op, int index, const Node *x); /* a number for each axis of x */

Type operation_output_type(Operation *op, int index); /* as declared; its shape may be out of date */
void operation_set_output(Operation *op, int index, Node *node);
void operation_set_value(Operation *op, int index, Value value);

/* Gives the variable tensor that is input `index` its next value, in any shape of that size. */
void operation_update_state(Operation *op, int index, Node *value);

/* The first output's encoding, with the fused activation in the options' field, if that is not negative. */
enum { NO_ACTIVATION = -1 };
Encoding operation_encoding(Operation *op, int activation_field);
Encoding operation_activation_range(Operation *op, Encoding encoding,
                                    int field); /* likewise, of any encoding */

/* Applies the fused activation to floats, or to plain integers. */
Node *operation_activate(Operation *op, Node *x, int activation_field);

/* A sum of steps of the i8 tensor `like` as the output's codes, by the roundings of TensorFlow Lite Micro. */
Node *operation_encode_sum(Operation *op, Node *sum, const Node *like);

Padding operation_padding(Operation *op, int field);

/* Of at most 16 bits, with a scale. */
bool is_quantized(const Node *node);
bool is_symmetric(const Quantization *quantization); /* every zero point is 0 */

/* For operators that copy codes, and that TensorFlow Lite refuses if the copies would mean other numbers. */
void require_output_codes(Operation *op, const Node *input, int output);

void require_version(Operation *op, int newest);
void require_fixed_inputs(Operation *op);
void require_rank(Operation *op, const Node *node, int rank);
_Noreturn void refuse_types(Operation *op);

#endif
