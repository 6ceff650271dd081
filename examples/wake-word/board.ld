/* Parts of the emulated board's memory stand for a chip's flash, with two partitions for weights, and its RAM. */
MEMORY {
    FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 128K
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = 64K
}

/* QEMU fills these; see the Makefile. */
first_weights = 0x00100000;
updated_weights = 0x00110000;
recording = 0x21000000;

ENTRY(start)

SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text* .rodata* .ARM.exidx*) . = ALIGN(4); } >FLASH
    .data : { data_start = .; *(.data*) . = ALIGN(4); data_end = .; } >RAM AT>FLASH
    .bss (NOLOAD) : { bss_start = .; *(.bss* COMMON) . = ALIGN(4); bss_end = .; } >RAM
    .stack (NOLOAD) : { . = ALIGN(8) + 2K; stack_top = .; } >RAM
}

data_in_flash = LOADADDR(.data);
