find_package(Python3 3.10 COMPONENTS Interpreter)
if(BAYESGPU_EXAMPLES AND Python3_FOUND)
  add_test(NAME bench COMMAND Python3::Interpreter -B -m unittest discover
    -s "${CMAKE_CURRENT_SOURCE_DIR}")
  set_tests_properties(bench PROPERTIES ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/bench")
endif()
