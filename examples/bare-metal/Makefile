# `make` quantizes ../fashion, builds firmware for a Cortex-M4 with no C library, and runs it under QEMU.
TENON = tenon
FASHION = ../fashion
OUT = out
CROSS = arm-none-eabi-
CFLAGS = -O2 -Wall -Wextra
CPU_FLAGS := $(shell "$(TENON)" targets cortex-m4) -mfloat-abi=soft -ffreestanding
SECTIONS = -DFASHION_WEIGHTS_SECTION='".weights"' -DFASHION_CONTEXT_SECTION='".context"'

run: $(OUT)/firmware.elf
	qemu-system-arm -machine mps2-an386 -nic user,restrict=on -display none -monitor none -serial stdio \
		-semihosting-config enable=on,target=native -kernel $<

$(OUT)/firmware.elf: main.c board.c memory.c board.h board.ld $(OUT)/fashion.c $(OUT)/fashion.h $(OUT)/image.inc
	$(CROSS)gcc $(CFLAGS) $(CPU_FLAGS) $(SECTIONS) -I$(OUT) $(filter %.c,$^) \
		-nostdlib -lgcc -T board.ld -Wl,--print-memory-usage -o $@

# The C keeps its time stamp while it stays the same, so a stamp records that it is up to date.
$(OUT)/fashion.c $(OUT)/fashion.h: $(OUT)/fashion.stamp ;
$(OUT)/fashion.stamp: $(OUT)/fashion.tenon $(OUT)/cases.stamp
	"$(TENON)" compile $< -o $(OUT) --target cortex-m4 --single-file --self-test $(OUT)/cases --stamp $@

# The quantized model's goldens: the interpreter's outputs for the float model's test images.
$(OUT)/cases.stamp: $(OUT)/fashion.tenon
	rm -rf $(OUT)/cases
	for image in $(FASHION)/test_*/input_0.npy; do "$(TENON)" test $< $$image --record -o $(OUT)/cases || exit; done
	touch $@

$(OUT)/fashion.tenon: $(FASHION)/fashion.tenon $(FASHION)/weights.npz $(FASHION)/calibration.npz
	"$(TENON)" quantize $< --calibration $(FASHION)/calibration.npz --integer-io -o $@
	touch $@

# In place of a camera. The pixels are the end of the file.
$(OUT)/image.inc: $(FASHION)/test_0_boot/input_0.npy
	mkdir -p $(OUT)
	tail -c 784 $< | od -A n -v -t u1 | sed 's/[0-9][0-9]*/&,/g' >$@

clean:
	rm -rf $(OUT)

.PHONY: run clean
