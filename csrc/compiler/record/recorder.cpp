#include "csrc/compiler/record/recorder.h"

#include <ATen/core/function_schema.h>
#include <c10/core/GradMode.h>

#include <algorithm>
#include <exception>
#include <set>

#include "csrc/compiler/record/indexing.h"
#include "csrc/compiler/record/memory.h"
#include "csrc/compiler/record/rules.h"
#include "csrc/scope/call_observer.h"

namespace bayesgpu::compiler {
namespace {

using Tensors = std::vector<at::Tensor>;

// These take only a shape and a type from their argument, or only assert.
bool ignores_values(std::string_view name) {
  static const std::set<std::string_view> names = {
      "zeros_like", "ones_like", "empty_like", "full_like",         "new_zeros",
      "new_ones",   "new_empty", "new_full",   "new_empty_strided", "_assert_tensor_metadata"};
  return names.contains(name);
}

class CallOperands : public Operands {
 public:
  CallOperands(const AtenCall& call, Memory& memory, Graph& graph)
      : call_(call), memory_(memory), graph_(graph), nodes_(call.arguments.size()) {}

  Term operator[](int place) const override {
    const c10::IValue& value = call_.arguments[place];
    std::optional<NodeId>& node = nodes_[place];
    if (!node) {
      node = value.isTensor() ? memory_.read(value.toTensor())
                              : graph_.uniform(value.toScalar().toDouble());
    }
    return {graph_, *node};
  }

  std::optional<int> find(std::string_view name) const override {
    const std::optional<int> place = call_.schema().argumentIndexWithName(name);
    if (!place) return std::nullopt;
    const c10::IValue& value = call_.arguments[*place];
    const bool absent = value.isNone() || (value.isTensor() && !value.toTensor().defined());
    return absent ? std::nullopt : place;
  }

  Shape integers(std::string_view name) const override {
    const std::optional<int> place = find(name);
    if (!place) return {};
    const c10::IValue& value = call_.arguments[*place];
    return value.isInt() ? Shape{value.toInt()} : value.toIntVector();
  }

  double number(std::string_view name, double if_absent) const override {
    const std::optional<int> place = find(name);
    return place ? call_.arguments[*place].toScalar().toDouble() : if_absent;
  }

  bool is_boolean(int place) const override {
    const c10::IValue& value = call_.arguments[place];
    return value.isTensor() ? value.toTensor().scalar_type() == at::kBool : value.isBool();
  }

  bool is_contiguous(int place) const override {
    return call_.arguments[place].toTensor().is_contiguous();
  }

 private:
  const AtenCall& call_;
  Memory& memory_;
  Graph& graph_;
  mutable std::vector<std::optional<NodeId>> nodes_;
};

class Recorder : public CallObserver {
 public:
  Recorder(const at::Tensor& position, const Limits& limits)
      : recording_{{Graph(position.numel())}},
        graph_(recording_.program.graph),
        memory_(graph_),
        routine_rules_(routine_rules(limits.largest_matrix)) {
    rules_.merge(reduction_rules(limits.widest_row));
    memory_.write(position, Graph::position());
  }

  void on_call(const c10::OperatorHandle& op, std::vector<c10::IValue>& stack,
               c10::function_ref<void()> run) override {
    const c10::FunctionSchema& schema = schema_of(op);
    const auto arguments = c10::ArrayRef(stack).slice(stack.size() - schema.arguments().size());
    if (failure_ || !any_varies(tensors_in(arguments))) return run();
    const AtenCall call(op, arguments.vec());
    if (ignores_values(call.name()) || call.has_tag(at::Tag::inplace_view)) return run();

    keep_failure([&] {
      for (const at::Tensor& target : call.written())
        memory_.prepare_write(target, call.name() != "copy");
    });
    if (c10::GradMode::is_enabled() && call.has_tag(at::Tag::pointwise)) {
      if (std::optional<AtenCall> twin = call.out_of_place()) {
        run_out_of_place(*twin);
        stack.resize(stack.size() - call.arguments.size() + 1);
        return;
      }
    }
    run();
    keep_failure(
        [&] { lower(call, c10::ArrayRef(stack).slice(stack.size() - schema.returns().size())); });
  }

