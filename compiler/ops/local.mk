
libcompiler_a_SOURCES += \
	compiler/ops/fixed_point.c compiler/ops/fixed_point.h \
	compiler/ops/quantized.c compiler/ops/quantized.h \
	compiler/ops/quantized_arithmetic.c \
	compiler/ops/quantized_dot.c \
	compiler/ops/quantized_reduce.c \
	compiler/ops/quantized_softmax.c
