#pragma once
#include <ATen/core/Tensor.h>

// Pareto-smoothed importance sampling (Vehtari et al., 2024), for several observations at once.

namespace bayesgpu::workflow {

/// How many of `draws` weights are smoothed, for each relative efficiency.
at::Tensor tail_lengths(int64_t draws, const at::Tensor& efficiency);

/// The lowest entries of each row, in any order, and the others, among which some may be +inf.
struct Split {
  at::Tensor lowest;
  at::Tensor rest;
};

/// `rows` is a contiguous matrix with no NaN and more than `count` columns. It is overwritten.
Split split_lowest(const at::Tensor& rows, int64_t count);

/// Above this, an estimate from so many draws is unreliable.
double pareto_k_limit(int64_t draws);

struct Tail {
  /// `[row, entry]`, relative to the largest raw weight.
  at::Tensor log_weights;
  /// `[row]`. Infinite where the tail could not be fitted.
  at::Tensor pareto_k;
};

/// Each row has the negated logs of the largest weights, in ascending order, and is longer than its
/// tail.
Tail smooth_tail(const at::Tensor& sorted, const at::Tensor& tail_length);

/// Each is `[observation]`.
struct Smoothed {
  at::Tensor elpd;
  /// Infinite where the tail could not be fitted.
  at::Tensor pareto_k;
};

/// Takes the `lowest` of each observation's log-likelihoods, which are more than its tail is long,
/// and the log of the sum of exp(-log-likelihood) over the rest of its `draws`.
Smoothed smooth(const at::Tensor& lowest, const at::Tensor& log_rest, const at::Tensor& tail_length,
                int64_t draws);

}  // namespace bayesgpu::workflow
