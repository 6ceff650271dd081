libcompiler_a_SOURCES += \
	compiler/import/language/arguments.c \
	compiler/import/language/blocks.c \
	compiler/import/language/calls.c \
	compiler/import/language/control.c \
	compiler/import/language/elementwise.c \
	compiler/import/language/expressions.c \
	compiler/import/language/externs.c \
	compiler/import/language/literals.c \
	compiler/import/language/model.c \
	compiler/import/language/operators.h \
	compiler/import/language/packing.c \
	compiler/import/language/packing.h \
	compiler/import/language/primitives.c \
	compiler/import/language/save.c \
	compiler/import/language/save.h \
	compiler/import/language/scopes.c \
	compiler/import/language/shapes.c \
	compiler/import/language/statements.c \
	compiler/import/language/translator.h \
	compiler/import/language/types.c \
	compiler/import/language/value.h \
	compiler/import/language/values.c \
	compiler/import/language/weights.c
