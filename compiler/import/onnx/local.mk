libcompiler_a_SOURCES += \
	compiler/import/onnx/lowering.h \
	compiler/import/onnx/onnx.h
