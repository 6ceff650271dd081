# The component has no code of its own. Its project_include.cmake gives the others tenon_add_model().
idf_component_register()
