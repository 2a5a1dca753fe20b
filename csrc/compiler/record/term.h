#pragma once
#include <initializer_list>

#include "csrc/compiler/ir/graph.h"

namespace bayesgpu::compiler {

/// A node or a number, with operators, so that lowering rules read as formulas.
class Term {
 public:
  Term(Graph& graph, NodeId id) : graph_(&graph), id_(id) {}
  Term(double number) : number_(number) {}

  Graph& graph() const { return *graph_; }
  NodeId node(Graph& graph) const { return graph_ != nullptr ? id_ : graph.uniform(number_); }
  const Shape& shape() const { return graph()[id_].shape; }

  Term reshape(const Shape& shape) const { return {graph(), graph().reshape(id_, shape)}; }
  Term reduce(Op op, const Shape& shape) const { return {graph(), graph().reduce(op, id_, shape)}; }

  /// At least one of `terms` must be a node.
  static Term apply(Op op, std::initializer_list<Term> terms) {
    Graph& graph = std::ranges::find_if(terms, [](const Term& term) {
                     return term.graph_ != nullptr;
                   })->graph();
    std::vector<NodeId> args;
    for (const Term& term : terms) args.push_back(term.node(graph));
    return {graph, graph.map(op, std::move(args))};
  }

 private:
  Graph* graph_ = nullptr;
  NodeId id_ = 0;
  double number_ = 0;
};

inline Term operator+(Term a, Term b) { return Term::apply(Op::kAdd, {a, b}); }
inline Term operator-(Term a, Term b) { return Term::apply(Op::kSub, {a, b}); }
inline Term operator*(Term a, Term b) { return Term::apply(Op::kMul, {a, b}); }
inline Term operator/(Term a, Term b) { return Term::apply(Op::kDiv, {a, b}); }
inline Term operator-(Term a) { return Term::apply(Op::kNeg, {a}); }
inline Term operator<(Term a, Term b) { return Term::apply(Op::kLess, {a, b}); }
inline Term operator>(Term a, Term b) { return b < a; }
inline Term operator<=(Term a, Term b) { return Term::apply(Op::kLessEqual, {a, b}); }
inline Term operator>=(Term a, Term b) { return b <= a; }
inline Term equal(Term a, Term b) { return Term::apply(Op::kEqual, {a, b}); }
inline Term differs(Term a, Term b) { return Term::apply(Op::kNotEqual, {a, b}); }
inline Term maximum(Term a, Term b) { return Term::apply(Op::kMax, {a, b}); }
inline Term minimum(Term a, Term b) { return Term::apply(Op::kMin, {a, b}); }
inline Term where(Term test, Term a, Term b) { return Term::apply(Op::kSelect, {test, a, b}); }
inline Term abs(Term a) { return Term::apply(Op::kAbs, {a}); }
inline Term exp(Term a) { return Term::apply(Op::kExp, {a}); }
inline Term log(Term a) { return Term::apply(Op::kLog, {a}); }
inline Term log1p(Term a) { return Term::apply(Op::kLog1p, {a}); }
inline Term sqrt(Term a) { return Term::apply(Op::kSqrt, {a}); }

}  // namespace bayesgpu::compiler
