TENON = tenon
CPU = native
CFLAGS = -O2 -Wall
CPU_FLAGS := $(shell "$(TENON)" targets $(CPU))

truth-table: main.c out/xor.c out/xor.h
	$(CC) $(CFLAGS) $(CPU_FLAGS) -Iout main.c out/xor.c -lm -o $@

# The C keeps its time stamp while it stays the same, so a stamp records that it is up to date.
out/xor.c out/xor.h: out/xor.stamp ;
out/xor.stamp: xor.tenon
	"$(TENON)" compile xor.tenon -o out --target $(CPU) --single-file --depfile out/xor.d --stamp $@
-include out/xor.d

check:
	"$(TENON)" test xor.tenon --target $(CPU)

clean:
	rm -rf out truth-table

.PHONY: check clean
