libcompiler_a_SOURCES += \
	compiler/import/tensors/formats.h \
	compiler/import/tensors/npy.c \
	compiler/import/tensors/npz.c \
	compiler/import/tensors/safetensors.c \
	compiler/import/tensors/stored.c \
	compiler/import/tensors/stored.h \
	compiler/import/tensors/tensor_file.c \
	compiler/import/tensors/tensor_file.h
