libcompiler_a_SOURCES += compiler/import/dimensions.c
libcompiler_a_SOURCES += \
	compiler/import/entries.c \
	compiler/import/feedback.c \
	compiler/import/file_kinds.c \
	compiler/import/file_kinds.h \
	compiler/import/import.c \
	compiler/import/import.h \
	compiler/import/noise.c \
	compiler/import/noise.h \
	compiler/import/inputs.c
libcompiler_a_SOURCES += compiler/import/kernel_facts.c \
	compiler/import/kernels.c compiler/import/kernels.h

include compiler/import/c/local.mk
include compiler/import/cut/local.mk
include compiler/import/checkpoints/local.mk
include compiler/import/language/local.mk
include compiler/import/onnx/local.mk
include compiler/import/tensors/local.mk
include compiler/import/tflite/local.mk
