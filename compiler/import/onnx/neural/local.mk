libcompiler_a_SOURCES += \
	compiler/import/onnx/neural/activations.c \
	compiler/import/onnx/neural/attention.c \
	compiler/import/onnx/neural/convolutions.c \
	compiler/import/onnx/neural/losses.c \
	compiler/import/onnx/neural/matrices.c \
	compiler/import/onnx/neural/norms.c \
	compiler/import/onnx/neural/pools.c \
	compiler/import/onnx/neural/recurrence.c \
	compiler/import/onnx/neural/resizing.c \
	compiler/import/onnx/neural/sampling.c \
	compiler/import/onnx/neural/signals.c \
	compiler/import/onnx/neural/windows.c \
	compiler/import/onnx/neural/windows.h
