/* The user's own C functions, which a model may call. */
#ifndef TENON_IMPORT_KERNELS_H
#define TENON_IMPORT_KERNELS_H

#include "import/import.h"

/* Refuses a symbol or a header that could not stand in generated C as just that. */
void require_callable(Job *job, const Call *call);

/* From --kernel OP=FUNCTION or OP=FUNCTION:HEADER. */
CustomOperator custom_operator_from(Job *job, Setting setting);

#endif
