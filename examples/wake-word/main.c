/* Listens for a wake word, takes new weights, and listens again. */
#include "board.h"
#include "wake.h"

_Static_assert(WAKE_INPUT_0_COUNT == BLOCK_SAMPLES, "a pulse is one block of the microphone");

enum { SLICE_MILLISECONDS = 1, CHECKSUM_MILLISECONDS = 100, SURE_PULSES = 3 };
static const float threshold = 0.9f;

static wake_context context;

/* A refused file changes nothing, so the earlier weights stay in use. */
static bool take_weights(const uint8_t *partition)
{
    feed_watchdog(CHECKSUM_MILLISECONDS);
    return wake_verify(partition, PARTITION_BYTES) && wake_load(&context, partition, PARTITION_BYTES);
}

/* Between two slices the main loop may do any other work. */
static float chance_of_word(const int16_t *block)
{
    float chance;
    wake_start(&context, block, &chance);
    do
        feed_watchdog(SLICE_MILLISECONDS);
    while (!wake_resume(&context));
    return chance;
}

static void listen(void)
{
    unsigned long milliseconds = 0, sure_pulses = 0;
    wake_reset(&context);
    start_microphone();
    print("listening\n");
    for (const int16_t *block; (block = next_block());) {
        sure_pulses = chance_of_word(block) > threshold ? sure_pulses + 1 : 0;
        milliseconds += BLOCK_MILLISECONDS;
        if (sure_pulses == SURE_PULSES) {
            print("woken at ");
            print_number(milliseconds);
            print(" ms\n");
        }
    }
}

int main(void)
{
    if (!take_weights(first_weights)) {
        print("there are no weights for this firmware\n");
        return 1;
    }
    listen();
    print(take_weights(updated_weights) ? "update taken\n" : "update refused\n");
    listen();
    return 0;
}
