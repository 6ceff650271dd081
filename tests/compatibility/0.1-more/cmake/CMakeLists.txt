cmake_minimum_required(VERSION 3.20)
project(frozen C)
find_package(Tenon 0.1 REQUIRED)
enable_testing()

# A new library, named after its target, with the cases beside the model.
tenon_add_model(probabilities ../pb/model.onnx)
tenon_add_model(shifter ../call/model.tenon NAME shift CPU native SOURCES ../call/kernels.c)
tenon_add_model(untested ../integers/model.tenon NO_TEST)

# A target that exists, so the model's file gives the name.
add_executable(app main.c)
tenon_add_model(app model/gain.tenon OPTIONS --shape x=2x2 --set by=3 CASES cases
  COMPILE_OPTIONS --self-test cases TEST_OPTIONS --verbose)
target_link_libraries(app PRIVATE probabilities shifter untested Tenon::runtime)
add_custom_target(version ALL COMMAND Tenon::tenon --version)
