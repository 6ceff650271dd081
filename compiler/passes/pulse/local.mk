libcompiler_a_SOURCES += \
	compiler/passes/pulse/demand.c \
	compiler/passes/pulse/drift.c \
	compiler/passes/pulse/picks.c \
	compiler/passes/pulse/picks.h \
	compiler/passes/pulse/pulse.c \
	compiler/passes/pulse/pulse.h \
	compiler/passes/pulse/reach.c \
	compiler/passes/pulse/reach.h \
	compiler/passes/pulse/rebuild.c \
	compiler/passes/pulse/rows.c \
	compiler/passes/pulse/rows.h \
	compiler/passes/pulse/start.c \
	compiler/passes/pulse/stream.h \
	compiler/passes/pulse/summary.c
