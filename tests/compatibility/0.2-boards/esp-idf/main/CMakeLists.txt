idf_component_register(SRCS ../../src/main.c PRIV_REQUIRES mix)
