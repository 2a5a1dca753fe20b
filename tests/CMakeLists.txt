# Each folder is one test program: tests/model builds build/tests/model_test. A folder with its own
# CMakeLists.txt describes itself.

function(bayesgpu_add_test name)
  add_executable(${name}_test ${ARGN})
  target_include_directories(${name}_test PRIVATE "${PROJECT_SOURCE_DIR}")
  target_link_libraries(${name}_test PRIVATE
    bayesgpu GTest::gmock GTest::gtest_main nlohmann_json::nlohmann_json)
  # Tests spend their time in the library; optimising them only slows the build.
  target_compile_options(${name}_test PRIVATE -O0)
  set_target_properties(${name}_test PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
  add_test(NAME ${name} COMMAND ${name}_test WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/test-cache")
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
