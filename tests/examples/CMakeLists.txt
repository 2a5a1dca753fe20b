if(BAYESGPU_EXAMPLES)
  bayesgpu_add_test(examples posteriors_test.cpp)
  target_link_libraries(examples_test PRIVATE example_models)
endif()
