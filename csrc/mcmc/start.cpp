#include "csrc/mcmc/start.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/empty.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

#include "csrc/approximate/pathfinder.h"
#include "csrc/mcmc/chains.h"
#include "csrc/mcmc/host_vectors.h"
#include "kernels/sampling/random.h"

namespace bayesgpu::sampling {
namespace {

constexpr int kMostAttempts = 100;
constexpr double kRadius = 2;
/// Sets the streams of starting points apart from those of chains.
constexpr uint64_t kStartStream = uint64_t{1} << 63;

void draw_position(const Settings& settings, int64_t chain, int attempt,
                   const at::Tensor& positions) {
  const int dim = positions.size(1);
  const Column<double> row{positions.data_ptr<double>() + chain * dim, 1, dim};
  for (int pack = 0; pack < pack_count(dim); ++pack) {
    const RandomWords random = philox(settings.seed, kStartStream + settings.group_of(chain),
                                      int64_t{attempt} * pack_count(dim) + pack);
    row.store(pack, uniforms(random) * splat(2 * kRadius) + splat(-kRadius));
  }
}

at::Tensor with_init(const Posterior& posterior, const at::Tensor& positions,
                     const InitialValues& init) try {
  return init.empty() ? positions : posterior.with_values(positions, init);
} catch (const std::invalid_argument& error) {
  throw std::invalid_argument(std::string("option init: ") + error.what());
}

/// Evaluates `start.positions`, and returns the chains at which anything is not finite.
std::vector<int64_t> evaluate(Engine& engine, Start& start) {
  const int64_t chains = start.positions.size(0);
  const at::Tensor columns = start.positions[0].unsqueeze(1).repeat({1, padded_width(chains)});
  columns.narrow(1, 0, chains).copy_(start.positions.t());
  const at::Tensor log_densities = columns.new_empty({columns.size(1)});
  const at::Tensor gradients = columns.new_empty(columns.sizes());
  engine.evaluate(columns, log_densities, gradients);
  start.gradients = gradients.narrow(1, 0, chains).t();

  const std::vector<double> sums = to_vector(gradients.sum(0) + log_densities);
  std::vector<int64_t> failed;
  for (int64_t chain = 0; chain < chains; ++chain) {
    if (!std::isfinite(sums[chain])) failed.push_back(chain);
  }
  return failed;
}

bool starts_in_groups(const at::Tensor& positions, const Settings& settings) {
  if (settings.superchains == 0) return false;
  std::vector<int64_t> leaders(settings.chains);
  for (int64_t chain = 1; chain < settings.chains; ++chain) {
    const bool follows = settings.group_of(chain) == settings.group_of(chain - 1);
    leaders[chain] = follows ? leaders[chain - 1] : chain;
  }
  // Transforms of equal values may differ in their last bits from row to row.
  return positions.allclose(positions.index_select(0, to_tensor(leaders, positions.device())));
}

/// Moves the failed chains to the starts of the others.
void borrow_starts(const at::Tensor& positions, const std::vector<int64_t>& failed,
                   const Settings& settings) {
  std::vector<int64_t> found;
  for (int64_t chain = 0; chain < settings.chains; ++chain) {
    if (!std::ranges::binary_search(failed, chain)) found.push_back(chain);
  }
  for (const int64_t chain : failed) {
    positions[chain].copy_(positions[found[settings.group_of(chain) % found.size()]]);
  }
}

}  // namespace

Start find_start(const Posterior& posterior, Engine& engine, const Settings& settings,
                 const InitialValues& init, RunInfo& info) {
  if (init.method == "pathfinder") {
    return approximate::start_by_pathfinder(posterior, engine, settings, init, info);
  }
  const at::Tensor random = at::empty({settings.chains, posterior.dim()}, at::kDouble);
  std::vector<int64_t> failed(settings.chains);
  std::iota(failed.begin(), failed.end(), 0);
  Start start{};
  for (int attempt = 0; attempt < kMostAttempts && !failed.empty(); ++attempt) {
    for (const int64_t chain : failed) draw_position(settings, chain, attempt, random);
    start.positions = with_init(posterior, random, init).to(settings.device);
    failed = evaluate(engine, start);
  }

  if (!failed.empty()) {
    if (!init.empty() || std::ssize(failed) == settings.chains) {
      throw std::invalid_argument(c10::str(
          init.empty() ? "" : "option init: ",
          "found no start with a finite density and gradient for ", name_chains(failed), " in ",
          kMostAttempts,
          " attempts. Give a valid start with init, or correct the model. At the last attempt: ",
          posterior.explain_failure(start.positions[failed.front()].cpu())));
    }
    info.notices.push_back(c10::str("No random start was found for ", name_chains(failed), " in ",
                                    kMostAttempts, " attempts; other chains' starts were used."));
    borrow_starts(start.positions, failed, settings);
    evaluate(engine, start);
  }
  start.grouped = starts_in_groups(start.positions, settings);
  return start;
}

}  // namespace bayesgpu::sampling
