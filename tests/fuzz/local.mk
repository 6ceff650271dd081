# Built on request, by tests/fuzz/run.py, in a folder that it configures for libFuzzer.
EXTRA_PROGRAMS = tests/fuzz/readers
tests_fuzz_readers_SOURCES = tests/fuzz/mutators.c tests/fuzz/mutators.h tests/fuzz/readers.c
tests_fuzz_readers_LDFLAGS = -fsanitize=fuzzer
EXTRA_DIST += tests/fuzz/run.py tests/fuzz/seeds
CLEANFILES += fuzzer tests/fuzz/readers

fuzzer: $(BUILT_SOURCES) FORCE
	@$(MAKE) $(AM_MAKEFLAGS) tests/fuzz/readers$(EXEEXT) && cp -f tests/fuzz/readers$(EXEEXT) $@
FORCE:
