#include "csrc/compiler/codegen/emit.h"

#include <cmath>
#include <unordered_map>

#include "csrc/compiler/error.h"

namespace bayesgpu::compiler {
namespace {

using Kind = Expr::Kind;
using std::string;
using std::to_string;

// A C++ compiler needs roughly half a minute for this many bytes.
constexpr size_t kMaxText = 4'000'000;

string literal_text(double value) {
  if (std::isinf(value)) return value > 0 ? "kInfinity" : "-kInfinity";
  // Literals are multiples of a half. Printing them as integers keeps the locale out.
  return (std::signbit(value) ? "-" : "") + to_string(std::lround(2 * std::abs(value))) + ".0 / 2";
}

string reduction_text(Op op) {
  constexpr const char* kNames[] = {"kSum", "kProduct", "kMaximum", "kMinimum"};
  return kNames[reduction_of(op)];
}

// Writes one phase. Each value goes into the outermost loop that it can, once.
class PhaseEmitter {
 public:
  PhaseEmitter(const Plan& plan, const Schedule& schedule, int number, Source& source)
      : plan_(plan),
        exprs_(plan.expressions),
        schedule_(schedule),
        phase_(std::get<Phase>(plan.stages[number])),
        blocking_(schedule.blockings[number]),
        arguments_(source.arguments),
        first_argument_(arguments_.size()) {}

  string body() {
    scopes_.emplace_back();
    for (const Statement& statement : phase_.statements) {
      if (statement.accumulate) open_accumulator(statement, *statement.accumulate);
    }
    const bool has_rows = phase_.rows > 1;
    if (has_rows) open_rows();
    if (phase_.call) emit_call(*phase_.call);
    std::map<Shape, std::vector<std::pair<const Statement*, const Write*>>> by_loops;
    for (const Statement& statement : phase_.statements) {
      for (const Write& write : statement.writes) {
        by_loops[write.loops].emplace_back(&statement, &write);
      }
    }
    for (const auto& [loops, writes] : by_loops) {
      for (const int64_t extent : loops) open_loop("0", inner_extent(extent));
      for (const auto& [statement, write] : writes) emit_write(*statement, *write);
      for (size_t i = 0; i < loops.size(); ++i) close_loop();
    }
    emit_exports(1);
    if (has_rows) close_loop();
    emit_exports(0);
    for (const Statement& statement : phase_.statements) {
      if (statement.accumulate) close_accumulator(statement);
    }
    return scopes_.front().text;
  }

 private:
  struct Scope {
    string header;
    string text;
    std::unordered_map<ExprId, string> names;
  };

  void line(size_t depth, const string& text) {
    scopes_[depth].text += string(2 * depth + 2, ' ') + text + '\n';
  }
  void line(const string& text) { line(scopes_.size() - 1, text); }

  string declare(size_t depth, const string& type, const string& initializer) {
    string name = (type == "Int" ? "n" : "v") + to_string(names_used_++);
    line(depth, "const " + type + ' ' + name + " = " + initializer + ';');
    return name;
  }

  string argument(int64_t value) {
    arguments_.push_back(static_cast<int32_t>(value));
    return declare(0, "Int", "a[" + to_string(arguments_.size() - 1 - first_argument_) + ']');
  }

  string inner_extent(int64_t extent) {
    return extent <= kMaxLocalSize ? to_string(extent) : argument(extent);
  }

  void open_loop(const string& begin, const string& end) {
    const string i = 'i' + to_string(scopes_.size() - 1);
    scopes_.push_back(
        {"for (Int " + i + " = " + begin + "; " + i + " < " + end + "; ++" + i + ") {"});
  }

  void open_rows() {
    const string rows = argument(phase_.rows);
    const string count = argument(blocking_.block_rows);
    const string begin = declare(0, "Int", "block * " + count);
    const string left = declare(0, "Int", rows + " - " + begin);
    open_loop(begin,
              declare(0, "Int",
                      begin + " + (" + left + " < " + count + " ? " + left + " : " + count + ')'));
  }

  void close_loop() {
    const Scope inner = std::move(scopes_.back());
    scopes_.pop_back();
    line(inner.header);
    scopes_.back().text += inner.text;
    line("}");
  }

