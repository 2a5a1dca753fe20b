# Free of LibTorch, so that all of the program is under the sanitizers.
add_executable(diagnostics_grid_test grid_test.cpp
  "${PROJECT_SOURCE_DIR}/csrc/diagnostics/radix_sort.cpp")
set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
target_include_directories(diagnostics_grid_test PRIVATE "${PROJECT_SOURCE_DIR}")
target_compile_options(diagnostics_grid_test PRIVATE -O0 -fopenmp-simd ${sanitizers})
target_link_options(diagnostics_grid_test PRIVATE ${sanitizers})
target_link_libraries(diagnostics_grid_test PRIVATE GTest::gtest_main)
set_target_properties(diagnostics_grid_test PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
add_test(NAME diagnostics_grid COMMAND diagnostics_grid_test)
