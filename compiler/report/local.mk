libcompiler_a_SOURCES += \
	compiler/report/accuracy.c \
	compiler/report/accuracy.h \
	compiler/report/columns.c \
	compiler/report/columns.h \
	compiler/report/json.c \
	compiler/report/json.h \
	compiler/report/summary.c \
	compiler/report/summary.h \
	compiler/report/test_report.c \
	compiler/report/test_report.h \
	compiler/report/timing.c \
	compiler/report/timing.h \
	compiler/report/words.c \
	compiler/report/words.h
