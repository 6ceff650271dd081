/* What an emulated board gives the driver. */
#ifndef BOARD_H
#define BOARD_H

#include <stdint.h>

/* In bytes. The first two are the model's, with the library functions that it needs. */
typedef struct Footprint {
    int64_t flash, static_ram, stack;
} Footprint;

/* Emulated time, in which every instruction takes equally long. So does every call of this. */
int64_t board_ticks(void);

/* Runs `action`, and sees how deep its stack goes. */
Footprint board_measure(void (*action)(void));

#endif
