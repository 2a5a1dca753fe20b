#include "csrc/workflow/simulation.h"

#include <ATen/Context.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/full.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <array>
#include <limits>
#include <memory>
#include <random>
#include <utility>

#include "csrc/distributions/axes.h"
#include "csrc/distributions/constraints.h"
#include "csrc/distributions/random.h"
#include "csrc/distributions/support.h"
#include "csrc/fit/wording.h"
#include "csrc/io/text.h"
#include "csrc/mcmc/run.h"
#include "csrc/mcmc/settings.h"
#include "csrc/model/checks.h"
#include "csrc/model/replay.h"
#include "csrc/store/save.h"
#include "csrc/workflow/batch.h"

namespace bayesgpu::workflow {
namespace {

/// Consecutive seeds, because a CPU generator uses only the low 32 bits and random ones would meet.
at::Generator generator_for(uint64_t seed, int64_t first_draw, at::Device device) {
  std::seed_seq mixer{seed, seed >> 32};
  std::array<uint32_t, 2> words{};
  mixer.generate(words.begin(), words.end());
  at::Generator generator = at::globalContext().defaultGenerator(device).clone();
  generator.set_current_seed((uint64_t{words[1]} << 32) + words[0] + first_draw);
  return generator;
}

/// NaN for the events whose arguments are missing or outside their domains.
at::Tensor draw_where_valid(const Distribution& distribution, at::IntArrayRef shape,
                            const at::Generator& generator) try {
  return distribution.draw(shape, generator);
} catch (const std::invalid_argument&) {
  const at::IntArrayRef batch = batch_of(shape, distribution.event_axes());
  const at::IntArrayRef event = event_of(shape, distribution.event_axes());
  const auto options = at::device(generator.device());
  const at::Tensor invalid = at::zeros(batch, options.dtype(at::kBool));
  for (const Distribution::Input& input : distribution.inputs()) {
    const at::Tensor mask = is_invalid(input.argument.domain, input.operand.tensor());
    invalid.logical_or_(any_in_event(mask, input.event_axes).to(generator.device()));
  }
  const at::Tensor valid = random::indices_of(invalid.logical_not().flatten());
  if (valid.numel() == invalid.numel()) throw;
  const at::Tensor draws =
      at::full(joined(invalid.numel(), event), std::numeric_limits<double>::quiet_NaN(),
               options.dtype(at::kDouble));
  if (valid.numel() > 0) {
    draws.index_copy_(
        0, valid, distribution.take(batch, valid).draw(joined(valid.numel(), event), generator));
  }
  return draws.view(shape);
}

/// One run of the model for a batch of draws.
class Run {
 public:
  Run(const Simulation& simulation, const at::Generator& generator, Batch& batch,
      const Tensors& fitted)
      : simulation_(simulation), generator_(generator), batch_(batch), fitted_(fitted) {}

  /// The outputs, and last whether the draw counts.
  Tensors results() {
    replay(simulation_.trace,
           {.sample = std::bind_front(&Run::parameter, this),
            .observe =
                [&](const Site& site, const Distribution& distribution, const at::Tensor&) {
                  if (site.kind != Site::Kind::kObserve) return;
                  put(site, draw(site, distribution, site.variable.shape));
                },
            .deterministic = std::bind_front(&Run::put, this),
            .keeps_constants = true});
    results_.push_back(accepted_.defined() ? accepted_ : at::ones({}, at::kDouble));
    return std::move(results_);
  }

 private:
  void put(const Site& site, const at::Tensor& value) {
    if (!simulation_.outputs.contains(site.name)) return;
    // The model may yet write into a deterministic.
    results_.push_back(site.kind == Site::Kind::kDeterministic ? value.clone() : value);
  }

