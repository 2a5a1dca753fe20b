cmake_minimum_required(VERSION 3.25)
project(bayesgpu VERSION 0.1.0 LANGUAGES C CXX)

option(BAYESGPU_CUDA "Build the CUDA path when a toolkit and a CUDA LibTorch are found" ON)
option(BAYESGPU_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(BAYESGPU_EXAMPLES "Build the examples and the benchmark" ${PROJECT_IS_TOP_LEVEL})

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-missing-field-initializers>")

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
find_package(LibTorch 2.11 REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
include(Dependencies)
include(Cuda)
include(Precompiled)
include(Preludes)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS csrc/*.cpp)
# A cuda folder, at any depth, holds what needs the toolkit.
list(FILTER sources EXCLUDE REGEX "/csrc/(.*/)?cuda/")
add_library(bayesgpu SHARED ${sources})
add_library(bayesgpu::bayesgpu ALIAS bayesgpu)
target_compile_features(bayesgpu PUBLIC cxx_std_20)
target_include_directories(bayesgpu PUBLIC include PRIVATE "${PROJECT_SOURCE_DIR}")
target_compile_options(bayesgpu PRIVATE
  "$<$<COMPILE_LANGUAGE:CXX>:-fno-math-errno;-fno-semantic-interposition;${OpenMP_CXX_FLAGS}>")
# By flag, not by path, so that the OpenMP runtime inside LibTorch serves both.
target_link_options(bayesgpu PRIVATE "$<HOST_LINK:${OpenMP_CXX_FLAGS}>")
target_link_libraries(bayesgpu
  PUBLIC LibTorch::cpu
  PRIVATE nlohmann_json::nlohmann_json libcsv ${CMAKE_DL_LIBS})
bayesgpu_precompile(bayesgpu)
bayesgpu_add_preludes(bayesgpu)
if(BAYESGPU_HAS_CUDA)
  bayesgpu_add_cuda(bayesgpu)
endif()

if(BAYESGPU_EXAMPLES)
  add_subdirectory(examples)
  add_subdirectory(bench)
endif()
if(BAYESGPU_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
