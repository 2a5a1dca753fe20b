#include "csrc/compiler/codegen/value_emitter.h"

#include <cmath>
#include <unordered_set>

namespace bayesgpu::compiler {
namespace {

using Kind = Expr::Kind;
using std::string;
using std::to_string;

constexpr int64_t kMaxTiledOperations = 4;
constexpr int64_t kMaxNarrowedCopy = 256;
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

bool is_segment(const Expr& fold) { return fold.args.size() > 2; }

}  // namespace

string inner_header(size_t loop, const string& end) {
  const string i = 'i' + to_string(loop);
  return "for (Int " + i + " = 0; " + i + " < " + end + "; ++" + i + ") {\n";
}

string reduction_text(Op op) {
  constexpr const char* kNames[] = {"kSum", "kProduct", "kMaximum", "kMinimum"};
  return kNames[reduction_of(op)];
}

ValueEmitter::ValueEmitter(const Plan& plan, const Schedule& schedule, const Phase& phase,
                           RowType row_type, std::vector<int32_t>& arguments)
    : exprs_(plan.expressions),
      schedule_(schedule),
      phase_(phase),
      single_(row_type == RowType::kSingle),
      arguments_(arguments),
      first_argument_(arguments.size()),
      nest_(this->row_type()) {}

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
  string name = nest_.declare(expr.depth(), type_of(id), formula(id));
  nest_.remember(expr.depth(), id, name, is_computed(id));
  return name;
}

string ValueEmitter::type_of(ExprId id) const {
  if (exprs_[id].kind == Kind::kLookup) return "Int";
  return exprs_[id].depth() == 0 ? "Real" : row_type();
}

string ValueEmitter::row_value(ExprId id) {
  if (type_of(id) == row_type()) return value(id);
  if (!narrowed_.contains(id))
    narrowed_[id] = nest_.declare(0, "Single", "narrow(" + value(id) + ')');
  return narrowed_[id];
}

string ValueEmitter::real_value(ExprId id) {
  return exprs_[id].depth() == 0 ? value(id) : widened(value(id));
}

string ValueEmitter::widened(const string& row_value) const {
  return single_ ? "widen(" + row_value + ')' : row_value;
}

string ValueEmitter::loaded(ExprId id, const string& location) const {
  return type_of(id) == "Single" ? "narrow(load(" + location + "))" : "load(" + location + ')';
}

// A card that is slow in float64 is as slow to convert, so coefficients are converted once a block.
std::optional<string> ValueEmitter::narrowed_copy(const Expr& load) {
  if (!single_ || load.depth() == 0 || load.varies_by_row()) return std::nullopt;
  int64_t span = 1;
  for (const auto& [term, factor] : load.index.terms) {
    if (exprs_[term].kind != Kind::kVariable || factor < 0) return std::nullopt;
    span += factor * (exprs_[term].extent - 1);
  }
  if (span > kMaxNarrowedCopy) return std::nullopt;
  string& array = narrowed_copies_[{load.buffer, load.index}];
  if (array.empty()) {
    array = nest_.declare_array(row_type(), to_string(span));
    nest_.line(0, "for (Int e = 0; e < " + to_string(span) + "; ++e) " + array +
                      "[e] = narrow(load(" + location(load.buffer, {load.index.offset}) +
                      " + e));");
  }
  return array + '[' + index_text("0", load.index) + ']';
}

string ValueEmitter::formula(ExprId id) {
  const Expr& expr = exprs_[id];
  if (const auto carried = phase_.imports.find(id); carried != phase_.imports.end()) {
    return loaded(id, carried_location(id, carried->second));
  }
  switch (expr.kind) {
    case Kind::kLookup:
      return "f.tables[" + address(expr.index) + ']';
    case Kind::kLiteral:
      return "real(" + literal_text(expr.value()) + ')';
    case Kind::kData:
      return (type_of(id) == "Single" ? "single(f.single_data[" : "real(f.data[") +
             address(expr.index) + "])";
    case Kind::kLoad:
      if (const auto copy = narrowed_copy(expr)) return *copy;
      return loaded(id, location(expr.buffer, expr.index));
    case Kind::kFold:
      return nest_.beside(expr.depth(), [&] { return fold(expr); });
    default:
      return operation(id);
  }
}

string ValueEmitter::operand(const Expr& reader, ExprId id) {
  return reader.depth() == 0 ? value(id) : row_value(id);
}

string ValueEmitter::infix(const Expr& expr) {
  const string left = operand(expr, expr.args[0]);
  return left + ' ' + string(info(expr.op).spelling) + ' ' + operand(expr, expr.args[1]);
}

string ValueEmitter::operation(ExprId id) {
  const Expr& expr = exprs_[id];
  const string number = type_of(id) == "Single" ? "single" : "real";
  if (is_comparison(expr.op)) {
    return "where(" + infix(expr) + ", " + number + "(1), " + number + "(0))";
  }
  if (info(expr.op).infix) return infix(expr);
  const ExprId first = expr.args[0];
  string text = string(info(expr.op).spelling) + '(';
  if (expr.op != Op::kSelect) {
    text += operand(expr, first);
  } else if (is_computed(first) && is_comparison(exprs_[first].op) &&
             type_of(first) == type_of(id)) {
    text += infix(exprs_[first]);
  } else {
    text += operand(expr, first) + " != " + number + "(0)";
  }
  for (const ExprId arg : std::span(expr.args).subspan(1)) text += ", " + operand(expr, arg);
  return text + ')';
}

