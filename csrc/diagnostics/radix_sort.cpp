#include "csrc/diagnostics/radix_sort.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "csrc/diagnostics/vectorised.h"

// Draws spread smoothly over their range, so two or three passes over their position in it order
// nearly all of them, where their 64 bits would take six. Comparisons finish the job.

namespace bayesgpu::diagnostics {
namespace {

constexpr int kDigitBits = 10;
constexpr uint32_t kDigits = 1 << kDigitBits;
constexpr int64_t kMaxCountToCompare = 48;
constexpr int64_t kMaxCountForTwoPasses = 1 << 15;

void sort_by_comparison(const double* keys, int64_t count, double* sorted, int32_t* order) {
  std::sort(order, order + count, [&](int32_t a, int32_t b) { return keys[a] < keys[b]; });
  for (int64_t i = 0; i < count; ++i) sorted[i] = keys[order[i]];
}

/// Numbers the keys' buckets, of equal width, in a way that never decreases with the key.
void assign_buckets(const double* keys, int64_t count, int bits, uint32_t* buckets) {
  run_vectorised([=] {
    double low = keys[0];
    double high = keys[0];
#pragma omp simd reduction(min : low) reduction(max : high)
    for (int64_t i = 0; i < count; ++i) {
      low = keys[i] < low ? keys[i] : low;
      high = keys[i] > high ? keys[i] : high;
    }
    const double last = (1 << bits) - 1;
    const double scale = last / (high - low);
    if (scale == 0 || !std::isfinite(scale)) {  // The range is infinite, or next to nothing.
      std::fill_n(buckets, count, 0);
      return;
    }
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) buckets[i] = static_cast<int32_t>((keys[i] - low) * scale);
  });
}

template <int kPasses>
void order_by_bucket(const uint32_t* buckets, int64_t count, int32_t* order, int32_t* spare) {
  const auto digit = [&](int64_t i, int pass) {
    return (buckets[i] >> (pass * kDigitBits)) % kDigits;
  };
  std::array<std::array<uint32_t, kDigits>, kPasses> starts{};
  for (int64_t i = 0; i < count; ++i) {
#pragma GCC unroll 3
    for (int pass = 0; pass < kPasses; ++pass) ++starts[pass][digit(i, pass)];
  }
  for (auto& row : starts) std::exclusive_scan(row.begin(), row.end(), row.begin(), uint32_t{0});

  if (kPasses % 2 == 0) std::swap(order, spare);  // The last pass must end in `order`.
  for (int32_t i = 0; i < count; ++i) order[starts[0][digit(i, 0)]++] = i;
#pragma GCC unroll 2
  for (int pass = 1; pass < kPasses; ++pass) {
    std::swap(order, spare);
    for (int64_t i = 0; i < count; ++i) order[starts[pass][digit(spare[i], pass)]++] = spare[i];
  }
}

}  // namespace

void RadixSorter::sort(const double* keys, int64_t count, double* sorted, int32_t* order) {
  if (count <= kMaxCountToCompare) {
    std::iota(order, order + count, 0);
    sort_by_comparison(keys, count, sorted, order);
    return;
  }
  if (std::ssize(buckets_) < count) {
    buckets_.resize(count);
    spare_.resize(count);
  }
  uint32_t* buckets = buckets_.data();
  if (count <= kMaxCountForTwoPasses) {
    assign_buckets(keys, count, 2 * kDigitBits, buckets);
    order_by_bucket<2>(buckets, count, order, spare_.data());
  } else {
    assign_buckets(keys, count, 3 * kDigitBits, buckets);
    order_by_bucket<3>(buckets, count, order, spare_.data());
  }

  sorted[0] = keys[order[0]];
  for (int64_t i = 1; i < count; ++i) {
    sorted[i] = keys[order[i]];
    if (sorted[i] >= sorted[i - 1]) continue;
    const uint32_t bucket = buckets[order[i]];
    int64_t begin = i;
    while (begin > 0 && buckets[order[begin - 1]] == bucket) --begin;
    while (i + 1 < count && buckets[order[i + 1]] == bucket) ++i;
    sort_by_comparison(keys, i + 1 - begin, sorted + begin, order + begin);
  }
}

}  // namespace bayesgpu::diagnostics
