/* What the compiler accepts. Each is well above real models, and a refusal names the one that was passed. */
#ifndef TENON_SUPPORT_LIMITS_H
#define TENON_SUPPORT_LIMITS_H

#include <stdint.h>

/* The fuzzers lower the limits on work, so that an input that is merely large does not look like a hang. */
#ifndef WORK_SHIFT
#define WORK_SHIFT 0
#endif

enum {
    MAX_RANK = 12,
    MAX_SPATIAL_RANK = 3,
    MAX_NODES = 200000 >> WORK_SHIFT, /* in one model, bodies included */
    MAX_NESTING = 64,                 /* of bodies, functions, blocks and expressions */
    MAX_FILTER_TERMS = 1 << 15,       /* of a SignalFilterBank, so that their sum fits i64 */
    MAX_IMPORT_DEPTH = 8,
    MAX_IMPORT_USES = 1024 >> WORK_SHIFT, /* by one file, and by those that it imports */
};

/* Of an ONNX file without its external data, as protocol buffers have it. */
#define MAX_ONNX_BYTES (INT64_C(1) << 31)

#define MAX_FILE_BYTES (INT64_C(1) << 40)

/* Of the compressed arrays in one archive, which a small file can claim. */
#define MAX_UNPACKED_BYTES (INT64_C(1) << 35)

/* In one tensor, and in one dimension. */
#define MAX_ELEMENTS ((INT64_C(1) << 31) - 1)

/* In a product of two computed matrices, and in what follows from it. Such a tensor is never stored whole. */
#define MAX_SCORES (INT64_C(1) << 38)

/* Of one tensor that is computed at compile time: its size, and its multiply-adds and the like.
 * ir/folding_limits.c derives the limits on all of them together. */
#define MAX_FOLDED_BYTES (INT64_C(1) << (29 - WORK_SHIFT))
#define MAX_FOLDING_STEPS (INT64_C(1) << (29 - WORK_SHIFT))

/* Expressions in the expanded blocks of a .tenon file. */
#define MAX_EXPANSION_STEPS (INT64_C(1) << (21 - WORK_SHIFT))

#endif
