#pragma once
#include <bit>
#include <span>
#include <vector>

#include "csrc/diagnostics/job.h"
#include "kernels/diagnostics/autocorrelation.h"
#include "kernels/diagnostics/faults.h"
#include "kernels/diagnostics/moments.h"
#include "kernels/diagnostics/ranks.h"
#include "kernels/diagnostics/table.h"

namespace bayesgpu::diagnostics {

/// The order of the kernels, for every device. A `Backend` is only a schedule:
///
///   Memory allocate(bytes)
///   void for_each(grid, step)
///   void sum<K>(grid, term, out)  out[variable, k, column] sums the term over the indices
///                                 row * columns + column
///   void sort(grid, stride, keys, sorted, order)
///                                 sorts `columns` keys of each variable, `stride` apart
///   double read(pointer)          waits, and brings a number to the host
///   kLagsAtOnce, kRunLength       the lags in one sum, and the sorted draws in one call of a step
template <class Backend>
class Pipeline {
 public:
  /// Holds working memory for `capacity` variables. `job` and `backend` must outlive it.
  Pipeline(const Job& job, Backend& backend, int64_t capacity)
      : job_(job), backend_(backend), capacity_(capacity), c_{.layout = job.layout} {
    const Layout& layout = job.layout;
    c_.scalars = allocate<Scalars>(capacity);
    for (double** array : {&c_.values, &c_.series, &c_.sorted}) {
      *array = allocate<double>(capacity * layout.total);
    }
    c_.order = allocate<int32_t>(capacity * layout.total);
    for (double** array : {&c_.means, &c_.squares, &c_.counts}) {
      *array = allocate<double>(capacity * layout.sequences);
    }
    c_.superchains = allocate<double>(capacity * 2 * job.request.superchains);
    c_.sums = allocate<double>(capacity * kMaxSums);
    if (job.request.rhat) {
      c_.folded = allocate<double>(capacity * layout.total);
      c_.folded_order = allocate<int32_t>(capacity * layout.total);
    }
    if (needs_ranks()) {
      c_.scores = allocate<double>(layout.split);
      backend_.for_each({.rows = layout.split / 2}, TabulateScores{c_.scores, layout.split});
    }
    if (job.marks.data != nullptr) {
      c_.marks = allocate<double>(layout.total);
      backend_.for_each({1, layout.draws, layout.chains}, LoadDraws{layout, job.marks, c_.marks});
    }
  }

  /// Fills the job's output from row `first_row` on, for at most `capacity` variables in all.
  void run(std::span<const DrawsView> blocks, int64_t first_row) {
    const Request& request = job_.request;
    const int64_t stride = request.columns();
    double* table = job_.table + first_row * stride;
    faults_ = request.faults ? job_.faults + first_row * c_.layout.chains : nullptr;

    load(blocks);
    sort();
    double* column = table + kColumnCount;
    for (const double probability : request.probabilities) {
      each(WriteQuantile{c_, probability, column++, stride});
    }
    if (request.raw_nested_rhat || request.mcse) measure_raw();
    if (needs_ranks()) measure_ranks();
    if (request.rhat) measure_folded_ranks();
    if (request.ess_tail) {
      measure_tail(kLowerTail, kQ5);
      measure_tail(kUpperTail, kQ95);
    }
    if (request.faults) total(c_.layout.chains, IsFaulty{faults_, c_.layout.chains});
    each(WriteRow{c_, table, stride, request.faults});
  }

 private:
  /// A transform costs about as much as this many lags, so it pays once the sum has run a while
  /// and could go on for longer than that.
  static constexpr int64_t kLagsPerTransform = 256;
  static constexpr int64_t kLagsBeforeTransform = 128;

  template <class T>
  T* allocate(int64_t count) {
    return static_cast<T*>(memory_.emplace_back(backend_.allocate(count * sizeof(T))).get());
  }

  template <class Step>
  void each(const Step& step, int64_t rows = 1, int64_t columns = 1) {
    backend_.for_each({variables_, rows, columns}, step);
  }

