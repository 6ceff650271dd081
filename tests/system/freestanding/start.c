/* All that runs a model's self-test on QEMU's micro:bit or its 32-bit RISC-V machine. QEMU's status is the
 * verdict. The model was compiled with --overlay-io and --name model. */
#include "model.h"

enum { PASSED, FAILED = 3, FAULTED = 4 };

extern char stack_top[];

static model_context context;

#if defined(__riscv)
static _Noreturn void stop(uint32_t status)
{
    for (;;)
        *(volatile uint32_t *)0x100000 =
            status == PASSED ? 0x5555 : status << 16 | 0x3333; /* a test device */
}
#else
static _Noreturn void stop(uint32_t status)
{
    const uint32_t application_ended[] = {0x20026, status};
    register uint32_t call __asm__("r0") = 0x20; /* semihosting's exit with a status */
    register const uint32_t *argument __asm__("r1") = application_ended;
    for (;;)
        __asm__ volatile("bkpt 0xAB" : : "r"(call), "r"(argument) : "memory");
}
#endif

__attribute__((aligned(4))) void fault(void)
{
    stop(FAULTED);
}

void start(void)
{
    for (long i = 0; i < MODEL_CONTEXT_BYTES; i++)
        context.memory[i] = 0x7F;
    stop(model_self_test(&context).passed ? PASSED : FAILED);
}

#if defined(__riscv)
__asm__(".pushsection .vectors, \"ax\"\n"
        ".option arch, +zicsr\n"
        "la sp, stack_top\n"
        "la t0, fault\n"
        "csrw mtvec, t0\n"
        "j start\n"
        ".popsection");
#else
__attribute__((section(".vectors"), used)) static const struct {
    char *stack;
    void (*handlers[3])(void);
} vectors = {stack_top, {start, fault, fault}};
#endif