  at::Tensor parameter(const Site& site, const Distribution& distribution) {
    const Quantity* quantity = find_quantity(simulation_.fitted, site.name);
    at::Tensor value;
    if (quantity != nullptr) value = fitted_[quantity - simulation_.fitted.quantities.data()];
    if (simulation_.drawn.contains(site.name)) {
      const at::Tensor known = std::exchange(value, draw(site, distribution, site.shape));
      if (site.kind == Site::Kind::kImpute) value = value.flatten().index_select(0, site.imputed);
      if (known.defined()) {
        at::Tensor corner = value;
        for (int64_t axis = 0; axis < known.dim(); ++axis) {
          corner = corner.narrow(axis, 0, known.size(axis));
        }
        corner.copy_(known);
      }
    } else if (!value.defined()) {  // A column with nothing to impute.
      value = at::zeros({0}, at::kDouble);
    }
    put(site, value);
    return value;
  }

  at::Tensor draw(const Site& site, const Distribution& distribution, at::IntArrayRef shape) {
    // Ordered is not normalised, so where the chance of being in order depends on earlier
    // parameters, it weights those. Rejecting the whole draw does the same.
    const bool may_weight = simulation_.is_prior && site.kind == Site::Kind::kSample &&
                            distribution.family().name == "Ordered" &&
                            std::ranges::any_of(site.inputs, &Site::Input::varies);
    const Tensors made = batch_.outside(
        as_proper(site, distribution), shape, [&](const Distribution& all, at::IntArrayRef sizes) {
          if (!may_weight || has_identical_entries(all.arguments().inner[0])) {
            return Tensors{draw_where_valid(all, sizes, generator_)};
          }
          const at::Tensor entries = draw_where_valid(all.arguments().inner[0], sizes, generator_);
          return Tensors{std::get<0>(entries.sort(-1)),
                         (entries.diff() < 0).flatten(1).any(1).logical_not().to(at::kDouble)};
        });
    if (made.size() > 1) accepted_ = accepted_.defined() ? accepted_ * made[1] : made[1];
    return made[0];
  }

