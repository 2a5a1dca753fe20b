bayesgpu_add_test(script files_test.cpp saved_test.cpp source_test.cpp)

# Saved modules are made at test time, by the Python that LibTorch was installed into.
find_program(BAYESGPU_TORCH_PYTHON python PATHS "${LibTorch_ROOT_DIR}/../../../../bin" NO_DEFAULT_PATH)
target_compile_definitions(script_test PRIVATE
  TORCH_PYTHON="$<$<BOOL:${BAYESGPU_TORCH_PYTHON}>:${BAYESGPU_TORCH_PYTHON}>"
  LIBRARY_PATH="$<TARGET_FILE:bayesgpu>")
