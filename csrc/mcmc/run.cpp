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

/// From here on a poor R-hat is no accident of short chains.
constexpr int64_t kFewestToGiveUp = 400;
constexpr int64_t kCheckedPositions = 3;
constexpr int64_t kIterationsToJudge = 1024;
/// HMC gives way to NUTS below the first of these if it has failed, and below the second at once.
constexpr double kPoorEssPerDraw = 0.1;
constexpr double kHopelessEssPerDraw = 0.03;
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

/// The first look at the draws: enough of them to forecast how many are needed. For a nearly normal
/// posterior that is known. Its lp mixes worst, with an ESS of about 0.4 a draw, and plain R-hat
/// needs chains of some length.
double pilot_draws(const Settings& settings, const Transition& transition) {
  if (transition.nearly_normal) {
    return std::max<double>(settings.superchains > 0 ? kFewestDraws : 3 * kFewestDraws,
                            2.6 * settings.target_ess / settings.chains);
  }
  return std::max<double>(kFewestDraws, std::min(settings.target_ess, 2000.0) / settings.chains);
}

/// From nanoseconds measured on a CPU. There, ranking a draw's values can cost many gradients.
double draw_cost(const Engine& engine, const Posterior& posterior) {
  const double gradient = 150 + 10.0 * posterior.dim() + 0.04 * engine.cost();
  return 0.5 + 100.0 * posterior.value_count() / gradient;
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
  report.target_ess = settings_.target_ess;
  if (settings_.device.is_cpu()) settings_.draw_cost = draw_cost(*engine_, posterior_);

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
          if (fraction < 1) return;
          check_engine(0);
          review_precision();
        });
    transition_ = warm_up(*chains_, start.gradients, settings_, progress_, report);
    report_transition();
  }
  const Stopwatch stopwatch(report.seconds.compile);
  check_engine(kCheckedPositions);
}

void Run::draw(int64_t total) {
  const Stopwatch stopwatch(state_.info.seconds.sampling);
  const int64_t width = std::max(posterior_.dim(), posterior_.value_count());
  const int64_t longest = std::max<int64_t>(10, kEntriesPerWindow / settings_.chains / width);
  while (draws_ < total) {
    progress_.begin("sampling", total, draws_);
    // Short windows at first, so that few draws are made with steps that prove too long.
    const int64_t cautious = std::max({draws_, kIterationsToJudge / settings_.chains, int64_t{8}});
    const int64_t left = total - draws_;
    draw_window(std::min(longest, may_shorten_steps() && left >= 2 * cautious ? cautious : left));
  }
}

bool Run::draw_until_mixed() {
  const int64_t cap = settings_.max_draws;
  double wanted = pilot_draws(settings_, transition_);
  while (true) {
    draw(std::min<double>(std::ceil(wanted), cap));
    const Assessment& assessment = assess_draws();

    if (assessment.mixed) return true;
    if (nuts_may_do_better(kHopelessEssPerDraw)) return false;

    const double for_ess = ess_shortfall(assessment, settings_.target_ess);
    const double for_rhat = rhat_shortfall(assessment);
    const double shortfall = std::max(for_ess, for_rhat);
    // With no shortfall, what fails is a chain that is stuck or stands apart.
    const bool hopeless = shortfall < 1 || draws_ * shortfall > 2 * cap;
    if (draws_ == cap || (draws_ >= kFewestToGiveUp && hopeless)) return false;
    // A check costs about half as much as its draws, so aim a little beyond the forecast. That from
    // R-hat is the noisier.
    wanted =
        draws_ * std::max(std::clamp(1.25 * for_ess, 1.3, 12.0), std::min(1.15 * for_rhat, 4.0));
  }
}

bool Run::chose_hmc() const { return !settings_.method && transition_.method == Method::kHmc; }

bool Run::nuts_may_do_better(double ess_per_draw) {
  const Assessment& assessment = assess_draws();
  return chose_hmc() && draws_ >= kFewestToGiveUp &&

         std::min(assessment.min_ess_bulk, assessment.min_ess_tail) <
             ess_per_draw * settings_.chains * draws_;
}

