libcompiler_a_SOURCES += \
	compiler/plan/byte_tiles.c \
	compiler/plan/byte_tiles.h \
	compiler/plan/control.c \
	compiler/plan/destinations.c \
	compiler/plan/dot_inputs.c \
	compiler/plan/fuse.c \
	compiler/plan/fuse.h \
	compiler/plan/kernels.c \
	compiler/plan/lower.c \
	compiler/plan/lower.h \
	compiler/plan/machine.c \
	compiler/plan/machine.h \
	compiler/plan/memory.c \
	compiler/plan/pair_fit.c \
	compiler/plan/place.c \
	compiler/plan/plan.c \
	compiler/plan/plan.h \
	compiler/plan/planner.h \
	compiler/plan/rescale_fit.c \
	compiler/plan/reshapes.c \
	compiler/plan/steps.c
