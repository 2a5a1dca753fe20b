#include "csrc/script/saved/method.h"

#include <torch/csrc/jit/api/function_impl.h>
#include <torch/csrc/jit/ir/constants.h>
#include <torch/csrc/jit/ir/ir.h>
#include <torch/csrc/jit/passes/inliner.h>
#include <torch/csrc/jit/runtime/interpreter.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "csrc/script/errors.h"

namespace bayesgpu::script {
namespace {

namespace jit = torch::jit;
namespace prim = c10::prim;

/// Places among the values of a run.
using Slots = std::vector<size_t>;

struct State {
  Run& run;
  const Value& data;
  Values values;
};

/// Replaces the arguments on the stack with the results.
using Action = std::function<void(State&, Values&)>;

struct Step;

struct Block {
  Slots inputs;
  Slots outputs;
  std::vector<Step> steps;
};

struct Step {
  const jit::Node* node;
  Slots inputs;
  Slots outputs;
  std::vector<Block> blocks;
  Action action;
};

Slots slots_of(c10::ArrayRef<jit::Value*> values) {
  return c10::fmap(values, [](const jit::Value* value) { return value->unique(); });
}

// The device that a module was saved on need not exist here, and the fit chooses its own.
Value without_device(const Value& value) { return value.isDevice() ? at::Device(at::kCPU) : value; }

void call_method(const std::string& name, Values& stack) {
  const Value self = stack[0];
  if (const auto* distribution = unbox<Distribution>(self)) {
    stack = {call(distribution_method(*distribution, name).value_or(Value()), {{stack[1]}})};
  } else {
    self.toObjectRef().type()->getMethod(name).run(stack);
  }
}

// Building a list and its like are instructions of TorchScript's interpreter, not operators.
Action instruction_action(jit::Node* node) {
  const auto graph = std::make_shared<jit::Graph>();
  jit::Node* copy = graph->appendNode(graph->createClone(
      node, [&](jit::Value* input) { return graph->addInput()->setType(input->type()); }));
  for (jit::Value* output : copy->outputs()) graph->registerOutput(output);
  const auto code = std::make_shared<jit::Code>(graph, "");
  return [code](State&, Values& stack) { jit::InterpreterState(*code).run(stack); };
}

Action refusal(const std::string& message) {
  return [message](State&, Values&) { fail(message); };
}

Action operator_action(jit::Node* node) {
  const jit::Operator* op = node->maybeOperator();
  if (op == nullptr) return instruction_action(node);
  const bool counts_arguments = op->hasOperation() && op->schema().is_vararg();
  const bool subscript = node->kind() == c10::aten::__getitem__;
  return [operation = op->getOperation(node), counts_arguments, subscript](State& state,
                                                                           Values& stack) mutable {
    // So that an unknown name lists those that exist.
    if (subscript && stack[0].isSameIdentity(state.data)) state.run.column(stack[1].toStringRef());
    if (counts_arguments) stack.emplace_back(static_cast<int64_t>(stack.size()));
    operation(stack);
  };
}

Action action_of(jit::Node* node) {
  const c10::Symbol kind = node->kind();
  if (std::string_view(kind.ns().toUnqualString()) == "bayesgpu") {
    return [&member = members().at(kind.toUnqualString())](State& state, Values& stack) {
      stack = {state.run.call_member(member, stack)};
    };
  }
  switch (kind) {
    case prim::Constant:
      return [value = without_device(jit::toIValue(node->output()).value_or(Value()))](
                 State&, Values& stack) { stack = {value}; };
    case prim::GetAttr:
      return [name = node->s(c10::attr::name)](State&, Values& stack) {
        stack = {without_device(stack[0].toObjectRef().getAttr(name))};
      };
    case prim::SetAttr:
      if (!node->input(0)->type()->is_module()) break;
      return refusal("The module assigns to self." + node->s(c10::attr::name) +
                     ", but a model must stay the same between calls. Use a local variable.");
    case prim::CallMethod:
      return [name = node->s(c10::attr::name)](State&, Values& stack) { call_method(name, stack); };
    case prim::Enter:
      return [](State&, Values& stack) { call_method("__enter__", stack); };
    case prim::Exit:
      return [](State&, Values& stack) {
        stack.resize(4);
        call_method("__exit__", stack);
      };
    case prim::RaiseException:
      return [](State&, Values& stack) {
        const std::string type = stack[1].isString() ? stack[1].toStringRef() : "Error";
        raise(type.substr(type.rfind('.') + 1), stack[0].toStringRef());
      };
    case prim::fork:
    case prim::awaitable:
      return refusal("A model runs on one thread. Call the function without fork.");
    case c10::aten::warn:
      return [](State&, Values&) {};
    case c10::aten::FloatImplicit:
    case c10::aten::Float:
    case c10::aten::item:
    case c10::aten::ScalarImplicit:
      return [convert = operator_action(node)](State& state, Values& stack) {
        if (stack[0].isTensor() && stack[0].toTensor().requires_grad()) {
          to_real(stack[0], "A tensor that TorchScript makes a float, as in `lp = 0.0; lp += x`,");
        }
        convert(state, stack);
      };
    default:
      break;
  }
  return operator_action(node);
}

Block prepare(jit::Block* block, size_t& slot_count) {
  Block prepared{slots_of(block->inputs()), slots_of(block->outputs())};
  const auto count = [&](const Slots& slots) {
    for (const size_t slot : slots) slot_count = std::max(slot_count, slot + 1);
  };
  count(prepared.inputs);
  for (jit::Node* node : block->nodes()) {
    Step step{node, slots_of(node->inputs()), slots_of(node->outputs())};
    count(step.outputs);
    for (jit::Block* inner : node->blocks()) step.blocks.push_back(prepare(inner, slot_count));
    if (node->kind() != prim::If && node->kind() != prim::Loop) step.action = action_of(node);
    prepared.steps.push_back(std::move(step));
  }
  return prepared;
}

class Walker {
 public:
  explicit Walker(State state) : state_(std::move(state)) {}

