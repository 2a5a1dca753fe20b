#include "csrc/mcmc/run.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "csrc/mcmc/device.h"
#include "csrc/mcmc/host_vectors.h"
#include "csrc/mcmc/warmup.h"

namespace bayesgpu::sampling {
namespace {

/// R-hat and ESS pass biased draws of a funnel, and no rate of divergences tells those from good
/// ones. So any divergence is met with a step size tuned to this acceptance rate.
constexpr double kCautiousAccept = 0.95;
constexpr int64_t kCheckedPositions = 3;
/// Bounds the memory of a window's positions, and of the model's work on them.
constexpr int64_t kEntriesPerWindow = int64_t{1} << 25;

// How many times more draws each test seems to need. At stationarity the ESS grows in step with
// them, and the excess of R-hat's square over 1 shrinks so.

double ess_shortfall(const Assessment& assessment, double target_ess) {
  return target_ess / std::min(assessment.min_ess_bulk, assessment.min_ess_tail);
}

double rhat_shortfall(const Assessment& assessment) {
  return (assessment.max_rhat * assessment.max_rhat - 1) / (1.01 * 1.01 - 1);
}

/// The first look at the draws: enough of them to forecast how many are needed.
int64_t pilot_draws(const Settings& settings) {
  return std::max<int64_t>(kFewestDraws, std::min(settings.target_ess, 2000.0) / settings.chains);
}

at::Tensor join(std::vector<at::Tensor>& pieces, int64_t axis) {
  if (pieces.size() > 1) pieces = {at::cat(pieces, axis)};
  return pieces.front();
}

SampleStats to_stats(const at::Tensor& statistics, int64_t max_depth) {
  return {.lp = statistics[kLp],
          .acceptance_rate = statistics[kAcceptance],
          .step_size = statistics[kStepSize],
          .energy = statistics[kEnergy],
          .tree_depth = statistics[kDepth].to(at::kLong),
          .n_steps = statistics[kSteps].to(at::kLong),
          .diverging = statistics[kDiverging].to(at::kBool),
          .reached_max_treedepth = statistics[kDepth] >= max_depth};
}

}  // namespace

Run::Run(Posterior posterior, std::unique_ptr<Engine> engine, Settings settings,
         const InitialValues& init, Progress& progress, RunInfo info, Origin origin)
    : posterior_(std::move(posterior)),
      engine_(std::move(engine)),
      settings_(std::move(settings)),
      progress_(progress),
      state_{.variables = posterior_.variables(),
             .derive = std::bind_front(&Posterior::derive, posterior_),
             .info = std::move(info),
             .origin = std::move(origin)} {
  RunInfo& report = state_.info;
  report.engine = engine_->name();
  report.device = settings_.device.str();
  report.seed = settings_.seed;
  report.max_depth = settings_.max_depth;
  report.target_accept = settings_.target_accept;
  report.target_ess = settings_.target_ess;
  {
    const Stopwatch stopwatch(report.seconds.warmup);
    Start start;
    try {
      start = find_start(posterior_, *engine_, settings_, init, report);
    } catch (const std::invalid_argument&) {
      check_engine(0);  // The fault may not be the user's.
      throw;
    }
    if (!start.grouped) settings_.superchains = 0;
    report.superchains = settings_.superchains;
    chains_ = std::make_unique<Chains>(
        make_schedule(*engine_, {settings_.device, padded_width(settings_.chains)},
                      posterior_.dim()),
        start.positions, settings_.seed, settings_.max_depth, [this](double fraction) {
          progress_.show(fraction);
          if (fraction == 1) check_engine(0);
        });
    warm_up(*chains_, start.gradients, settings_, progress_, report);
  }
  const Stopwatch stopwatch(report.seconds.compile);
  check_engine(kCheckedPositions);
}

void Run::draw(int64_t total) {
  const Stopwatch stopwatch(state_.info.seconds.sampling);
  const int64_t width = std::max(posterior_.dim(), posterior_.value_count());
  const int64_t longest = std::max<int64_t>(10, kEntriesPerWindow / settings_.chains / width);
  while (draws_ < total) {
    // While a divergence could still discard the draws, look for one ever less often.
    const int64_t cautious = may_retune() ? std::max(pilot_draws(settings_), 4 * draws_) : total;
    const int64_t left = total - draws_;
    progress_.begin("sampling", total, draws_);
    draw_window(std::min(longest, left < 2 * cautious ? left : cautious));
  }
}

void Run::draw_until_mixed() {
  // From here on a poor R-hat is no accident of short chains.
  constexpr int64_t kFewestToGiveUp = 400;
  const int64_t cap = settings_.max_draws;
  double wanted = pilot_draws(settings_);
  while (true) {
    draw(std::min<double>(std::ceil(wanted), cap));
    const Assessment& assessment = assess_draws();
    if (assessment.mixed) return;
    const double for_ess = ess_shortfall(assessment, settings_.target_ess);
    const double for_rhat = rhat_shortfall(assessment);
    const double shortfall = std::max(for_ess, for_rhat);
    // With no shortfall, what fails is a chain that is stuck or stands apart.
    const bool hopeless = shortfall < 1 || draws_ * shortfall > 2 * cap;
    if (draws_ == cap || (draws_ >= kFewestToGiveUp && hopeless)) break;
    // A check costs about half as much as its draws, so aim a little beyond the forecast. That from
    // R-hat is the noisier.
    wanted =
        draws_ * std::max(std::clamp(1.15 * for_ess, 1.3, 12.0), std::min(1.15 * for_rhat, 4.0));
  }
  state_.info.notices.push_back(c10::str(
      "Sampling stopped at ", std::to_string(draws_), " draws a chain, ",
      draws_ == cap ? "which is"
                    : c10::str("as the chains would not mix within ", std::to_string(cap), ","),
      " the limit set by max_draws and by memory."));
}

Fit Run::fit() {
  Seconds& seconds = state_.info.seconds;
  const Assessment& assessment = assess_draws();
  {
    const Stopwatch stopwatch(seconds.compile);
    check_engine(kCheckedPositions);
  }
  state_.info.gradients = chains_->gradients();
  state_.info.inverse_metric_diagonal = to_vector(chains_->metric().marginal_variances());
  seconds.total = seconds.compile + seconds.warmup + seconds.sampling;
  return Fit(state_, assessment);
}

Fit Run::sample() {
  if (settings_.draws) {
    draw(*settings_.draws);
  } else {
    draw_until_mixed();
  }
  return fit();
}

bool Run::may_retune() const {
  return settings_.warmup != 0 && state_.info.target_accept < kCautiousAccept;
}

void Run::draw_window(int64_t draws) {
  progress_.expect(draws);
  const Trace trace = chains_->run(
      {.draws = static_cast<int>(draws), .thin = settings_.thin, .max_depth = settings_.max_depth});
  assessment_.reset();
  state_.values = at::Tensor();
  if (may_retune() && trace.statistics[kDiverging].sum().item<double>() > 0) {
    state_.info.notices.push_back(
        c10::str("A transition diverged, so the step size was retuned to an acceptance rate of ",
                 kCautiousAccept, " and sampling started afresh."));
    state_.info.target_accept = kCautiousAccept;
    draws_ = 0;
    values_.clear();
    statistics_.clear();
    retune(*chains_, kCautiousAccept, settings_, progress_);
    return;
  }
  const at::Tensor values = posterior_.constrain(trace.points.flatten(0, 2));
  values_.push_back(values.unflatten(0, {settings_.chains, draws}));
  statistics_.push_back(trace.statistics);
  draws_ += draws;
}

const Assessment& Run::assess_draws() {
  if (assessment_) return *assessment_;
  const Stopwatch stopwatch(state_.info.seconds.sampling);
  state_.values = join(values_, 1);
  state_.stats = to_stats(join(statistics_, 2), settings_.max_depth);
  return assessment_.emplace(assess(state_));
}

void Run::check_engine(int64_t checked) {
  at::Tensor positions =
      at::empty({0, posterior_.dim()}, at::dtype(at::kDouble).device(settings_.device));
  if (checked > 0) {
    positions = chains_->positions().slice(0, 0, {}, (settings_.chains + checked - 1) / checked);
  }
  if (const auto fault = engine_->find_fault(positions.contiguous())) throw EngineFault(*fault);
}

}  // namespace bayesgpu::sampling
