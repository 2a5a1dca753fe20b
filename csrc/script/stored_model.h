#pragma once
#include <bayesgpu/load_model.h>

namespace bayesgpu::script {

/// The model of a stored fit, which may return anything: that had no part in the draws, and the
/// copy cannot be edited.
Model load_stored_model(const ModelFile& file);

}  // namespace bayesgpu::script
