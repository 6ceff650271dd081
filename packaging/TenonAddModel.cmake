# tenon_add_model(TARGET MODEL [WITH model...] [NAME name] [CPU target] [OPTIONS option...] [SOURCES file.c...]
#                 [CASES folder...] [COMPILE_OPTIONS option...] [TEST_OPTIONS option...] [NO_TEST])
#
# Compiles MODEL into TARGET, which becomes a static library unless it exists, and registers its golden cases
# with CTest. docs/builds.md describes the arguments.
cmake_policy(PUSH)
cmake_policy(VERSION 3.20)

include("${CMAKE_CURRENT_LIST_DIR}/TenonCpu.cmake")

# Gives the CMake target that will hold a model's C, and makes it if need be.
function(_tenon_library_for variable target name)
  set(library ${target})
  if(TARGET ${target})
    get_target_property(type ${target} TYPE)
    if(NOT type STREQUAL "INTERFACE_LIBRARY")
      set(${variable} ${target} PARENT_SCOPE)
      return()
    endif()
    # Such as a component of ESP-IDF with no sources of its own.
    set(library ${target}_${name})
    set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES ${library})
  endif()
  add_library(${library} STATIC)
  if(TARGET zephyr_interface) # which holds all of Zephyr's flags
    set_property(TARGET ${library} APPEND PROPERTY LINK_LIBRARIES zephyr_interface)
    add_dependencies(${library} zephyr_generated_headers)
  endif()
  set(${variable} ${library} PARENT_SCOPE)
endfunction()

function(tenon_add_model target model)
  cmake_parse_arguments(PARSE_ARGV 2 arg "NO_TEST" "NAME;CPU" "WITH;OPTIONS;SOURCES;CASES;COMPILE_OPTIONS;TEST_OPTIONS")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "tenon_add_model: unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
  endif()
  get_target_property(tenon Tenon::tenon IMPORTED_LOCATION)
  get_filename_component(model "${model}" ABSOLUTE)
  set(models "${model}")
  foreach(other IN LISTS arg_WITH)
    get_filename_component(other "${other}" ABSOLUTE)
    list(APPEND models "${other}")
  endforeach()

  if(NOT arg_NAME AND TARGET ${target})
    get_filename_component(stem "${model}" NAME_WLE)
    string(MAKE_C_IDENTIFIER "${stem}" arg_NAME)
  elseif(NOT arg_NAME)
    string(MAKE_C_IDENTIFIER "${target}" arg_NAME)
  endif()
  _tenon_library_for(library ${target} ${arg_NAME})
  foreach(default IN ITEMS "${TENON_CPU}" "${CONFIG_TENON_CPU}")
    if(NOT arg_CPU)
      set(arg_CPU "${default}")
    endif()
  endforeach()

  # The stamp stands for the C, which keeps its time stamp while its contents stay the same.
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/tenon/${target}")
  set(stem "${folder}/${arg_NAME}")
  set(options ${arg_OPTIONS} ${arg_COMPILE_OPTIONS})
  set(weights "")
  if(options MATCHES "(^|;)--(weights-file|updatable)(;|$)")
    set(weights "${stem}.weights")
  elseif(NOT options MATCHES "(^|;)--constants")
    list(APPEND options --constants auto)
  endif()
  add_custom_command(
    OUTPUT "${stem}.stamp"
    BYPRODUCTS "${stem}.c" "${stem}.h" ${weights}
    COMMAND "${tenon}" compile ${models} -o "${folder}" --name "${arg_NAME}" --single-file
            --target "$<TARGET_PROPERTY:${library},_TENON_CPU_${arg_NAME}>"
            --depfile "${stem}.d" --stamp "${stem}.stamp" ${options}
    DEPENDS ${models} "${tenon}"
    DEPFILE "${stem}.d"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Compiling the model ${arg_NAME}"
    VERBATIM)

  # A rule belongs to the folder that gave it, so a target of another folder needs one of this folder to run it.
  get_target_property(library_folder ${library} SOURCE_DIR)
  if(library_folder STREQUAL CMAKE_CURRENT_SOURCE_DIR)
    target_sources(${library} PRIVATE "${stem}.stamp")
  else()
    add_custom_target(tenon_${library}_${arg_NAME} DEPENDS "${stem}.stamp")
    add_dependencies(${library} tenon_${library}_${arg_NAME})
  endif()
  set_property(TARGET ${target} APPEND PROPERTY TENON_WEIGHTS_FILES ${weights})
  get_filename_component(model_folder "${model}" DIRECTORY)
  target_sources(${library} PRIVATE "${stem}.c" "${stem}.h" ${arg_SOURCES})
  target_include_directories(${library} PUBLIC "$<BUILD_INTERFACE:${folder}>" PRIVATE "${model_folder}")
  set_source_files_properties("${stem}.c" "${stem}.h" TARGET_DIRECTORY ${library} PROPERTIES GENERATED TRUE)
  string(TOUPPER "${arg_NAME}_WEIGHTS_FOLDER" folder_macro)
  set_property(SOURCE "${stem}.c" TARGET_DIRECTORY ${library} PROPERTY COMPILE_DEFINITIONS "${folder_macro}=\"${folder}\"")
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES AND NOT CMAKE_C_FLAGS MATCHES "(^| )-O")
    set_property(SOURCE "${stem}.c" TARGET_DIRECTORY ${library} PROPERTY COMPILE_OPTIONS -O2)
  endif()
  cmake_language(EVAL CODE "cmake_language(DEFER DIRECTORY [==[${CMAKE_SOURCE_DIR}]==] CALL _tenon_settle_cpu
    [==[${tenon}]==] ${library} ${arg_NAME} [==[${stem}.c]==] [==[${arg_CPU}]==])")

  set(libraries -lm) # a bare m would mean a target of that name
  if(TARGET zephyr_interface) # Zephyr links the C library that was configured, and no other may come in
    set(libraries "")
  endif()
  if(arg_OPTIONS MATCHES "(^|;)--threads")
    find_package(OpenMP COMPONENTS C) # a program with a pool of its own needs none
    if(OpenMP_C_FOUND)
      list(APPEND libraries OpenMP::OpenMP_C)
    endif()
  endif()
  # As properties, because target_link_libraries() would force one of its two signatures on the caller.
  set_property(TARGET ${library} APPEND PROPERTY LINK_LIBRARIES ${libraries})
  set_property(TARGET ${library} APPEND PROPERTY INTERFACE_LINK_LIBRARIES ${libraries})

  file(GLOB cases_beside_model LIST_DIRECTORIES true "${model_folder}/test_*/output_0.*")
  if(NOT arg_NO_TEST AND (arg_CASES OR cases_beside_model))
    list(TRANSFORM arg_SOURCES PREPEND "--source=")
    add_test(NAME "tenon.${target}.${arg_NAME}"
      COMMAND "${tenon}" test "${model}" ${arg_CASES} ${arg_SOURCES} ${arg_OPTIONS} ${arg_TEST_OPTIONS}
              --target "$<TARGET_PROPERTY:${library},_TENON_TESTED_CPU_${arg_NAME}>"
      WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
    if(CMAKE_CROSSCOMPILING) # $CC and $CFLAGS are then not for this machine
      set_tests_properties("tenon.${target}.${arg_NAME}" PROPERTIES ENVIRONMENT "CC=;CFLAGS=")
    endif()
  endif()
endfunction()

cmake_policy(POP)
