/* What Make and Ninja need to know when to run the compiler again. */
#ifndef TENON_HOST_DEPFILE_H
#define TENON_HOST_DEPFILE_H

#include "support/files.h"

/* A rule that makes `target` depend on every file that the job has read. If the target's path is absolute,
 * so are theirs. */
Bytes depfile_for(Job *job, const char *target);

/* Makes the file if need be, and gives it the present time. */
void touch_file(Job *job, const char *path);

#endif
