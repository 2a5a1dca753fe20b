#pragma once
#include <bit>
#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "csrc/compiler/ir/op.h"

namespace bayesgpu::compiler {

using ExprId = int32_t;

/// A chain's array in memory: a stored graph node, a value carried between phases, or one of these.
using BufferId = int32_t;
constexpr BufferId kPositionBuffer = 0;
constexpr BufferId kGradientBuffer = -1;
constexpr BufferId kLogDensityBuffer = -2;
/// Becomes 1, and stays so, once the chain has left the recorded branch.
constexpr BufferId kBranchBuffer = -3;

/// An integer: `offset` plus multiples of loop variables and table entries.
struct Index {
  int64_t offset = 0;
  std::map<ExprId, int64_t> terms;

  static Index of(ExprId term) { return {0, {{term, 1}}}; }
  void add(const Index& other, int64_t times);
  auto operator<=>(const Index&) const = default;
};

/// One number inside a nest of loops. Loop 0 runs over the rows of a phase.
struct Expr {
  enum class Kind {
    kVariable,  ///< The counter of loop number `loop`, below `extent`.
    kLookup,    ///< The table entry at `index`.
    kLiteral,   ///< `value()`, written into the source.
    kData,      ///< The constant at `index`.
    kLoad,      ///< `buffer` at `index`.
    kApply,     ///< `op` on `args`.
    /// `op` over `args[0]` as the variable `args[1]` runs through its extent or, if there are two
    /// more arguments, from the first of them to the second.
    kFold,
  };

  Kind kind;
  int segment = 0;
  Op op = Op::kAdd;
  std::vector<ExprId> args;
  Index index;
  BufferId buffer = 0;
  int loop = 0;
  int64_t extent = 0;
  uint64_t bits = 0;
  /// Bit n is set if the value changes with loop n.
  uint32_t loops = 0;

  double value() const { return std::bit_cast<double>(bits); }
  /// How many loops must be open around it.
  int depth() const { return std::bit_width(loops); }
  bool varies_by_row() const { return (loops & 1) != 0; }
  auto operator<=>(const Expr&) const = default;
};

/// Builds simplified expressions. Equal ones get one id, which removes repeated work.
class Expressions {
 public:
  const Expr& operator[](ExprId id) const { return *exprs_[id]; }

  Expressions() = default;
  Expressions(Expressions&&) = default;
  Expressions& operator=(Expressions&&) = default;

  /// Expressions of different segments are never equal, so that each step of a loop gives its code
  /// in the same order.
  void enter_segment(int segment) { segment_ = segment; }
  int segment() const { return segment_; }

  ExprId variable(int loop, int64_t extent);
  ExprId lookup(const Index& index);
  ExprId literal(double value);
  ExprId data(const Index& index);
  ExprId load(BufferId buffer, const Index& index);
  ExprId apply(Op op, std::vector<ExprId> args);
  ExprId fold(Op op, std::vector<ExprId> args);

  uint32_t loops_of(const Index& index) const;
  /// The arguments and the index terms.
  std::vector<ExprId> operands(ExprId id) const;

 private:
  ExprId intern(Expr expr);
  std::optional<ExprId> simplify(Op op, const std::vector<ExprId>& args);
  std::optional<ExprId> gather_coefficients(ExprId a, ExprId b);
  std::optional<ExprId> reuse_exponential(ExprId exponent);
  std::optional<ExprId> simplify_power(ExprId base, ExprId exponent);
  bool is(ExprId id, double value) const;
  bool is(ExprId id, Op op) const;
  ExprId cancelled();
  bool is_cancelled(ExprId id) const;

  int segment_ = 0;
  std::map<Expr, ExprId> ids_;
  std::vector<const Expr*> exprs_;
};

}  // namespace bayesgpu::compiler
