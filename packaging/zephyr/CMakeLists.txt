# The module has no code of its own. It gives the application tenon_add_model().
if(CONFIG_TENON)
  include("${CMAKE_CURRENT_LIST_DIR}/../Tenon.cmake")
else()
  function(tenon_add_model)
    message(FATAL_ERROR "tenon_add_model: add CONFIG_TENON=y to prj.conf")
  endfunction()
endif()
