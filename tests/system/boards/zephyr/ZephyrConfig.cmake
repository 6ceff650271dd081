include("${CMAKE_CURRENT_LIST_DIR}/../board.cmake")
file(READ "${EXTRA_ZEPHYR_MODULES}/zephyr/module.yml" module)
string(REGEX MATCH "\n  cmake: ([^\n]+)\n  kconfig: ([^\n]+)" module "${module}")
set(module_folder "${EXTRA_ZEPHYR_MODULES}/${CMAKE_MATCH_1}")
set(module_kconfig "${EXTRA_ZEPHYR_MODULES}/${CMAKE_MATCH_2}")
read_configuration("${module_kconfig}" "${CMAKE_SOURCE_DIR}/prj.conf")
project(Zephyr-Kernel C)

# Every source is made to include a header that the build writes.
set(generated "${CMAKE_BINARY_DIR}/generated.h")
add_custom_target(zephyr_generated_headers COMMAND "${CMAKE_COMMAND}" -E copy_if_different
  "${CMAKE_CURRENT_LIST_DIR}/generated.h" "${generated}" BYPRODUCTS "${generated}" VERBATIM)
add_library(zephyr_interface INTERFACE)
add_library(app STATIC)
target_link_libraries(app PUBLIC zephyr_interface)
add_dependencies(app zephyr_generated_headers)
target_compile_options(zephyr_interface INTERFACE "SHELL:-imacros \"${generated}\"" ${BOARD_FLAGS} -Os -ffreestanding
  -Wall -Wshadow -Wdouble-promotion -Werror "$<$<COMPILE_LANGUAGE:C>:-std=c99>" "$<$<COMPILE_LANGUAGE:CXX>:-mbig-endian>")
add_subdirectory("${module_folder}" modules/tenon)

add_executable(firmware)
add_start_up(firmware)
target_link_libraries(firmware PRIVATE app)
