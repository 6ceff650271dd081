libcompiler_a_SOURCES += \
	compiler/support/arena.c \
	compiler/support/arena.h \
	compiler/support/files.c \
	compiler/support/files.h \
	compiler/support/job.c \
	compiler/support/job.h \
	compiler/support/limits.h \
	compiler/support/numbers.h \
	compiler/support/spelling.c \
	compiler/support/spelling.h \
	compiler/support/table.c \
	compiler/support/table.h \
	compiler/support/text.c \
	compiler/support/text.h
