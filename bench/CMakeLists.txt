add_executable(bayesgpu-bench arguments.cpp commands.cpp main.cpp problems.cpp)
target_link_libraries(bayesgpu-bench PRIVATE example_models nlohmann_json::nlohmann_json)
target_compile_definitions(bayesgpu-bench PRIVATE
  BENCH_MODEL_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/models")
# What it times is in the library; optimising the JSON around that only slows the build.
target_compile_options(bayesgpu-bench PRIVATE -O0)
set_target_properties(bayesgpu-bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
