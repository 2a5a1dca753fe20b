#include <limits>

#include "csrc/engine/engine.h"
#include "csrc/scope/call_observer.h"
#include "csrc/scope/constant_cache.h"
#include "csrc/scope/host_read.h"

namespace bayesgpu {
namespace {

class HostReadFinder : public CallObserver {
 public:
  explicit HostReadFinder(at::Device device) : device_(device) {}

  void on_call(const c10::OperatorHandle& op, std::vector<c10::IValue>& stack,
               c10::function_ref<void()> run) override {
    found_ |=
        reads_on_host(op, last_entries(stack, op.schema().arguments().size()),
                      [&](const at::Tensor& x) { return x.device().type() == device_.type(); });
    run();
  }
  bool found() const { return found_; }

 private:
  at::Device device_;
  bool found_ = false;
};

class AutogradEngine : public Engine {
 public:
  AutogradEngine(LogDensity density, at::Device device) : density_(std::move(density)) {
    // Two chains, so that a lack of memory is not mistaken for a model that cannot be batched.
    const at::Tensor trial = density_.example.to(device).repeat({2, 1});
    try {
      differentiate_batch(density_, trial, &constants_);
      HostReadFinder host_reads(device);
      differentiate_batch(density_, trial, &constants_, &host_reads);
      capturable_ = !host_reads.found() && constants_.copies_made() == 0;
    } catch (const c10::Error&) {
      // If vmap was not the cause, the first evaluation throws the same again.
      batched_ = false;
    }
  }

  std::string name() const override { return "autograd"; }
  bool capturable() const override { return capturable_; }

  void evaluate(const at::Tensor& positions, const at::Tensor& log_densities,
                const at::Tensor& gradients) override {
    const at::Tensor rows = positions.t().contiguous();
    if (batched_) {
      evaluate_chains(rows, log_densities, gradients.t());
      return;
    }
    for (int64_t chain = 0; chain < rows.size(0); ++chain) {
      evaluate_chains(rows[chain], log_densities[chain], gradients.select(1, chain));
    }
  }

 private:
  // Takes a batch or one chain. A batch that a chain makes throw is halved until that is found.
  void evaluate_chains(const at::Tensor& positions, const at::Tensor& log_densities,
                       const at::Tensor& gradients) {
    try {
      const auto [value, gradient] = batched_
                                         ? differentiate_batch(density_, positions, &constants_)
                                         : differentiate(density_, positions);
      log_densities.copy_(value);
      gradients.copy_(gradient);
      return;
    } catch (const std::exception& error) {
      if (!is_rejection(error)) throw;
    }
    const int64_t count = log_densities.numel();
    if (count == 1) {
      log_densities.fill_(-std::numeric_limits<double>::infinity());
      gradients.zero_();
      return;
    }
    for (const auto& [from, to] : {std::pair{int64_t{0}, count / 2}, std::pair{count / 2, count}}) {
      evaluate_chains(positions.slice(0, from, to), log_densities.slice(0, from, to),
                      gradients.slice(0, from, to));
    }
  }

  LogDensity density_;
  ConstantCache constants_;
  bool batched_ = true;
  bool capturable_ = false;
};

}  // namespace

std::unique_ptr<Engine> make_autograd_engine(const LogDensity& density,
                                             const EngineSettings& settings) {
  return std::make_unique<AutogradEngine>(as_evaluated(density, settings), settings.device);
}

}  // namespace bayesgpu
