#pragma once
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "csrc/compiler/ir/expression.h"

namespace bayesgpu::compiler {

/// The text of one function as it is written: its open loops, and the values that each has named.
///
/// Loops that follow each other over the same few steps pass values on in local arrays.
class LoopNest {
 public:
  /// The steps of a loop that may pass values on: at most `size`, counted from 0 by `counter`.
  struct Steps {
    std::string size;
    std::string counter;
  };

  /// `row_type` is that of the values in its loops.
  explicit LoopNest(std::string row_type) : row_type_(std::move(row_type)) {}

  /// How many loops are open.
  size_t depth() const { return scopes_.size() - 1; }
  void line(size_t depth, const std::string& text);
  void line(const std::string& text) { line(depth(), text); }
  std::string fresh_name(char prefix) { return prefix + std::to_string(names_used_++); }
  std::string declare(size_t depth, const std::string& type, const std::string& initializer);
  std::string declare_array(const std::string& type, const std::string& size);

  /// The value's name in the open loop at `depth`, if that or an earlier loop has computed it.
  std::optional<std::string> find(size_t depth, ExprId id);
  /// Whether a loop over these steps that opened now would find the value.
  bool is_passed(const Steps& steps, ExprId id) const;
  void remember(size_t depth, ExprId id, const std::string& name, bool worth_passing);
  /// Says that `array` holds the value for the loops that open next at `depth`.
  void remember_array(size_t depth, const Steps& steps, ExprId id, const std::string& array);

  void open(std::optional<Steps> steps = {});
  /// Ends the innermost loop and returns its body, for the caller to place.
  std::string close();

  /// Runs `write` as if only `depth` loops were open, so that its loops come before the deeper
  /// ones.
  template <class Write>
  std::string beside(size_t depth, const Write& write) {
    std::vector<Scope> deeper(std::make_move_iterator(scopes_.begin() + depth + 1),
                              std::make_move_iterator(scopes_.end()));
    scopes_.resize(depth + 1);
    std::string result = write();
    scopes_.insert(scopes_.end(), std::make_move_iterator(deeper.begin()),
                   std::make_move_iterator(deeper.end()));
    return result;
  }

  /// The function's body.
  std::string finish() const;

 private:
  /// A value of a loop that has ended.
  struct Passed {
    std::string name;
    /// Which of `endings_` stores it, once a later loop asks for it.
    size_t ending = 0;
    std::string array;
  };

  struct Scope {
    std::optional<Steps> steps;
    std::string text;
    std::unordered_map<ExprId, std::string> names;
    std::vector<ExprId> worth_passing;
    /// From the loops directly inside this one, by their sizes too: a fold's id does not fix that.
    std::map<std::pair<ExprId, std::string>, Passed> passed;
  };

  std::string row_type_;
  /// The function's body, then each open loop's.
  std::vector<Scope> scopes_{1};
  std::string arrays_;
  std::vector<std::string> endings_;
  int names_used_ = 0;
};

}  // namespace bayesgpu::compiler
