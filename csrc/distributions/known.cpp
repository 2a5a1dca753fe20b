#include "csrc/distributions/known.h"

#include "csrc/distributions/special.h"

namespace bayesgpu {
namespace {

thread_local KnownTensors* current = nullptr;

}  // namespace

KnownTensors::KnownTensors() : outer_(current) { current = this; }

KnownTensors::~KnownTensors() { current = outer_; }

// The facts hold the tensor, so its address is not reused.
void KnownTensors::add(const Facts& facts) {
  facts_.emplace(facts.variate.value.unsafeGetTensorImpl(), facts);
}

const KnownTensors::Facts& KnownTensors::about(const at::Tensor& tensor) {
  static const Facts nothing;
  if (current == nullptr) return nothing;
  const auto found = current->facts_.find(tensor.unsafeGetTensorImpl());
  return found != current->facts_.end() ? found->second : nothing;
}

at::Tensor log_of(const at::Tensor& probs) {
  const KnownTensors::Facts& facts = KnownTensors::about(probs);
  return facts.structure == Structure::kSimplex ? facts.variate.log_above_lower : safe_log(probs);
}

}  // namespace bayesgpu
