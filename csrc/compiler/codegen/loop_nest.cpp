#include "csrc/compiler/codegen/loop_nest.h"

namespace bayesgpu::compiler {
namespace {

using std::string;

// Encloses the number of an ending, until its text is known.
constexpr char kMark = '@';

string indented(size_t depth, const string& text) {
  return string(2 * depth + 2, ' ') + text + '\n';
}

}  // namespace

void LoopNest::line(size_t depth, const string& text) {
  scopes_[depth].text += indented(depth, text);
}

string LoopNest::declare(size_t depth, const string& type, const string& initializer) {
  string name = fresh_name(type == "Int" ? 'n' : 'v');
  line(depth, "const " + type + ' ' + name + " = " + initializer + ';');
  return name;
}

string LoopNest::declare_array(const string& type, const string& size) {
  string name = fresh_name('t');
  arrays_ += indented(0, type + ' ' + name + '[' + size + "];");
  return name;
}

bool LoopNest::is_passed(const Steps& steps, ExprId id) const {
  return scopes_.back().passed.contains({id, steps.size});
}

std::optional<string> LoopNest::find(size_t depth, ExprId id) {
  Scope& scope = scopes_[depth];
  if (const auto known = scope.names.find(id); known != scope.names.end()) return known->second;
  if (!scope.steps) return std::nullopt;
  const auto earlier = scopes_[depth - 1].passed.find({id, scope.steps->size});
  if (earlier == scopes_[depth - 1].passed.end()) return std::nullopt;
  Passed& passed = earlier->second;
  const string step = '[' + scope.steps->counter + ']';
  if (passed.array.empty()) {
    passed.array = declare_array(row_type_, scope.steps->size);
    endings_[passed.ending] += indented(depth, passed.array + step + " = " + passed.name + ';');
  }
  return scope.names[id] = declare(depth, row_type_, passed.array + step);
}

void LoopNest::remember(size_t depth, ExprId id, const string& name, bool worth_passing) {
  scopes_[depth].names[id] = name;
  if (worth_passing) scopes_[depth].worth_passing.push_back(id);
}

void LoopNest::remember_array(size_t depth, const Steps& steps, ExprId id, const string& array) {
  scopes_[depth].passed[{id, steps.size}] = {.array = array};
}

void LoopNest::open(std::optional<Steps> steps) { scopes_.push_back({std::move(steps)}); }

string LoopNest::close() {
  Scope inner = std::move(scopes_.back());
  scopes_.pop_back();
  if (!inner.steps) return inner.text;
  for (const ExprId id : inner.worth_passing) {
    scopes_.back().passed.try_emplace({id, inner.steps->size},
                                      Passed{inner.names.at(id), endings_.size()});
  }
  endings_.emplace_back();
  return inner.text + kMark + std::to_string(endings_.size() - 1) + kMark;
}

string LoopNest::finish() const {
  const string& text = scopes_.front().text;
  string result = arrays_;
  size_t done = 0;
  for (size_t mark = text.find(kMark); mark != string::npos; mark = text.find(kMark, done)) {
    result.append(text, done, mark - done);
    done = text.find(kMark, mark + 1) + 1;
    result += endings_[std::stoul(text.substr(mark + 1, done - mark - 2))];
  }
  return result.append(text, done);
}

}  // namespace bayesgpu::compiler
