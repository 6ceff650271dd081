cmake_minimum_required(VERSION 3.20)
project(outline C)

find_package(Tenon REQUIRED)
enable_testing()

tenon_add_model(blur blur/blur.tenon)
tenon_add_model(edges edges/edges.tenon OPTIONS --favor flash)

add_executable(outline main.c)
target_link_libraries(outline PRIVATE blur edges)
