libcompiler_a_SOURCES += \
	compiler/emit/constants.c \
	compiler/emit/emit.c \
	compiler/emit/emit.h \
	compiler/emit/expression.c \
	compiler/emit/expression.h \
	compiler/emit/fit.c \
	compiler/emit/formula.c \
	compiler/emit/formula.h \
	compiler/emit/header.c \
	compiler/emit/kernel.c \
	compiler/emit/kernel.h \
	compiler/emit/kernels/cortex/dsp.c \
	compiler/emit/kernels/cortex/dsp.h \
	compiler/emit/kernels/cortex/dsp_depthwise.c \
	compiler/emit/kernels/cortex/dsp_dot.c \
	compiler/emit/kernels/cortex/dsp_widen.c \
	compiler/emit/kernels/cortex/helium.c \
	compiler/emit/kernels/cortex/helium.h \
	compiler/emit/kernels/cortex/helium_depthwise.c \
	compiler/emit/kernels/cortex/helium_dot.c \
	compiler/emit/kernels/cortex/tiles.c \
	compiler/emit/kernels/cortex/tiles.h \
	compiler/emit/kernels/depthwise.c \
	compiler/emit/kernels/depthwise.h \
	compiler/emit/kernels/depthwise_taps.c \
	compiler/emit/kernels/dot.c \
	compiler/emit/kernels/dot.h \
	compiler/emit/kernels/dot_axes.c \
	compiler/emit/kernels/dot_tile.c \
	compiler/emit/kernels/dot_weights.c \
	compiler/emit/kernels/indexing.c \
	compiler/emit/kernels/long_sums.c \
	compiler/emit/kernels/long_sums.h \
	compiler/emit/kernels/map.c \
	compiler/emit/kernels/products.c \
	compiler/emit/kernels/products.h \
	compiler/emit/kernels/reduce.c \
	compiler/emit/kernels/scaled_weights.c \
	compiler/emit/kernels/scaled_weights.h \
	compiler/emit/kernels/tile.c \
	compiler/emit/kernels/tile.h \
	compiler/emit/kernels/transpose.c \
	compiler/emit/kernels/winograd.c \
	compiler/emit/nest.c \
	compiler/emit/nest.h \
	compiler/emit/parts.h \
	compiler/emit/rescale.c \
	compiler/emit/runtime_files.c \
	compiler/emit/schedule.c \
	compiler/emit/self_test.c \
	compiler/emit/shuffle.c \
	compiler/emit/shuffle.h \
	compiler/emit/sizes.c \
	compiler/emit/store.c \
	compiler/emit/target.c \
	compiler/emit/target.h \
	compiler/emit/values.c \
	compiler/emit/values.h

EMBEDDED += compiler/emit/runtime_files.inc
compiler/emit/runtime_files.inc: $(KERNEL_RUNTIME) runtime/local.mk
	$(AM_V_GEN)$(MKDIR_P) $(@D) && for header in $(KERNEL_RUNTIME); do \
		echo "{\"$${header##*/}\", (const char[]){" && \
		od -A n -v -t u1 "$(srcdir)/$$header" | sed 's/[0-9][0-9]*/&,/g' && echo "0}}," || exit 1; \
	done >$@.tmp && mv $@.tmp $@