  // `start` stands for the offset, which the caller may have moved into an argument.
  string index_text(string start, const Index& index) {
    for (const auto& [term, factor] : index.terms) {
      start += " + " + value(term);
      if (factor == 1) continue;
      auto [known, added] = factors_.try_emplace(factor);
      if (added) known->second = argument(factor);
      start += " * " + known->second;
    }
    return start;
  }

  string address(const Index& index, int64_t base = 0) {
    return index_text(argument(base + index.offset), index);
  }

  // The leading arguments of `load` and `store`.
  string location(BufferId buffer, const Index& index) {
    if (buffer == kPositionBuffer) return "f, f.position, " + address(index);
    if (buffer == kGradientBuffer) return "f, f.gradient, " + address(index);
    if (buffer == kLogDensityBuffer) return "f, f.log_density, 0";
    return "f, f.work, " + address(index, schedule_.offsets.at(buffer));
  }

  string carried_location(ExprId id, BufferId buffer) {
    return location(buffer, {}) + (exprs_[id].depth() == 0 ? "" : " + i0");
  }

  string value(ExprId id) {
    const Expr& expr = exprs_[id];
    if (expr.kind == Kind::kVariable) return 'i' + to_string(expr.loop);
    const size_t depth = expr.depth();
    if (const auto known = scopes_[depth].names.find(id); known != scopes_[depth].names.end()) {
      return known->second;
    }
    const string name = declare(depth, expr.kind == Kind::kLookup ? "Int" : "Real", formula(id));
    return scopes_[depth].names[id] = name;
  }

  string formula(ExprId id) {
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
        return fold(expr);
      default:
        return operation(id);
    }
  }

  string infix(const Expr& expr) {
    const string left = value(expr.args[0]);
    return left + ' ' + string(info(expr.op).spelling) + ' ' + value(expr.args[1]);
  }

  string condition(ExprId id) {
    const Expr& expr = exprs_[id];
    const bool compares = expr.kind == Kind::kApply && is_comparison(expr.op);
    return compares && !phase_.imports.contains(id) ? infix(expr) : value(id) + " != real(0)";
  }

  string operation(ExprId id) {
    const Expr& expr = exprs_[id];
    if (is_comparison(expr.op)) return infix(expr) + " ? real(1) : real(0)";
    if (info(expr.op).infix) return infix(expr);
    if (expr.op == Op::kSelect) {
      string text = condition(expr.args[0]);
      text += " ? " + value(expr.args[1]);
      return text + " : " + value(expr.args[2]);
    }
    string text = string(info(expr.op).spelling) + '(' + value(expr.args[0]);
    return text + (expr.args.size() > 1 ? ", " + value(expr.args[1]) : "") + ')';
  }

  string fold(const Expr& expr) {
    const bool is_segment = expr.args.size() > 2;
    const string begin = is_segment ? value(expr.args[2]) : "0";
    const string end = is_segment ? value(expr.args[3]) : inner_extent(exprs_[expr.args[1]].extent);

    // The fold's loop opens beside any deeper ones that are being written.
    const size_t depth = expr.depth();
    std::vector<Scope> deeper(std::make_move_iterator(scopes_.begin() + depth + 1),
                              std::make_move_iterator(scopes_.end()));
    scopes_.resize(depth + 1);
    scopes_.emplace_back();
    line("return " + value(expr.args[0]) + ';');
    const string term = std::move(scopes_.back().text);
    scopes_.pop_back();
    std::ranges::move(deeper, std::back_inserter(scopes_));
    return "fold<" + reduction_text(expr.op) + ">(" + begin + ", " + end + ", [&](Int i" +
           to_string(depth) + ") {\n" + term + string(2 * depth + 2, ' ') + "})";
  }

  // A block sums into a local array if that is small, and else straight into its record.
  struct Accumulator {
    string record;
    string local;
  };

  void open_accumulator(const Statement& statement, Op op) {
    const int64_t size = plan_.buffers.at(statement.buffer);
    const string offset = argument(schedule_.offsets.at(statement.buffer));
    Accumulator& accumulator = accumulators_[statement.buffer];
    accumulator.record =
        declare(0, "Int", offset + " + block * " + argument(blocking_.record_size));
    const string start = "identity(" + reduction_text(op) + ')';
    const string loop = "for (Int e = 0; e < " + inner_extent(size) + "; ++e) ";
    if (size > kMaxLocalSize) {
      line(loop + "store(f, f.work, " + accumulator.record + " + e, " + start + ");");
      return;
    }
    accumulator.local = 's' + to_string(names_used_++);
    line("Real " + accumulator.local + '[' + to_string(size) + "];");
    line(loop + accumulator.local + "[e] = " + start + ';');
  }

