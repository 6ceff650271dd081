/* A signature names one of the file's functions, and that function's inputs and outputs. */
#ifndef TENON_IMPORT_TFLITE_SIGNATURES_H
#define TENON_IMPORT_TFLITE_SIGNATURES_H

#include "import/tflite/reader.h"

enum { SIGNATURE_INPUTS, SIGNATURE_OUTPUTS, SIGNATURE_KEY, SIGNATURE_SUBGRAPH = 4 };

/* The one called `entry`; or if that is NULL, serving_default or the only one. A file without signatures
 * gives an absent table, which stands for the first subgraph. */
FlatTable choose_signature(FlatTable model, const char *entry);

/* For each of the scope's inputs or outputs, in their order. `side` is SIGNATURE_INPUTS or _OUTPUTS. */
PortNames *name_ports(const Scope *scope, FlatTable signature, int side);

#endif
