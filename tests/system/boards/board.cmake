# What the stand-ins share: a toolchain, a configuration, and a firmware that starts under QEMU.
set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
if(DEFINED ENV{BOARD_TOOLS})
  set(tools $ENV{BOARD_TOOLS})
else()
  set(tools arm-none-eabi-)
endif()
set(CMAKE_C_COMPILER ${tools}gcc)
set(CMAKE_CXX_COMPILER ${tools}g++)
separate_arguments(BOARD_FLAGS UNIX_COMMAND "$ENV{BOARD_FLAGS}")

# Sets a variable for each option of `kconfig`, as the project's file `settings` leaves it.
macro(read_configuration kconfig settings)
  execute_process(COMMAND "$ENV{PYTHON}" "${stand_ins}/configure.py" "${kconfig}" "${settings}"
    OUTPUT_FILE "${CMAKE_BINARY_DIR}/config.cmake" COMMAND_ERROR_IS_FATAL ANY)
  include("${CMAKE_BINARY_DIR}/config.cmake")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${settings}")
endmacro()
set(stand_ins "${CMAKE_CURRENT_LIST_DIR}")

function(add_start_up target)
  set(folder "${stand_ins}/../../../examples/bare-metal")
  target_sources(${target} PRIVATE "${folder}/board.c")
  target_link_options(${target} PRIVATE ${BOARD_FLAGS} -nostartfiles "-T${folder}/board.ld")
endfunction()