  Recording finish(const ValueAndGradient& result) && {
    if (failure_) std::rethrow_exception(failure_);
    Program& program = recording_.program;
    const Term value = where(valid_, read(result.value).reshape({}), -kInfinity);
    program.log_density = value.node(graph_);
    program.gradient = memory_.read(result.gradient);
    if (on_branch_) {
      // A chain that has diverged to NaN fails every test, but is rejected anyway.
      const Term finite = all(abs(Term(graph_, Graph::position())) < kInfinity);
      program.left_branch = (equal(*on_branch_, 0) * valid_ * finite).node(graph_);
    }
    return std::move(recording_);
  }

 private:
  // The model might catch an exception of ours, so it waits until the model has returned.
  void keep_failure(c10::function_ref<void()> action) {
    try {
      if (!failure_) action();
    } catch (const c10::Error& error) {
      failure_ = std::make_exception_ptr(CompileError(error.what_without_backtrace()));
    } catch (const CompileError&) {
      failure_ = std::current_exception();
    }
  }

  // For `x.mul_(y)` autograd saves a copy of the old x, made where no observer sees it. This does
  // the same in the open.
  void run_out_of_place(AtenCall call) {
    const at::Tensor target = call.arguments[0].toTensor();
    const at::Tensor original = target.clone();
    keep_failure([&] { memory_.write(original, memory_.read(target)); });
    call.arguments[0] = original;
    const at::Tensor result = call.run().front();
    target.copy_(result);
    keep_failure([&] {
      lower(call, c10::IValue(result));
      memory_.write(target, memory_.read(result));
    });
  }

  bool any_varies(const Tensors& tensors) const {
    return std::ranges::any_of(tensors, [&](const at::Tensor& t) { return memory_.varies(t); });
  }

  Term read(const at::Tensor& tensor) { return {graph_, memory_.read(tensor)}; }

  static Term all(Term test) {
    return test.reduce(Op::kMin, Shape(test.shape().size(), 1)).reshape({});
  }

  void require_branch(Term test) { on_branch_ = on_branch_ ? *on_branch_ * all(test) : all(test); }

  // Makes a constant of the tensor's present value, on the condition that it stays the same.
  at::Tensor freeze(const at::Tensor& tensor) {
    at::Tensor frozen = tensor.detach().clone();
    require_branch(equal(read(tensor), read(frozen)));
    return frozen;
  }

  void lower(const AtenCall& call, c10::ArrayRef<c10::IValue> returned) {
    const Tensors results = tensors_in(returned);
    const bool writes = !call.written().empty();
    if (results.empty() && !writes) return lower_host_read(call, returned);
    const auto is_view = [&](const at::Tensor& t) { return t.numel() == 0 || memory_.varies(t); };
    if (call.has_tag(at::Tag::dynamic_output_shape) && lower_dynamic_shape(call, results)) return;
    if (!writes && std::ranges::all_of(results, is_view)) return;
    if (results.empty()) throw CompileError("it calls " + call.schema().name());
    if (!lower_fused(call, results.front()) && !lower_to_routine(call, results)) {
      lower_to_library(call, results);
    }
  }

  // The host has seen a value that depends on the parameters, so each chain must check it.
  void lower_host_read(const AtenCall& call, c10::ArrayRef<c10::IValue> returned) {
    const Tensors inputs = tensors_in(call.arguments);
    const std::string_view name = call.name();
    if (name == "_linalg_check_errors") {
      valid_ = valid_ * all(equal(read(inputs[0]), 0));
    } else if (name == "_assert_async" || (name == "_local_scalar_dense" && is_check(inputs[0]) &&
                                           returned[0].toScalar().toBool())) {
      valid_ = valid_ * all(differs(read(inputs[0]), 0));
    } else if (name == "_local_scalar_dense") {
      freeze(inputs[0]);
    } else if (name == "equal") {
      if (inputs[0].sizes() != inputs[1].sizes()) return;
      const double was_equal = returned[0].toBool() ? 1 : 0;
      require_branch(equal(all(equal(read(inputs[0]), read(inputs[1]))), was_equal));
    } else if (call.has_tag(at::Tag::data_dependent_output)) {
      throw CompileError("it reads parameters on the host, with " + call.schema().name());
    }
  }

  bool is_check(const at::Tensor& tensor) const {
    return std::ranges::any_of(checks_, [&](const at::Tensor& t) { return t.is_alias_of(tensor); });
  }

