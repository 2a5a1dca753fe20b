#pragma once
#include <bayesgpu/fit.h>
#include <bayesgpu/model.h>
#include <c10/util/FunctionRef.h>

#include <optional>
#include <string>
#include <vector>

#include "csrc/approximate/evaluator.h"
#include "csrc/fit/draw_group.h"
#include "csrc/model/posterior.h"

// What all methods here do before and after their own work.

namespace bayesgpu::approximate {

/// What a method has to work with.
struct Session {
  const Posterior& posterior;
  Evaluator& evaluator;
  uint64_t seed;
  RunInfo& info;

  /// `[count, dim]`, each with a finite density and gradient. Those at which either is enormous
  /// are drawn in towards 0.
  at::Tensor find_starts(int64_t count, const Init& init) const;
  /// "a, b[0] and 3 more".
  std::string name_coordinates(const std::vector<int64_t>& coordinates) const;
};

/// What a method gives, on the host.
struct Outcome {
  at::Tensor positions;  ///< `[draw, dim]`
  at::Tensor lp;         ///< `[draw]`
  /// The positions' values, if the method has them already.
  at::Tensor values;
  std::vector<DrawGroup> groups;
};

struct Request {
  const char* method;
  /// Those that every method has.
  Options options;
  int64_t starts;
  int64_t draws;
  std::optional<int64_t> max_iterations;
  bool jacobian = true;
  bool gradients = true;
  /// The largest dimension that the method takes, and what to do beyond it.
  int64_t most_dimensions = INT64_MAX;
  const char* remedy = "";
};

template <class MethodOptions>
Request request_for(const char* method, const MethodOptions& given, int64_t starts, int64_t draws) {
  return {method,
          {.draws = draws,
           .seed = given.seed,
           .init = given.init,
           .device = given.device,
           .threads = given.threads,
           .engine = given.engine,
           .output = given.output,
           .force = given.force},
          starts,
          draws,
          given.max_iterations};
}

inline constexpr int64_t kMostStarts = 1 << 16;

/// Checks the request, makes and checks the engine, runs `method` (again if the compiled engine
/// proves faulty), and saves the fit if that was asked for.
Fit run(const Model& model, const Data& data, const Request& request,
        c10::function_ref<Outcome(const Session&)> method);

}  // namespace bayesgpu::approximate
