#pragma once
#include <ATen/core/Tensor.h>
#include <c10/util/FunctionRef.h>

#include <cstdint>
#include <span>
#include <vector>

// The searches keep their state on the host, in plain vectors: on a small model one ATen call costs
// more than a whole iteration.

namespace bayesgpu::approximate {

using Vector = std::vector<double>;
using View = std::span<const double>;

double dot(View a, View b);

double largest_magnitude(View numbers);

/// Adds `factor * x` to `sum`.
void add_scaled(std::span<double> sum, double factor, View x);

/// A tensor that shares the vector's memory, and must not outlive it.
at::Tensor as_tensor(View numbers);

/// All entries of a contiguous float64 tensor on the host.
inline std::span<double> entries_of(const at::Tensor& tensor) {
  return {tensor.mutable_data_ptr<double>(), static_cast<size_t>(tensor.numel())};
}

/// Calls `task(0)` to `task(count - 1)`, each of about `work` operations, on several threads if
/// that repays waking them.
void share_out(int64_t count, double work, c10::function_ref<void(int64_t)> task);

/// What random numbers are for. Each use has its own stream.
enum class Stream : uint64_t {
  kCandidates,
  kProbes,
  kUphill,
  kFallback,
  kOrder,
  kElbo,
  kCurvature,
  kVariational
};

/// Rows `first` to `first + count` of a stream of standard normals, as `[count, dim]`.
at::Tensor standard_normals(uint64_t seed, Stream stream, int64_t first, int64_t count,
                            int64_t dim);

/// One number of a stream, in (0, 1).
double standard_uniform(uint64_t seed, Stream stream, int64_t place);

}  // namespace bayesgpu::approximate
