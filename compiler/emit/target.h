/* The table of targets. */
#ifndef TENON_EMIT_TARGET_H
#define TENON_EMIT_TARGET_H

#include "emit/emit.h"
#include "plan/machine.h"

struct Target {
    const char *name;
    const char *flags;
    const char *header;              /* in runtime/; NULL for none but the scalar ones */
    const char *float_header;        /* if its float vectors are in another */
    bool (*is_this_processor)(void); /* NULL for a microcontroller */
    Machine machine;
};

#endif
