cmake_minimum_required(VERSION 3.20)
list(APPEND EXTRA_ZEPHYR_MODULES "$ENV{TENON_FOLDER}")
find_package(Zephyr REQUIRED HINTS $ENV{ZEPHYR_BASE})
project(firmware)

target_sources(app PRIVATE ../src/main.c)
tenon_add_model(app ../model/mix.tenon COMPILE_OPTIONS --stored-options ../model --self-test ../model)
