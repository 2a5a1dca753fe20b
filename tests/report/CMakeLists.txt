bayesgpu_add_test(report drawing_test.cpp graph_test.cpp plots_test.cpp)

find_package(Python3 3.10 COMPONENTS Interpreter)
if(BAYESGPU_PROGRAM AND Python3_FOUND)
  foreach(name commands tutorial)
    add_test(NAME report/${name}
      COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py")
    set_tests_properties(report/${name} PROPERTIES ENVIRONMENT
      "BAYESGPU=$<TARGET_FILE:bayesgpu-program>;PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli")
  endforeach()
endif()