  /// Sums a term over `rows` rows of `columns` indices, by column.
  template <class Term>
  void sum_columns(int64_t rows, int64_t columns, const Term& term, double* out) {
    backend_.template sum<1>({variables_, rows, columns}, term, out);
  }

  /// Sums a term over `count` indices, into the chunk's `sums`.
  template <int kSums = 1, class Term>
  void total(int64_t count, const Term& term) {
    static_assert(kSums <= kMaxSums);
    backend_.template sum<kSums>({variables_, count}, term, c_.sums);
  }

  int64_t runs() const { return (c_.layout.split + Backend::kRunLength - 1) / Backend::kRunLength; }

  bool needs_ranks() const {
    const Request& request = job_.request;
    return request.rhat || request.ess_bulk || request.faults || job_.marks.data != nullptr;
  }

  void load(std::span<const DrawsView> blocks) {
    const Layout& layout = c_.layout;
    const Elements values{c_.values, layout.total};
    variables_ = 0;
    for (const DrawsView& block : blocks) {
      backend_.for_each({block.variables, layout.draws, layout.chains},
                        LoadDraws{layout, block, c_.values + variables_ * layout.total});
      variables_ += block.variables;
    }
    if (faults_ != nullptr) {
      sum_columns(layout.draws, layout.chains, IsNotFinite{values}, c_.counts);
      each(FlagNotFinite{c_, faults_}, 1, layout.chains);
    }
    total(layout.total, IsNan{values});
    each(StartScalars{c_});
    each(ClearNan{c_}, 1, layout.total);
  }

  /// Ranks leave out the middle draws and quantiles do not, so those are sorted apart.
  void sort() {
    const Layout& layout = c_.layout;
    const auto sort_range = [&](int64_t begin, int64_t end) {
      if (begin == end) return;
      backend_.sort({variables_, 1, end - begin}, layout.total, c_.values + begin,
                    c_.sorted + begin, c_.order + begin);
    };
    sort_range(0, layout.split);
    sort_range(layout.split, layout.total);
    each(FindLandmarks{c_}, kLandmarkCount);
    each(FindCentre{c_});
  }

  void measure_raw() {
    each(Standardise{c_}, 1, c_.layout.total);
    total<2>(c_.layout.total, Powers{{c_.series, c_.layout.total}});
    each(FinishMoments{c_});
    find_rhat(kRaw);
    if (job_.request.raw_nested_rhat) find_nested_rhat(kRaw);
    if (job_.request.mcse) find_ess(kRaw);
  }

  void measure_ranks() {
    each(ScatterScores{c_, c_.sorted, c_.order, Backend::kRunLength}, runs());
    if (c_.marks != nullptr) {
      total<2>(c_.layout.split, Marked{c_});
      each(FinishMarkedScore{c_});
    }
    find_rhat(kRanks);
    find_nested_rhat(kRanks);
    if (faults_ != nullptr && c_.layout.draws >= kMinDrawsForEss) test_chains();
    if (job_.request.ess_bulk) find_ess(kRanks);
  }

  void measure_folded_ranks() {
    each(Fold{c_, Backend::kRunLength}, runs());
    each(ScatterScores{c_, c_.folded, c_.folded_order, Backend::kRunLength}, runs());
    find_rhat(kFoldedRanks);
    find_nested_rhat(kFoldedRanks);
  }

  void measure_tail(Series series, Landmark landmark) {
    each(IndicateTail{c_, landmark}, 1, c_.layout.split);
    find_rhat(series);
    find_ess(series);
  }

  /// Needs the ranks' means.
  void test_chains() {
    const Layout& layout = c_.layout;
    sum_columns(2 * (layout.length - 1), layout.chains, Moves{c_}, c_.counts);
    total(layout.chains, Elements{c_.counts, layout.chains});
    each(FlagStuck{c_, faults_}, 1, layout.chains);
    each(SetFences{c_});
    sum_columns(layout.draws, layout.chains, BeyondFences{c_}, c_.counts);
    total(layout.chains, HalfDifferences{c_});
    each(FlagApart{c_, faults_}, 1, layout.chains);
  }

