/* What the compiler accepts. Each is well above real models, and a refusal names the one that was passed. */
#ifndef TENON_SUPPORT_LIMITS_H
#define TENON_SUPPORT_LIMITS_H

#include <stdint.h>

enum {
    MAX_RANK = 12,
    MAX_SPATIAL_RANK = 3,
    MAX_NODES = 500000, /* in one model, bodies included */
    MAX_NESTING = 64,   /* of bodies, functions, blocks and expressions */
};

#define MAX_FILE_BYTES (INT64_C(1) << 31)
#define MAX_ELEMENTS ((INT64_C(1) << 31) - 1)  /* in one tensor, and in one dimension */
#define MAX_FOLDED_BYTES (INT64_C(1) << 29)    /* in one tensor computed at compile time */
#define MAX_FOLDING_STEPS (INT64_C(1) << 29)   /* multiply-adds and the like, for one such tensor */
#define MAX_EXPANSION_STEPS (INT64_C(1) << 21) /* expressions in the expanded blocks of a .tenon file */

#endif
