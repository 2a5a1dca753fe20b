#pragma once
#include <bayesgpu/distribution.h>

#include <unordered_map>

// A parameter's transform knows more than its value shows: logarithms that the value has lost to
// underflow, and a Cholesky factor. This carries them to the distributions that take the parameter
// as an argument.

namespace bayesgpu {

/// While it lives, holds what the calling thread's run of a model knows about its tensors.
class KnownTensors {
 public:
  struct Facts {
    /// The structure that the tensor has by construction.
    Structure structure = Structure::kNone;
    /// No entry is a structural zero.
    bool positive = false;
    Variate variate;
  };

  KnownTensors();
  ~KnownTensors();
  KnownTensors(const KnownTensors&) = delete;
  KnownTensors& operator=(const KnownTensors&) = delete;

  /// For a tensor that nothing will write.
  void add(const Facts& facts);
  /// Of that very tensor, not of its views or copies. Empty if nothing is known.
  static const Facts& about(const at::Tensor& tensor);

 private:
  KnownTensors* outer_;
  std::unordered_map<const c10::TensorImpl*, Facts> facts_;
};

/// The logarithms of probabilities. An entry of 0 gives -inf, and no NaN in the gradient.
at::Tensor log_of(const at::Tensor& probs);

}  // namespace bayesgpu
