libcompiler_a_SOURCES += \
	compiler/import/language/activations.c \
	compiler/import/language/architectures.c \
	compiler/import/language/architectures.h \
	compiler/import/language/arguments.c \
	compiler/import/language/attention.c \
	compiler/import/language/audio.c \
	compiler/import/language/blocks.c \
	compiler/import/language/calls.c \
	compiler/import/language/control.c \
	compiler/import/language/dots.c \
	compiler/import/language/elementwise.c \
	compiler/import/language/exact.c \
	compiler/import/language/exact.h \
	compiler/import/language/expressions.c \
	compiler/import/language/externs.c \
	compiler/import/language/imports.c \
	compiler/import/language/literals.c \
	compiler/import/language/model.c \
	compiler/import/language/normalizations.c \
	compiler/import/language/operators.h \
	compiler/import/language/packing.c \
	compiler/import/language/packing.h \
	compiler/import/language/plain.c \
	compiler/import/language/primitives.c \
	compiler/import/language/reductions.c \
	compiler/import/language/save.c \
	compiler/import/language/save.h \
	compiler/import/language/scopes.c \
	compiler/import/language/sequences.c \
	compiler/import/language/settings.c \
	compiler/import/language/shapes.c \
	compiler/import/language/sizes.c \
	compiler/import/language/statements.c \
	compiler/import/language/subscripts.c \
	compiler/import/language/tied_weights.c \
	compiler/import/language/tied_weights.h \
	compiler/import/language/translator.h \
	compiler/import/language/types.c \
	compiler/import/language/value.h \
	compiler/import/language/values.c \
	compiler/import/language/weights.c

EMBEDDED += compiler/import/language/architectures.inc
compiler/import/language/architectures.inc: $(dist_architectures_DATA) architectures/local.mk
	$(AM_V_GEN)files='$(dist_architectures_DATA)' && $(EMBED_NAMED)