  void close_accumulator(const Statement& statement) {
    const auto& [record, local] = accumulators_.at(statement.buffer);
    if (local.empty()) return;
    line("for (Int e = 0; e < " + to_string(plan_.buffers.at(statement.buffer)) +
         "; ++e) store(f, f.work, " + record + " + e, " + local + "[e]);");
  }

  void emit_write(const Statement& statement, const Write& write) {
    const string result = value(write.value);
    if (!statement.accumulate) {
      line("store(" + location(statement.buffer, write.target) + ", " + result + ");");
      return;
    }
    const string reduce = "reduce(" + reduction_text(*statement.accumulate) + ", ";
    const auto& [record, local] = accumulators_.at(statement.buffer);
    if (local.empty()) {
      const string at = "f, f.work, " + record + " + " + address(write.target);
      line("store(" + at + ", " + reduce + "load(" + at + "), " + result + "));");
    } else {
      const string at =
          local + '[' + index_text(to_string(write.target.offset), write.target) + ']';
      line(at + " = " + reduce + at + ", " + result + ");");
    }
  }

  void emit_call(const Call& call) {
    if (!call.routine) return;
    string text = string(call.routine->function) + "(f";
    for (const auto& buffers : {call.inputs, call.results}) {
      for (const BufferId buffer : buffers) {
        text += ", " + argument(schedule_.offsets.at(buffer));
        if (phase_.rows > 1) text += " + i0 * " + argument(plan_.buffers.at(buffer) / phase_.rows);
      }
    }
    for (const int64_t setting : call.routine->settings) text += ", " + inner_extent(setting);
    line(text + ");");
  }

  void emit_exports(int depth) {
    for (const auto& [id, buffer] : phase_.exports) {
      if (exprs_[id].depth() != depth) continue;
      const string result = value(id);
      line((depth == 0 ? "if (block == 0) store(" : "store(") + carried_location(id, buffer) +
           ", " + result + ");");
    }
  }

  const Plan& plan_;
  const Expressions& exprs_;
  const Schedule& schedule_;
  const Phase& phase_;
  const Blocking& blocking_;
  std::vector<int32_t>& arguments_;
  size_t first_argument_;
  /// The function's body, then each open loop's.
  std::vector<Scope> scopes_;
  std::map<int64_t, string> factors_;
  std::map<BufferId, Accumulator> accumulators_;
  int names_used_ = 0;
};

}  // namespace

// The arguments start with each phase's function and the place of its own arguments.
Source emit(const Plan& plan, const Schedule& schedule) {
  Source source{"\nnamespace bayesgpu::generated {\n",
                std::vector<int32_t>(2 * plan.stages.size())};
  std::unordered_map<string, int> functions;
  string cases;
  for (int number = 0; number < std::ssize(plan.stages); ++number) {
    if (!std::holds_alternative<Phase>(plan.stages[number])) continue;
    source.arguments[2 * number + 1] = static_cast<int32_t>(source.arguments.size());
    const auto [function, added] = functions.try_emplace(
        PhaseEmitter(plan, schedule, number, source).body(), functions.size());
    source.arguments[2 * number] = function->second;
    if (!added) continue;
    const string name = "phase" + to_string(function->second);
    source.text +=
        "\nBG_PHASE void " + name + "(const Frame& frame, const int* a, const Int block) {\n";
    // A copy, which no store can alias.
    source.text += "  const Frame f = frame;\n" + function->first + "}\n";
    cases += "    case " + to_string(function->second) + ": return " + name + "(f, a, block);\n";
    if (source.text.size() > kMaxText) {
      throw CompileError("it gives more code than compiles in reasonable time");
    }
  }
  source.text +=
      "\nBG_FUNCTION void run_phase(const Frame& f, int phase, Int block) {\n"
      "  const int* a = f.arguments + f.arguments[2 * phase + 1];\n"
      "  switch (f.arguments[2 * phase]) {\n" +
      cases + "  }\n}\n\n}\n";
  return source;
}

}  // namespace bayesgpu::compiler
