EMBEDDED += compiler/host/driver/driver.inc
EXTRA_DIST += compiler/host/driver/driver.c

libcompiler_a_SOURCES += \
	compiler/host/cases.c \
	compiler/host/cases.h \
	compiler/host/compare.c \
	compiler/host/compare.h \
	compiler/host/depfile.c \
	compiler/host/depfile.h \
	compiler/host/layers.c \
	compiler/host/layers.h \
	compiler/host/packaging.c \
	compiler/host/packaging.h \
	compiler/host/platform.c \
	compiler/host/platform.h \
	compiler/host/process.c \
	compiler/host/process.h \
	compiler/host/program.c \
	compiler/host/program.h \
	compiler/host/random_inputs.c \
	compiler/host/runner.c \
	compiler/host/runner.h \
	compiler/host/samples.c \
	compiler/host/samples.h \
	compiler/host/worst_cases.c \
	compiler/host/worst_cases.h
