file(GLOB bench_sources CONFIGURE_DEPENDS *.cpp)
add_executable(bayesgpu-bench ${bench_sources})
target_link_libraries(bayesgpu-bench PRIVATE example_models nlohmann_json::nlohmann_json)
target_compile_definitions(bayesgpu-bench PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
# What it times is in the library; optimising the JSON around that only slows the build.
target_compile_options(bayesgpu-bench PRIVATE -O0)
set_target_properties(bayesgpu-bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
bayesgpu_precompile(bayesgpu-bench nlohmann/json.hpp)
