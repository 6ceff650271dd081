cmake_minimum_required(VERSION 3.20)
project(frozen C)
find_package(Tenon 0.2 REQUIRED)

tenon_add_model(both ../net.tenon WITH ../total.tenon CPU portable OPTIONS --weights-file NO_TEST)
get_target_property(files both TENON_WEIGHTS_FILES)
add_custom_target(flash ALL COMMAND "${CMAKE_COMMAND}" -E copy ${files} flashed.weights)
add_dependencies(flash both)
