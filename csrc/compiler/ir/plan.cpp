#include "csrc/compiler/ir/plan.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "csrc/compiler/condense/condense.h"
#include "csrc/compiler/condense/tabulate.h"
#include "csrc/compiler/ir/scalarize.h"
#include "csrc/compiler/ir/segments.h"

namespace bayesgpu::compiler {
namespace {

// Above this cost, in additions, a store and a load beat computing a value again.
constexpr int kCarryCost = 8;

// Calls `enter` once on each expression that the statements need; it says whether to go deeper.
template <class Enter>
void visit(const Expressions& expressions, std::span<const Statement> statements, Enter enter) {
  std::vector<ExprId> pending;
  for (const Statement& statement : statements) {
    for (const Write& write : statement.writes) {
      pending.push_back(write.value);
      for (const auto& [term, factor] : write.target.terms) pending.push_back(term);
    }
  }
  std::unordered_set<ExprId> seen;
  while (!pending.empty()) {
    const ExprId id = pending.back();
    pending.pop_back();
    if (!seen.insert(id).second || !enter(id)) continue;
    std::ranges::copy(expressions.operands(id), std::back_inserter(pending));
  }
}

// A statement or a call, waiting for the buffers that it reads.
struct Task {
  std::variant<Statement, CallStage> work;
  int segment;
  std::vector<BufferId> outputs;
  std::set<BufferId> inputs;

  // The segment and the rows. Calls sort first.
  std::pair<int, int64_t> turn() const {
    const auto* statement = std::get_if<Statement>(&work);
    return {segment, statement != nullptr ? statement->rows : 0};
  }
};

// Finds the tasks that the outputs need. What no statement loads is never computed.
class TaskCollector {
 public:
  TaskCollector(Program& program, Plan& plan, const PlanOptions& options)
      : program_(program), plan_(plan), scalarizer_(program.graph, plan.expressions, options) {}

  std::vector<Task> collect() {
    add(scalarizer_.store(program_.log_density, kLogDensityBuffer));
    add(scalarizer_.store(program_.gradient, kGradientBuffer));
    if (program_.left_branch) add_branch_flag(*program_.left_branch);
    while (!wanted_.empty()) {
      const NodeId id = wanted_.extract(std::prev(wanted_.end())).value();
      if (plan_.buffers.contains(id)) continue;
      const Node& node = program_.graph[id];
      if (node.kind == Node::Kind::kResult) {
        add_call(node.slot);
      } else {
        plan_.buffers[id] = element_count(node.shape);
        add(scalarizer_.store(id, id));
      }
    }
    return std::move(tasks_);
  }

 private:
  void require(Task& task, BufferId buffer) {
    if (buffer <= kPositionBuffer) return;
    task.inputs.insert(buffer);
    wanted_.insert(buffer);
  }

  void add(std::vector<Statement> statements) {
    for (Statement& statement : statements) {
      Task task{.segment = statement.segment, .outputs = {statement.buffer}};
      visit(plan_.expressions, {&statement, 1}, [&](ExprId id) {
        const Expr& expr = plan_.expressions[id];
        if (expr.kind == Expr::Kind::kLoad) require(task, expr.buffer);
        return true;
      });
      task.work = std::move(statement);
      tasks_.push_back(std::move(task));
    }
  }

  void add_call(int64_t number) {
    const Call& call = program_.graph.calls()[number];
    Task task{CallStage{number}, program_.graph[call.results.front()].segment, call.results};
    for (const NodeId input : call.inputs) require(task, input);
    for (const NodeId id : call.results)
      plan_.buffers[id] = element_count(program_.graph[id].shape);
    tasks_.push_back(std::move(task));
  }

  void add_branch_flag(NodeId left_branch) {
    plan_.buffers[kBranchBuffer] = 1;
    std::vector<Statement> statements = scalarizer_.store(left_branch, kBranchBuffer);
    ExprId& flag = statements.front().writes.front().value;
    flag = plan_.expressions.apply(Op::kMax, {flag, plan_.expressions.load(kBranchBuffer, {})});
    add(std::move(statements));
  }

