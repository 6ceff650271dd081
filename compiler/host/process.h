/* Other programs, and a place for their files. Nothing passes through a shell. */
#ifndef TENON_HOST_PROCESS_H
#define TENON_HOST_PROCESS_H

#include "support/job.h"

/* A new, empty folder under $TMPDIR. It goes when the job is freed, or however this process ends. */
const char *temporary_folder(Job *job);

/* Runs a command to its end; what it prints goes to our standard error. Refuses if it fails, and calls it
 * `what`. However this process ends, the command ends too, with all that it started. */
void run_process(Job *job, const char *what, StringList command);

/* These append the parts of `text`, which may be NULL. Words are separated by spaces. */
void push_parts(Job *job, StringList *parts, const char *text, const char *separators);
void push_words(Job *job, StringList *words, const char *text);

bool is_on_path(Job *job, const char *program);

#endif
