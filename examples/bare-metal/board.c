/* Start-up code and a serial port for Arm's MPS2 board with a Cortex-M4. Replace it with your own board's. */
#include "board.h"

#include <stdint.h>

#define UART_REGISTER(offset) (*(volatile uint32_t *)(0x40004000 + (offset)))
#define UART_DATA UART_REGISTER(0x00)
#define UART_STATE UART_REGISTER(0x04)
#define UART_CONTROL UART_REGISTER(0x08)
#define UART_DIVIDER UART_REGISTER(0x10)

enum { SENDER_IS_FULL = 1, ENABLE_SENDER = 1, CLOCK_HERTZ = 25000000, BAUD = 115200 };

/* From board.ld. */
extern const uint32_t data_in_flash[];
extern uint32_t data_start[], data_end[], bss_start[], bss_end[], stack_top[];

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
    unsigned long unit = 1;
    while (number / unit >= 10)
        unit *= 10;
    for (; unit; unit /= 10)
        print((const char[]){(char)('0' + number / unit % 10), '\0'});
}

/* A semihosting call, which ends QEMU with status 0 or 1. A real board needs a debugger for it. */
static _Noreturn void stop(int failed)
{
    enum { EXIT = 0x18, APPLICATION_ENDED = 0x20026, RUN_TIME_ERROR = 0x20023 };
    register uint32_t call __asm__("r0") = EXIT;
    register uint32_t reason __asm__("r1") = failed ? RUN_TIME_ERROR : APPLICATION_ENDED;
    for (;;)
        __asm__ volatile("bkpt 0xAB" : : "r"(call), "r"(reason));
}

static void fault(void)
{
    print("fault\n");
    stop(1);
}

void start(void)
{
    const uint32_t *from = data_in_flash;
    for (uint32_t *word = data_start; word < data_end; word++)
        *word = *from++;
    for (uint32_t *word = bss_start; word < bss_end; word++)
        *word = 0;
    UART_DIVIDER = CLOCK_HERTZ / BAUD;
    UART_CONTROL = ENABLE_SENDER;
    stop(main());
}

__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*handlers[6])(void);
} vectors = {stack_top, {start, fault, fault, fault, fault, fault}};
