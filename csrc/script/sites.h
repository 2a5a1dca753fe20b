#pragma once
#include <bayesgpu/model.h>

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "csrc/script/value.h"

// The module `bg`, which source files and saved modules share.

namespace bayesgpu::script {

struct Member;

/// What one run of a model file works on.
class Run {
 public:
  using FindFunction = std::function<Value(const std::string&)>;

  /// `context` is null while a file is loaded.
  Run(Context* context, const Data& data, FindFunction find_function)
      : context_(context), data_(data), find_function_(std::move(find_function)) {}
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;

  /// Such as "sample" or "Normal".
  std::optional<Value> member(const std::string& name);
  Value call_member(const Member& member, const Values& arguments);
  /// Refuses what the model has returned if that may be meant as a density, since only sites count.
  void check_result(const Value& result) const;

  Context& context() const;
  const Data& data() const { return data_; }
  /// The same tensor every time, as from a dict.
  at::Tensor column(const std::string& name);
  /// The column, if the model has written into it.
  std::optional<at::Tensor> changed_column(const std::string& name) const;
  Value column_names() const;

  /// Takes a function of the file or its name. The result may be kept, but works only in this run.
  std::function<Value(Values)> callback(const Value& function) const;

 private:
  Context* context_;
  const Data& data_;
  FindFunction find_function_;
  std::map<std::string, at::Tensor> columns_;
  std::vector<at::Tensor> parameters_;
  /// The tensors that were given to a site or a distribution.
  std::vector<at::Tensor> declared_;
  bool has_likelihood_ = false;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
};

struct Member {
  enum class Result { kNone, kInteger, kTensor, kDistribution };
  enum class Role { kOther, kParameter, kLikelihood };

  std::vector<std::string> parameters;
  size_t required = 0;
  Result result = Result::kNone;
  /// Takes a value for each parameter, with None for those left out.
  std::function<Value(Run&, const Values&)> call;
  Role role = Role::kOther;
};

/// The sites, the loops and every distribution of the catalogue, by name.
const std::map<std::string, Member>& members();

using DistributionMethod = at::Tensor (Distribution::*)(const Operand&) const;
const std::map<std::string, DistributionMethod>& distribution_methods();
std::optional<Value> distribution_method(const Distribution& distribution, const std::string& name);

}  // namespace bayesgpu::script
