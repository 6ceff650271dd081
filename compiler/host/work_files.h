/* Files in a temporary folder, for what is too long to keep in memory. */
#ifndef TENON_HOST_WORK_FILES_H
#define TENON_HOST_WORK_FILES_H

#include "support/job.h"

#include <stdio.h>

/* It is closed when the job is freed. */
FILE *open_work_file(Job *job, const char *path, const char *mode);

void read_work_file(Job *job, FILE *file, void *bytes, size_t size);

#endif
