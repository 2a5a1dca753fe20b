#pragma once
#include <ATen/core/Tensor.h>
#include <bayesgpu/fit.h>

#include <functional>
#include <string>
#include <vector>

#include "bench/commands.h"
#include "csrc/support/temporary_folder.h"

namespace bench {

double seconds_of(const std::function<void()>& work);

/// What `run` gives for each seed that there is time for.
Json for_each_seed(const Arguments& arguments, const std::function<Json(uint64_t)>& run);

/// The most memory that this process has held so far.
int64_t peak_bytes();

at::Device device_of(const Arguments& arguments);

/// A new kernel cache, which the library uses from now on.
class EmptyCache {
 public:
  EmptyCache();

  /// Of the text of the kernels in it, less the prelude that all share.
  int64_t emitted_bytes() const;

 private:
  bayesgpu::TemporaryFolder folder_;
};

/// The one estimator by which we and our peers are scored, of `draws` as `[chain, draw, key]`.
Json statistics(const at::Tensor& draws, const std::vector<std::string>& keys, int64_t superchains);

struct ParameterDraws {
  at::Tensor draws;  ///< `[chain, draw, key]`
  std::vector<std::string> keys;
};

ParameterDraws parameter_draws(const bayesgpu::Fit& fit);

}  // namespace bench
