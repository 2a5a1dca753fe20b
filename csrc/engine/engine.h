#pragma once
#include <ATen/core/Tensor.h>

#include <limits>
#include <memory>
#include <optional>
#include <string>

#include "csrc/compiler/error.h"
#include "csrc/scope/log_density.h"

namespace bayesgpu {

/// Gradients of one tile of chains on one CPU thread, with no ATen call and no allocation.
class TileEngine {
 public:
  virtual ~TileEngine() = default;

  /// `positions` and `gradients` are `[dim, kTileLanes]` and `log_densities` is `[kTileLanes]`.
  virtual void evaluate(const double* positions, double* log_densities, double* gradients) = 0;
};

/// Positions in, log densities and gradients out, for a fixed number of chains on one device.
///
/// A chain outside the model's domain gets a log density that is not finite, and does not disturb
/// the others. Padding columns must hold some real chain's position.
class Engine {
 public:
  virtual ~Engine() = default;

  /// "compiled" or "autograd".
  virtual std::string name() const = 0;

  /// `positions` and `gradients` are `[dim, width]` and `log_densities` is `[width]`, all float64
  /// and contiguous. On CUDA the work is queued on the current stream.
  virtual void evaluate(const at::Tensor& positions, const at::Tensor& log_densities,
                        const at::Tensor& gradients) = 0;

  /// For a small, fully fused program on a CPU, an evaluator that one thread at a time may use
  /// beside others, and that gives the bits of `evaluate`. Otherwise null.
  virtual std::unique_ptr<TileEngine> make_tile_engine() { return nullptr; }

  /// Whether `evaluate`, once it has run plainly, may be tried inside a CUDA graph capture.
  virtual bool capturable() const { return false; }

  /// Roughly the additions that one chain's evaluation takes, from shapes alone; infinite if much
  /// of
  /// it is a library's.
  virtual double cost() const { return std::numeric_limits<double>::infinity(); }

  /// Of the arithmetic on rows of data, as it is now.
  virtual std::string precision() const { return "float64"; }
  /// With `float32_rows`, moves to float32 once its error at the chains' `positions` (`[n, dim]`)
  /// is small, and for good back to float64 if that grows. No evaluation may be under way.
  virtual void review_precision(const at::Tensor& /*positions*/) {}

  /// Why the results so far cannot be trusted, if so: a chain took another branch than the
  /// recorded one, or values at `positions` (`[n, dim]`, n may be 0) differ from autograd's.
  virtual std::optional<std::string> find_fault(const at::Tensor& /*positions*/) {
    return std::nullopt;
  }
};

struct EngineSettings {
  at::Device device = at::kCPU;
  /// Chains, padded to a multiple of kTileLanes.
  int64_t width = 0;
  /// If not, there is no backward pass, and gradients are 0.
  bool gradients = true;
  /// Whether the compiled engine may do the arithmetic on rows of data in float32.
  bool float32_rows = false;
};

/// The density as an engine with these settings runs it.
inline LogDensity as_evaluated(LogDensity density, const EngineSettings& settings) {
  if (settings.gradients) return density;
  density.function = [function = std::move(density.function)](const at::Tensor& position) {
    return function(position.detach());
  };
  return density;
}

std::unique_ptr<Engine> make_autograd_engine(const LogDensity& density,
                                             const EngineSettings& settings);

/// Records, compiles and checks the model. Throws CompileError if any of that fails.
std::unique_ptr<Engine> make_compiled_engine(const LogDensity& density,
                                             const EngineSettings& settings);

}  // namespace bayesgpu
