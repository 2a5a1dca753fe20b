find_package(nlohmann_json 3.10 REQUIRED)
if(BAYESGPU_TESTS)
  find_package(GTest REQUIRED)
endif()
