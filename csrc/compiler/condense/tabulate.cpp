#include "csrc/compiler/condense/tabulate.h"

#include <algorithm>

#include "csrc/compiler/condense/row_loop.h"

namespace bayesgpu::compiler {
namespace {

using Kind = Expr::Kind;
using Leaves = std::set<ExprId>;

constexpr int64_t kFewestRows = 64;
constexpr int64_t kLeastGain = 4;

class Tabulator {
 public:
  Tabulator(Phase& phase, Plan& plan, Graph& graph)
      : phase_(phase),
        plan_(plan),
        exprs_(plan.expressions),
        graph_(graph),
        loop_(phase, exprs_, graph) {}

  std::optional<Phase> run() {
    find_sources();
    choose_keys();
    if (keys_.empty()) return std::nullopt;
    std::erase_if(sources_,
                  [&](const auto& entry) { return !std::ranges::includes(keys_, entry.second); });
    const std::set<ExprId> entries = table_entries();
    Phase table = make_table(entries);
    look_up(entries, table);
    return table;
  }

 private:
  bool costs(ExprId id, Op as_much_as) const {
    return exprs_[id].kind == Kind::kApply && info(exprs_[id].op).cost >= info(as_much_as).cost;
  }

  void find_sources() {
    for (const ExprId id : loop_.needed()) {
      const Expr& expr = exprs_[id];
      if (expr.depth() != 1 || expr.kind == Kind::kFold || expr.kind == Kind::kVariable) continue;
      if (std::ranges::binary_search(loop_.leaves(), id)) {
        sources_[id] = {id};
        continue;
      }
      std::vector<ExprId> operands = exprs_.operands(id);
      std::erase_if(operands, [&](ExprId operand) { return exprs_[operand].depth() == 0; });
      if (!std::ranges::all_of(operands,
                               [&](ExprId operand) { return sources_.contains(operand); }))
        continue;
      Leaves& leaves = sources_[id];
      for (const ExprId operand : operands) leaves.merge(Leaves(sources_.at(operand)));
    }
  }

  std::vector<Column> columns_of(const Leaves& leaves) const {
    std::vector<Column> columns;
    for (const ExprId leaf : leaves) columns.push_back(loop_.columns_of(leaf).front());
    return columns;
  }

  // The leaves of the first costly value that repeats, and of others that add no combination.
  void choose_keys() {
    std::vector<Leaves> refused;
    for (const auto& [id, leaves] : sources_) {
      if (!costs(id, Op::kExp) || std::ranges::includes(keys_, leaves)) continue;
      Leaves joint = leaves;
      joint.insert(keys_.begin(), keys_.end());
      if (std::ranges::any_of(
              refused, [&](const Leaves& part) { return std::ranges::includes(joint, part); }))
        continue;
      std::vector<Group> groups =
          group_by_keys(columns_of(joint), phase_.rows,
                        keys_.empty() ? phase_.rows / kLeastGain : std::ssize(groups_));
      if (groups.empty()) {
        refused.push_back(joint);
      } else {
        keys_ = joint;
        groups_ = std::move(groups);
      }
    }
    if (keys_.empty()) return;
    // Masks and other functions of the keys are separate data.
    for (const ExprId leaf : loop_.leaves()) {
      if (!sources_.contains(leaf)) continue;
      const Column column = loop_.columns_of(leaf).front();
      if (std::ranges::all_of(groups_,
                              [&](const Group& group) { return is_constant(column, group); }))
        keys_.insert(leaf);
    }
  }

  // The last values that depend on the keys alone, if they are worth a load.
  std::set<ExprId> table_entries() const {
    std::set<ExprId> costly;
    std::set<ExprId> entries;
    for (const ExprId id : loop_.needed()) {
      for (const ExprId arg : exprs_[id].args) {
        if (costly.contains(arg)) sources_.contains(id) ? costly.insert(id) : entries.insert(arg);
      }
      if (sources_.contains(id) && costs(id, Op::kDiv)) costly.insert(id);
    }
    for (const Statement& statement : phase_.statements) {
      for (const Write& write : statement.writes) {
        if (costly.contains(write.value)) entries.insert(write.value);
      }
    }
    return entries;
  }

  Phase make_table(const std::set<ExprId>& entries) {
    // A phase of one row has no loop.
    Phase table{.rows = std::max<int64_t>(2, std::ssize(groups_))};
    const std::vector<Column> columns = columns_of(keys_);
    std::vector<double> values;
    for (int64_t row = 0; row < table.rows; ++row) {
      for (const Column& column : columns)
        values.push_back(column[groups_[row % groups_.size()].front()]);
    }
    RowLoop::Renaming renaming =
        loop_.store_rows(std::vector(keys_.begin(), keys_.end()), values, table.rows);
    for (const auto& [id, leaves] : sources_) loop_.rebuild({&id, 1}, renaming);
    for (const ExprId id : entries) {
      const Write write{{}, Index::of(exprs_.variable(0, table.rows)), renaming.at(id)};
      table.statements.push_back(
          {plan_.add_buffer(table.rows), exprs_.segment(), table.rows, std::nullopt, {write}});
    }
    return table;
  }

  void look_up(const std::set<ExprId>& entries, const Phase& table) {
    std::vector<int32_t> numbers(phase_.rows);
    for (int32_t number = 0; number < std::ssize(groups_); ++number) {
      for (const int32_t row : groups_[number]) numbers[row] = number;
    }
    const ExprId number =
        exprs_.lookup({graph_.tables().add(numbers), {{exprs_.variable(0, phase_.rows), 1}}});
    RowLoop::Renaming renaming;
    auto statement = table.statements.begin();
    for (const ExprId id : entries)
      renaming[id] = exprs_.load((statement++)->buffer, Index::of(number));
    loop_.rebuild(loop_.needed(), renaming);
    RowLoop::rename(phase_.statements, renaming);
  }

  Phase& phase_;
  Plan& plan_;
  Expressions& exprs_;
  Graph& graph_;
  RowLoop loop_;
  /// For each value of a row that depends on it through leaves alone, those leaves.
  std::map<ExprId, Leaves> sources_;
  Leaves keys_;
  /// The rows with each combination of keys.
  std::vector<Group> groups_;
};

}  // namespace

std::optional<Phase> tabulate(Phase& phase, Plan& plan, Graph& graph) {
  if (phase.rows < kFewestRows) return std::nullopt;
  return Tabulator(phase, plan, graph).run();
}

}  // namespace bayesgpu::compiler
