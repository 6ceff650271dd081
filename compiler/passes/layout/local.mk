libcompiler_a_SOURCES += \
	compiler/passes/layout/access.c \
	compiler/passes/layout/access.h \
	compiler/passes/layout/layout.c \
	compiler/passes/layout/orders.c \
	compiler/passes/layout/orders.h
