#include "csrc/compiler/codegen/emit.h"

#include <unordered_map>

#include "csrc/compiler/codegen/value_emitter.h"
#include "csrc/compiler/error.h"

namespace bayesgpu::compiler {
namespace {

using std::string;
using std::to_string;

// A C++ compiler needs roughly half a minute for this many bytes.
constexpr size_t kMaxText = 4'000'000;

// Writes one phase: its loop over a block of rows, its writes and its accumulators.
class PhaseEmitter {
 public:
  PhaseEmitter(const Plan& plan, const Schedule& schedule, int number, RowType row_type,
               std::vector<int32_t>& arguments)
      : plan_(plan),
        schedule_(schedule),
        phase_(std::get<Phase>(plan.stages[number])),
        blocking_(schedule.blockings[number]),
        values_(plan, schedule, phase_, row_type, arguments),
        nest_(values_.nest()) {}

  string body() {
    Outputs outputs;
    for (const Statement& statement : phase_.statements) {
      if (statement.accumulate) open_accumulator(statement, *statement.accumulate);
      for (const Write& write : statement.writes) outputs.push_back({&statement, &write});
    }
    if (phase_.rows > 1) {
      emit_rows(outputs);
    } else {
      emit_row(outputs);
    }
    emit_exports(0);
    for (const Statement& statement : phase_.statements) {
      if (statement.accumulate) close_accumulator(statement);
    }
    return nest_.finish();
  }

 private:
  struct Output {
    const Statement* statement;
    const Write* write;
  };
  using Outputs = std::vector<Output>;

  static ValueEmitter::Roots roots_of(const Outputs& outputs) {
    ValueEmitter::Roots roots(outputs.size());
    std::ranges::transform(outputs, roots.begin(), [](Output out) { return out.write->value; });
    return roots;
  }

  void emit_rows(const Outputs& outputs) {
    const string rows = values_.argument(phase_.rows);
    const string count = values_.argument(blocking_.block_rows);
    nest_.line("const Int begin = block * " + count + ';');
    nest_.line("const Int end = begin + smaller(" + rows + " - begin, " + count + ");");
    if (values_.suits_batches(roots_of(outputs))) return emit_batches(outputs);
    nest_.open();
    emit_row(outputs);
    values_.close_inner("for (Int i0 = begin; i0 < end; ++i0) {\n");
  }

  void emit_batches(const Outputs& outputs) {
    string text = values_.batch_stages(roots_of(outputs));
    Outputs tiled;
    Outputs plain;
    for (const Output output : outputs) (sums_over_rows(output) ? tiled : plain).push_back(output);
    values_.open_batch();
    emit_row(plain);
    for (const Output output : tiled) {
      for (const ExprId id : values_.row_operands(output.write->value)) values_.value(id);
    }
    text += values_.close_batch();
    for (const Output output : tiled) text += sum_over_rows(output);
    nest_.line("for (Int first = begin; first < end; first += kBatch) {");
    nest_.line("const Int count = smaller(end - first, kBatch);\n" + text + "  }");
  }

  // As in the backward pass of a matrix product, where a total is best kept over several rows.
  bool sums_over_rows(Output output) const {
    const auto& [loops, target, value] = *output.write;
    const uint32_t inner_loops = (2U << loops.size()) - 2;
    return output.statement->accumulate == Op::kAdd && !loops.empty() &&
           plan_.expressions.loops_of(target) == inner_loops && values_.tiles(value);
  }

  string sum_over_rows(Output output) {
    const Shape& loops = output.write->loops;
    string text = "  ";
    for (size_t loop = 1; loop < loops.size(); ++loop) {
      text += inner_header(loop, values_.inner_extent(loops[loop - 1]));
    }
    text += "sum_over_rows(count, " + values_.inner_extent(loops.back()) + ", ";
    text += values_.tile_function(output.write->value, loops.size());
    while (nest_.depth() <= loops.size()) nest_.open();
    emit_write(output, "total", values_.widened("total"));
    string add;
    while (nest_.depth() > 0) add.insert(0, nest_.close());
    text += ", [&](Int i" + to_string(loops.size()) + ", " + values_.row_type() + " total) {\n";
    return text + add + "  });" + string(loops.size() - 1, '}') + '\n';
  }

  void emit_row(const Outputs& outputs) {
    if (phase_.call) emit_call(*phase_.call);
    std::map<Shape, Outputs> by_loops;
    for (const Output output : outputs) by_loops[output.write->loops].push_back(output);
    for (const auto& [loops, group] : by_loops) {
      std::vector<string> headers;
      for (const int64_t extent : loops) {
        headers.push_back(values_.open_inner(extent, roots_of(group)));
      }
      for (const Output output : group) {
        const string row_value = values_.row_value(output.write->value);
        emit_write(output, row_value, values_.real_value(output.write->value));
      }
      for (; !headers.empty(); headers.pop_back()) values_.close_inner(headers.back());
    }
    emit_exports(1);
  }

  // A block sums into a local array if that is small, and else straight into its record.
  struct Accumulator {
    string record;
    string local;
    /// A gradient's many totals have the rows' type within a block. Its rounding only makes a
    /// sampler slower, where that of a log density would make it wrong.
    bool as_rows = false;
  };

