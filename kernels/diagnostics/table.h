#pragma once
#include "kernels/diagnostics/chunk.h"

namespace bayesgpu::diagnostics {

/// Writes a variable's `Column`s. Grid: variable.
struct WriteRow {
  Chunk c;
  double* table;
  int64_t stride;
  bool with_faults;  ///< Whether the last sum counted faulty chains.

  BG_HOST_DEVICE void operator()(int64_t v, int64_t /*row*/, int64_t /*column*/) const {
    const Scalars& s = c.scalars[v];
    double* row = table + v * stride;
    const double lower = s.results[kLowerTail].ess;
    const double upper = s.results[kUpperTail].ess;
    row[kMean] = s.mean;
    row[kSd] = s.sd;
    row[kMcseMean] = s.sd / std::sqrt(s.results[kRaw].ess);
    row[kEssBulk] = s.results[kRanks].ess;
    row[kEssMovingTail] = std::fmin(lower, upper);
    row[kEssTail] = s.is_finite && !std::isnan(lower + upper) ? row[kEssMovingTail] : kNaN;
    // fmax skips a NaN: two values in equal shares fold into a constant.
    row[kRhat] = std::fmax(s.results[kRanks].rhat, s.results[kFoldedRanks].rhat);
    row[kNestedRhat] =
        std::fmax(s.results[kRanks].nested_rhat, s.results[kFoldedRanks].nested_rhat);
    row[kRawRhat] = s.results[kRaw].rhat;
    row[kRawNestedRhat] = s.results[kRaw].nested_rhat;
    row[kMarkedScore] = s.marked_score;
    if (s.has_nan) {
      for (int column = 0; column < kColumnCount; ++column) row[column] = kNaN;
    }
    row[kIsConstant] = !s.has_nan && s.is_finite && s.landmarks[kMin] == s.landmarks[kMax] ? 1 : 0;
    row[kFaultyChains] = with_faults ? c.sums[v] : kNaN;
  }
};

}  // namespace bayesgpu::diagnostics
