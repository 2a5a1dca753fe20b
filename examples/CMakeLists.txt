add_library(example_models STATIC models.cpp)
target_include_directories(example_models PUBLIC "${PROJECT_SOURCE_DIR}")
target_compile_definitions(example_models PRIVATE
  EXAMPLE_DATA_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/data")
target_link_libraries(example_models PUBLIC bayesgpu)

add_executable(bayesgpu-demo demo.cpp)
target_link_libraries(bayesgpu-demo PRIVATE example_models)
set_target_properties(bayesgpu-demo PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
