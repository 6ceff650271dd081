EMBEDDED += \
	compiler/host/driver/board.inc \
	compiler/host/driver/cortex_m.inc \
	compiler/host/driver/board.ld.inc \
	compiler/host/driver/counter.inc \
	compiler/host/driver/driver.inc \
	compiler/host/driver/footprint.inc \
	compiler/host/driver/rv32.inc \
	compiler/host/driver/wasi.mjs.inc
EXTRA_DIST += \
	compiler/host/driver/board.h \
	compiler/host/driver/cortex_m.c \
	compiler/host/driver/board.ld \
	compiler/host/driver/counter.c \
	compiler/host/driver/driver.c \
	compiler/host/driver/footprint.c \
	compiler/host/driver/rv32.c \
	compiler/host/driver/wasi.mjs
compiler/host/driver/wasi.mjs.inc: compiler/host/driver/wasi.mjs
	$(AM_V_GEN)$(EMBED)
compiler/host/driver/board.inc: compiler/host/driver/board.h
	$(AM_V_GEN)$(EMBED)
compiler/host/driver/board.ld.inc: compiler/host/driver/board.ld
	$(AM_V_GEN)$(EMBED)

libcompiler_a_SOURCES += \
	compiler/host/board.c \
	compiler/host/board.h \
	compiler/host/cases.c \
	compiler/host/cases.h \
	compiler/host/compare.c \
	compiler/host/compare.h \
	compiler/host/compiler_targets.c \
	compiler/host/compiler_targets.h \
	compiler/host/counter.c \
	compiler/host/counter.h \
	compiler/host/depfile.c \
	compiler/host/depfile.h \
	compiler/host/earlier_run.c \
	compiler/host/earlier_run.h \
	compiler/host/glue.c \
	compiler/host/glue.h \
	compiler/host/golden_cases.c \
	compiler/host/input_files.c \
	compiler/host/layers.c \
	compiler/host/layers.h \
	compiler/host/open_tensors.c \
	compiler/host/open_tensors.h \
	compiler/host/packaging.c \
	compiler/host/packaging.h \
	compiler/host/passages.c \
	compiler/host/passages.h \
	compiler/host/platform.c \
	compiler/host/platform.h \
	compiler/host/process.c \
	compiler/host/process.h \
	compiler/host/program.c \
	compiler/host/program.h \
	compiler/host/random_inputs.c \
	compiler/host/random_sizes.c \
	compiler/host/random_sizes.h \
	compiler/host/runner.c \
	compiler/host/runner.h \
	compiler/host/samples.c \
	compiler/host/samples.h \
	compiler/host/tolerance.c \
	compiler/host/tolerance.h \
	compiler/host/work_files.c \
	compiler/host/work_files.h \
	compiler/host/worst_cases.c \
	compiler/host/worst_cases.h
