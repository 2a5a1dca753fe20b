# Parsing LibTorch's headers takes two thirds of a file's time. The linter does without these, so
# each file still has to include what it uses.

function(bayesgpu_precompile target)
  set(headers ATen/TensorIndexing.h ATen/TensorOperators.h ATen/core/Tensor.h ATen/core/ivalue.h
    filesystem random ranges ${ARGN})
  list(TRANSFORM headers REPLACE "(.+)" "$<$<COMPILE_LANGUAGE:CXX>:<\\1$<ANGLE-R>>")
  target_precompile_headers(${target} PRIVATE ${headers})
endfunction()
