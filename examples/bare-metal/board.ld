/* Parts of the emulated board's memory stand for those of a chip with a second flash and a second RAM. */
MEMORY {
    FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 64K
    DATA_FLASH (r) : ORIGIN = 0x00100000, LENGTH = 64K
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = 2K
    FAST_RAM (rw) : ORIGIN = 0x20100000, LENGTH = 32K
}

ENTRY(start)

SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text* .rodata* .ARM.exidx*) . = ALIGN(4); } >FLASH
    .data : { data_start = .; *(.data*) . = ALIGN(4); data_end = .; } >RAM AT>FLASH
    .bss (NOLOAD) : { bss_start = .; *(.bss* COMMON) . = ALIGN(4); bss_end = .; } >RAM
    .stack (NOLOAD) : { . = ALIGN(8) + 1K; stack_top = .; } >RAM

    .weights : { *(.weights) } >DATA_FLASH
    /* Nothing clears it: fashion_reset() sets all that must be set. */
    .context (NOLOAD) : { *(.context) } >FAST_RAM
}

data_in_flash = LOADADDR(.data);
