#pragma once
#include <ATen/core/Tensor.h>
#include <c10/util/FunctionRef.h>

#include <chrono>
#include <memory>

#include "csrc/engine/engine.h"
#include "kernels/sampling/chain.h"

namespace bayesgpu::sampling {

/// About how long a schedule runs before its caller has a say.
constexpr std::chrono::milliseconds kSlice{50};

/// A window's arguments, with the tensors behind those that ATen may have to work on.
struct Job {
  TickArguments arguments;
  at::Tensor vectors;
  at::Tensor directions;
  at::Tensor stretches;
  /// The units of work in the whole window.
  int64_t work;
};

/// Alternates gradients and ticks until every chain has finished its window. How the work is cut
/// up has no effect on the draws.
class Schedule {
 public:
  virtual ~Schedule() = default;

  virtual void begin(const Job& job) = 0;
  /// Works for a slice of time at most. Returns the units of work completed since `begin`.
  virtual int64_t resume() = 0;
};

/// Runs the tick kernel over all chains, on one kind of device.
class Ticker {
 public:
  virtual ~Ticker() = default;

  /// Whether a stretch this large is better left to ATen's matrix products. If so, the ticker must
  /// not interleave vectors.
  virtual bool prefers_products(int64_t dim, int64_t rank) const = 0;
  /// Starts a window. `same_calls` says that a tick makes the calls that it did in the last one.
  virtual void begin(const Job& job, const EngineBuffers& engine, bool same_calls) = 0;
  virtual void launch(unsigned stages) = 0;
  /// Does what `tick` does about `count` times. Returns the units of work completed since `begin`.
  virtual int64_t repeat(c10::function_ref<void()> tick, int64_t count) = 0;
};

std::unique_ptr<Ticker> make_host_ticker();

/// One driver ticks all chains, with `Engine::evaluate`.
std::unique_ptr<Schedule> make_batch_schedule(Engine& engine, std::unique_ptr<Ticker> ticker,
                                              const EngineSettings& settings, int64_t dim);

/// Each CPU thread runs whole windows of its own tiles. Null if the engine has no tile form.
std::unique_ptr<Schedule> make_tile_schedule(Engine& engine, int64_t width, int64_t dim);

}  // namespace bayesgpu::sampling
