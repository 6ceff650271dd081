/* The command line defines code_start and ram_start. The stack comes first, so that it cannot grow into the context. */
ENTRY(start)
SECTIONS {
    .text code_start : { KEEP(*(.vectors)) *(.text* .rodata* .srodata* .ARM.exidx*) }
    .bss ram_start (NOLOAD) : { . += 1K; stack_top = .; *(.bss* .sbss*) }
    .data : { *(.data* .sdata*) }
}
ASSERT(SIZEOF(.data) == 0, "generated code has no variables to initialize")
