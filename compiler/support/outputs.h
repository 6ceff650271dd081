/* The one way to write files. It writes all of them or none, and leaves no draft or new folder when it fails.
 *
 * It never replaces a file that the command has read, under any name. Any other file is replaced only if
 * - Tenon wrote it, as the same kind of thing (support/marks.h), or the caller owns it;
 * - it is empty, so that nothing is lost; or
 * - the user gave --force, which is `force` in the outermost job.
 * A file that already has the right contents keeps its time stamp. */
#ifndef TENON_SUPPORT_OUTPUTS_H
#define TENON_SUPPORT_OUTPUTS_H

#include "support/files.h"

/* Ready for use when zeroed. Paths are spelled as in `files`. */
typedef struct Outputs {
    OutputFileList files;
    const char *options; /* those that choose the paths, for a refusal's advice; NULL is "-o" */
    StringList owned;    /* these carry no mark, but their place shows that they are Tenon's */
    StringList updated;  /* these were read in order to be rewritten; they count as owned too */

    /* Called while no other run can write to the first file's folder, before anything changes. It may refuse.
     * The files that it lists are removed once the others are in place, unless the command read them. */
    StringList (*survey)(Job *job, void *context);
    void *context;
} Outputs;

void write_outputs(Job *job, const Outputs *outputs);

/* For files that carry marks, or are new. */
void write_files(Job *job, const char *folder, OutputFileList files);
void write_file(Job *job, const char *path, Bytes contents);

/* Refuses as writing a file of this kind would, so that long work is not done in vain. */
void check_output(Job *job, OutputFile file);

/* Refuses if the command has read this file, under any name. */
void refuse_replacing_input(Job *job, const char *path, const char *options);

/* Refuses, unless the user gave --force, with the reason and the two ways out. */
void refuse_unless_forced(Job *job, const char *path, const char *reason, const char *options);

#endif