  // Returns false if the shape does not depend on the parameters after all.
  bool lower_dynamic_shape(const AtenCall& call, const Tensors& results) {
    const std::string_view name = call.name();
    if (name == "nonzero") {
      const at::Tensor& input = call.arguments[0].toTensor();
      require_branch(equal(differs(read(input), 0), read(input.ne(0))));
      return true;
    }
    if (name != "index" && name != "masked_select") {
      if (name.starts_with("linalg_")) return false;
      throw CompileError("a shape depends on the parameters, in " + call.schema().name());
    }
    AtenCall frozen = call;
    replace_all_tensors(frozen.arguments[1], [&](const at::Tensor& index) {
      return index.scalar_type() == at::kBool && memory_.varies(index) ? freeze(index) : index;
    });
    if (results[0].numel() > 0 && any_varies(tensors_in(frozen.arguments)) &&
        !lower_fused(frozen, results[0])) {
      lower_to_library(frozen, results);
    }
    return true;
  }

  bool lower_fused(const AtenCall& call, const at::Tensor& result) {
    const Tensors inputs = tensors_in(call.arguments);
    if (std::ranges::any_of(inputs, [](const at::Tensor& t) { return !t.has_storage(); })) {
      return false;
    }
    std::optional<NodeId> node;
    if (const auto rule = rules_.find(call.name()); rule != rules_.end()) {
      const std::optional<Term> term = rule->second(CallOperands(call, memory_, graph_));
      if (term) node = as_type(Term(graph_, term->node(graph_)), inputs, result).node(graph_);
    } else if (!call.schema().arguments().back().is_out()) {
      node = lower_indexing(call, memory_, graph_);
    }
    if (!node) return false;
    const Shape shape = result.sizes().vec();
    const bool same_size = element_count(graph_[*node].shape) == result.numel();
    memory_.write(result,
                  same_size ? graph_.reshape(*node, shape) : graph_.broadcast(*node, shape));
    // torch.distributions reads its argument checks through this operator.
    if (call.name() == "_is_all_true") checks_.push_back(result);
    return true;
  }

  bool lower_to_routine(const AtenCall& call, const Tensors& results) {
    const auto rule = routine_rules_.find(call.name());
    if (rule == routine_rules_.end() || results.front().numel() == 0) return false;
    const std::vector<Term> terms = rule->second(CallOperands(call, memory_, graph_));
    for (size_t i = 0; i < terms.size(); ++i) {
      memory_.write(results[i], terms[i].reshape(results[i].sizes().vec()).node(graph_));
    }
    return !terms.empty();
  }

  static Term as_type(Term value, const Tensors& inputs, const at::Tensor& result) {
    if (result.scalar_type() == at::kBool) return differs(value, 0);
    const auto is_real = [](const at::Tensor& tensor) { return tensor.is_floating_point(); };
    const bool rounds = !is_real(result) && std::ranges::any_of(inputs, is_real);
    return rounds ? Term::apply(Op::kTrunc, {value}) : value;
  }

  void lower_to_library(const AtenCall& call, const Tensors& results) {
    std::vector<Shape> shapes;
    for (const at::Tensor& result : results) shapes.push_back(result.sizes().vec());
    std::vector<NodeId> inputs;
    recording_.calls.try_emplace(std::ssize(graph_.calls()), call, shapes,
                                 [&](const at::Tensor& tensor) {
                                   if (memory_.varies(tensor))
                                     inputs.push_back(memory_.read(tensor));
                                   return memory_.varies(tensor);
                                 });
    const std::vector<NodeId> nodes = graph_.call(std::move(inputs), shapes).results;
    for (size_t i = 0; i < results.size(); ++i) memory_.write(results[i], nodes[i]);
  }

  Recording recording_;
  Graph& graph_;
  Memory memory_;
  Rules rules_ = elementwise_rules();
  ListRules routine_rules_;
  /// 1 while every validity check has passed.
  Term valid_{graph_, graph_.uniform(1)};
  /// 1 while every other host read has given its recorded answer.
  std::optional<Term> on_branch_;
  Tensors checks_;
  std::exception_ptr failure_;
};

}  // namespace

Recording record(const LogDensity& density, const Limits& limits) {
  const at::Tensor position = density.example.detach().clone();
  Recorder recorder(position, limits);
  const ValueAndGradient result = differentiate(density, position, &recorder);
  return std::move(recorder).finish(result);
}

}  // namespace bayesgpu::compiler
