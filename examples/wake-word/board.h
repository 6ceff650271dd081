/* What main.c needs of a board. */
#ifndef BOARD_H
#define BOARD_H

#include <stdint.h>

enum { BLOCK_MILLISECONDS = 40, BLOCK_SAMPLES = 640, PARTITION_BYTES = 64 * 1024 };

/* Two partitions of flash: one that the factory wrote, and one for what the radio brings. */
extern const uint8_t first_weights[PARTITION_BYTES], updated_weights[PARTITION_BYTES];

void print(const char *text);
void print_number(unsigned long number);

/* The board stops unless this is called again within that time. */
void feed_watchdog(uint32_t milliseconds);

void start_microphone(void);

/* Sleeps until a block of samples is full, with the watchdog fed for that long. NULL once the recording has
 * ended. The board stops if a block is not taken in time. */
const int16_t *next_block(void);

#endif
