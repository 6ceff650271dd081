/* The tables of TensorFlow Lite's schema, as field positions, and its tensors as ours.
 * An operator's options are laid out beside its lowering. */
#ifndef TENON_IMPORT_TFLITE_SCHEMA_H
#define TENON_IMPORT_TFLITE_SCHEMA_H

#include "import/tflite/flatbuffer.h"
#include "ir/tensor.h"

enum {
    MODEL_VERSION,
    MODEL_OPERATOR_CODES,
    MODEL_SUBGRAPHS,
    MODEL_DESCRIPTION,
    MODEL_BUFFERS,
    MODEL_METADATA = 6,
    MODEL_SIGNATURES
};
enum { CODE_SHORT_BUILTIN, CODE_CUSTOM_NAME, CODE_VERSION, CODE_BUILTIN };
enum { SUBGRAPH_TENSORS, SUBGRAPH_INPUTS, SUBGRAPH_OUTPUTS, SUBGRAPH_OPERATORS };
enum { BUFFER_DATA, BUFFER_OFFSET };

enum {
    OPERATOR_CODE,
    OPERATOR_INPUTS,
    OPERATOR_OUTPUTS,
    OPERATOR_OPTIONS_TAG,
    OPERATOR_OPTIONS,
    OPERATOR_CUSTOM_OPTIONS,
    OPERATOR_INTERMEDIATES = 8,
    OPERATOR_CUSTOM_OFFSET,
    OPERATOR_MORE_OPTIONS = 12,
};

enum {
    TENSOR_SHAPE,
    TENSOR_TYPE,
    TENSOR_BUFFER,
    TENSOR_NAME,
    TENSOR_QUANTIZATION,
    TENSOR_IS_VARIABLE,
    TENSOR_SPARSITY,
    TENSOR_SHAPE_SIGNATURE,
    TENSOR_EXTERNAL_BUFFER = 10,
};

typedef struct BuiltinCode {
    const char *name;
    int newest_version;
} BuiltinCode;

const BuiltinCode *tflite_builtin(int64_t code); /* NULL if it is unknown */
int tflite_newest_version(int64_t code);         /* of a known one, as far as we read it */
int tflite_option_count(int tag);                /* the fields that we know in that kind of options */

/* These take a Tensor table. A type is as the file declares it, and one that we lack is refused. */
Type tflite_type(FlatTable tensor);
const Quantization *tflite_quantization(FlatTable tensor, Element element, Shape shape); /* may be NULL */

/* The table that describes its blocks; absent unless it has a scale for each. */
FlatTable tflite_blocks(FlatTable tensor);

Bytes tflite_buffer(FlatVector buffers, int index);

/* The stored value, or NULL if there is none. Codes in blocks come without their scales. */
const Tensor *tflite_constant(FlatTable tensor, FlatVector buffers);

/* Expands the stored values of a sparse tensor into `dense`, which is zeroed. */
void tflite_densify(FlatTable sparsity, const Tensor *stored, Tensor *dense);

#endif
