/* In a loop, the converter writes one row of a tensor as a concatenation: the rows before it, the row, and
 * the rows after it. The two slices have shapes that change by trip, so they are put off, and the whole
 * becomes a scatter. */
#ifndef TENON_IMPORT_TFLITE_ROW_UPDATE_H
#define TENON_IMPORT_TFLITE_ROW_UPDATE_H

#include "import/tflite/operation.h"

bool put_off_slice(Operation *op);  /* whether this SLICE is one of those; it then has set its output */
Node *as_row_update(Operation *op); /* NULL for any other CONCATENATION */

#endif
