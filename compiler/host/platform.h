/* How this machine builds and runs the code of each target: by itself, or under an emulator. */
#ifndef TENON_HOST_PLATFORM_H
#define TENON_HOST_PLATFORM_H

#include "emit/emit.h"

/* Commands and flags are words separated by spaces. */
typedef struct Platform {
    const char *target;
    bool (*is_this_machine)(void); /* for a row without an emulator; NULL means that any machine will do */
    const char *compiler;          /* NULL: $CC */
    const char *flags;             /* besides the target's own */
    const char *emulator;          /* it is given the program's path */
    /* Optional: adds start-up code, a linker script and the like. The files are written to `folder`, and
     * those in C are compiled. */
    void (*add_board)(Job *job, const char *folder, OutputFileList *files, StringList *flags);
} Platform;

/* The first row for the target that can be used here. Refuses if there is none, and says what is missing. */
const Platform *platform_for(Job *job, const Target *target);

/* NULL if there is none. */
const Platform *find_platform(Job *job, const Target *target);

/* The names of the targets that can be run here. */
StringList runnable_targets(Job *job, bool with_emulators);

#endif
