/* Arm's MPS2 board with a Cortex-M4F. A timer plays a recording in place of a microphone. Replace it with
 * your own. */
#include "board.h"

#include <string.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define UART_DATA REGISTER(0x40004000)
#define UART_STATE REGISTER(0x40004004)
#define UART_CONTROL REGISTER(0x40004008)
#define UART_DIVIDER REGISTER(0x40004010)
#define WATCHDOG_LOAD REGISTER(0x40008000)
#define WATCHDOG_CONTROL REGISTER(0x40008008)
#define TIMER_CONTROL REGISTER(0xE000E010)
#define TIMER_RELOAD REGISTER(0xE000E014)
#define TIMER_VALUE REGISTER(0xE000E018)
#define COPROCESSOR_ACCESS REGISTER(0xE000ED88)

enum { TICKS_PER_MILLISECOND = 25000, BAUD = 115200 };
enum {
    SENDER_IS_FULL = 1,
    ENABLE_SENDER = 1,
    ENABLE_WATCHDOG = 1,
    ENABLE_TIMER = 7,
    ENABLE_FLOATS = 0xF << 20
};

/* From board.ld. */
extern const uint32_t data_in_flash[];
extern uint32_t data_start[], data_end[], bss_start[], bss_end[], stack_top[];
extern const struct {
    char riff[8], format[32];
    uint32_t sample_bytes;
    int16_t samples[];
} recording;

/* A real board's DMA fills one block while main() reads another. These lie in the recording. */
static volatile uint32_t blocks_filled, blocks_taken;

int main(void);

void print(const char *text)
{
    for (; *text; text++) {
        while (UART_STATE & SENDER_IS_FULL)
            continue;
        UART_DATA = (uint8_t)*text;
    }
}

void print_number(unsigned long number)
{
    if (number >= 10)
        print_number(number / 10);
    print((const char[]){(char)('0' + number % 10), '\0'});
}

/* A semihosting call, which ends QEMU with status 0 or 1. A real board needs a debugger for it. */
static _Noreturn void stop(const char *problem)
{
    enum { EXIT = 0x18, APPLICATION_ENDED = 0x20026, RUN_TIME_ERROR = 0x20023 };
    print(problem);
    register uint32_t call __asm__("r0") = EXIT;
    register uint32_t reason __asm__("r1") = *problem ? RUN_TIME_ERROR : APPLICATION_ENDED;
    for (;;)
        __asm__ volatile("bkpt 0xAB" : : "r"(call), "r"(reason));
}

void feed_watchdog(uint32_t milliseconds)
{
    WATCHDOG_LOAD = milliseconds * TICKS_PER_MILLISECOND;
    WATCHDOG_CONTROL = ENABLE_WATCHDOG;
}

void start_microphone(void)
{
    static const char wanted[] = "WAVEfmt \x10\0\0\0\1\0\1\0\x80\x3E\0\0\0\x7D\0\0\2\0\x10\0data";
    if (memcmp(recording.format, wanted, sizeof recording.format) != 0)
        stop("the recording must be a plain WAV file, with one channel of 16 bits at 16 kHz\n");
    blocks_filled = blocks_taken = 0;
    TIMER_RELOAD = BLOCK_MILLISECONDS * TICKS_PER_MILLISECOND - 1;
    TIMER_VALUE = 0;
    TIMER_CONTROL = ENABLE_TIMER;
}

static void on_timer(void)
{
    if (blocks_filled > blocks_taken)
        stop("samples were lost\n");
    blocks_filled++;
}

const int16_t *next_block(void)
{
    if (blocks_taken == recording.sample_bytes / sizeof(int16_t) / BLOCK_SAMPLES) {
        TIMER_CONTROL = 0;
        return NULL;
    }
    feed_watchdog(3 * BLOCK_MILLISECONDS);
    /* With interrupts masked, none can slip in between the test and the sleep. One that is pending still ends
     * it. */
    __asm__ volatile("cpsid i" : : : "memory");
    while (blocks_filled == blocks_taken)
        __asm__ volatile("wfi\n\tcpsie i\n\tisb\n\tcpsid i" : : : "memory");
    __asm__ volatile("cpsie i" : : : "memory");
    return &recording.samples[BLOCK_SAMPLES * blocks_taken++];
}

static void on_watchdog(void)
{
    stop("the watchdog was not fed\n");
}

static void on_fault(void)
{
    stop("fault\n");
}

void start(void)
{
    const uint32_t *from = data_in_flash;
    for (uint32_t *word = data_start; word < data_end; word++)
        *word = *from++;
    for (uint32_t *word = bss_start; word < bss_end; word++)
        *word = 0;
    COPROCESSOR_ACCESS = ENABLE_FLOATS;
    __asm__ volatile("dsb\n\tisb" : : : "memory");
    UART_DIVIDER = TICKS_PER_MILLISECOND * 1000 / BAUD;
    UART_CONTROL = ENABLE_SENDER;
    stop(main() ? "failed\n" : "");
}

__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*handlers[15])(void);
} vectors = {stack_top, {start, on_watchdog, on_fault, on_fault, on_fault, on_fault, [14] = on_timer}};
