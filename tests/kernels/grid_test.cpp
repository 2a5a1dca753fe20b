#include "kernels/sampling/grid.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "tests/kernels/host_grid.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" const char* __tsan_default_options() { return "halt_on_error=1:atexit_sleep_ms=0"; }

namespace bayesgpu::sampling {
namespace {

double* doubles(std::vector<Pack>& packs) { return reinterpret_cast<double*>(packs.data()); }

/// A window of chains on a curved target, with every buffer its exact size.
class Problem {
 public:
  Problem(int chains, int dim, Window window)
      : width_(chains + 1),
        states_(width_),
        vectors_(width_ * slot_count(window.max_depth) * pack_count(dim)),
        directions_(kPackSize * pack_count(dim)),
        stretches_{Pack{0.5, -0.3, 0, 0}},
        scales_(chains * dim),
        positions_(dim * width_),
        gradients_(dim * width_),
        log_densities_(width_),
        points_(chains * dim),
        step_sizes_(chains, 1.2 / std::pow(dim, 0.25)),
        drawn_positions_(chains * window.draws * dim),
        drawn_gradients_(chains * window.draws * dim),
        drawn_statistics_(kStatistics * chains * window.draws) {
    for (int i = 0; i < chains * dim; ++i) {
      scales_[i] = 1 + 0.2 * std::cos(i);
      points_[i] = 1.4 * std::sin(i);
    }
    // One direction over the even coordinates, and one over the odd.
    for (int i = 0; i < dim; ++i) {
      const int members = (dim + 1 - i % 2) / 2;
      doubles(directions_)[i % 2 * pack_count(dim) * kPackSize + i] = 1 / std::sqrt(members);
    }
    arguments = {.chains = chains,
                 .width = width_,
                 .dim = dim,
                 .slots = slot_count(window.max_depth),
                 .seed = 11,
                 .window = window,
                 .scales = scales_.data(),
                 .stretch = {doubles(directions_), doubles(stretches_), kPackSize},
                 .states = states_.data(),
                 .vectors = doubles(vectors_),
                 .points = points_.data(),
                 .step_sizes = step_sizes_.data(),
                 .drawn_positions = drawn_positions_.data(),
                 .drawn_gradients = drawn_gradients_.data(),
                 .drawn_statistics = drawn_statistics_.data()};
    engine = {positions_.data(), log_densities_.data(), gradients_.data(), width_};
  }

  void run_on_cpu() {
    do {
      for (int chain = 0; chain < width_; ++chain) {
        if (tick(SoloTeam<false>{}, stages_, arguments, chain, states_[chain], engine, chain)) {
          ++completed_;
        }
      }
    } while (evaluate());
  }

  template <TeamSize kTeam, class Thread = HostThread>
  void run_in_grid() {
    const auto kernel = [this](HostThread thread) {
      if (tick_in_grid<kTeam>(Thread{thread}, stages_, arguments, engine)) {
        completed_.fetch_add(1, std::memory_order_relaxed);
      }
    };
    launch_repeatedly(grid_size(kTeam, width_), kernel, [this] { return evaluate(); });
  }

  /// Everything that the window leaves behind.
  std::vector<double> results() const {
    std::vector<double> all;
    for (const auto* part :
         {&points_, &step_sizes_, &drawn_positions_, &drawn_gradients_, &drawn_statistics_}) {
      all.insert(all.end(), part->begin(), part->end());
    }
    return all;
  }

  TickArguments arguments;
  EngineBuffers engine;

 private:
  /// Returns whether the window goes on.
  bool evaluate() {
    log_densities_.assign(width_, 0);
    for (size_t i = 0; i < positions_.size(); ++i) {
      const double x = positions_[i];
      log_densities_[i % width_] -= x * x / 2 + x * x * x * x / 100;
      gradients_[i] = -x - x * x * x / 25;
    }
    stages_ = kWholeTick;
    return completed_ < arguments.chains * work_per_chain(arguments.window);
  }

