cmake_minimum_required(VERSION 3.20)
include($ENV{PICO_SDK_PATH}/pico_sdk_init.cmake)
project(firmware C CXX ASM)
pico_sdk_init()
include($ENV{TENON_FOLDER}/Tenon.cmake)

add_executable(firmware ../src/main.c)
target_link_libraries(firmware pico_stdlib)
tenon_add_model(firmware ../model/mix.tenon COMPILE_OPTIONS --stored-options ../model --self-test ../model)
