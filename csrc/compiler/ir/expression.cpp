#include "csrc/compiler/ir/expression.h"

#include <algorithm>

#include "csrc/compiler/error.h"

namespace bayesgpu::compiler {
namespace {

using Kind = Expr::Kind;

// About a gigabyte of them.
constexpr size_t kMaxExpressions = 4'000'000;

}  // namespace

void Index::add(const Index& other, int64_t times) {
  offset += other.offset * times;
  for (const auto& [term, factor] : other.terms) {
    terms[term] += factor * times;
    if (terms[term] == 0) terms.erase(term);
  }
}

ExprId Expressions::intern(Expr expr) {
  expr.segment = segment_;
  const auto [entry, added] = ids_.try_emplace(std::move(expr), exprs_.size());
  if (added) exprs_.push_back(&entry->first);
  if (exprs_.size() > kMaxExpressions) {
    throw CompileError("its loops take too many steps");
  }
  return entry->second;
}

uint32_t Expressions::loops_of(const Index& index) const {
  uint32_t loops = 0;
  for (const auto& [term, factor] : index.terms) loops |= exprs_[term]->loops;
  return loops;
}

std::vector<ExprId> Expressions::operands(ExprId id) const {
  std::vector<ExprId> result = exprs_[id]->args;
  for (const auto& [term, factor] : exprs_[id]->index.terms) result.push_back(term);
  return result;
}

ExprId Expressions::variable(int loop, int64_t extent) {
  if (loop >= 31) throw CompileError("its loops nest too deeply");
  return intern({.kind = Kind::kVariable, .loop = loop, .extent = extent, .loops = 1U << loop});
}

ExprId Expressions::lookup(const Index& index) {
  return intern({.kind = Kind::kLookup, .index = index, .loops = loops_of(index)});
}

ExprId Expressions::literal(double value) {
  return intern({.kind = Kind::kLiteral, .bits = std::bit_cast<uint64_t>(value)});
}

ExprId Expressions::data(const Index& index) {
  return intern({.kind = Kind::kData, .index = index, .loops = loops_of(index)});
}

ExprId Expressions::load(BufferId buffer, const Index& index) {
  return intern({.kind = Kind::kLoad, .index = index, .buffer = buffer, .loops = loops_of(index)});
}

ExprId Expressions::fold(Op op, std::vector<ExprId> args) {
  const uint32_t outer_loops = exprs_[args[1]]->loops - 1;
  return intern({.kind = Kind::kFold, .op = op, .args = std::move(args), .loops = outer_loops});
}

ExprId Expressions::apply(Op op, std::vector<ExprId> args) {
  if (const auto simpler = simplify(op, args)) return *simpler;
  if (op == Op::kAdd || op == Op::kMul) std::ranges::sort(args);
  uint32_t loops = 0;
  for (const ExprId arg : args) loops |= exprs_[arg]->loops;
  return intern({.kind = Kind::kApply, .op = op, .args = std::move(args), .loops = loops});
}

bool Expressions::is(ExprId id, double value) const {
  return exprs_[id]->kind == Kind::kLiteral && exprs_[id]->value() == value;
}

bool Expressions::is(ExprId id, Op op) const {
  return exprs_[id]->kind == Kind::kApply && exprs_[id]->op == op;
}

// The zero of `x - x`. Unlike a plain 0, which must still turn an infinity into NaN, it swallows
// factors: `(x - x.detach()) * slope` exists only to give autograd a slope.
ExprId Expressions::cancelled() { return intern({.kind = Kind::kLiteral, .extent = 1}); }

bool Expressions::is_cancelled(ExprId id) const { return is(id, 0.0) && exprs_[id]->extent == 1; }

std::optional<ExprId> Expressions::simplify(Op op, const std::vector<ExprId>& args) {
  const ExprId a = args.front();
  const ExprId b = args.back();
  const auto inner = [&](ExprId id) { return exprs_[id]->args[0]; };
  switch (op) {
    case Op::kAdd:
      if (is(a, 0.0)) return b;
      if (is(b, 0.0)) return a;
      if (is(a, Op::kNeg)) return apply(Op::kSub, {b, inner(a)});
      if (is(b, Op::kNeg)) return apply(Op::kSub, {a, inner(b)});
      break;
    case Op::kSub:
      // Only for values that vary: a literal infinity minus itself is NaN.
      if (a == b && exprs_[a]->kind != Kind::kLiteral) return cancelled();
      if (is(b, 0.0)) return a;
      if (is(b, Op::kNeg)) return apply(Op::kAdd, {a, inner(b)});
      break;
    case Op::kMul:
      for (const auto& [factor, other] : {std::pair(a, b), std::pair(b, a)}) {
        if (is_cancelled(factor)) return factor;
        if (is(factor, 1.0)) return other;
        if (is(factor, -1.0)) return apply(Op::kNeg, {other});
        // Signs move outwards, where a sum absorbs them and equal products meet.
        if (is(factor, Op::kNeg)) return apply(Op::kNeg, {apply(op, {inner(factor), other})});
      }
      return gather_coefficients(a, b);
    case Op::kExp:
      return reuse_exponential(a);
    case Op::kLog:
      if (is(a, Op::kExp)) return inner(a);
      break;
    case Op::kDiv:
      if (is(b, 1.0)) return a;
      if (is(b, 2.0)) return apply(Op::kMul, {a, literal(0.5)});
      if (exprs_[b]->depth() < exprs_[a]->depth()) {
        return apply(Op::kMul, {a, apply(Op::kDiv, {literal(1), b})});
      }
      break;
    case Op::kNeg:
      if (is(a, Op::kNeg)) return inner(a);
      if (is_cancelled(a)) return a;
      if (exprs_[a]->kind == Kind::kLiteral) return literal(-exprs_[a]->value());
      break;
    case Op::kPow:
      return simplify_power(a, b);
    case Op::kSelect:
      if (args[1] == b) return b;
      if (exprs_[a]->kind == Kind::kLiteral) return is(a, 0.0) ? b : args[1];
      break;
    case Op::kNotEqual:
      if (is(b, 0.0) && exprs_[a]->kind == Kind::kApply && is_comparison(exprs_[a]->op)) return a;
      break;
    default:
      break;
  }
  return std::nullopt;
}

// Factors that a loop does not change move outwards, where they are multiplied once, outside it.
std::optional<ExprId> Expressions::gather_coefficients(ExprId a, ExprId b) {
  for (const auto& [product, other] : {std::pair(a, b), std::pair(b, a)}) {
    if (!is(product, Op::kMul)) continue;
    ExprId coefficient = exprs_[product]->args[0];
    ExprId rest = exprs_[product]->args[1];
    if (exprs_[coefficient]->depth() > exprs_[rest]->depth()) std::swap(coefficient, rest);
    const int depth = exprs_[rest]->depth();
    if (exprs_[coefficient]->depth() == depth || exprs_[other]->depth() > depth) continue;
    if (exprs_[other]->depth() == depth) {
      return apply(Op::kMul, {coefficient, apply(Op::kMul, {rest, other})});
    }
    return apply(Op::kMul, {apply(Op::kMul, {coefficient, other}), rest});
  }
  return std::nullopt;
}

// The backward pass of logsumexp takes exp(x - (shift + log(total))), where the forward pass has
// taken exp(x - shift).
std::optional<ExprId> Expressions::reuse_exponential(ExprId exponent) {
  if (!is(exponent, Op::kSub) || !is(exprs_[exponent]->args[1], Op::kAdd)) return std::nullopt;
  const ExprId x = exprs_[exponent]->args[0];
  const std::vector<ExprId>& terms = exprs_[exprs_[exponent]->args[1]]->args;
  for (const auto& [shift, log] : {std::pair(terms[0], terms[1]), std::pair(terms[1], terms[0])}) {
    if (!is(log, Op::kLog)) continue;
    const ExprId shifted = apply(Op::kSub, {x, shift});
    const auto known = ids_.find({.kind = Kind::kApply,
                                  .segment = segment_,
                                  .op = Op::kExp,
                                  .args = {shifted},
                                  .loops = exprs_[shifted]->loops});
    if (known == ids_.end()) continue;
    return apply(Op::kMul, {known->second, apply(Op::kDiv, {literal(1), exprs_[log]->args[0]})});
  }
  return std::nullopt;
}

// The exponents that ATen's own kernel treats this way.
std::optional<ExprId> Expressions::simplify_power(ExprId base, ExprId exponent) {
  if (is(exponent, 0.0)) return literal(1);
  if (is(exponent, 1.0)) return base;
  if (is(exponent, 2.0)) return apply(Op::kMul, {base, base});
  if (is(exponent, 3.0)) return apply(Op::kMul, {apply(Op::kMul, {base, base}), base});
  if (is(exponent, 0.5)) return apply(Op::kSqrt, {base});
  for (const double positive : {0.5, 1.0, 2.0}) {
    if (is(exponent, -positive)) {
      return apply(Op::kDiv, {literal(1), apply(Op::kPow, {base, literal(positive)})});
    }
  }
  return std::nullopt;
}

}  // namespace bayesgpu::compiler
