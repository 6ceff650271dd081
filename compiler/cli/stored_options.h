/* Options kept beside golden cases, in a file named tenon.options: one a line, as `--name value`. */
#ifndef TENON_CLI_STORED_OPTIONS_H
#define TENON_CLI_STORED_OPTIONS_H

#include "cli/options.h"

/* Those stored in `folder`, if any, overridden by those of the command line. A conflict among those that
 * remain is wrong usage. */
Options with_stored_options(Job *job, const char *folder, const Options *given);

/* The same for the folder of --stored-options, if that was given. Refuses if the file is not there. */
Options with_named_stored_options(Job *job, const Options *given);

/* Ends with that wrong usage now, so that no report is cut short. It leaves any other fault for later. */
void reject_stored_conflicts(Job *job, const char *folder, const Options *given);

/* Adds the file for `folder` if the command line has options that its cases depend on. */
void add_stored_options(Job *job, OutputFileList *files, const char *folder, const Options *given);

#endif