  /// Also centres the series, and leaves what `find_nested_rhat` and `find_ess` start from.
  void find_rhat(Series series) {
    const Layout& layout = c_.layout;
    const Elements elements{c_.series, layout.total};
    sum_columns(layout.length, layout.sequences, elements, c_.means);
    each(DivideSums{c_}, 1, layout.sequences);
    each(CentreSequences{c_}, layout.length, layout.sequences);
    sum_columns(layout.length, layout.sequences, Squares{elements}, c_.squares);
    total<GroupMoments::kSums>(layout.sequences, GroupMoments{{c_.means, layout.sequences},
                                                              {c_.squares, layout.sequences}});
    each(FinishRhat{c_, series});
  }

  void find_nested_rhat(Series series) {
    const int64_t count = job_.request.superchains;
    if (count == 0) return;
    each(PoolSuperchain{c_, count, series == kRaw && c_.layout.draws % 2 == 1}, count);
    total<GroupMoments::kSums>(
        count, GroupMoments{{c_.superchains, 2 * count}, {c_.superchains + count, 2 * count}});
    each(FinishNestedRhat{c_, count, series});
  }

  void find_ess(Series series) {
    constexpr int kLags = Backend::kLagsAtOnce;
    const Layout& layout = c_.layout;
    if (layout.draws < kMinDrawsForEss) return;
    int64_t lag = 0;
    do {
      if (lag >= kLagsBeforeTransform && layout.length - lag > kLagsPerTransform) {
        finish_ess_by_transform(series, lag);
        return;
      }
      total<kLags>(layout.split - lag * layout.sequences, LagProducts{c_, lag});
      each(ExtendGeyerSum<Elements>{c_, series, {c_.sums, kLags}, lag, kLags});
      lag += kLags;
      backend_.template sum<1>({.rows = variables_}, NeedsLags{c_.scalars}, c_.sums);
    } while (backend_.read(c_.sums) > 0);
  }

  void finish_ess_by_transform(Series series, int64_t first_lag) {
    const Layout& layout = c_.layout;
    if (twiddles_ == nullptr) prepare_transforms();
    const int64_t size = signals_.size();
    each(PadSeries{c_, signals_}, size, layout.sequences);
    transform(signals_);
    backend_.template sum<1>({variables_ * size, layout.sequences},
                             Squares{{signals_.data, layout.sequences}}, power_);
    const Signals spectrum{signals_.data, signals_.bits, 1};
    each(OrderSpectrum{power_, spectrum}, size);
    transform(spectrum);
    each(ExtendGeyerSum<TransformedProducts>{
        c_, series, {spectrum, first_lag}, first_lag, layout.length - first_lag});
  }

  void prepare_transforms() {
    // Twice the length, so that no lag wraps around.
    signals_.bits = static_cast<int>(std::bit_width<uint64_t>(2 * c_.layout.length - 1));
    signals_.width = c_.layout.chains;
    const int64_t size = signals_.size();
    signals_.data = allocate<double>(capacity_ * size * c_.layout.sequences);
    power_ = allocate<double>(capacity_ * size);
    twiddles_ = allocate<double>(size);
    backend_.for_each({.rows = size / 2}, TabulateTwiddles{twiddles_, size});
  }

  void transform(const Signals& signals) {
    for (int stage = 0; stage < signals.bits; ++stage) {
      each(Butterfly{signals, twiddles_, stage}, signals.size() / 2, signals.width);
    }
  }

  const Job& job_;
  Backend& backend_;
  int64_t capacity_;
  std::vector<Memory> memory_;
  Chunk c_;
  int64_t variables_ = 0;
  uint8_t* faults_ = nullptr;
  Signals signals_;
  double* power_ = nullptr;
  double* twiddles_ = nullptr;
};

}  // namespace bayesgpu::diagnostics