  void open_accumulator(const Statement& statement, Op op) {
    const int64_t size = plan_.buffers.at(statement.buffer);
    const string offset = values_.argument(schedule_.offsets.at(statement.buffer));
    Accumulator& accumulator = accumulators_[statement.buffer];
    accumulator.record =
        nest_.declare(0, "Int", offset + " + block * " + values_.argument(blocking_.record_size));
    accumulator.as_rows = size > kMaxUnrolled && size <= kMaxLocalSize;
    const string type = accumulator.as_rows ? values_.row_type() : "Real";
    const string start = "identity<" + type + ">(" + reduction_text(op) + ')';

    const string loop = "for (Int e = 0; e < " + values_.inner_extent(size) + "; ++e) ";
    if (size > kMaxLocalSize) {
      nest_.line(loop + "store(f, f.work, " + accumulator.record + " + e, " + start + ");");
      return;
    }
    accumulator.local = nest_.declare_array(type, to_string(size));
    nest_.line(loop + accumulator.local + "[e] = " + start + ';');
  }

  void close_accumulator(const Statement& statement) {
    const auto& [record, local, as_rows] = accumulators_.at(statement.buffer);
    if (local.empty()) return;
    const string total = as_rows ? values_.widened(local + "[e]") : local + "[e]";

    nest_.line("for (Int e = 0; e < " + to_string(plan_.buffers.at(statement.buffer)) +
               "; ++e) store(f, f.work, " + record + " + e, " + total + ");");
  }

  void emit_write(Output output, const string& row_value, const string& result) {
    const Statement& statement = *output.statement;
    const Index& target = output.write->target;
    if (!statement.accumulate) {
      nest_.line("store(" + values_.location(statement.buffer, target) + ", " + result + ");");
      return;
    }
    const string reduce = "reduce(" + reduction_text(*statement.accumulate) + ", ";
    const auto& [record, local, as_rows] = accumulators_.at(statement.buffer);
    if (local.empty()) {
      const string at = "f, f.work, " + record + " + " + values_.address(target);
      nest_.line("store(" + at + ", " + reduce + "load(" + at + "), " + result + "));");
    } else {
      const string at = local + '[' + values_.index_text(to_string(target.offset), target) + ']';
      nest_.line(at + " = " + reduce + at + ", " + (as_rows ? row_value : result) + ");");
    }
  }

  void emit_call(const Call& call) {
    if (!call.routine) return;
    string text = string(call.routine->function) + "(f";
    for (const auto& buffers : {call.inputs, call.results}) {
      for (const BufferId buffer : buffers) {
        text += ", " + values_.argument(schedule_.offsets.at(buffer));
        if (phase_.rows == 1) continue;
        text += " + i0 * " + values_.argument(plan_.buffers.at(buffer) / phase_.rows);
      }
    }
    for (const int64_t setting : call.routine->settings) {
      text += ", " + values_.inner_extent(setting);
    }
    nest_.line(text + ");");
  }

  void emit_exports(int depth) {
    for (const auto& [id, buffer] : phase_.exports) {
      if (plan_.expressions[id].depth() != depth) continue;
      const string result = values_.real_value(id);
      nest_.line((depth == 0 ? "if (block == 0) store(" : "store(") +
                 values_.carried_location(id, buffer) + ", " + result + ");");
    }
  }

  const Plan& plan_;
  const Schedule& schedule_;
  const Phase& phase_;
  const Blocking& blocking_;
  ValueEmitter values_;
  LoopNest& nest_;
  std::map<BufferId, Accumulator> accumulators_;
};

// The text of a program's functions. Phases with equal text share one.
class Functions {
 public:
  int number_of(string body) {
    const auto [function, added] = numbers_.try_emplace(std::move(body), numbers_.size());
    if (!added) return function->second;
    const string name = "phase" + to_string(function->second);
    text_ += "\nBG_PHASE void " + name + "(const Frame& frame, const int* a, const Int block) {\n";
    // A copy, which no store can alias.
    text_ += "  const Frame f = frame;\n" + function->first + "}\n";
    cases_ += "    case " + to_string(function->second) + ": return " + name + "(f, a, block);\n";
    if (text_.size() > kMaxText) {
      throw CompileError("it gives more code than compiles in reasonable time");
    }
    return function->second;
  }

  string text() const {
    return "\nnamespace bayesgpu::generated {\n" + text_ +
           "\nBG_FUNCTION void run_phase(const Frame& f, int phase, Int block) {\n"
           "  const int* a = f.arguments + f.arguments[2 * phase + 1];\n"
           "  switch (f.arguments[2 * phase]) {\n" +
           cases_ + "  }\n}\n\n}\n";
  }

 private:
  std::unordered_map<string, int> numbers_;
  string text_;
  string cases_;
};

}  // namespace

// The arguments start with each phase's function and the place of its own arguments.
Source emit(const Plan& plan, const Schedule& schedule, bool with_float32) {
  Functions functions;
  std::vector<int32_t> arguments(2 * plan.stages.size());
  std::map<int, int32_t> float32_changes;
  for (int number = 0; number < std::ssize(plan.stages); ++number) {
    const auto* phase = std::get_if<Phase>(&plan.stages[number]);
    if (phase == nullptr) continue;
    const auto emit_into = [&](auto& table, RowType type) {
      table[2 * number + 1] = static_cast<int32_t>(arguments.size());
      const int function =
          functions.number_of(PhaseEmitter(plan, schedule, number, type, arguments).body());
      table[2 * number] = function;
    };
    emit_into(arguments, RowType::kReal);
    if (with_float32 && phase->is_data_loop) emit_into(float32_changes, RowType::kSingle);
  }
  Source source{functions.text(), arguments};
  if (!float32_changes.empty()) source.float32_arguments = std::move(arguments);
  for (const auto& [place, value] : float32_changes) source.float32_arguments[place] = value;
  return source;
}

}  // namespace bayesgpu::compiler