  const Simulation& simulation_;
  const at::Generator& generator_;
  Batch& batch_;
  const Tensors& fitted_;
  Tensors results_;
  at::Tensor accepted_;
};

std::vector<const Site*> output_sites(const Simulation& simulation) {
  std::vector<const Site*> sites;
  for (const Site& site : simulation.trace.sites) {
    if (simulation.outputs.contains(site.name)) sites.push_back(&site);
  }
  return sites;
}

Tensors simulate_chunk(const Simulation& simulation, uint64_t seed, int64_t first, int64_t count) {
  constexpr int64_t kMostTriesPerDraw = 1000;
  const at::Device device = simulation.placement.device;
  const at::Generator generator = generator_for(seed, first, device);
  Tensors fitted;
  for (const Quantity& quantity : simulation.fitted.quantities) {
    fitted.push_back(take_draws(simulation.fitted, quantity, first, count));
  }
  std::vector<at::IntArrayRef> shapes;
  for (const Site* site : output_sites(simulation)) shapes.emplace_back(site->variable.shape);
  shapes.emplace_back();
  const auto attempt = [&] {
    Tensors results =
        Batch::map(count, fitted, shapes, device, [&](Batch& batch, const Tensors& row) {
          return Run(simulation, generator, batch, row).results();
        });
    // A point that the model rejects has no prior mass either.
    const at::Tensor accepted = results.back() > 0;
    results.pop_back();
    if (simulation.is_prior && !accepted.all().item<bool>()) {
      for (at::Tensor& result : results) result = result.index({accepted});
    }
    return results;
  };

  Tensors results = attempt();
  for (int64_t tried = count; results.front().size(0) < count; tried += count) {
    if (tried > kMostTriesPerDraw * (results.front().size(0) + 20)) {
      io::fail("prior: under one draw in ", kMostTriesPerDraw,
               " has its Ordered sites in order and is accepted by the model. Give the entries of "
               "Ordered the same arguments, or sample the prior with mcmc, without observe().");
    }
    const Tensors more = attempt();
    for (size_t i = 0; i < results.size(); ++i) results[i] = at::cat({results[i], more[i]});
  }
  return results;
}

void note_missing(const Site& site, const at::Tensor& draws, RunInfo& info) {
  if (site.kind == Site::Kind::kDeterministic) return;
  const auto count = draws.isnan().sum().item<int64_t>();
  if (count == 0) return;
  info.notices.push_back(site.call() + ": " + wording::grouped(count) + " of " +
                         wording::count_of(draws.numel(), "simulated value") +
                         " are NaN, because an argument was missing or outside its domain.");
}

}  // namespace

std::vector<std::string> check_drawn(const Survey& survey, const Names& drawn) {
  std::vector<std::string> notices;
  for (size_t i = 0; i < survey.sightings.size(); ++i) {
    const Site& site = survey.trace.sites[i];
    const Sighting& sighting = survey.sightings[i];
    if (!drawn.contains(site.name)) continue;
    if (!sighting.can_draw) {
      fail(site, "nothing can be drawn from its ", sighting.family,
           ", which is improper or has no way to draw. Give it a proper distribution, such as "
           "Normal, or a `quantile` if it is your own.");
    }
    if (site.kind == Site::Kind::kImpute && site.partly_missing) {
      fail(site, "a vector is partly missing, and ", sighting.family,
           " cannot draw one part given the other. Fill it in, or make all of it NaN.");
    }
    if (!sighting.outcome.empty() && std::ranges::includes(sighting.reads, sighting.outcome)) {
      notices.push_back(site.call() +
                        ": its distribution reads the outcome, so each value is simulated one step "
                        "ahead, from the data's values and not from simulated ones.");
    }
  }
  return notices;
}

const Site* first_drawn(const std::vector<const Site*>& changed, const Names& drawn) {
  const auto found =
      std::ranges::find_if(changed, [&](const Site* site) { return drawn.contains(site->name); });
  return found == changed.end() ? nullptr : *found;
}

Fit simulate(Simulation simulation, const std::vector<std::string>& groups, FitState state) {
  if (simulation.outputs.empty()) {
    io::fail("There is nothing to simulate. Give the model an observe() or a deterministic().");
  }
  const Options& options = state.origin.options;
  RunInfo& info = state.info;
  info.seed = options.seed ? *options.seed : sampling::fresh_seed();
  info.engine = "eager";
  info.device = simulation.placement.device.str();

  const auto shared = std::make_shared<const Simulation>(std::move(simulation));
  const std::vector<const Site*> sites = output_sites(*shared);
  Chunked work{.chains = shared->fitted.chains,
               .draws = shared->fitted.draws,
               .working_entries = shared->trace.working_entries + shared->trace.value_count,
               .placement = shared->placement,
               .compute = [shared, seed = info.seed](int64_t first, int64_t count) {
                 return simulate_chunk(*shared, seed, first, count);
               }};
  double entries = 0;
  for (const Site* site : sites) entries += work.variables.emplace_back(site->variable).size();
  store::check_output(options, sizeof(double) * entries * work.chains * work.draws);

  Tensors kept;
  {
    const sampling::Stopwatch stopwatch(info.seconds.sampling);
    kept = work.compute_small();
  }
  info.seconds.total = info.seconds.sampling;
  for (const std::string& name : groups) {
    DrawGroup group{name, work.chains, work.draws};
    for (size_t i = 0; i < sites.size(); ++i) {
      if (shared->outputs.at(sites[i]->name) != name) continue;
      if (kept[i].defined()) note_missing(*sites[i], kept[i], info);
      group.quantities.push_back(
          {sites[i]->variable, kept[i].defined() ? source_of(kept[i]) : work.source(i)});
    }
    if (!group.quantities.empty()) state.groups.push_back(std::move(group));
  }
  const Fit fit(std::move(state));
  store::save_to_output(fit);
  return fit;
}

}  // namespace bayesgpu::workflow
