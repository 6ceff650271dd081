libcompiler_a_SOURCES += \
	compiler/passes/fold.c \
	compiler/passes/passes.h \
	compiler/passes/pipeline.c
