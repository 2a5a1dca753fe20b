#include "csrc/mcmc/chains.h"

#include <cmath>
#include <cstddef>

#include "csrc/mcmc/host_vectors.h"
#include "kernels/sampling/tick.h"

namespace bayesgpu::sampling {
namespace {

constexpr int64_t kStateWords = sizeof(ChainState) / sizeof(int64_t);

int64_t padded(int64_t entries) { return pack_count(entries) * kPackSize; }

}  // namespace

Chains::Chains(std::unique_ptr<Schedule> schedule, const at::Tensor& positions, uint64_t seed,
               int max_depth, Observer observer)
    : seed_(seed),
      observer_(std::move(observer)),
      positions_(positions.clone(at::MemoryFormat::Contiguous)),
      step_sizes_(positions.new_ones({count()})),
      // All zeros is an idle chain at the start of its random stream.
      states_(positions.new_zeros({padded_width(count()), kStateWords}, at::kLong)),
      vectors_(positions.new_zeros({padded_width(count()), slot_count(max_depth), padded(dim())})),
      scales_(positions.new_empty(positions.sizes())),
      schedule_(std::move(schedule)) {
  set_metric(Metric::diagonal(positions.new_ones({dim()})));
}

double Chains::memory(double count, double dim, int max_depth) {
  // Beside the slots: positions, scales, and the engine's positions and gradients.
  const double vectors = slot_count(max_depth) + 4;
  return (count + kTileLanes) * (sizeof(ChainState) + vectors * (dim + kPackSize) * sizeof(double));
}

std::vector<double> Chains::step_sizes() const { return to_vector(step_sizes_); }

void Chains::set_step_sizes(const std::vector<double>& step_sizes) {
  step_sizes_ = to_tensor(step_sizes, positions_.device());
}

void Chains::set_metric(Metric metric) {
  metric_ = std::move(metric);
  scales_.copy_(metric_.scales);
  const int64_t rank = metric_.rank();
  directions_ = scales_.new_zeros({padded(rank), padded(dim())});
  std::vector<double> stretches(padded(rank));
  if (rank > 0) directions_.narrow(0, 0, rank).narrow(1, 0, dim()).copy_(metric_.directions);
  for (int64_t k = 0; k < rank; ++k) stretches[k] = std::sqrt(metric_.variances[k]) - 1;
  stretches_ = to_tensor(stretches, scales_.device());
}

int64_t Chains::gradients() const {
  return states_.select(1, offsetof(ChainState, gradients) / sizeof(int64_t)).sum().item<int64_t>();
}

Trace Chains::run(const Window& window, Keep keep) {
  Trace trace{positions_.new_empty({static_cast<int64_t>(keep), count(), window.draws, dim()}),
              positions_.new_empty({kStatistics, count(), window.draws})};
  auto* drawn = trace.points.data_ptr<double>();
  const TickArguments arguments{
      .chains = static_cast<int>(count()),
      .width = static_cast<int>(vectors_.size(0)),
      .dim = static_cast<int>(dim()),
      .slots = static_cast<int>(vectors_.size(1)),
      .seed = seed_,
      .window = window,
      .scales = scales_.data_ptr<double>(),
      .stretch = {directions_.data_ptr<double>(), stretches_.data_ptr<double>(),
                  static_cast<int>(stretches_.size(0))},
      .states = static_cast<ChainState*>(states_.data_ptr()),
      .vectors = vectors_.data_ptr<double>(),
      .points = positions_.data_ptr<double>(),
      .step_sizes = step_sizes_.data_ptr<double>(),
      .drawn_positions = drawn,
      .drawn_gradients = keep == Keep::kPositions ? nullptr : drawn + trace.points.stride(0),
      .drawn_statistics = trace.statistics.data_ptr<double>()};

  const int64_t work = count() * work_per_chain(window);
  schedule_->begin({arguments, vectors_, directions_, stretches_, work});
  for (int64_t completed = 0; completed < work;) {
    completed = schedule_->resume();
    if (observer_) observer_(static_cast<double>(completed) / work);
  }
  return trace;
}

}  // namespace bayesgpu::sampling
