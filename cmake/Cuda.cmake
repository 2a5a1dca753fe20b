# Sets BAYESGPU_HAS_CUDA, which needs both nvcc and a CUDA build of LibTorch.

set(BAYESGPU_HAS_CUDA OFF)
if(BAYESGPU_CUDA AND TARGET LibTorch::cuda)
  include(CheckLanguage)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    set(BAYESGPU_HAS_CUDA ON)
  endif()
endif()
message(STATUS "bayesgpu CUDA path: ${BAYESGPU_HAS_CUDA}")

if(BAYESGPU_HAS_CUDA)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
    set(CMAKE_CUDA_ARCHITECTURES 80-real 90)
  endif()
  set(CMAKE_CUDA_STANDARD 20)
  set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)  # The one that LibTorch has loaded.
  enable_language(CUDA)
  if(CMAKE_VERSION VERSION_LESS 3.25.2)  # Which does not know the flag.
    set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
    set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  endif()
  find_package(CUDAToolkit REQUIRED)
endif()

function(bayesgpu_add_cuda target)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS csrc/*.cpp csrc/*.cu)
  list(FILTER sources INCLUDE REGEX "/csrc/(.*/)?cuda/")
  target_sources(${target} PRIVATE ${sources})
  target_compile_definitions(${target} PRIVATE BAYESGPU_HAS_CUDA)
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>")
  target_link_libraries(${target} PRIVATE LibTorch::cuda CUDA::cudart CUDA::nvrtc)
endfunction()
