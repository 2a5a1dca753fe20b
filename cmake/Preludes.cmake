# Pastes the headers of kernels/generated into the library as the text that generated code starts
# with, so that compiling a model needs no file of ours.

function(bayesgpu_read_prelude variable)
  set(prelude "")
  foreach(name ${ARGN})
    set(path "${PROJECT_SOURCE_DIR}/kernels/generated/${name}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${path}")
    file(READ "${path}" text)
    string(REGEX REPLACE "#(pragma once|include)[^\n]*\n" "" text "${text}")
    string(APPEND prelude "${text}")
  endforeach()
  set(${variable} "${prelude}" PARENT_SCOPE)
endfunction()

function(bayesgpu_add_preludes target)
    set(shared folds.h gamma.h routines.h task.h)
  bayesgpu_read_prelude(cpu frame.h cpu_vector.h cpu_exp_log.h cpu_value.h cpu_single.h ${shared}
    cpu_schedule.h)
  bayesgpu_read_prelude(cuda frame.h cuda_value.h ${shared} cuda_schedule.cuh)
  configure_file("${PROJECT_SOURCE_DIR}/csrc/compiler/codegen/preludes.cpp.in" preludes.cpp @ONLY)
  target_sources(${target} PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/preludes.cpp")
endfunction()