  Program& program_;
  Plan& plan_;
  Scalarizer scalarizer_;
  std::set<NodeId> wanted_;
  std::vector<Task> tasks_;
};

Stage stage_of(CallStage stage, const Call& call) {
  if (!call.routine) return stage;
  return Phase{.rows = call.routine->rows, .call = call, .row_cost = call.routine->row_cost};
}

// Always runs the shortest loops that are ready in the earliest segment. A long loop thus waits
// until all that can join it, from the forward and the backward pass, is ready too, and the data
// are read once.
std::vector<Stage> fuse(std::vector<Task> tasks, const std::vector<Call>& calls) {
  std::map<BufferId, int> writers_left;
  std::map<BufferId, std::vector<size_t>> readers;
  std::map<std::pair<int, int64_t>, std::vector<size_t>> ready;
  for (size_t i = 0; i < tasks.size(); ++i) {
    for (const BufferId output : tasks[i].outputs) ++writers_left[output];
    for (const BufferId input : tasks[i].inputs) readers[input].push_back(i);
    if (tasks[i].inputs.empty()) ready[tasks[i].turn()].push_back(i);
  }
  std::vector<Stage> stages;
  while (!ready.empty()) {
    const auto group = ready.extract(ready.begin());
    Phase phase{.rows = group.key().second};
    for (const size_t i : group.mapped()) {
      if (auto* statement = std::get_if<Statement>(&tasks[i].work)) {
        phase.statements.push_back(std::move(*statement));
      } else {
        const CallStage stage = std::get<CallStage>(tasks[i].work);
        stages.push_back(stage_of(stage, calls[stage.call]));
      }
      for (const BufferId output : tasks[i].outputs) {
        if (--writers_left[output] != 0) continue;
        for (const size_t reader : readers[output]) {
          tasks[reader].inputs.erase(output);
          if (tasks[reader].inputs.empty()) ready[tasks[reader].turn()].push_back(reader);
        }
      }
    }
    if (!phase.statements.empty()) stages.emplace_back(std::move(phase));
  }
  return stages;
}

Phase* fused_phase(Stage& stage) {
  auto* phase = std::get_if<Phase>(&stage);
  return phase != nullptr && !phase->call ? phase : nullptr;
}

int own_cost(const Expr& expr) {
  if (expr.kind == Expr::Kind::kApply) return info(expr.op).cost;
  return expr.kind == Expr::Kind::kFold ? kCarryCost + 1 : 0;
}

// Passes costly values, of the whole phase or of one row, from the first phase that computes them
// to later ones.
class Carrier {
 public:
  explicit Carrier(Plan& plan) : plan_(plan) {}

  void connect(Phase& phase) {
    visit(plan_.expressions, phase.statements, [&](ExprId id) {
      const int depth = plan_.expressions[id].depth();
      if (depth > 1 || cost(id) <= kCarryCost) return true;
      // A fold's body need not mention the row, so the id alone does not fix the row count.
      const int64_t size = depth == 0 ? 1 : phase.rows;
      const auto [origin, first] = origins_.try_emplace({id, size}, &phase);
      if (first) return true;
      const auto [exported, added] = origin->second->exports.try_emplace(id);
      if (added) exported->second = plan_.add_buffer(size);
      phase.imports.insert(*exported);
      return false;
    });
  }

 private:
  // Of the value and of its operands in the same loop, capped just above the limit.
  int cost(ExprId id) {
    if (const auto known = costs_.find(id); known != costs_.end()) return known->second;
    const Expr& expr = plan_.expressions[id];
    int total = own_cost(expr);
    for (const ExprId arg : expr.args) {
      if (total <= kCarryCost && plan_.expressions[arg].depth() == expr.depth()) total += cost(arg);
    }
    return costs_[id] = std::min(total, kCarryCost + 1);
  }

