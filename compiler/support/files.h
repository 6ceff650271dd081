/* Whole files in, whole files out. Every failure is a refusal that names the path. */
#ifndef TENON_SUPPORT_FILES_H
#define TENON_SUPPORT_FILES_H

#include "support/job.h"

typedef struct Bytes {
    const uint8_t *data;
    size_t size;
} Bytes;

typedef struct OutputFile {
    const char *path;
    Bytes contents;
} OutputFile;

typedef LIST(OutputFile) OutputFileList;

/* The data is followed by a zero byte. The path is added to job->files_read. */
Bytes read_file(Job *job, const char *path);

/* Writes all the files under `folder`, which is made if need be, or none of them.
 * A file that already has these contents keeps its time stamp. */
void write_files(Job *job, const char *folder, OutputFileList files);
void write_file(Job *job, const char *path, Bytes contents);

/* Refuses if the job has read this file, under any name. `options` are those that choose the path. */
void refuse_replacing_input(Job *job, const char *path, const char *options);

bool path_exists(const char *path);
const char *path_join(Job *job, const char *folder, const char *name); /* an absolute name stays as it is */
const char *path_folder(Job *job, const char *path);                   /* "." if there is none */
const char *path_name(const char *path);                               /* after the last slash */
const char *path_stem(Job *job, const char *path);                     /* the name less its extension */
bool path_has_extension(const char *path, const char *extension);      /* ".onnx", in either case */

#endif
