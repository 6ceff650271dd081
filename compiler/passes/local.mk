libcompiler_a_SOURCES += \
	compiler/passes/equalize/equalize.c \
	compiler/passes/equalize/factors.c \
	compiler/passes/equalize/factors.h \
	compiler/passes/equalize/regions.c \
	compiler/passes/equalize/regions.h \
	compiler/passes/fold.c \
	compiler/passes/integers/affine.c \
	compiler/passes/integers/affine.h \
	compiler/passes/integers/arithmetic.c \
	compiler/passes/integers/dot.c \
	compiler/passes/integers/find_integers.c \
	compiler/passes/integers/reals.c \
	compiler/passes/integers/reals.h \
	compiler/passes/integers/requantize.c \
	compiler/passes/integers/softmax.c \
	compiler/passes/integers/structure.c \
	compiler/passes/integers/tables.c \
	compiler/passes/constants.c \
	compiler/passes/constants.h \
	compiler/passes/fold.c \
	compiler/passes/fold.h \
	compiler/passes/fold_control.c \
	compiler/passes/fold_maps.c \
	compiler/passes/fold_repeats.c \
	compiler/passes/fold_structure.c \
	compiler/passes/passes.h \
	compiler/passes/pipeline.c
