libcompiler_a_SOURCES += compiler/import/c/c_sources.h
if HAVE_LIBCLANG
libcompiler_a_SOURCES += \
	compiler/import/c/arrays.c \
	compiler/import/c/attributes.c \
	compiler/import/c/attributes.h \
	compiler/import/c/audit.c \
	compiler/import/c/clang.c \
	compiler/import/c/clang.h \
	compiler/import/c/prototypes.c
else
libcompiler_a_SOURCES += compiler/import/c/without_clang.c
endif

# A kernel's header may include it, before any model has been compiled.
EMBEDDED += compiler/import/c/tenon_kernel.inc
compiler/import/c/tenon_kernel.inc: runtime/tenon_kernel.h
	$(AM_V_GEN)$(EMBED)
