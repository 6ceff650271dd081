cmake_minimum_required(VERSION 3.20)
set(EXTRA_COMPONENT_DIRS "$ENV{TENON_FOLDER}/esp-idf/tenon")
include($ENV{IDF_PATH}/tools/cmake/project.cmake)
project(firmware)