  Plan& plan_;
  std::map<std::pair<ExprId, int64_t>, Phase*> origins_;
  std::unordered_map<ExprId, int> costs_;
};

int64_t row_cost(const Expressions& expressions, const Phase& phase,
                 std::span<const ExprId> needed) {
  Shape extents(32, 1);
  std::vector<int64_t> cost_at_depth(extents.size() + 1);
  for (const ExprId id : needed) {
    const Expr& expr = expressions[id];
    if (expr.kind == Expr::Kind::kVariable) {
      extents[expr.loop] = std::max(extents[expr.loop], expr.extent);
    }
    cost_at_depth[expr.depth()] += std::max(own_cost(expr), 1);
  }

  int64_t total = 1 + cost_at_depth[0] / phase.rows + cost_at_depth[1];
  int64_t repeats = 1;
  for (size_t loop = 1; loop < extents.size(); ++loop) {
    repeats *= extents[loop];
    total += repeats * cost_at_depth[loop + 1];
  }
  return total;
}

std::set<ExprId> summed_logarithms(const Expressions& expressions, const Phase& phase,
                                   std::span<const ExprId> needed) {
  std::unordered_set<ExprId> needed_singly;
  for (const auto& [id, buffer] : phase.exports) needed_singly.insert(id);
  for (const Statement& statement : phase.statements) {
    for (const auto& [loops, target, value] : statement.writes) {
      if (statement.accumulate != Op::kAdd || !target.terms.empty()) needed_singly.insert(value);
    }
  }
  std::set<ExprId> found;
  for (const ExprId id : std::views::reverse(needed)) {
    const Expr& expr = expressions[id];
    const bool summed =
        expr.depth() > 0 && !needed_singly.contains(id) && !phase.imports.contains(id);
    if (summed && (expr.op == Op::kLog || expr.op == Op::kLog1p)) found.insert(id);
    const auto is_fixed = [&](ExprId arg) { return expressions[arg].depth() == 0; };
    const bool linear = expr.op == Op::kAdd || expr.op == Op::kSub || expr.op == Op::kNeg ||
                        (expr.kind == Expr::Kind::kApply && expr.op == Op::kMul &&
                         std::ranges::any_of(expr.args, is_fixed));
    if (!summed || !linear) needed_singly.insert(expr.args.begin(), expr.args.end());
  }
  return found;
}

void describe(const Expressions& expressions, Phase& phase) {
  constexpr int64_t kManyRows = 64;
  const std::vector<ExprId> needed = needed_by(expressions, phase.statements, phase.imports);
  phase.row_cost = row_cost(expressions, phase, needed);
  phase.summed_logarithms = summed_logarithms(expressions, phase, needed);
  phase.is_data_loop =
      phase.rows >= kManyRows && std::ranges::any_of(needed, [&](ExprId id) {
        return expressions[id].kind == Expr::Kind::kData && expressions[id].varies_by_row();
      });
}

}  // namespace

std::vector<ExprId> needed_by(const Expressions& expressions, std::span<const Statement> statements,
                              const std::map<ExprId, BufferId>& imports) {
  std::vector<ExprId> needed;
  visit(expressions, statements, [&](ExprId id) {
    needed.push_back(id);
    return !imports.contains(id);
  });
  std::ranges::sort(needed);
  return needed;
}

BufferId Plan::add_buffer(int64_t size) {
  const BufferId lowest =
      buffers.empty() ? kBranchBuffer : std::min(buffers.begin()->first, kBranchBuffer);
  return buffers.emplace(lowest - 1, size).first->first;
}

Plan make_plan(Program& program, const PlanOptions& options) {
  Plan plan;
  assign_segments(program);
  for (Stage& stage :
       fuse(TaskCollector(program, plan, options).collect(), program.graph.calls())) {
    if (Phase* phase = fused_phase(stage)) {
      condense_rows(*phase, plan.expressions, program.graph);
      while (auto table = tabulate(*phase, plan, program.graph))
        plan.stages.emplace_back(std::move(*table));
    }
    plan.stages.push_back(std::move(stage));
  }
  Carrier carrier(plan);
  for (Stage& stage : plan.stages) {
    if (Phase* phase = fused_phase(stage)) carrier.connect(*phase);
  }
  for (Stage& stage : plan.stages) {
    if (Phase* phase = fused_phase(stage)) describe(plan.expressions, *phase);
  }
  return plan;
}

}  // namespace bayesgpu::compiler
