check_PROGRAMS += tests/unit/unit
tests_unit_unit_CPPFLAGS = $(AM_CPPFLAGS) $(CHECK_CFLAGS) -DSOURCE_FOLDER='"$(srcdir)"'
tests_unit_unit_LDADD = $(LDADD) libtenon.a $(CHECK_LIBS)
tests_unit_unit_SOURCES = tests/unit/main.c tests/unit/unit.h
tests_unit_unit_SOURCES += tests/unit/module.c
tests_unit_unit_SOURCES += tests/unit/equalize.c
tests_unit_unit_SOURCES += tests/unit/onnx.c
tests_unit_unit_SOURCES += tests/unit/qtensor.c
tests_unit_unit_SOURCES += tests/unit/quick.c
tests_unit_unit_SOURCES += tests/unit/rescale_fit.c
tests_unit_unit_SOURCES += tests/unit/round_trip.c
tests_unit_unit_SOURCES += tests/unit/scale_inputs.c
tests_unit_unit_SOURCES += tests/unit/tensor_file.c
tests_unit_unit_SOURCES += tests/unit/tflite.c

tests_unit_unit_SOURCES += tests/unit/length.c
tests_unit_unit_SOURCES += tests/unit/sums.c

TESTS += tests/unit/unit tests/run_cases.py tests/run_commands.sh
AM_TESTS_ENVIRONMENT = export TENON='$(abs_builddir)/tenon' PYTEST='$(PYTEST)' PYTHONDONTWRITEBYTECODE=1;
EXTRA_DIST += tests/arrays.py tests/cases tests/code tests/commands tests/compatibility tests/conftest.py tests/frozen.py tests/programs.py
EXTRA_DIST += tests/run_cases.py tests/run_commands.sh tests/onnx tests/pulse tests/python tests/stress tests/system
include tests/fuzz/local.mk
include tests/random/local.mk
EXTRA_DIST += tests/small_checkpoints.py tests/tensorflow tests/tflite tests/transformers
