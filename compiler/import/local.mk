libcompiler_a_SOURCES += compiler/import/import.h

include compiler/import/language/local.mk
include compiler/import/onnx/local.mk
include compiler/import/tensors/local.mk
include compiler/import/tflite/local.mk
