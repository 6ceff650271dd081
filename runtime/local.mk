lib_LIBRARIES = libtenon.a
libtenon_a_SOURCES = runtime/tenon_qtensor.c
include_HEADERS = runtime/tenon_qtensor.h
# The compiler saves and loads weights through the same code.
libcompiler_a_SOURCES += $(libtenon_a_SOURCES)
