lib_LIBRARIES = libtenon.a
libtenon_a_SOURCES = runtime/tenon_qtensor.c
include_HEADERS = runtime/tenon_qtensor.h
# The compiler saves and loads weights through the same code.
libcompiler_a_SOURCES += $(libtenon_a_SOURCES)

# What generated code includes. They are installed, and `tenon compile` also writes them beside a model.
KERNEL_RUNTIME = \
	runtime/tenon_arm64.h \
	runtime/tenon_arm64_dot.h \
	runtime/tenon_arm64_i8mm.h \
	runtime/tenon_arm64_neon.h \
	runtime/tenon_armv7_neon.h \
	runtime/tenon_armv7_tiles.h \
	runtime/tenon_bands.h \
	runtime/tenon_cortex_m0.h \
	runtime/tenon_cortex_m3.h \
	runtime/tenon_cortex_m4.h \
	runtime/tenon_cortex_m55.h \
	runtime/tenon_float.h \
	runtime/tenon_generic.h \
	runtime/tenon_helium.h \
	runtime/tenon_helium_compare.h \
	runtime/tenon_helium_float.h \
	runtime/tenon_helium_plain.h \
	runtime/tenon_kernel.h \
	runtime/tenon_lanes.h \
	runtime/tenon_neon.h \
	runtime/tenon_no_dsp.h \
	runtime/tenon_plain_tiles.h \
	runtime/tenon_pool.h \
	runtime/tenon_riscv64_vector.h \
	runtime/tenon_riscv64_words.h \
	runtime/tenon_rv32.h \
	runtime/tenon_scalar.h \
	runtime/tenon_slices.h \
	runtime/tenon_stream.h \
	runtime/tenon_threads.h \
	runtime/tenon_thumb2.h \
	runtime/tenon_unpack.h \
	runtime/tenon_vector.h \
	runtime/tenon_vector_math.h \
	runtime/tenon_wasm_simd.h \
	runtime/tenon_weights.h \
	runtime/tenon_winograd.h \
	runtime/tenon_word_tiles.h \
	runtime/tenon_x86.h \
	runtime/tenon_x86_sse2.h \
	runtime/tenon_x86_avx2.h \
	runtime/tenon_x86_avx512.h \
	runtime/tenon_x86_avx_vnni.h
include_HEADERS += $(KERNEL_RUNTIME)
