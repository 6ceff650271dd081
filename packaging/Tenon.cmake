# Gives the program Tenon::tenon and tenon_add_model(), to a build whose toolchain file keeps find_package() away from
# this machine's packages. The program is TENON_PROGRAM, or the one installed with this file, or that on the PATH.
include_guard(GLOBAL)
if(CMAKE_VERSION VERSION_LESS 3.20)
  message(FATAL_ERROR "Tenon needs CMake 3.20 or later")
endif()

if(NOT TARGET Tenon::tenon)
  find_program(TENON_PROGRAM tenon HINTS "${CMAKE_CURRENT_LIST_DIR}/../../bin" NO_CMAKE_FIND_ROOT_PATH
    DOC "The Tenon compiler")
  if(NOT EXISTS "${TENON_PROGRAM}")
    message(FATAL_ERROR "The program tenon was not found. Put it on the PATH, or give -DTENON_PROGRAM=/path/to/tenon")
  endif()
  add_executable(Tenon::tenon IMPORTED GLOBAL)
  set_target_properties(Tenon::tenon PROPERTIES IMPORTED_LOCATION "${TENON_PROGRAM}")
endif()

include("${CMAKE_CURRENT_LIST_DIR}/TenonAddModel.cmake")
