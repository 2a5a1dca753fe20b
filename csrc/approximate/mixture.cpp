#include "csrc/approximate/mixture.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>

#include <algorithm>
#include <cmath>

namespace bayesgpu::approximate {

void Sample::append(const Sample& more) {
  positions = at::cat({positions, more.positions});
  lp.insert(lp.end(), more.lp.begin(), more.lp.end());
  distances.insert(distances.end(), more.distances.begin(), more.distances.end());
}

Sample draw(const Session& session, const Mixture& parts, const Recipe& recipe) {
  // Small enough to stay in the cache from one pass to the next.
  constexpr int64_t kEntriesAtOnce = 1 << 16;
  const int64_t dim = session.evaluator.dim();
  const int64_t count = std::ssize(parts);
  const int64_t turns = recipe.source ? 1 : count;
  // A dense factor is read once for all these.
  const int64_t fewest = parts.front().dense_factor.defined() ? 512 : 4;
  const int64_t at_once = turns * std::max(kEntriesAtOnce / dim / turns, fewest);
  Sample sample{at::empty({recipe.count, dim}, at::kDouble), {}, Vector(recipe.count * count)};
  for (int64_t from = 0; from < recipe.count; from += at_once) {
    const at::Tensor positions = sample.positions.slice(0, from, from + at_once);
    const int64_t rows = positions.size(0);
    const at::Tensor normals =
        standard_normals(session.seed, recipe.stream, recipe.first + from, rows, dim);
    const std::span own = entries_of(normals);
    for (int64_t i = 0; i < rows && recipe.reshape; ++i) {
      recipe.reshape(from + i, own.subspan(i * dim, dim));
    }
    for (int64_t turn = 0; turn < turns; ++turn) {
      positions.slice(0, turn, {}, turns)
          .copy_(parts[recipe.source.value_or(turn)].colour(normals.slice(0, turn, {}, turns)));
    }
    for (int64_t part = 0; part < count; ++part) {
      const at::Tensor white =
          count == 1 ? normals
                     : parts[part].inverse.times_rows(positions - as_tensor(parts[part].mean));
      const std::span implied = entries_of(white);
      for (int64_t i = 0; i < rows; ++i) {
        // A draw's own part knows its z, without rounding.
        const View z =
            (recipe.source.value_or(i % turns) == part ? own : implied).subspan(i * dim, dim);
        const double distance = dot(z, z);
        sample.distances[(from + i) * count + part] = std::isnan(distance) ? HUGE_VAL : distance;
      }
    }
  }
  sample.lp = session.evaluator.values_at(sample.positions);
  return sample;
}

Vector log_ratios(const Sample& sample, const Mixture& parts, const Vector& widths) {
  Vector log_volumes;
  log_volumes.reserve(widths.size());
  for (const double width : widths)
    log_volumes.push_back(sample.positions.size(1) * std::log(width));
  Vector ratios(sample.size());
  Vector terms(parts.size() * widths.size());
  for (int64_t i = 0; i < sample.size(); ++i) {
    for (size_t part = 0; part < parts.size(); ++part) {
      const double distance = sample.distances[i * parts.size() + part];
      for (size_t k = 0; k < widths.size(); ++k) {
        terms[part * widths.size() + k] =
            -distance / (2 * widths[k] * widths[k]) - log_volumes[k] - parts[part].log_determinant;
      }
    }
    ratios[i] = sample.lp[i] - (terms.size() == 1 ? terms[0] : log_mean_exp(terms));
  }
  return ratios;
}

double log_mean_exp(View logs) {
  const double largest = std::ranges::max(logs);
  if (!std::isfinite(largest)) return largest;
  double sum = 0;
  for (const double log : logs) sum += std::exp(log - largest);
  return largest + std::log(sum / logs.size());
}

}  // namespace bayesgpu::approximate
