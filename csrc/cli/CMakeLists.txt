file(GLOB sources CONFIGURE_DEPENDS *.cpp commands/*.cpp)
add_executable(bayesgpu-program ${sources})
target_include_directories(bayesgpu-program PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(bayesgpu-program PRIVATE bayesgpu CLI11::CLI11 nlohmann_json::nlohmann_json)
# The work is in the library; optimising the parser only slows the build.
target_compile_options(bayesgpu-program PRIVATE -O0)
bayesgpu_precompile(bayesgpu-program)
set_source_files_properties(parser.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)

# In bin/, with a link to it: Ninja would take the file "bayesgpu" for the library's target.
set_target_properties(bayesgpu-program PROPERTIES
  OUTPUT_NAME bayesgpu RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
add_custom_command(TARGET bayesgpu-program POST_BUILD
  COMMAND "${CMAKE_COMMAND}" -E create_symlink bin/bayesgpu "${PROJECT_BINARY_DIR}/bayesgpu")
