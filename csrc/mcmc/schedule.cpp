#include "csrc/mcmc/schedule.h"

#include <ATen/ops/empty.h>

#include <algorithm>
#include <atomic>
#include <numeric>
#include <vector>

#include "csrc/mcmc/host_tick.h"
#include "csrc/support/parallel.h"
#include "kernels/sampling/tick.h"

namespace bayesgpu::sampling {
namespace {

using Clock = std::chrono::steady_clock;

class TileSchedule final : public Schedule {
 public:
  TileSchedule(std::vector<std::unique_ptr<TileEngine>> engines, int64_t tiles, int64_t dim)
      : engines_(std::move(engines)),
        dim_(dim),
        memory_(at::empty({tiles, 2 * dim + 1, kTileLanes}, at::kDouble)),
        completed_(tiles) {}

  void begin(const Job& job) override {
    arguments_ = job.arguments;
    std::ranges::fill(completed_, kNotBegun);
    is_brief_ = work_ > 0 && busy_.load() * job.work < kBrief.count() * work_;
    work_ = job.work;
    busy_ = 0;
  }

  int64_t resume() override {
    const auto deadline = Clock::now() + kSlice;
    const int64_t tiles = std::ssize(completed_);
    const int64_t workers = is_brief_ ? 1 : std::ssize(engines_);
    std::atomic<int64_t> next_tile = workers;
    parallel_for(workers, [&](int64_t worker) {
      const auto start = Clock::now();
      int64_t tile = worker;
      while (tile < tiles && run_tile(*engines_[worker], tile, deadline)) tile = next_tile++;
      busy_ += std::chrono::duration<double>(Clock::now() - start).count();
    });
    return std::transform_reduce(completed_.begin(), completed_.end(), int64_t{0}, std::plus{},
                                 [](int64_t work) { return std::max<int64_t>(work, 0); });
  }

 private:
  static constexpr int64_t kNotBegun = -1;
  static constexpr int kTicksPerClockRead = 256;
  /// Other threads save little of a window this short, and on a busy machine each wait for one
  /// costs milliseconds.
  static constexpr std::chrono::duration<double> kBrief = std::chrono::microseconds(300);

  /// Returns whether the tile finished before the deadline.
  bool run_tile(TileEngine& engine, int64_t tile, Clock::time_point deadline) {
    double* positions = memory_.data_ptr<double>() + tile * memory_.stride(0);
    double* gradients = positions + dim_ * kTileLanes;
    double* log_densities = gradients + dim_ * kTileLanes;
    const EngineBuffers buffers{positions, log_densities, gradients, kTileLanes};
    const int first = tile * kTileLanes;
    const int64_t work =
        std::min(kTileLanes, arguments_.chains - first) * work_per_chain(arguments_.window);

    int64_t completed = completed_[tile];
    if (completed == kNotBegun) completed = tick_tile(kBegin, arguments_, first, buffers);
    for (int64_t ticks = 1; completed < work; ++ticks) {
      engine.evaluate(positions, log_densities, gradients);
      completed += tick_tile(kWholeTick, arguments_, first, buffers);
      if (ticks % kTicksPerClockRead == 0 && Clock::now() > deadline) break;
    }
    completed_[tile] = completed;
    return completed == work;
  }

  std::vector<std::unique_ptr<TileEngine>> engines_;
  int64_t dim_;
  at::Tensor memory_;
  std::vector<int64_t> completed_;
  TickArguments arguments_{};
  /// The window's units of work, and the seconds that all threads have spent on them.
  int64_t work_ = 0;
  std::atomic<double> busy_ = 0;
  bool is_brief_ = false;
};

class HostTicker final : public Ticker {
 public:
  // ATen's products change in their last bits with the number of threads.
  bool prefers_products(int64_t /*dim*/, int64_t /*rank*/) const override { return false; }

  void begin(const Job& job, const EngineBuffers& engine, bool /*same_calls*/) override {
    arguments_ = job.arguments;
    engine_ = engine;
    work_ = job.work;
    completed_ = 0;
  }

  void launch(unsigned stages) override {
    // Enough tiles in a task to outweigh the cost of handing it out.
    constexpr int kEntriesPerTask = 4096;
    const int lanes =
        kTileLanes * std::max(1, kEntriesPerTask / kTileLanes / (arguments_.dim + 16));
    parallel_for((arguments_.width + lanes - 1) / lanes, [&](int64_t task) {
      const int end = std::min<int64_t>((task + 1) * lanes, arguments_.width);
      int completed = 0;
      for (int first = task * lanes; first < end; first += kTileLanes) {
        completed += tick_tile(stages, arguments_, first,
                               {engine_.positions + first, engine_.log_densities + first,
                                engine_.gradients + first, engine_.stride});
      }
      completed_ += completed;
    });
  }

