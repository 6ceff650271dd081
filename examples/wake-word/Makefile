# `make` trains a wake word, builds firmware for a Cortex-M4, and runs it under QEMU: before and after an update.
TENON = tenon
PYTHON = python3
WORD = computer
NEW_WORD = workshop
SAID = hello $(WORD) banana $(NEW_WORD) company umbrella $(WORD) $(NEW_WORD)
OUT = out
RECORDING = $(OUT)/recording.wav
UPDATE = $(OUT)/$(NEW_WORD)/wake.weights
CROSS = arm-none-eabi-
CFLAGS = -O2 -Wall -Wextra
CPU_FLAGS = -mthumb -mcpu=cortex-m4 -mfloat-abi=hard
SLICE = 5000
MODEL_OPTIONS = --target cortex-m4 --pulse samples=1x640 --resumable $(SLICE) --updatable

# The addresses are those of board.ld. An instruction takes 32 ns, however fast this machine is.
run: $(OUT)/$(WORD)/firmware.bin $(OUT)/$(WORD)/wake.weights $(UPDATE) $(RECORDING)
	qemu-system-arm -machine mps2-an386 -nic user,restrict=on -display none -monitor none -serial stdio \
		-semihosting-config enable=on,target=native -icount shift=5,sleep=off -kernel $< \
		-device loader,force-raw=on,addr=0x100000,file=$(OUT)/$(WORD)/wake.weights \
		-device loader,force-raw=on,addr=0x110000,file=$(UPDATE) \
		-device loader,force-raw=on,addr=0x21000000,file=$(RECORDING)

$(OUT)/%/firmware.bin: $(OUT)/%/firmware.elf
	$(CROSS)objcopy -O binary $< $@

$(OUT)/%/firmware.elf: main.c board.c board.h board.ld $(OUT)/%/wake.c $(OUT)/%/wake.h
	$(CROSS)gcc $(CFLAGS) $(CPU_FLAGS) -I$(@D) $(filter %.c,$^) \
		-nostartfiles --specs=nano.specs -lm -T board.ld -Wl,--print-memory-usage -o $@

# What stays the same keeps its time stamp, so a stamp records that it is up to date.
$(OUT)/%/wake.c $(OUT)/%/wake.h $(OUT)/%/wake.weights: $(OUT)/%/wake.stamp ;
$(OUT)/%/wake.stamp: wake.tenon features.tenon $(OUT)/%/small.tenon Makefile
	cp wake.tenon features.tenon $(@D)
	"$(TENON)" compile $(@D)/wake.tenon $(MODEL_OPTIONS) --single-file -o $(@D) --stamp $@

# Every choice is fixed, so that each word gives the same graph.
$(OUT)/%/small.tenon: network.tenon $(OUT)/%/weights.npz
	cp network.tenon $(@D)
	"$(TENON)" quantize $(@D)/network.tenon --calibration $(@D)/calibration.npy \
		--weight-bits 8 --activation-bits 8 --integer-io -o $@
	touch $@

$(OUT)/%/weights.npz: train.py speech.py other_words.txt features.tenon
	mkdir -p $(@D)
	OPENBLAS_NUM_THREADS=1 $(PYTHON) -B train.py $* $(@D) --tenon "$(TENON)"

# Always, since the words may have changed.
$(OUT)/recording.wav: FORCE
	mkdir -p $(@D)
	$(PYTHON) speech.py $@ $(SAID)

clean:
	rm -rf $(OUT)

.PHONY: run clean FORCE
.SECONDARY:
.DELETE_ON_ERROR:
