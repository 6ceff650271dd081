libcompiler_a_SOURCES += \
	compiler/import/tflite/builtin_names.c \
	compiler/import/tflite/flatbuffer.c \
	compiler/import/tflite/flatbuffer.h \
	compiler/import/tflite/lower_activation.c \
	compiler/import/tflite/lower_arithmetic.c \
	compiler/import/tflite/lower_dot.c \
	compiler/import/tflite/lower_pool.c \
	compiler/import/tflite/lower_shape.c \
	compiler/import/tflite/reader.h \
	compiler/import/tflite/schema.h \
	compiler/import/tflite/scope.c \
	compiler/import/tflite/sparse.c \
	compiler/import/tflite/step.c \
	compiler/import/tflite/step.h \
	compiler/import/tflite/tensors.c \
	compiler/import/tflite/tflite.c \
	compiler/import/tflite/variables.c
