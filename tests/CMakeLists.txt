# Each folder is one test program: tests/model builds build/tests/model_test. A folder with its own
# CMakeLists.txt describes itself.

function(bayesgpu_add_test name)
  add_executable(${name}_test ${ARGN})
  target_include_directories(${name}_test PRIVATE "${PROJECT_SOURCE_DIR}")
  target_link_libraries(${name}_test PRIVATE
    bayesgpu GTest::gmock GTest::gtest_main nlohmann_json::nlohmann_json)
  # Tests spend their time in the library; optimising them only slows the build.
  target_compile_options(${name}_test PRIVATE -O0)
  target_compile_definitions(${name}_test PRIVATE $<$<BOOL:${BAYESGPU_HAS_CUDA}>:BAYESGPU_HAS_CUDA>)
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
foreach(entry ${entries})
  file(GLOB sources CONFIGURE_DEPENDS "${entry}/*.cpp")
  if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${entry}/CMakeLists.txt")
    add_subdirectory(${entry})
  elseif(sources)
    bayesgpu_add_test(${entry} ${sources})
  endif()
endforeach()