string ValueEmitter::fold(const Expr& expr) {
  const int64_t extent = exprs_[expr.args[1]].extent;
  const string begin = is_segment(expr) ? value(expr.args[2]) : "0";
  const string end = is_segment(expr) ? value(expr.args[3]) : inner_extent(extent);
  const size_t loop = nest_.depth();
  if (!is_segment(expr)) stage_inner(extent, {expr.args[0]});
  nest_.open(is_segment(expr) ? std::nullopt : inner_steps(extent, loop));
  const string term = operand(expr, expr.args[0]);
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

bool ValueEmitter::is_product(ExprId id) const {
  const Expr& expr = exprs_[id];
  return expr.kind == Kind::kFold && !is_segment(expr) && tiles(expr.args[0], expr.depth());
}

// The same fold for each step of an inner loop.
void ValueEmitter::stage_products(ExprId id, const LoopNest::Steps& steps) {
  const Expr& expr = exprs_[id];
  const string results = nest_.declare_array(row_type(), steps.size);
  string text =
      "fold_each_row<" + reduction_text(expr.op) + ">(" + results + ", " + steps.size + ", ";
  text += inner_extent(exprs_[expr.args[1]].extent);
  text += ", [&](Int " + steps.counter + ", Int " + value(expr.args[1]) + ") {\n";
  nest_.open(steps);
  nest_.open();
  const string term = row_value(expr.args[0]);
  const string inner = nest_.close();
  text += nest_.close() + inner;
  nest_.line(text + "return " + term + "; });");
  nest_.remember_array(nest_.depth(), steps, id, results);
}

void ValueEmitter::stage_inner(int64_t extent, const Roots& roots) {
  const size_t loop = nest_.depth();
  const auto steps = inner_steps(extent, loop);
  if (!steps) return;
  const int depth = static_cast<int>(loop) + 1;
  for (const ExprId id : needed(roots, depth)) {
    if (exprs_[id].depth() != depth || !is_costly(id) || nest_.is_passed(*steps, id)) continue;
    if (is_product(id)) {
      stage_products(id, *steps);
      continue;
    }
    nest_.open(steps);
    const bool pooled = phase_.summed_logarithms.contains(id);
    const string pooling = pooled ? pool_logarithms(id, *steps, steps->size) : "";
    if (!pooled) value(id);
    close_inner(inner_header(loop, steps->size));
    if (pooled) nest_.line(pooling);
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

string ValueEmitter::batch_stage(const Roots& values) {
  const auto is_ready = [&](ExprId id) { return nest_.is_passed(kBatchSteps, id); };
  if (std::ranges::all_of(values, is_ready)) return "";
  open_batch();
  for (const ExprId id : values) value(id);
  return close_batch();
}

// Has the open loop gather the arguments, and returns the call that must follow it.
string ValueEmitter::pool_logarithms(ExprId id, const LoopNest::Steps& steps, const string& count) {
  const string array = nest_.declare_array(row_type(), steps.size);
  nest_.line(array + '[' + steps.counter + "] = " + value(exprs_[id].args[0]) + ';');
  nest_.remember_array(nest_.depth() - 1, steps, id, array);
  return string("pool_logarithms<") + (exprs_[id].op == Op::kLog1p ? "true" : "false") + ">(" +
         array + ", " + count + ");";
}

string ValueEmitter::batch_stages(const Roots& roots) {
  string text;
  for (const ExprId id : needed(roots, 1)) {
    const Expr& expr = exprs_[id];
    if (!is_costly(id)) continue;
    if (phase_.summed_logarithms.contains(id)) {
      open_batch();
      const string pooling = pool_logarithms(id, kBatchSteps, "count");
      text += close_batch() + "  " + pooling + '\n';
    } else if (!is_product(id)) {
      text += batch_stage({id});
    } else {
      text += batch_stage(row_operands(expr.args[0]));
      const string results = nest_.declare_array(row_type(), kBatchSteps.size);
      text += "  fold_each_row<" + reduction_text(expr.op) + ">(" + results + ", count, ";
      text += inner_extent(exprs_[expr.args[1]].extent) + ", ";
      text += tile_function(expr.args[0]) + ");\n";
      nest_.remember_array(0, kBatchSteps, id, results);
    }
  }
  return text;
}

bool ValueEmitter::tiles(ExprId term, int loop) const {
  const Roots parts = needed({term}, loop + 1);
  return std::ssize(parts) <= kMaxTiledOperations &&
         std::ranges::none_of(parts, [&](ExprId id) { return is_costly(id); });
}

ValueEmitter::Roots ValueEmitter::row_operands(ExprId term) const {
  Roots operands = {term};
  for (const ExprId id : needed({term}, 2)) {
    std::ranges::copy(exprs_[id].args, std::back_inserter(operands));
  }
  std::erase_if(operands, [&](ExprId id) { return exprs_[id].depth() != 1 || !is_computed(id); });
  return operands;
}

string ValueEmitter::tile_function(ExprId term, size_t inner_loops) {
  open_batch();
  for (size_t loop = 0; loop < inner_loops; ++loop) nest_.open();
  const string result = row_value(term);
  string body;
  while (nest_.depth() > 0) body.insert(0, nest_.close());
  return "[&](Int r, Int i" + to_string(inner_loops) + ") {\n" + body + "    return " + result +
         ";\n  }";
}

}  // namespace bayesgpu::compiler
