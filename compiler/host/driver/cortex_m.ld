/* host/board.c puts the regions CODE and DATA, and STACK_BYTES, before this. model.o is kept apart, to be measured. */
ENTRY(start)
SECTIONS {
    .vectors 0 : { KEEP(*(.vectors)) }
    .model_code : { */model.o(.text*) } >CODE
    .text : { *(.text* .ARM.exidx* .ARM.extab*) } >CODE
    .model_constants : { */model.o(.rodata*) } >DATA
    .rodata : { *(.rodata*) } >DATA
    .model_data : { */model.o(.data*) } >DATA
    .data : { *(.data*) } >DATA
    .model_zeros (NOLOAD) : { */model.o(.bss* COMMON) } >DATA
    .bss (NOLOAD) : { *(.bss* COMMON) } >DATA
    end = ALIGN(8); /* where the heap starts */
}
stack_top = ORIGIN(DATA) + LENGTH(DATA);
stack_limit = stack_top - STACK_BYTES;
model_flash_bytes = SIZEOF(.model_code) + SIZEOF(.model_constants) + SIZEOF(.model_data);
model_ram_bytes = SIZEOF(.model_data) + SIZEOF(.model_zeros);
