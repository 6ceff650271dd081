# ESP-IDF reads this before any component's CMakeLists.txt. The component may be a link to this folder.
get_filename_component(_tenon_component "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
include("${_tenon_component}/../../Tenon.cmake")
