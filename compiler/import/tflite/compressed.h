/* TensorFlow Lite Micro's compressed constants. They are decoded here, so that passes see their values, and
 * the layers that read them are marked, so that the backend compresses them again. */
#ifndef TENON_IMPORT_TFLITE_COMPRESSED_H
#define TENON_IMPORT_TFLITE_COMPRESSED_H

#include "import/tflite/operation.h"

/* The tensors that the file's compression metadata lists, for Reader's `table_codes`. */
Table list_table_codes(FlatTable root);

/* The value of one of those. It has no node if the tensor is not listed. */
Value table_codes_value(Scope *scope, int64_t index);

/* Once the operation is lowered: its dots, gathers and constant results take its weights' compression. */
void inherit_compression(Operation *op);

#endif
