AM_YFLAGS = -d -Wall -Wno-yacc
BUILT_SOURCES += grammar/parser.h
libcompiler_a_SOURCES += \
	grammar/lexer.l \
	grammar/parser.y \
	grammar/reader.c \
	grammar/reader.h \
	grammar/source.c \
	grammar/source.h \
	grammar/syntax.h
