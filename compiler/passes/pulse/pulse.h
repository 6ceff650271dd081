/* --pulse: turns a model of a sliding window into one that takes the newest frames, and keeps as state the
 * rows that later runs would compute again. It changes the signature, so it is no pass of the table. It
 * comes after those, and so does the same arithmetic as the whole model. */
#ifndef TENON_PASSES_PULSE_PULSE_H
#define TENON_PASSES_PULSE_PULSE_H

#include "import/import.h"

typedef struct PulseOptions {
    SettingList shapes; /* INPUT=SHAPE, of the newest frames */
    bool saves_ram;     /* at the window's old end, rows are computed again rather than kept */
    bool runs_whole;    /* only the inputs are kept, as in the definition of a pulse */
} PulseOptions;

/* An entry that has none of those inputs stays as it is. `place` is for messages. */
void pulse_entries(GraphList entries, const char *place, PulseOptions options);

#endif
