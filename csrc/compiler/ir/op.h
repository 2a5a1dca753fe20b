#pragma once
#include <limits>
#include <string_view>

namespace bayesgpu::compiler {

/// Scalar operations. Every value is a double; truth is 0 or 1.
enum class Op {
  // clang-format off
  kAdd, kSub, kMul, kDiv, kMax, kMin, kPow, kAtan2,
  kLess, kLessEqual, kEqual, kNotEqual, kSelect,
  kNeg, kAbs, kFloor, kCeil, kTrunc, kSqrt,
  kExp, kExpm1, kLog, kLog1p, kSin, kCos, kTan, kAsin, kAcos, kAtan, kSinh, kCosh, kTanh,
  kErf, kErfc, kLgamma, kDigamma,
  // clang-format on
};

struct OpInfo {
  /// The C++ operator, or the prelude's function.
  std::string_view spelling;
  /// Rough cost, in additions.
  int cost;
  bool infix = false;
};

constexpr OpInfo info(Op op) {
  constexpr int kLibrary = 30;
  // clang-format off
  switch (op) {
    case Op::kAdd: return {"+", 1, true};
    case Op::kSub: return {"-", 1, true};
    case Op::kMul: return {"*", 1, true};
    case Op::kDiv: return {"/", 8, true};
    case Op::kMax: return {"maximum", 2};
    case Op::kMin: return {"minimum", 2};
    case Op::kPow: return {"pow", 2 * kLibrary};
    case Op::kAtan2: return {"atan2", kLibrary};
    case Op::kLess: return {"<", 1, true};
    case Op::kLessEqual: return {"<=", 1, true};
    case Op::kEqual: return {"==", 1, true};
    case Op::kNotEqual: return {"!=", 1, true};
    case Op::kSelect: return {"where", 1};
    case Op::kNeg: return {"-", 1};
    case Op::kAbs: return {"fabs", 1};
    case Op::kFloor: return {"floor", 1};
    case Op::kCeil: return {"ceil", 1};
    case Op::kTrunc: return {"trunc", 1};
    case Op::kSqrt: return {"sqrt", 12};
    case Op::kExp: return {"exp", kLibrary};
    case Op::kExpm1: return {"expm1", kLibrary};
    case Op::kLog: return {"log", kLibrary};
    case Op::kLog1p: return {"log1p", kLibrary};
    case Op::kSin: return {"sin", kLibrary};
    case Op::kCos: return {"cos", kLibrary};
    case Op::kTan: return {"tan", kLibrary};
    case Op::kAsin: return {"asin", kLibrary};
    case Op::kAcos: return {"acos", kLibrary};
    case Op::kAtan: return {"atan", kLibrary};
    case Op::kSinh: return {"sinh", kLibrary};
    case Op::kCosh: return {"cosh", kLibrary};
    case Op::kTanh: return {"tanh", kLibrary};
    case Op::kErf: return {"erf", kLibrary};
    case Op::kErfc: return {"erfc", kLibrary};
    case Op::kLgamma: return {"log_gamma", 3 * kLibrary};
    case Op::kDigamma: return {"digamma", 3 * kLibrary};
  }
  // clang-format on
  return {};
}

constexpr bool is_comparison(Op op) { return op >= Op::kLess && op <= Op::kNotEqual; }

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// What reducing nothing gives, for kAdd, kMul, kMax and kMin.
constexpr double identity(Op op) {
  if (op == Op::kMax) return -kInfinity;
  if (op == Op::kMin) return kInfinity;
  return op == Op::kMul ? 1 : 0;
}

}  // namespace bayesgpu::compiler
