#include "csrc/script/source/interpreter.h"

#include <c10/util/ScopeExit.h>

#include <algorithm>
#include <deque>
#include <memory>
#include <unordered_map>
#include <utility>

#include "csrc/scope/log_density.h"
#include "csrc/scope/model_scope.h"
#include "csrc/script/errors.h"
#include "csrc/script/sites.h"
#include "csrc/script/source/library.h"
#include "csrc/script/source/operators.h"
#include "csrc/script/source/syntax.h"

// Values carry their types, as in Python. TorchScript's compiler fixes a variable's type instead,
// so `lp = 0.0; lp += tensor` would make the tensor a float and lose its gradient.

namespace bayesgpu::script {
namespace {

using Kind = Node::Kind;

// Of nodes under evaluation. Keeps endless recursion well within a thread's stack.
constexpr int kMaxDepth = 1500;

struct Frame {
  std::shared_ptr<Frame> outer;
  std::unordered_map<std::string, Value> variables;
  /// What a function returns.
  Value result;
  /// What a comprehension has produced.
  Values yielded;
};
using FramePtr = std::shared_ptr<Frame>;

enum class Flow { kOn, kBreak, kContinue, kReturn };

// One run of a file. Runs share nothing that changes, so any threads may make them at once.
class Interpreter {
 public:
  Interpreter(const std::string& file, Context* context, const Data& data)
      : file_(file),
        run_(context, data, [this](const std::string& name) { return lookup(name, *top_); }) {}
  Interpreter(const Interpreter&) = delete;
  Interpreter& operator=(const Interpreter&) = delete;

  // A function and the frame that holds it keep each other alive.
  ~Interpreter() {
    for (const FramePtr& frame : captured_) {
      frame->variables.clear();
      frame->result = {};
      frame->yielded.clear();
    }
  }

  /// Runs the file's top level, and returns whether that defines the model.
  bool define(const Node& program) {
    located([&] { execute(program, top_); });
    return top_->variables.contains("model");
  }

  void run_model(bool checks_result) {
    line_ = model_line_;
    located([&] {
      const Value result =
          call(lookup("model", *top_), {model_takes_data_ ? Values{box(&run_)} : Values()});
      line_ = return_line_;
      if (checks_result) run_.check_result(result);
    });
  }

 private:
  void located(c10::function_ref<void()> action) const {
    try {
      action();
    } catch (const std::exception&) {
      rethrow_at(place_in(file_, line_));
    }
  }

  auto descend(const Node& node) {
    line_ = node.line;
    if (++depth_ > kMaxDepth) fail("Functions call each other too deeply. Use a loop.");
    return c10::make_scope_exit([this] { --depth_; });
  }

  Value member(const std::string& path) {
    const auto [entry, added] = members_.try_emplace(path);
    if (!added) return entry->second;
    std::optional<Value> found = python_member(path);
    if (!found) found = torch_member(path);
    if (path.starts_with("bayesgpu.")) found = run_.member(path.substr(9));
    return entry->second = found ? *found : box(Dotted{path});
  }

  Value lookup(const std::string& name, const Frame& innermost) {
    for (const Frame* frame = &innermost; frame != nullptr; frame = frame->outer.get()) {
      const auto found = frame->variables.find(name);
      if (found != frame->variables.end()) return found->second;
    }
    for (const std::string& prefix : open_modules_) {
      const Value found = member(prefix + name);
      if (unbox<Dotted>(found) == nullptr) return found;
    }
    if (name == "torch" || name == "math") return member(name);
    if (name == "bg") return member("bayesgpu");
    fail("The name ", in_quotes(name), " is not defined.");
  }

  Value attribute(const Value& object, const std::string& name) {
    if (const auto* dotted = unbox<Dotted>(object)) {
      // The spelling that saved modules use.
      const bool operators = dotted->path == "torch.ops" && name == "bayesgpu";
      return member(operators ? name : dotted->path + "." + name);
    }
    const auto* distribution = unbox<Distribution>(object);
    const std::optional<Value> found = object.isTensor() ? tensor_attribute(object.toTensor(), name)
                                       : distribution != nullptr
                                           ? distribution_method(*distribution, name)
                                           : python_attribute(object, name);
    if (!found) fail("There is no attribute ", in_quotes(name), " of ", describe(object), ".");
    return *found;
  }

  Values evaluate_items(const Node& node, const FramePtr& frame) {
    Arguments items;
    for (const Node& child : node.children) add_argument(items, child, frame);
    line_ = node.line;
    return std::move(items.positional);
  }

  void add_argument(Arguments& arguments, const Node& node, const FramePtr& frame) {
    if (node.kind == Kind::kLabelled) {
      arguments.named.emplace_back(node.text, evaluate(node[0], frame));
    } else if (node.kind != Kind::kStarred) {
      arguments.positional.push_back(evaluate(node, frame));
    } else {
      const Value packed = evaluate(node[0], frame);
      for (const Value& item : elements(packed)) {
        if (node.text == "*") {
          arguments.positional.push_back(item);
        } else {
          arguments.named.emplace_back(to_string(item, "A keyword"), get_item(packed, item));
        }
      }
    }
  }

