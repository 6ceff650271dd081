/* What an earlier `compile` left in a folder. */
#ifndef TENON_HOST_EARLIER_RUN_H
#define TENON_HOST_EARLIER_RUN_H

#include "support/files.h"

typedef struct Compiled {
    const char *folder;
    const char *name;
    const char *origin; /* the text that the name was made from */
    bool is_named;      /* by the user, who then knows what it replaces */
    OutputFileList files;
} Compiled;

/* NAME.h with a line that states the origin of its name, since several origins give one name. */
Bytes header_with_origin(Job *job, Bytes header, const char *origin);

/* The `survey` of an Outputs, for a Compiled. It lists what earlier runs for the name wrote and nothing needs
 * any more, and refuses if they were for another model. */
StringList survey_earlier_run(Job *job, void *compiled);

#endif
