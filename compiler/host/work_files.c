#include "host/work_files.h"

#include <errno.h>
#include <string.h>

static void close_file(void *file)
{
    fclose(file);
}

FILE *open_work_file(Job *job, const char *path, const char *mode)
{
    FILE *file = fopen(path, mode);
    if (!file)
        refuse(job, "%s: cannot open: %s", path, strerror(errno));
    defer(job, close_file, file);
    return file;
}

void read_work_file(Job *job, FILE *file, void *bytes, size_t size)
{
    if (fread(bytes, 1, size, file) != size)
        refuse(job, "cannot read a temporary file: %s", ferror(file) ? strerror(errno) : "it is cut short");
}
