#include "csrc/compiler/codegen/value_emitter.h"

#include <cmath>
#include <unordered_set>

namespace bayesgpu::compiler {
namespace {

using Kind = Expr::Kind;
using std::string;
using std::to_string;

constexpr int64_t kMaxTiledOperations = 4;
const LoopNest::Steps kBatchSteps{"kBatch", "r"};

string literal_text(double value) {
  if (std::isinf(value)) return value > 0 ? "kInfinity" : "-kInfinity";
  // Literals are multiples of a half. Printing them as integers keeps the locale out.
  return (std::signbit(value) ? "-" : "") + to_string(std::lround(2 * std::abs(value))) + ".0 / 2";
}

std::optional<LoopNest::Steps> inner_steps(int64_t extent, size_t loop) {
  if (extent > kMaxLocalSize) return std::nullopt;
  return LoopNest::Steps{to_string(extent), 'i' + to_string(loop)};
}

string inner_header(size_t loop, const string& end) {
  const string i = 'i' + to_string(loop);
  return "for (Int " + i + " = 0; " + i + " < " + end + "; ++" + i + ") {\n";
}

bool is_segment(const Expr& fold) { return fold.args.size() > 2; }

}  // namespace

string reduction_text(Op op) {
  constexpr const char* kNames[] = {"kSum", "kProduct", "kMaximum", "kMinimum"};
  return kNames[reduction_of(op)];
}

ValueEmitter::ValueEmitter(const Plan& plan, const Schedule& schedule, const Phase& phase,
                           std::vector<int32_t>& arguments)
    : exprs_(plan.expressions),
      schedule_(schedule),
      phase_(phase),
      arguments_(arguments),
      first_argument_(arguments.size()) {}

string ValueEmitter::argument(int64_t value) {
  arguments_.push_back(static_cast<int32_t>(value));
  return nest_.declare(0, "Int", "a[" + to_string(arguments_.size() - 1 - first_argument_) + ']');
}

string ValueEmitter::inner_extent(int64_t extent) {
  return extent <= kMaxLocalSize ? to_string(extent) : argument(extent);
}

string ValueEmitter::index_text(string start, const Index& index) {
  for (const auto& [term, factor] : index.terms) {
    start += " + " + value(term);
    if (factor == 1) continue;
    auto [known, added] = factors_.try_emplace(factor);
    if (added) known->second = argument(factor);
    start += " * " + known->second;
  }
  return start;
}

string ValueEmitter::address(const Index& index, int64_t base) {
  return index_text(argument(base + index.offset), index);
}

string ValueEmitter::location(BufferId buffer, const Index& index) {
  if (buffer == kPositionBuffer) return "f, f.position, " + address(index);
  if (buffer == kGradientBuffer) return "f, f.gradient, " + address(index);
  if (buffer == kLogDensityBuffer) return "f, f.log_density, 0";
  return "f, f.work, " + address(index, schedule_.offsets.at(buffer));
}

string ValueEmitter::carried_location(ExprId id, BufferId buffer) {
  return location(buffer, {}) + (exprs_[id].depth() == 0 ? "" : " + i0");
}

string ValueEmitter::value(ExprId id) {
  const Expr& expr = exprs_[id];
  if (expr.kind == Kind::kVariable) return 'i' + to_string(expr.loop);
  if (const auto known = nest_.find(expr.depth(), id)) return *known;
  string name =
      nest_.declare(expr.depth(), expr.kind == Kind::kLookup ? "Int" : "Real", formula(id));
  nest_.remember(expr.depth(), id, name, is_computed(id));
  return name;
}

string ValueEmitter::formula(ExprId id) {
  const Expr& expr = exprs_[id];
  if (const auto carried = phase_.imports.find(id); carried != phase_.imports.end()) {
    return "load(" + carried_location(id, carried->second) + ')';
  }
  switch (expr.kind) {
    case Kind::kLookup:
      return "f.tables[" + address(expr.index) + ']';
    case Kind::kLiteral:
      return "real(" + literal_text(expr.value()) + ')';
    case Kind::kData:
      return "real(f.data[" + address(expr.index) + "])";
    case Kind::kLoad:
      return "load(" + location(expr.buffer, expr.index) + ')';
    case Kind::kFold:
      return nest_.beside(expr.depth(), [&] { return fold(expr); });
    default:
      return operation(id);
  }
}

string ValueEmitter::infix(const Expr& expr) {
  const string left = value(expr.args[0]);
  return left + ' ' + string(info(expr.op).spelling) + ' ' + value(expr.args[1]);
}

string ValueEmitter::condition(ExprId id) {
  const bool compares = is_computed(id) && is_comparison(exprs_[id].op);
  return compares ? infix(exprs_[id]) : value(id) + " != real(0)";
}

string ValueEmitter::operation(ExprId id) {
  const Expr& expr = exprs_[id];
  if (is_comparison(expr.op)) return infix(expr) + " ? real(1) : real(0)";
  if (info(expr.op).infix) return infix(expr);
  if (expr.op == Op::kSelect) {
    string text = condition(expr.args[0]);
    text += " ? " + value(expr.args[1]);
    return text + " : " + value(expr.args[2]);
  }
  const string text = string(info(expr.op).spelling) + '(' + value(expr.args[0]);
  return text + (expr.args.size() > 1 ? ", " + value(expr.args[1]) : "") + ')';
}

string ValueEmitter::fold(const Expr& expr) {
  const int64_t extent = exprs_[expr.args[1]].extent;
  const string begin = is_segment(expr) ? value(expr.args[2]) : "0";
  const string end = is_segment(expr) ? value(expr.args[3]) : inner_extent(extent);
  const size_t loop = nest_.depth();
  if (!is_segment(expr)) stage_inner(extent, {expr.args[0]});
  nest_.open(is_segment(expr) ? std::nullopt : inner_steps(extent, loop));
  const string term = value(expr.args[0]);
  return "fold<" + reduction_text(expr.op) + ">(" + begin + ", " + end + ", [&](Int i" +
         to_string(loop) + ") {\n" + nest_.close() + "return " + term + "; })";
}

bool ValueEmitter::is_computed(ExprId id) const {
  const Kind kind = exprs_[id].kind;
  return (kind == Kind::kApply || kind == Kind::kFold) && !phase_.imports.contains(id);
}

bool ValueEmitter::is_costly(ExprId id) const {
  return is_computed(id) &&
         (exprs_[id].kind == Kind::kFold || info(exprs_[id].op).cost >= info(Op::kExp).cost);
}

ValueEmitter::Roots ValueEmitter::needed(const Roots& roots, int depth) const {
  Roots found;
  std::unordered_set<ExprId> seen;
  for (Roots pending = roots; !pending.empty();) {
    const ExprId id = pending.back();
    pending.pop_back();
    if (exprs_[id].depth() < depth || !is_computed(id) || !seen.insert(id).second) continue;
    found.push_back(id);
    std::ranges::copy(exprs_[id].args, std::back_inserter(pending));
  }
  std::ranges::sort(found);
  return found;
}

void ValueEmitter::stage_inner(int64_t extent, const Roots& roots) {
  const size_t loop = nest_.depth();
  const auto steps = inner_steps(extent, loop);
  if (!steps) return;
  const int depth = static_cast<int>(loop) + 1;
  for (const ExprId id : needed(roots, depth)) {
    if (exprs_[id].depth() != depth || !is_costly(id) || nest_.is_passed(*steps, id)) continue;
    nest_.open(steps);
    value(id);
    close_inner(inner_header(loop, steps->size));
  }
}

string ValueEmitter::open_inner(int64_t extent, const Roots& roots) {
  stage_inner(extent, roots);
  string header = inner_header(nest_.depth(), inner_extent(extent));
  nest_.open(inner_steps(extent, nest_.depth()));
  return header;
}

void ValueEmitter::close_inner(const string& header) {
  const string body = nest_.close();
  nest_.line(header + body + '}');
}

bool ValueEmitter::suits_batches(const Roots& roots) const {
  bool gains = false;
  for (const ExprId id : needed(roots, 1)) {
    if (exprs_[id].depth() > 1 && is_costly(id)) return false;
    gains = gains || is_costly(id) || exprs_[id].depth() > 1;
  }
  return gains;
}

void ValueEmitter::open_batch() {
  nest_.open(kBatchSteps);
  nest_.line("const Int i0 = first + r;");
}

string ValueEmitter::close_batch() {
  return "  for (Int r = 0; r < count; ++r) {\n" + nest_.close() + "  }\n";
}

string ValueEmitter::batch_stages(const Roots& roots) {
  string text;
  const auto stage = [&](const Roots& values) {
    if (std::ranges::all_of(values, [&](ExprId id) { return nest_.is_passed(kBatchSteps, id); }))
      return;
    open_batch();
    for (const ExprId id : values) value(id);
    text += close_batch();
  };
  for (const ExprId id : needed(roots, 1)) {
    const Expr& expr = exprs_[id];
    if (!is_costly(id)) continue;
    if (expr.kind != Kind::kFold || is_segment(expr) || !tiles(expr.args[0])) {
      stage({id});
      continue;
    }
    stage(row_operands(expr.args[0]));
    const string results = nest_.declare_array(kBatchSteps.size);
    text += "  fold_each_row<" + reduction_text(expr.op) + ">(" + results + ", count, ";
    text += inner_extent(exprs_[expr.args[1]].extent) + ", ";
    text += tile_function(expr.args[0]) + ");\n";
    nest_.remember_array(kBatchSteps, id, results);
  }
  return text;
}

bool ValueEmitter::tiles(ExprId term) const {
  return std::ssize(needed({term}, 2)) <= kMaxTiledOperations;
}

ValueEmitter::Roots ValueEmitter::row_operands(ExprId term) const {
  Roots operands = {term};
  for (const ExprId id : needed({term}, 2)) {
    std::ranges::copy(exprs_[id].args, std::back_inserter(operands));
  }
  std::erase_if(operands, [&](ExprId id) { return exprs_[id].depth() != 1 || !is_computed(id); });
  return operands;
}

string ValueEmitter::tile_function(ExprId term) {
  open_batch();
  nest_.open();
  const string result = value(term);
  const string inner = nest_.close();
  return "[&](Int r, Int i1) {\n" + nest_.close() + inner + "    return " + result + ";\n  }";
}

}  // namespace bayesgpu::compiler
