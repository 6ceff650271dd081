check_PROGRAMS += tests/unit/unit
tests_unit_unit_CPPFLAGS = $(AM_CPPFLAGS) $(CHECK_CFLAGS) -DSOURCE_FOLDER='"$(srcdir)"'
tests_unit_unit_LDADD = $(LDADD) libtenon.a $(CHECK_LIBS)
tests_unit_unit_SOURCES = tests/unit/main.c tests/unit/unit.h
tests_unit_unit_SOURCES += tests/unit/onnx.c
tests_unit_unit_SOURCES += tests/unit/qtensor.c
tests_unit_unit_SOURCES += tests/unit/tensor_file.c

TESTS += tests/unit/unit tests/run_cases.py
AM_TESTS_ENVIRONMENT = export TENON='$(abs_builddir)/tenon';
EXTRA_DIST += tests/cases tests/conftest.py tests/run_cases.py
EXTRA_DIST += tests/onnx
tests_unit_unit_SOURCES += tests/unit/sums.c