  Value evaluate_call(const Node& node, const FramePtr& frame) {
    const Value function = evaluate(node[0], frame);
    Arguments arguments;
    for (size_t i = 1; i < node.children.size(); ++i) add_argument(arguments, node[i], frame);
    line_ = node.line;
    return call(function, std::move(arguments));
  }

  Value evaluate_comparison(const Node& node, const FramePtr& frame) {
    Value left = evaluate(node[0], frame);
    for (size_t i = 1;; ++i) {
      const Value right = evaluate(node[i][0], frame);
      Value holds = compare(node[i].text, left, right);
      if (i + 1 == node.children.size() || !to_truth(holds)) return holds;
      left = right;
    }
  }

  Value collect(const Node& node, const FramePtr& frame) {
    const auto inner = std::make_shared<Frame>(Frame{frame});
    execute(node[0], inner);
    if (node.text == "(") return box(Iterator{std::move(inner->yielded)});
    return node.text == "[" ? make_list(inner->yielded) : make_dict(inner->yielded);
  }

  Value make_closure(const Node& node, const FramePtr& frame) {
    std::vector<std::string> names;
    std::vector<std::optional<Value>> defaults;
    const Node* rest = nullptr;
    size_t before_rest = 0;
    for (const Node& parameter : node[0].children) {
      if (parameter.kind == Kind::kStarred) {
        rest = &parameter;
        before_rest = names.size();
        continue;
      }
      names.push_back(parameter.text);
      defaults.emplace_back();
      if (!parameter.children.empty()) defaults.back() = evaluate(parameter[0], frame);
    }
    captured_.push_back(frame);
    if (frame == top_ && node.text == "model") {
      model_line_ = node.line;
      model_takes_data_ = !node[0].children.empty();
    }
    return make_function([=, this, &node](Arguments arguments) {
      const auto inner = std::make_shared<Frame>(Frame{frame});
      if (rest != nullptr) {
        Values& given = arguments.positional;
        const auto first = given.begin() + std::min(before_rest, given.size());
        inner->variables[rest->text] = make_tuple({first, given.end()});
        given.erase(first, given.end());
      }
      const auto matched = arguments.match(node.text, names, 0);
      for (size_t i = 0; i < names.size(); ++i) {
        const std::optional<Value>& value = matched[i] ? matched[i] : defaults[i];
        if (!value) fail(node.text, "() is missing the argument ", in_quotes(names[i]), ".");
        inner->variables[names[i]] = *value;
      }
      const size_t caller = line_;
      execute(node[1], inner);
      line_ = caller;
      return std::move(inner->result);
    });
  }

  Value evaluate(const Node& node, const FramePtr& frame) {
    const auto ascend = descend(node);
    const auto child = [&](size_t i) { return evaluate(node[i], frame); };
    switch (node.kind) {
      case Kind::kConstant:
        return node.constant;
      case Kind::kName:
        return lookup(node.text, *frame);
      case Kind::kAttribute:
        return attribute(child(0), node.text);
      case Kind::kCall:
        return evaluate_call(node, frame);
      case Kind::kSubscript:
      case Kind::kBinary: {
        const Value left = child(0);
        const Value right = child(1);
        line_ = node.line;
        return node.kind == Kind::kBinary ? apply_binary(node.text, left, right)
                                          : get_item(left, right);
      }
      case Kind::kSlice:
        return box(Slice{child(0), child(1), child(2)});
      case Kind::kTuple:
        return make_tuple(evaluate_items(node, frame));
      case Kind::kList:
        return make_list(evaluate_items(node, frame));
      case Kind::kDict:
        return make_dict(evaluate_items(node, frame));
      case Kind::kFormat:
        return c10::Join("", c10::fmap(evaluate_items(node, frame), to_text));
      case Kind::kUnary:
        return apply_unary(node.text, child(0));
      case Kind::kLogical: {
        const Value left = child(0);
        return to_truth(left) == (node.text == "or") ? left : child(1);
      }
      case Kind::kComparison:
        return evaluate_comparison(node, frame);
      case Kind::kConditional:
        return child(to_truth(child(0)) ? 1 : 2);
      case Kind::kCollect:
        return collect(node, frame);
      case Kind::kFunction:
        return make_closure(node, frame);
      case Kind::kUnsupported:
        fail(node.text);
      default:
        fail("A * can unpack only into a list, a tuple or a call.");
    }
  }

  void assign(const Node& target, const Value& value, const FramePtr& frame) {
    if (target.kind == Kind::kName) {
      frame->variables[target.text] = value;
    } else if (target.kind == Kind::kSubscript) {
      const Value object = evaluate(target[0], frame);
      set_item(object, evaluate(target[1], frame), value);
    } else {
      unpack(target, elements(value), frame);
    }
  }

