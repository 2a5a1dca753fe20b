# The device form of the sampler's kernel, on host threads, once under each sanitizer.

find_package(Threads REQUIRED)
foreach(sanitizer thread address)
  set(name kernels_${sanitizer}_test)
  add_executable(${name} grid_test.cpp)
  target_include_directories(${name} PRIVATE "${PROJECT_SOURCE_DIR}")
  target_compile_options(${name} PRIVATE -O1 -g1 -fsanitize=${sanitizer}
    $<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
  target_link_options(${name} PRIVATE -fsanitize=${sanitizer})
  target_link_libraries(${name} PRIVATE GTest::gtest_main Threads::Threads)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
  add_test(NAME kernels_${sanitizer} COMMAND ${name})
endforeach()
