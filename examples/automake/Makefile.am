bin_PROGRAMS = sensor
sensor_SOURCES = main.c
nodist_sensor_SOURCES = smooth.c smooth.h
AM_CFLAGS = $(CPU_FLAGS)
LDADD = -lm

BUILT_SOURCES = smooth.h
CLEANFILES = smooth.c smooth.h smooth.d smooth.stamp
EXTRA_DIST = smooth.tenon test_random_0

smooth.c smooth.h: smooth.stamp ;
smooth.stamp: smooth.tenon
	"$(TENON)" compile $(srcdir)/smooth.tenon --target $(CPU) --single-file --depfile smooth.d --stamp $@
-include smooth.d

check-local:
	"$(TENON)" test $(srcdir)/smooth.tenon --target $(CPU)
