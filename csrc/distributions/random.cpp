#include "csrc/distributions/random.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/_standard_gamma.h>
#include <ATen/ops/binomial.h>
#include <ATen/ops/poisson.h>
#include <ATen/ops/rand.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/where.h>

#include <numbers>

namespace bayesgpu::random {
namespace {

at::TensorOptions float64_on(const at::Generator& generator) {
  return at::TensorOptions(generator.device()).dtype(at::kDouble);
}

// ATen's acceptance test for a mean of 10 or more has an error of 1e-16 times the trials. So many
// trials are first split at the order statistic nearest the mean, which leaves a problem with about
// the square root of the mean (Devroye, 1986, X.4.3).
at::Tensor binomial_vector(const at::Tensor& trials, const at::Tensor& prob,
                           const at::Generator& generator) {
  const at::Tensor rare = prob.minimum(1 - prob);
  const at::Tensor split = (trials > 1e6) & (trials * rare >= 10);
  at::Tensor counts = at::binomial(trials.masked_fill(split, 0), rare, generator);
  if (const at::Tensor rows = indices_of(split); rows.numel() > 0) {
    const at::Tensor n = trials.take(rows);
    const at::Tensor p = rare.take(rows);
    const at::Tensor rank = (n * p).floor();
    const at::Tensor left = at::_standard_gamma(rank, generator);
    const at::Tensor cut = left / (left + at::_standard_gamma(n - rank + 1, generator));
    const at::Tensor below = cut <= p;
    const at::Tensor rest =
        binomial_vector(at::where(below, n - rank, rank - 1),
                        at::where(below, (p - cut) / (1 - cut), p / cut), generator);
    counts.index_copy_(0, rows, rest + rank * below);
  }
  return at::where(prob > 0.5, trials - counts, counts);
}

}  // namespace

at::Tensor entries(const at::Tensor& values, at::IntArrayRef shape,
                   const at::Generator& generator) {
  return values.to(float64_on(generator)).expand(shape).contiguous().view(-1);
}

at::Tensor uniform(at::IntArrayRef shape, const at::Generator& generator) {
  return at::rand(shape, generator, float64_on(generator)).clamp_(0x1p-54, 1 - 0x1p-53);
}

at::Tensor normal(at::IntArrayRef shape, const at::Generator& generator) {
  return at::randn(shape, generator, float64_on(generator));
}

at::Tensor exponential(at::IntArrayRef shape, const at::Generator& generator) {
  return uniform(shape, generator).log_().neg_();
}

// Gamma(a) = Gamma(a + 1) U^(1/a). ATen does the same below 1, but not in logarithms.
at::Tensor log_gamma(const at::Tensor& concentration, at::IntArrayRef shape,
                     const at::Generator& generator) {
  const at::Tensor boosted = entries(concentration + 1, shape, generator).view(shape);
  const at::Tensor larger = at::_standard_gamma(boosted, generator).log_();
  return larger - exponential(shape, generator) / concentration;
}

at::Tensor logit_beta(const at::Tensor& alpha, const at::Tensor& beta, at::IntArrayRef shape,
                      const at::Generator& generator) {
  const at::Tensor first = log_gamma(alpha, shape, generator);
  return first - log_gamma(beta, shape, generator);
}

at::Tensor binomial(const at::Tensor& trials, const at::Tensor& prob, at::IntArrayRef shape,
                    const at::Generator& generator) {
  return binomial_vector(entries(trials, shape, generator), entries(prob, shape, generator),
                         generator)
      .view(shape);
}

at::Tensor binomial_logit(const at::Tensor& trials, const at::Tensor& logit, at::IntArrayRef shape,
                          const at::Generator& generator) {
  const at::Tensor rare = binomial(trials, (-logit.abs()).sigmoid(), shape, generator);
  return at::where(logit > 0, trials - rare, rare);
}

// From a rate of 64 ATen's sampler is an approximation on CUDA, where it also stops at 2^32. A
// binomial with probability 2^-60 is a Poisson to the last digit.
at::Tensor poisson(const at::Tensor& rate, at::IntArrayRef shape, const at::Generator& generator) {
  constexpr double kNoiseBelowRounding = 1e36;
  const at::Tensor rates = entries(rate, shape, generator);
  const at::Tensor small = rates < 64;
  at::Tensor counts = at::where(small, at::poisson(at::where(small, rates, 0.0), generator), rates);
  const at::Tensor rows = indices_of(~small & (rates < kNoiseBelowRounding));
  const at::Tensor trials = rates.take(rows) * 0x1p60;
  counts.index_copy_(0, rows,
                     binomial_vector(trials, trials.new_full(rows.sizes(), 0x1p-60), generator));
  return counts.view(shape);
}

// Gives each item a uniform key and takes those with the smallest keys. Each round counts the keys
// below a cut, and goes on with the side that holds the last one taken.
at::Tensor hypergeometric(const at::Tensor& draws, const at::Tensor& successes,
                          const at::Tensor& failures, at::IntArrayRef shape,
                          const at::Generator& generator) {
  at::Tensor wanted = entries(draws, shape, generator);
  at::Tensor good = entries(successes, shape, generator);
  at::Tensor bad = entries(failures, shape, generator);
  at::Tensor counts = wanted.new_zeros(wanted.sizes());
  for (at::Tensor rows = indices_of(counts == 0); rows.numel() > 0;) {
    const at::Tensor cut = (wanted / (good + bad).clamp_min(1)).clamp_max(1);
    const at::Tensor good_below = binomial_vector(good, cut, generator);
    const at::Tensor bad_below = binomial_vector(bad, cut, generator);
    const at::Tensor taken = good_below + bad_below <= wanted;
    counts.index_add_(0, rows, good_below * taken);
    wanted = wanted - (good_below + bad_below) * taken;
    good = at::where(taken, good - good_below, good_below);
    bad = at::where(taken, bad - bad_below, bad_below);
    const at::Tensor open = indices_of((wanted > 0) & (good > 0));
    for (at::Tensor* state : {&rows, &wanted, &good, &bad}) *state = state->take(open);
  }
  return counts.view(shape);
}

// Rejection from a wrapped Cauchy (Best and Fisher, 1979), in half angles so that nothing cancels
// at any concentration. At least 56% are accepted.
at::Tensor von_mises(const at::Tensor& concentration, at::IntArrayRef shape,
                     const at::Generator& generator) {
  const at::Tensor twice = entries(2 * concentration, shape, generator);
  at::Tensor angles = twice.new_zeros(twice.sizes());
  for (at::Tensor rows = indices_of(angles == 0); rows.numel() > 0;) {
    const at::Tensor k = twice.take(rows);
    const at::Tensor cauchy = ((uniform(rows.sizes(), generator) - 0.5) * std::numbers::pi).tan();
    const at::Tensor half = (cauchy * (k + 1).rsqrt()).atan();
    const at::Tensor drop = k * half.sin().square();
    angles.index_copy_(0, rows, 2 * half);
    rows = rows.masked_select(exponential(rows.sizes(), generator) < drop - drop.log1p());
  }
  return angles.view(shape);
}

}  // namespace bayesgpu::random
