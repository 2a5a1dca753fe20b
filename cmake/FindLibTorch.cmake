# Finds LibTorch and defines LibTorch::cpu and, for a CUDA build, LibTorch::cuda.
#
# LibTorch's own TorchConfig.cmake is not used: with a CUDA build it fails on machines without a
# toolkit, and without a GPU it picks architectures that nvcc 13 refuses.
#
# CMAKE_PREFIX_PATH may name LibTorch's root or torch.utils.cmake_prefix_path.

find_path(LibTorch_CONFIG_DIR TorchConfig.cmake
  HINTS ${Torch_DIR} PATH_SUFFIXES share/cmake/Torch Torch)
if(LibTorch_CONFIG_DIR)
  get_filename_component(LibTorch_ROOT_DIR "${LibTorch_CONFIG_DIR}/../../.." ABSOLUTE)
  file(STRINGS "${LibTorch_CONFIG_DIR}/TorchConfigVersion.cmake" version_line
    REGEX "set\\(PACKAGE_VERSION \"" LIMIT_COUNT 1)
  string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" LibTorch_VERSION "${version_line}")
  foreach(name c10 torch_cpu c10_cuda torch_cuda)
    find_library(LibTorch_${name} ${name} PATHS "${LibTorch_ROOT_DIR}/lib" NO_DEFAULT_PATH)
  endforeach()
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(LibTorch
  REQUIRED_VARS LibTorch_ROOT_DIR LibTorch_c10 LibTorch_torch_cpu
  VERSION_VAR LibTorch_VERSION
  REASON_FAILURE_MESSAGE "Run `make build`, or add LibTorch's folder to CMAKE_PREFIX_PATH.")

if(LibTorch_FOUND AND NOT TARGET LibTorch::cpu)
  add_library(LibTorch::cpu INTERFACE IMPORTED GLOBAL)
  target_include_directories(LibTorch::cpu INTERFACE
    "${LibTorch_ROOT_DIR}/include" "${LibTorch_ROOT_DIR}/include/torch/csrc/api/include")
  target_link_libraries(LibTorch::cpu INTERFACE ${LibTorch_torch_cpu} ${LibTorch_c10})

  if(LibTorch_torch_cuda AND LibTorch_c10_cuda)
    add_library(LibTorch::cuda INTERFACE IMPORTED GLOBAL)
    # torch_cuda registers its operators when loaded, so it must stay even if no symbol is used.
    target_link_libraries(LibTorch::cuda INTERFACE
      "-Wl,--push-state,--no-as-needed,${LibTorch_torch_cuda},--pop-state" ${LibTorch_c10_cuda})
  endif()
endif()
