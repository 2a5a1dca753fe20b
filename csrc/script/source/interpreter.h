#pragma once
#include <bayesgpu/load_model.h>

namespace bayesgpu::script {

/// The model that a Python source file defines as `model(data)`.
Model load_source(const ModelFile& file, bool checks_result);

}  // namespace bayesgpu::script