void Run::start_afresh_with_nuts(const std::string& reason) {
  constexpr int64_t kTuningLength = 30;
  state_.info.notices.push_back(reason + ", so sampling started afresh with NUTS.");
  draws_ = 0;
  values_.clear();
  statistics_.clear();
  transition_ = {.method = Method::kNuts, .whitened = transition_.whitened};
  progress_.begin("retuning", kTuningLength);
  tune_step_size(*chains_, transition_, settings_, kTuningLength, /*search=*/false, progress_);
  report_transition();
}

void Run::report_transition() {
  RunInfo& report = state_.info;
  report.method = name_of(transition_.method);
  report.target_accept = transition_.tuning(settings_, posterior_.dim(), 0).target_accept;
  report.trajectory_length.reset();
  if (transition_.method == Method::kHmc) report.trajectory_length = transition_.lengths.longest;
}

Fit Run::fit() {
  Seconds& seconds = state_.info.seconds;
  const Assessment& assessment = assess_draws();
  {
    const Stopwatch stopwatch(seconds.compile);
    check_engine(kCheckedPositions);
  }
  state_.info.precision = engine_->precision();
  if (state_.info.precision != state_.origin.options.precision) {
    state_.info.notices.emplace_back(
        "The fit ended in float64: float32 was too coarse for this model, or it has no compiled "
        "loop over many rows.");
  }
  state_.info.gradients = chains_->gradients();
  state_.info.inverse_metric_diagonal = to_vector(chains_->metric().marginal_variances());
  seconds.total = seconds.compile + seconds.warmup + seconds.sampling;
  return Fit(state_, assessment);
}

Fit Run::sample() {
  if (settings_.draws) {
    draw(*settings_.draws);
    return fit();
  }
  bool mixed = draw_until_mixed();
  if (!mixed && nuts_may_do_better(kPoorEssPerDraw)) {
    {
      const Stopwatch stopwatch(state_.info.seconds.sampling);
      start_afresh_with_nuts("HMC did not mix");
    }

    mixed = draw_until_mixed();
  }
  if (!mixed) {
    const int64_t cap = settings_.max_draws;
    state_.info.notices.push_back(c10::str(
        "Sampling stopped at ", std::to_string(draws_), " draws a chain, ",
        draws_ == cap ? "which is"
                      : c10::str("as the chains would not mix within ", std::to_string(cap), ","),
        " the limit set by max_draws and by memory."));
  }
  return fit();
}

void Run::draw_window(int64_t draws) {
  progress_.expect(draws);
  const Trace trace = chains_->run(transition_.sampling(settings_, draws));
  assessment_.reset();
  state_.values = at::Tensor();
  // A heavy tail shows early, and later the draws are too many to give up for one outlier.
  if (chose_hmc() && draws_ * settings_.chains < 4 * kIterationsToJudge && has_heavy_tails(trace)) {
    start_afresh_with_nuts("HMC met a heavy tail");
    return;
  }
  const at::Tensor values = posterior_.constrain(trace.points.flatten(0, 2));
  values_.push_back(values.unflatten(0, {settings_.chains, draws}));
  statistics_.push_back(trace.statistics);
  draws_ += draws;
  if (may_shorten_steps() && draws * settings_.chains >= kIterationsToJudge / 2 &&
      gets_stuck(trace)) {
    shorten_steps(*chains_);
    ++shortenings_;
  }
}

bool Run::may_shorten_steps() const {
  constexpr int kMostShortenings = 3;
  return transition_.method == Method::kHmc && !transition_.nearly_normal &&
         !settings_.target_accept && settings_.warmup != 0 && shortenings_ < kMostShortenings;
}

const Assessment& Run::assess_draws() {
  if (assessment_) return *assessment_;
  const Stopwatch stopwatch(state_.info.seconds.sampling);
  state_.values = join(values_, 1);
  state_.stats = to_stats(join(statistics_, 2), settings_.max_depth);
  return assessment_.emplace(assess(state_));
}

void Run::review_precision() {
  if (state_.origin.options.precision == "float32") engine_->review_precision(chains_->positions());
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
