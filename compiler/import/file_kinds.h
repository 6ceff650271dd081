/* Tells what a file is from its first bytes, to explain why it cannot be read. */
#ifndef TENON_IMPORT_FILE_KINDS_H
#define TENON_IMPORT_FILE_KINDS_H

#include "support/files.h"

typedef enum FileKind {
    FILE_UNKNOWN, /* text, ONNX, or anything else with no mark of its own */
    FILE_EMPTY,
    FILE_TFLITE,
    FILE_NPY,
    FILE_SAFETENSORS,
    FILE_ZIP,
    FILE_GZIP,
    FILE_LFS_POINTER,
    FILE_ANNEX_POINTER,
    FILE_WEB_PAGE,
    FILE_PYTORCH,
    FILE_KERAS,
    FILE_GGUF,
    FILE_ORT,
    FILE_UTF16,
    FILE_KIND_COUNT
} FileKind;

FileKind file_kind(Bytes contents);

/* Refuses a file that is recognizably of another kind than `wanted`: says what it is, and what to do. */
void refuse_other_kind(Job *job, const char *path, Bytes contents, FileKind wanted);

/* For a file of raw bytes, which may start like any kind: refuses only a pointer or a web page. */
void refuse_stand_in(Job *job, const char *path, Bytes contents);

#endif