  int width_;
  unsigned stages_ = kBegin;
  std::atomic<int64_t> completed_ = 0;
  std::vector<ChainState> states_;
  std::vector<Pack> vectors_, directions_, stretches_;
  std::vector<double> scales_, positions_, gradients_, log_densities_, points_, step_sizes_;
  std::vector<double> drawn_positions_, drawn_gradients_, drawn_statistics_;
};

constexpr Window kWindow{.draws = 2, .max_depth = 3, .search = true, .target_accept = 0.8};

template <TeamSize kTeam>
void expect_cpu_result(int chains, int dim, Window window, double tolerance) {
  Problem cpu(chains, dim, window);
  Problem grid(chains, dim, window);
  cpu.run_on_cpu();
  grid.run_in_grid<kTeam>();
  const std::vector<double> expected = cpu.results();
  const std::vector<double> actual = grid.results();
  for (size_t i = 0; i < expected.size(); ++i) ASSERT_NEAR(actual[i], expected[i], tolerance) << i;

  const auto largest = [&](Statistic statistic) {
    const double* first = cpu.arguments.drawn_statistics + statistic * chains * window.draws;
    return *std::max_element(first, first + chains * window.draws);
  };
  EXPECT_GT(largest(kAcceptance), 0);
  if (window.method == Method::kNuts && window.tolerance == 0) {
    EXPECT_GE(largest(kDepth), 2) << "no spans were joined";
  } else if (window.tolerance > 0) {
    EXPECT_GE(largest(kSteps), 1 << window.max_depth) << "no step was refined";
  }
}

TEST(Grid, ThreadsMatchTheCpu) {
  expect_cpu_result<TeamSize::kThread>(
      kBlockSize + 3, 7,
      {.draws = 3, .thin = 2, .max_depth = 4, .search = true, .target_accept = 0.8}, 1e-12);
}

// Larger teams add in another order.
TEST(Grid, WarpsMatchTheCpu) {
  expect_cpu_result<TeamSize::kWarp>(kWarpsPerBlock + 1, 4 * kWarpSize + 7, kWindow, 1e-9);
}

TEST(Grid, WarpsWithIdleThreadsMatchTheCpu) {
  expect_cpu_result<TeamSize::kWarp>(2, 18, kWindow, 1e-9);
}

TEST(Grid, BlocksMatchTheCpu) {
  expect_cpu_result<TeamSize::kBlock>(2, 4 * kBlockSize + 9, kWindow, 1e-9);
}

constexpr Window kRefinedTree{.draws = 1, .max_depth = 2, .matched = true, .tolerance = 0.03};
constexpr Window kRefinedHmc{.draws = 1,
                             .max_depth = 2,
                             .method = Method::kHmc,
                             .tolerance = 0.1,
                             .length = 1,
                             .log_length_range = 0.7};
constexpr Window kWalk{.draws = 1, .target_accept = 0.3, .method = Method::kRandomWalk};
constexpr Window kSlices{
    .draws = 1, .search = true, .target_accept = 0.4, .method = Method::kSlice};

TEST(Grid, EverySamplerMatchesTheCpuInEveryTeam) {
  for (const Window& window : {kRefinedTree, kRefinedHmc, kWalk, kSlices}) {
    SCOPED_TRACE(static_cast<int>(window.method));
    expect_cpu_result<TeamSize::kThread>(20, 5, window, 1e-12);
    // Any team can run any dimension, and a sweep over hundreds would take minutes here.
    expect_cpu_result<TeamSize::kWarp>(1, 5, window, 1e-9);
    expect_cpu_result<TeamSize::kBlock>(1, 5, window, 1e-9);
  }
}

TEST(Grid, TeamsGrowWithTheDimension) {
  EXPECT_EQ(team_size_for(7), TeamSize::kThread);
  EXPECT_EQ(team_size_for(18), TeamSize::kWarp);
  EXPECT_EQ(team_size_for(4 * kBlockSize + 9), TeamSize::kBlock);
}

// Each faulty thread hides one member of the correct one.
// NOLINTBEGIN(bugprone-derived-method-shadowing-base-method)
#ifdef __SANITIZE_THREAD__

struct WithoutWarpBarrier : HostThread {
  void sync_warp() const {}
};

/// Leaves out the barrier that ends the first sum.
struct WithoutOneBlockBarrier : HostThread {
  void sync_block() const {
    thread_local int calls = 0;
    if (++calls != 3) HostThread::sync_block();
  }
};

TEST(GridDeathTest, RemovedWarpBarrierIsCaught) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  Problem problem(1, 40, kWindow);
  EXPECT_DEATH((problem.run_in_grid<TeamSize::kWarp, WithoutWarpBarrier>()), "data race");
}

TEST(GridDeathTest, RemovedBlockBarrierIsCaught) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  Problem problem(1, 600, kWindow);
  EXPECT_DEATH((problem.run_in_grid<TeamSize::kBlock, WithoutOneBlockBarrier>()), "data race");
}

#endif
#ifdef __SANITIZE_ADDRESS__

struct WithSharedIndexTooLarge : HostThread {
  Pack* shared() const { return HostThread::shared() + 1; }
};

TEST(GridDeathTest, GlobalIndexOneTooLargeIsCaught) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  Problem problem(3, 7, kWindow);
  ++problem.arguments.drawn_positions;
  EXPECT_DEATH(problem.run_in_grid<TeamSize::kThread>(), "heap-buffer-overflow");
}

TEST(GridDeathTest, SharedIndexOneTooLargeIsCaught) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  Problem problem(1, 600, kWindow);
  EXPECT_DEATH((problem.run_in_grid<TeamSize::kBlock, WithSharedIndexTooLarge>()),
               "heap-buffer-overflow");
}

#endif
// NOLINTEND(bugprone-derived-method-shadowing-base-method)

}  // namespace
}  // namespace bayesgpu::sampling
