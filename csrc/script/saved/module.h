#pragma once
#include <bayesgpu/load_model.h>

namespace bayesgpu::script {

/// The model in an archive from `torch.jit.save`: one with sites, or a log density.
Model load_module(const ModelFile& file, bool checks_result);

}  // namespace bayesgpu::script
