EMBEDDED += compiler/report/html/style.inc
EXTRA_DIST += compiler/report/html/style.css
.css.inc:
	$(AM_V_GEN)$(EMBED)

libcompiler_a_SOURCES += \
	compiler/report/accuracy.c \
	compiler/report/accuracy.h \
	compiler/report/columns.c \
	compiler/report/columns.h \
	compiler/report/html/charts.c \
	compiler/report/html/graph.c \
	compiler/report/html/page.c \
	compiler/report/html/page.h \
	compiler/report/html/pulses.c \
	compiler/report/html/ranges.c \
	compiler/report/html/sections.h \
	compiler/report/inspection.c \
	compiler/report/inspection.h \
	compiler/report/inspection_json.c \
	compiler/report/inspection_text.c \
	compiler/report/json.c \
	compiler/report/json.h \
	compiler/report/perplexity.c \
	compiler/report/perplexity.h \
	compiler/report/pulses.c \
	compiler/report/pulses.h \
	compiler/report/quantization.c \
	compiler/report/quantization.h \
	compiler/report/summary.c \
	compiler/report/summary.h \
	compiler/report/test_report.c \
	compiler/report/test_report.h \
	compiler/report/timing.c \
	compiler/report/timing.h \
	compiler/report/top_1.c \
	compiler/report/top_1.h \
	compiler/report/words.c \
	compiler/report/words.h
