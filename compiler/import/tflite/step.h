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
    FlatTable table, options;
    FlatVector inputs, outputs;
    int variant;
    int first_node;      /* nodes from this id on were made by this step */
    bool reads_stand_in; /* it needed the value of what a refused layer gives */
} Step;

/* Returns the first output; or NULL, having set the outputs itself. */
typedef Node *Lowering(Step *step);

struct Builtin {
    const char *name;
    Lowering *lower;
    int variant; /* tells apart the operators that share a lowering */
};

/* Each ends with an empty row. */
extern const Builtin tflite_activation_builtins[], tflite_arithmetic_builtins[], tflite_dot_builtins[],
    tflite_pool_builtins[], tflite_shape_builtins[];

Node *step_input(Step *step, int index);
Node *step_optional_input(Step *step, int index); /* NULL if it is left out */
Node *step_float_input(Step *step, int index);    /* refuses any other type */
Value step_value(Step *step, int index);

/* Inputs that decide a shape must be known when the model is compiled. */
const Tensor *step_constant(Step *step, int index);
Shape step_integers(Step *step, int index); /* at most MAX_RANK values, of either sign, within 32 bits */
int64_t step_integer(Step *step, int index);
int step_axis(Step *step, int index, Shape shape);

Type step_output_type(Step *step, int index); /* as declared; its shape may be out of date */
void step_set_output(Step *step, int index, Node *node);

/* The first output's encoding, with the fused activation in the options' field, if that is not negative. */
enum { NO_ACTIVATION = -1 };
Encoding step_encoding(Step *step, int activation_field);

/* Applies the fused activation to floats, or to plain integers. */
Node *step_activate(Step *step, Node *x, int activation_field);

Padding step_padding(Step *step, int field);

/* Of at most 16 bits, with a scale. */
bool is_quantized(const Node *node);

void require_rank(Step *step, const Node *node, int rank);
void require_same_quantization(Step *step, const Node *node); /* as the first output's */
_Noreturn void refuse_types(Step *step);

#endif
