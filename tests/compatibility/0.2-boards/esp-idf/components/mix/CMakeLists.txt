idf_component_register(PRIV_REQUIRES tenon)
set(folder ../../../model)
tenon_add_model(${COMPONENT_LIB} ${folder}/mix.tenon COMPILE_OPTIONS --stored-options ${folder} --self-test ${folder})
