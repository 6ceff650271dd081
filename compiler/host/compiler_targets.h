/* Which targets suit a firmware's C compiler and flags. Every build system picks a board's target so. */
#ifndef TENON_HOST_COMPILER_TARGETS_H
#define TENON_HOST_COMPILER_TARGETS_H

#include "support/job.h"

/* The names of those whose code `command` builds with no further flag: the best first, and `portable` last.
 * The command is gcc, clang or their like, with its flags. Refuses if it fails. */
StringList targets_for_compiler(Job *job, StringList command);

#endif