  Values run(const Block& block, Values stack) {
    write(block.inputs, stack);
    for (const Step& step : block.steps) {
      read(step.inputs, stack);
      node_ = step.node;
      if (step.action) {
        step.action(state_, stack);
      } else if (step.node->kind() == prim::If) {
        stack = run(step.blocks[stack[0].toBool() ? 0 : 1], {});
      } else {
        loop(step.blocks[0], stack);
      }
      write(step.outputs, stack);
    }
    read(block.outputs, stack);
    return stack;
  }

  /// The line of Python that the last step came from, if the archive says.
  std::string place(const std::string& file) const {
    const auto original = node_->sourceRange().findSourceRangeThatGenerated();
    const auto place = original ? original->file_line_col() : std::nullopt;
    return place ? place_in(std::get<0>(*place), std::get<1>(*place)) + ", saved in " + file : file;
  }

 private:
  // The stack holds the greatest count, a condition and the carried values. The body takes its
  // number where it returns the condition.
  void loop(const Block& body, Values& stack) {
    const int64_t limit = stack[0].toInt();
    stack.erase(stack.begin());
    for (int64_t i = 0; i < limit && stack[0].toBool(); ++i) {
      stack[0] = i;
      stack = run(body, std::move(stack));
    }
    stack.erase(stack.begin());
  }

  void read(const Slots& slots, Values& stack) const {
    stack.clear();
    for (const size_t slot : slots) stack.push_back(state_.values[slot]);
  }

  void write(const Slots& slots, Values& stack) {
    for (size_t i = 0; i < slots.size(); ++i) state_.values[slots[i]] = std::move(stack.at(i));
  }

  State state_;
  const jit::Node* node_ = nullptr;
};

}  // namespace

struct SavedMethod::Program {
  std::string file;
  const c10::FunctionSchema& schema;
  std::shared_ptr<jit::Graph> graph;
  Block block;
  size_t slot_count = 0;
};

SavedMethod::SavedMethod(jit::Function& function, std::string file) {
  Program program{std::move(file), function.getSchema(),
                  jit::toGraphFunction(function).graph()->copy()};
  jit::Inline(*program.graph);
  program.block = prepare(program.graph->block(), program.slot_count);
  program_ = std::make_shared<const Program>(std::move(program));
}

Value SavedMethod::operator()(Run& run, const Value& data, Values arguments) const {
  program_->schema.checkAndNormalizeInputs(arguments);
  Walker walker({run, data, Values(program_->slot_count)});
  try {
    return walker.run(program_->block, std::move(arguments))[0];
  } catch (const std::exception&) {
    rethrow_at(walker.place(program_->file));
  }
}

}  // namespace bayesgpu::script
