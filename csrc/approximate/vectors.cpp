#include "csrc/approximate/vectors.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "csrc/diagnostics/vectorised.h"
#include "csrc/support/parallel.h"
#include "kernels/sampling/random.h"

#ifdef __x86_64__
#define BG_WITH_AVX2 __attribute__((target_clones("avx2", "default")))
#else
#define BG_WITH_AVX2
#endif

namespace bayesgpu::approximate {
namespace {

using sampling::kPackSize;
using sampling::Pack;

/// Sets these streams apart from those of chains and of their starts.
uint64_t number_of(Stream stream) { return (uint64_t{1} << 62) + static_cast<uint64_t>(stream); }

BG_HOST_DEVICE Pack load(const double* first) {
  Pack pack;
  std::memcpy(&pack, first, sizeof pack);
  return pack;
}

}  // namespace

BG_WITH_AVX2 double dot(View a, View b) {
  size_t i = 0;
  double sum = 0;
  if (a.size() >= 2 * kPackSize) {
    Pack even{};
    Pack odd{};
    for (; i + 2 * kPackSize <= a.size(); i += 2 * kPackSize) {
      even += load(&a[i]) * load(&b[i]);
      odd += load(&a[i + kPackSize]) * load(&b[i + kPackSize]);
    }
    sum = sampling::total(even + odd);
  }
  for (; i < a.size(); ++i) sum += a[i] * b[i];
  return sum;
}

double largest_magnitude(View numbers) {
  return std::abs(std::ranges::max(numbers, {}, [](double x) { return std::abs(x); }));
}

BG_WITH_AVX2 void add_scaled(std::span<double> sum, double factor, View x) {
  size_t i = 0;
  for (; i + kPackSize <= x.size(); i += kPackSize) {
    const Pack pack = load(&sum[i]) + factor * load(&x[i]);
    std::memcpy(&sum[i], &pack, sizeof pack);
  }
  for (; i < x.size(); ++i) sum[i] += factor * x[i];
}

at::Tensor as_tensor(View numbers) {
  return at::from_blob(const_cast<double*>(numbers.data()), {std::ssize(numbers)}, at::kDouble);
}

void share_out(int64_t count, double work, c10::function_ref<void(int64_t)> task) {
  constexpr double kLeastWork = 2e5;
  if (count * work >= kLeastWork) {
    parallel_for(count, task);
  } else {
    for (int64_t i = 0; i < count; ++i) task(i);
  }
}

at::Tensor standard_normals(uint64_t seed, Stream stream, int64_t first, int64_t count,
                            int64_t dim) {
  constexpr int64_t kRowsPerTask = 32;
  constexpr double kWorkPerNormal = 8;
  at::Tensor result = at::empty({count, dim}, at::kDouble);
  double* const rows = entries_of(result).data();
  const int packs = sampling::pack_count(dim);
  const int64_t tasks = (count + kRowsPerTask - 1) / kRowsPerTask;
  share_out(tasks, kWorkPerNormal * kRowsPerTask * dim, [&](int64_t task) {
    diagnostics::run_vectorised([=] {
      for (int64_t i = task * kRowsPerTask; i < std::min(count, (task + 1) * kRowsPerTask); ++i) {
        const sampling::Column<double> row{rows + i * dim, 1, static_cast<int>(dim)};
        for (int pack = 0; pack < packs; ++pack) {
          const int64_t place = (first + i) * packs + pack;
          row.store(pack, sampling::normals(sampling::philox(seed, number_of(stream), place)));
        }
      }
    });
  });
  return result;
}

double standard_uniform(uint64_t seed, Stream stream, int64_t place) {
  return sampling::uniform(sampling::philox(seed, number_of(stream), place)[0]);
}

}  // namespace bayesgpu::approximate
