/* A plugin for QEMU that stops the model's code at an address that a real Cortex-M would fault on. QEMU lets
 * Helium load and store elements anywhere. With the argument strict=on, no access at all may be misaligned.
 *
 * Debian has no header for plugins, so their interface, version 1, is declared here. */
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef void Translated(uint64_t plugin, void *block);
typedef void Accessed(unsigned processor, uint32_t access, uint64_t address, void *argument);

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t plugin, Translated *callback);
void qemu_plugin_register_vcpu_mem_cb(void *instruction, Accessed *callback, int flags, int kinds,
                                      void *argument);
size_t qemu_plugin_tb_n_insns(const void *block);
void *qemu_plugin_tb_get_insn(const void *block, size_t index);
const void *qemu_plugin_insn_data(const void *instruction);
const char *qemu_plugin_insn_symbol(const void *instruction);
unsigned qemu_plugin_mem_size_shift(uint32_t access);

enum { LOADS_AND_STORES = 3 };

int qemu_plugin_version = 1;
static bool is_strict;

static void check(unsigned processor, uint32_t access, uint64_t address, void *function)
{
    (void)processor;
    unsigned size = 1U << qemu_plugin_mem_size_shift(access);
    if (address % (size < 4 ? size : 4)) {
        fprintf(stderr, "%s: misaligned access of %u bytes at %#" PRIx64 "\n", (char *)function, size,
                address);
        _exit(1);
    }
}

static void watch(uint64_t plugin, void *block)
{
    (void)plugin;
    for (size_t i = 0; i < qemu_plugin_tb_n_insns(block); i++) {
        void *instruction = qemu_plugin_tb_get_insn(block, i);
        const char *function = qemu_plugin_insn_symbol(instruction);
        bool moves_vectors = (((const uint8_t *)qemu_plugin_insn_data(instruction))[1] & 0xEE) == 0xEC;
        /* The C library was built for a processor that allows it. */
        if (function && (moves_vectors || (is_strict && strncmp(function, "mem", 3) != 0)))
            qemu_plugin_register_vcpu_mem_cb(instruction, check, 0, LOADS_AND_STORES, (void *)function);
    }
}

int qemu_plugin_install(uint64_t plugin, const void *about, int count, char **arguments)
{
    (void)about;
    is_strict = count && !strcmp(arguments[0], "strict=on");
    qemu_plugin_register_vcpu_tb_trans_cb(plugin, watch);
    return 0;
}
