include compiler/passes/layout/local.mk
include compiler/passes/pulse/local.mk

libcompiler_a_SOURCES += \
	compiler/passes/equalize/equalize.c \
	compiler/passes/equalize/factors.c \
	compiler/passes/equalize/factors.h \
	compiler/passes/equalize/regions.c \
	compiler/passes/equalize/regions.h \
	compiler/passes/integers/affine.c \
	compiler/passes/integers/affine.h \
	compiler/passes/integers/arithmetic.c \
	compiler/passes/integers/curves.c \
	compiler/passes/integers/dot.c \
	compiler/passes/integers/dynamic_dots.c \
	compiler/passes/integers/find_integers.c \
	compiler/passes/integers/pools.c \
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
	compiler/passes/fold_diagonals.c \
	compiler/passes/fold_maps.c \
	compiler/passes/fold_repeats.c \
	compiler/passes/fold_structure.c \
	compiler/passes/passes.h \
	compiler/passes/pipeline.c
libcompiler_a_SOURCES += compiler/passes/bias.h
libcompiler_a_SOURCES += compiler/passes/bias_column.c
libcompiler_a_SOURCES += compiler/passes/cancellation.c
libcompiler_a_SOURCES += compiler/passes/cancellation.h
libcompiler_a_SOURCES += compiler/passes/convert_floats.c
libcompiler_a_SOURCES += compiler/passes/fuse_bias.c
libcompiler_a_SOURCES += compiler/passes/guards.c
libcompiler_a_SOURCES += compiler/passes/guards.h
libcompiler_a_SOURCES += compiler/passes/infer_widths.c
libcompiler_a_SOURCES += compiler/passes/merge_dots.c
libcompiler_a_SOURCES += compiler/passes/precision.c
libcompiler_a_SOURCES += compiler/passes/precision.h
libcompiler_a_SOURCES += compiler/passes/propagate_types.c
libcompiler_a_SOURCES += compiler/passes/prune_channels.c
libcompiler_a_SOURCES += compiler/passes/steady_norms.c
libcompiler_a_SOURCES += compiler/passes/types.h
libcompiler_a_SOURCES += compiler/passes/widen_sums.c
libcompiler_a_SOURCES += compiler/passes/widths.h
libcompiler_a_SOURCES += compiler/passes/shares.c
libcompiler_a_SOURCES += compiler/passes/shares.h
libcompiler_a_SOURCES += compiler/passes/masks/levels.c
libcompiler_a_SOURCES += compiler/passes/masks/levels.h
libcompiler_a_SOURCES += compiler/passes/masks/penalties.c
libcompiler_a_SOURCES += compiler/passes/masks/penalties.h
libcompiler_a_SOURCES += compiler/passes/masks/select_masks.c
libcompiler_a_SOURCES += compiler/passes/inputs/readings.c
libcompiler_a_SOURCES += compiler/passes/inputs/readings.h
libcompiler_a_SOURCES += compiler/passes/inputs/units.c
libcompiler_a_SOURCES += compiler/passes/inputs/units.h
libcompiler_a_SOURCES += compiler/passes/inputs/scale_inputs.c
libcompiler_a_SOURCES += compiler/passes/inputs/scale_inputs.h
libcompiler_a_SOURCES += compiler/passes/equalize/labels.c
libcompiler_a_SOURCES += compiler/passes/equalize/labels.h
libcompiler_a_SOURCES += compiler/passes/rotate/rotate.c
libcompiler_a_SOURCES += compiler/passes/rotate/rotation.c
libcompiler_a_SOURCES += compiler/passes/rotate/rotation.h
libcompiler_a_SOURCES += compiler/passes/rotate/spaces.c
libcompiler_a_SOURCES += compiler/passes/rotate/spaces.h
