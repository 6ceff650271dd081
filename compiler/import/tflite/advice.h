/* What to tell the user of an operator that has no lowering. */
#ifndef TENON_IMPORT_TFLITE_ADVICE_H
#define TENON_IMPORT_TFLITE_ADVICE_H

#include "support/job.h"

const char *advice_on_builtin(const char *name);
const char *advice_on_custom(Job *job, const char *name);

#endif
