/* The three codes of TensorFlow Lite Micro's compressed tensors. Bits are read from each byte's highest down.
 * Each function refuses what would lead outside its bytes. */
#ifndef TENON_IMPORT_TFLITE_DECODING_H
#define TENON_IMPORT_TFLITE_DECODING_H

#include "ir/tensor.h"
#include "support/files.h"

typedef struct Encoded {
    Job *job;
    const char *name;
    Type type; /* of what it decodes to */
    Bytes codes, tables;
} Encoded;

enum { ONE_TABLE = -1 };

/* The axis along which a tensor has several scales, or ONE_TABLE. */
int axis_of_scales(Type type);

/* Each code is a position in a table of `length` values. Each index of `axis` has a table. */
const Tensor *decode_by_tables(Encoded encoded, int bits, int axis, int64_t length);

/* A bit tells for each element whether it is the next value of the table, or its zero point. */
const Tensor *decode_pruned(Encoded encoded);

/* The first `bits` bits of a code pick an entry, which has a value, or leads to a table for the next few
 * bits. */
const Tensor *decode_huffman(Encoded encoded, int bits, int entry_size);

#endif
