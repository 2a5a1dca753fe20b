find_package(Python3 3.10 COMPONENTS Interpreter)
if(BAYESGPU_PROGRAM AND Python3_FOUND)
  add_test(NAME cli COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/test_cli.py")
  add_test(NAME cli/workflow
    COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/test_workflow.py")
  add_test(NAME cli/approximate
    COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/test_approximate.py")
  set_tests_properties(cli cli/workflow cli/approximate
    PROPERTIES ENVIRONMENT "BAYESGPU=$<TARGET_FILE:bayesgpu-program>")
endif()