  int64_t repeat(c10::function_ref<void()> tick, int64_t count) override {
    for (int64_t i = 0; i < count && completed_ < work_; ++i) tick();
    return completed_;
  }

 private:
  TickArguments arguments_{};
  EngineBuffers engine_{};
  int64_t work_ = 0;
  std::atomic<int64_t> completed_ = 0;
};

class BatchSchedule final : public Schedule {
 public:
  BatchSchedule(Engine& engine, std::unique_ptr<Ticker> ticker, const EngineSettings& settings,
                int64_t dim)
      : engine_(engine),
        positions_(
            at::empty({dim, settings.width}, at::dtype(at::kDouble).device(settings.device))),
        log_densities_(positions_.new_empty({settings.width})),
        gradients_(positions_.new_empty({dim, settings.width})),
        ticker_(std::move(ticker)) {}

  void begin(const Job& job) override {
    const TickArguments& arguments = job.arguments;
    const bool products = ticker_->prefers_products(arguments.dim, arguments.stretch.rank);
    const bool same_calls =
        products == products_ && (!products || job.directions.is_same(job_.directions));
    products_ = products;
    job_ = job;
    completed_ = 0;
    // No chain finishes in fewer.
    ticks_ = std::min(ticks_per_slice_, work_per_chain(arguments.window));
    ticker_->begin(job,
                   {positions_.data_ptr<double>(), log_densities_.data_ptr<double>(),
                    gradients_.data_ptr<double>(), positions_.size(1)},
                   same_calls);
    ticker_->launch(kBegin);
  }

  // A device reports only after a run of ticks. Taking half of what seems to be left each time
  // keeps both the reports and the ticks that come too late few.
  int64_t resume() override {
    const auto start = Clock::now();
    const int64_t completed = ticker_->repeat([this] { tick(); }, ticks_);
    const std::chrono::duration<double> elapsed = Clock::now() - start;
    const double fitting = ticks_ * (kSlice / std::max<decltype(elapsed)>(elapsed, kSlice / 8));
    ticks_per_slice_ = std::max<int64_t>(1, fitting);
    const double ticks_per_unit = ticks_ / std::max<double>(1, completed - completed_);
    const double half_of_rest = ticks_per_unit * (job_.work - completed) / 2;
    ticks_ = std::clamp<double>(half_of_rest, 1, ticks_per_slice_);
    completed_ = completed;
    return completed;
  }

 private:
  void tick() {
    engine_.evaluate(positions_, log_densities_, gradients_);
    if (!products_) {
      ticker_->launch(kWholeTick);
      return;
    }
    if (uses_gradients(job_.arguments.window.method)) {
      ticker_->launch(kPull);
      stretch(kForce);
    }
    ticker_->launch(kAdvance);
    stretch(kVelocity);
    ticker_->launch(kDrift);
  }

  void stretch(Slot slot) const {
    const at::Tensor vectors = job_.vectors.select(1, slot);
    vectors.addmm_(vectors.mm(job_.directions.t()).mul_(job_.stretches), job_.directions);
  }

  Engine& engine_;
  at::Tensor positions_;
  at::Tensor log_densities_;
  at::Tensor gradients_;
  Job job_{};
  bool products_ = false;
  int64_t completed_ = 0;
  int64_t ticks_ = 1;
  int64_t ticks_per_slice_ = 1;
  // Last, so that it waits for its device before the buffers go.
  std::unique_ptr<Ticker> ticker_;
};

}  // namespace

std::unique_ptr<Ticker> make_host_ticker() { return std::make_unique<HostTicker>(); }

std::unique_ptr<Schedule> make_batch_schedule(Engine& engine, std::unique_ptr<Ticker> ticker,
                                              const EngineSettings& settings, int64_t dim) {
  return std::make_unique<BatchSchedule>(engine, std::move(ticker), settings, dim);
}

std::unique_ptr<Schedule> make_tile_schedule(Engine& engine, int64_t width, int64_t dim) {
  const int64_t tiles = width / kTileLanes;
  std::vector<std::unique_ptr<TileEngine>> engines(std::min<int64_t>(tiles, thread_count()));
  for (auto& tile_engine : engines) {
    tile_engine = engine.make_tile_engine();
    if (!tile_engine) return nullptr;
  }
  return std::make_unique<TileSchedule>(std::move(engines), tiles, dim);
}

}  // namespace bayesgpu::sampling
