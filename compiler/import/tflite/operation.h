/* What an operator's lowering works with. To add one, write a lowering and give it a row in its file's table.
 */
#ifndef TENON_IMPORT_TFLITE_STEP_H
#define TENON_IMPORT_TFLITE_STEP_H

#include "import/tflite/reader.h"
#include "ops/convolution.h"
#include "ops/quantized.h"

typedef struct Builtin Builtin;

/* One operator of the file, being lowered. */
typedef struct Step {
    Job *job;
    Graph *graph;
    Scope *scope;
    const char *op;
    FlatTable code, table, options;
    FlatVector inputs, outputs;
    int variant;
    int first_node;   /* nodes from this id on were made by this step */
    bool is_reported; /* if it is refused, the cause is among the failures already */
} Step;

/* Returns the first output; or NULL, having set the outputs itself. */
typedef Node *Lowering(Step *step);

struct Builtin {
    const char *name;
    Lowering *lower;
    int variant; /* tells apart the operators that share a lowering */
};

/* Each ends with an empty row. */
extern const Builtin tflite_activation_builtins[];
extern const Builtin tflite_arithmetic_builtins[];
extern const Builtin tflite_control_builtins[];
extern const Builtin tflite_convolution_builtins[];
extern const Builtin tflite_fourier_builtins[];
extern const Builtin tflite_index_builtins[];
extern const Builtin tflite_loop_builtins[];
extern const Builtin tflite_lstm_builtins[];
extern const Builtin tflite_matrix_builtins[];
extern const Builtin tflite_rearrange_builtins[];
extern const Builtin tflite_recurrent_builtins[];
extern const Builtin tflite_reduce_builtins[];
extern const Builtin tflite_resize_builtins[];
extern const Builtin tflite_shape_builtins[];
extern const Builtin tflite_slice_builtins[];

Node *step_input(Step *step, int index);
Node *step_optional_input(Step *step, int index); /* NULL if it is left out */
Node *step_float_input(Step *step, int index);    /* refuses any other type */
Node *step_plain_input(Step *step, int index);    /* refuses a quantized one */
NodeList step_inputs(Step *step);                 /* all of them, and at least one */
Value step_value(Step *step, int index);

/* Inputs that decide a shape must be known when the model is compiled. */
const Tensor *step_constant(Step *step, int index);
Shape step_integers(Step *step, int index); /* at most MAX_RANK values, of either sign, within 32 bits */
Shape step_shape(Step *step, int index);    /* those, checked as a shape */
Shape step_per_axis(Step *step, int index, const Node *x); /* those, one for each axis of x */
int64_t step_integer(Step *step, int index);
int step_axis(Step *step, int index, Shape shape);

Type step_output_type(Step *step, int index); /* as declared; its shape may be out of date */
void step_set_output(Step *step, int index, Node *node);
void step_set_value(Step *step, int index, Value value);

/* Gives the variable tensor that is input `index` its next value, in any shape of that size. */
void step_update_state(Step *step, int index, Node *value);

/* The first output's encoding, with the fused activation in the options' field, if that is not negative. */
enum { NO_ACTIVATION = -1 };
Encoding step_encoding(Step *step, int activation_field);
Encoding step_activation_range(Step *step, Encoding encoding, int field); /* likewise, of any encoding */

/* Applies the fused activation to floats, or to plain integers. */
Node *step_activate(Step *step, Node *x, int activation_field);

/* A sum of steps of the i8 tensor `like` as the output's codes, by the roundings of TensorFlow Lite Micro. */
Node *step_encode_sum(Step *step, Node *sum, const Node *like);

Padding step_padding(Step *step, int field);

/* Of at most 16 bits, with a scale. */
bool is_quantized(const Node *node);
bool is_symmetric(const Quantization *quantization); /* every zero point is 0 */

/* For operators that copy codes, and that TensorFlow Lite refuses if the copies would mean other numbers. */
void require_output_codes(Step *step, const Node *input, int output);

void require_version(Step *step, int newest);
void require_rank(Step *step, const Node *node, int rank);
_Noreturn void refuse_types(Step *step);

#endif