  void unpack(const Node& targets, const Values& items, const FramePtr& frame) {
    const size_t count = targets.children.size();
    const bool starred = std::ranges::count(targets.children, Kind::kStarred, &Node::kind) == 1;
    if (starred ? items.size() + 1 < count : items.size() != count) {
      fail("Cannot unpack ", items.size(), " values into ", count, " names.");
    }
    auto next = items.begin();
    for (const Node& target : targets.children) {
      if (starred && target.kind == Kind::kStarred) {
        const auto first = std::exchange(next, next + (items.size() + 1 - count));
        assign(target[0], make_list({first, next}), frame);
      } else {
        assign(target, *next++, frame);
      }
    }
  }

  void augment(const Node& node, const FramePtr& frame) {
    const Node& target = node[0];
    const auto updated = [&](const Value& old) {
      const Value operand = evaluate(node[1], frame);
      line_ = node.line;
      return apply_in_place(node.text, old, operand);
    };
    if (target.kind == Kind::kSubscript) {
      const Value object = evaluate(target[0], frame);
      const Value index = evaluate(target[1], frame);
      set_item(object, index, updated(get_item(object, index)));
    } else if (target.kind == Kind::kName && frame->variables.contains(target.text)) {
      assign(target, updated(evaluate(target, frame)), frame);
    } else {
      fail(node.text, "= needs a variable that this function has assigned.");
    }
  }

  Flow loop(const Node& node, const FramePtr& frame) {
    // A list may grow while it is visited.
    Value items = node.kind == Kind::kFor ? evaluate(node[0], frame) : Value();
    if (node.kind == Kind::kFor && !items.isList()) items = make_list(elements(items));
    for (size_t i = 0;; ++i) {
      if (node.kind == Kind::kFor ? i >= items.toListRef().size()
                                  : !to_truth(evaluate(node[0], frame))) {
        return execute(node[2], frame);
      }
      if (node.kind == Kind::kFor) assign(node[3], items.toList().get(i), frame);
      const Flow flow = execute(node[1], frame);
      if (flow == Flow::kBreak) return Flow::kOn;
      if (flow == Flow::kReturn) return flow;
    }
  }

  Flow execute(const Node& node, const FramePtr& frame) {
    const auto ascend = descend(node);
    switch (node.kind) {
      case Kind::kBlock:
        for (const Node& statement : node.children) {
          if (const Flow flow = execute(statement, frame); flow != Flow::kOn) return flow;
        }
        break;
      case Kind::kAssign: {
        const Value value = evaluate(node[0], frame);
        line_ = node.line;
        for (size_t i = 1; i < node.children.size(); ++i) assign(node[i], value, frame);
        break;
      }
      case Kind::kAugmented:
        augment(node, frame);
        break;
      case Kind::kYield:
        frame->yielded.push_back(evaluate(node[0], frame));
        break;
      case Kind::kImport:
        if (node.children.empty()) {
          open_modules_.push_front(node.text);
        } else {
          assign(node[0], member(node.text), frame);
        }
        break;
      case Kind::kIf:
        return execute(node[to_truth(evaluate(node[0], frame)) ? 1 : 2], frame);
      case Kind::kWhile:
      case Kind::kFor:
        return loop(node, frame);
      case Kind::kReturn:
        frame->result = evaluate(node[0], frame);
        return_line_ = node.line;
        return Flow::kReturn;
      case Kind::kRaise:
        raise(node.text, to_text(evaluate(node[0], frame)));
      case Kind::kBreak:
        return Flow::kBreak;
      case Kind::kContinue:
        return Flow::kContinue;
      default:
        evaluate(node, frame);
    }
    return Flow::kOn;
  }

  const std::string& file_;
  Run run_;
  FramePtr top_ = std::make_shared<Frame>();
  std::vector<FramePtr> captured_;
  /// Prefixes from `import *`, latest first, and then that of the built-in functions.
  std::deque<std::string> open_modules_{""};
  std::unordered_map<std::string, Value> members_;
  size_t line_ = 1;
  size_t model_line_ = 1;
  size_t return_line_ = 1;
  bool model_takes_data_ = true;
  int depth_ = 0;
};

}  // namespace

Model load_source(const ModelFile& file, bool checks_result) {
  const auto program = std::make_shared<const Node>(parse(file.bytes, file.name));
  const Data no_data;
  bool defined = false;
  try {
    const ModelScope scope;
    defined = Interpreter(file.name, nullptr, no_data).define(*program);
  } catch (const std::exception& error) {
    fail(message_of(error));
  }
  if (!defined) fail(file.name, " defines no model. Add a function `def model(data):`.");
  refuse_dim(file);
  return [program, name = file.name, checks_result](Context& context, const Data& data) {
    Interpreter interpreter(name, &context, data);
    interpreter.define(*program);
    interpreter.run_model(checks_result);
  };
}

}  // namespace bayesgpu::script
