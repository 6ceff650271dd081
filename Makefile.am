# Each folder lists its own files in a local.mk.
AM_CPPFLAGS = -I$(srcdir)/compiler -I$(srcdir)/runtime -I$(srcdir)/grammar -Icompiler -Igrammar \
	-D_XOPEN_SOURCE=700 $(LIBRARIES_CFLAGS)
# The interpreter defines results, so its own arithmetic must not be contracted.
AM_CFLAGS = -std=c11 -Wall -Wextra -ffp-contract=off

ARFLAGS = cr

bin_PROGRAMS =
check_PROGRAMS =
TESTS =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = LICENSE
noinst_LIBRARIES = libcompiler.a
libcompiler_a_SOURCES =
nodist_libcompiler_a_SOURCES =
LDADD = libcompiler.a $(LIBRARIES_LIBS)

include runtime/local.mk
include grammar/local.mk
include compiler/support/local.mk
include compiler/ir/local.mk
include compiler/ops/local.mk
include compiler/import/local.mk
include compiler/passes/local.mk
include compiler/quantize/local.mk
include compiler/plan/local.mk
include compiler/emit/local.mk
include compiler/host/local.mk
include compiler/report/local.mk
include compiler/cli/local.mk
include tests/local.mk
