#pragma once
#include <functional>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "csrc/compiler/record/term.h"

namespace bayesgpu::compiler {

/// The arguments of a recorded call, by their place or their name in its schema.
class Operands {
 public:
  virtual ~Operands() = default;

  /// A tensor or a number.
  virtual Term operator[](int place) const = 0;
  /// The place of an argument, unless the overload lacks it or it is None.
  virtual std::optional<int> find(std::string_view name) const = 0;
  /// An integer or a list of them; empty if not given.
  virtual Shape integers(std::string_view name) const = 0;
  virtual double number(std::string_view name, double if_absent) const = 0;
  virtual bool is_boolean(int place) const = 0;
  virtual bool is_contiguous(int place) const = 0;
};

/// Gives a call's first result, which is then reshaped or broadcast to the recorded shape, or
/// declines. The call then becomes a stage of its own.
using Rule = std::function<std::optional<Term>(const Operands&)>;
/// By the operator's name, without its namespace and the underscore of an in-place form.
using Rules = std::unordered_map<std::string_view, Rule>;

Rules elementwise_rules();
Rules reduction_rules(int64_t widest_row);

/// The same for calls with several results.
using ListRule = std::function<std::vector<Term>(const Operands&)>;
using ListRules = std::unordered_map<std::string_view, ListRule>;

/// For calls that become routines. A rule declines by giving no results.
ListRules routine_rules(int64_t largest_matrix);

}  // namespace bayesgpu::compiler
