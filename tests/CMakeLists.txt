# Each folder is one test program: tests/model builds build/tests/model_test. A folder with its own
# CMakeLists.txt describes itself.

add_library(test_support OBJECT support/devices.cpp)
target_include_directories(test_support PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(test_support PUBLIC
  bayesgpu GTest::gmock GTest::gtest_main nlohmann_json::nlohmann_json)
# Tests spend their time in the library; optimising them only slows the build.
target_compile_options(test_support PUBLIC -O0)
target_compile_definitions(test_support PUBLIC $<$<BOOL:${BAYESGPU_HAS_CUDA}>:BAYESGPU_HAS_CUDA>)
bayesgpu_precompile(test_support gmock/gmock.h)

function(bayesgpu_add_test name)
  add_executable(${name}_test ${ARGN})
  target_link_libraries(${name}_test PRIVATE test_support)
  target_precompile_headers(${name}_test REUSE_FROM test_support)
  set_target_properties(${name}_test PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
  # The CUDA cases are a test of their own, so that ctest shows them as skipped without a GPU.
  add_test(NAME ${name} COMMAND ${name}_test --gtest_filter=-*/cuda)
  add_test(NAME ${name}/cuda COMMAND ${name}_test --gtest_filter=*/cuda)
  set_tests_properties(${name} ${name}/cuda PROPERTIES
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    ENVIRONMENT "XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/test-cache")
  set_tests_properties(${name}/cuda PROPERTIES
    SKIP_REGULAR_EXPRESSION "Skipped\nno CUDA device;Running 0 tests")
endfunction()

file(GLOB entries CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *)
list(REMOVE_ITEM entries support)
foreach(entry ${entries})
  file(GLOB sources CONFIGURE_DEPENDS "${entry}/*.cpp")
  if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${entry}/CMakeLists.txt")
    add_subdirectory(${entry})
  elseif(sources)
    bayesgpu_add_test(${entry} ${sources})
  endif()
endforeach()
