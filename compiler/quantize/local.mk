libcompiler_a_SOURCES += \
	compiler/quantize/embeddings.c \
	compiler/quantize/embeddings.h \
	compiler/quantize/errors.c \
	compiler/quantize/errors.h \
	compiler/quantize/histogram.c \
	compiler/quantize/histogram.h \
	compiler/quantize/insert.c \
	compiler/quantize/insert.h \
	compiler/quantize/moments.c \
	compiler/quantize/moments.h \
	compiler/quantize/quantize.c \
	compiler/quantize/quantize.h \
	compiler/quantize/sites.c \
	compiler/quantize/sites.h \
	compiler/quantize/weights.c \
	compiler/quantize/weights.h
