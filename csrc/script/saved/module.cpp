#include "csrc/script/saved/module.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <torch/csrc/jit/api/module.h>
#include <torch/csrc/jit/runtime/graph_executor.h>
#include <torch/csrc/jit/runtime/operator.h>
#include <torch/csrc/jit/serialization/import.h>
#include <torch/custom_class.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <sstream>
#include <utility>

#include "csrc/scope/log_density.h"
#include "csrc/scope/model_scope.h"
#include "csrc/script/errors.h"
#include "csrc/script/saved/method.h"
#include "csrc/script/sites.h"

namespace bayesgpu::script {
namespace {

namespace jit = torch::jit;

// TorchScript's compiler needs the members of `bg` as operators, and their result as a class.
// These only declare them: SavedMethod makes the calls.
struct DeclaredDistribution : torch::CustomClassHolder {};

[[noreturn]] void refuse_call() {
  fail(
      "torch.ops.bayesgpu runs only in a fit. Save the module with torch.jit.script, and fit that "
      "file.");
}

bool declare_members() {
  torch::class_<DeclaredDistribution> declared("bayesgpu", "Distribution");
  for (const auto& [name, method] : distribution_methods()) {
    declared.def(name,
                 [](const c10::intrusive_ptr<DeclaredDistribution>&, const Value&) -> at::Tensor {
                   refuse_call();
                 });
  }
  const std::map<Member::Result, c10::TypePtr> results = {
      {Member::Result::kNone, c10::NoneType::get()},
      {Member::Result::kInteger, c10::IntType::get()},
      {Member::Result::kTensor, c10::TensorType::get()},
      {Member::Result::kDistribution,
       c10::getCustomClassType<c10::intrusive_ptr<DeclaredDistribution>>()}};
  for (const auto& [name, member] : members()) {
    std::vector<c10::Argument> arguments;
    for (const std::string& parameter : member.parameters) {
      const bool required = arguments.size() < member.required;
      arguments.emplace_back(parameter, c10::AnyType::get(), std::nullopt,
                             required ? std::nullopt : std::optional(Value()));
    }
    jit::registerOperator(jit::Operator(
        "bayesgpu::" + name, "", std::move(arguments),
        {c10::Argument("", results.at(member.result))}, [](Values&) { refuse_call(); },
        c10::AliasAnalysisKind::CONSERVATIVE));
  }
  return true;
}

// When the library loads, for torch.ops.load_library. The catalogue is complete by then, because
// csrc/distributions is linked first.
const bool kDeclared = declare_members();

bool takes_data(const c10::Argument& argument) {
  const auto dict = argument.type()->cast<c10::DictType>();
  return dict && dict->getKeyType()->kind() == c10::StringType::Kind &&
         dict->getValueType()->kind() == c10::TensorType::Kind;
}

bool takes_tensor(const c10::Argument& argument) {
  return argument.type()->kind() == c10::TensorType::Kind;
}

[[noreturn]] void refuse_archive(const ModelFile& file, const std::exception& error) {
  const auto holds = [&](const char* entry) { return file.bytes.find(entry) != std::string::npos; };
  const std::string message = message_of(error);
  // A zip file ends with a record of 22 bytes.
  const bool whole = file.bytes.size() > 22 &&
                     file.bytes.find("PK\5\6", file.bytes.size() - 22) == file.bytes.size() - 22;
  if (!whole || message.find("PytorchStreamReader failed reading") != std::string::npos) {
    fail(file.name, " is an archive that is cut short or damaged. Save or copy it again.");
  }
  if (!holds("/constants.pkl")) {
    fail(file.name, " is not a TorchScript archive",
         holds("/data.pkl") ? ", but a pickle from torch.save" : "",
         ". Save the model with torch.jit.script(module).save(path).");
  }
  const size_t start = std::min(message.find_first_not_of('\n'), message.size());
  fail(file.name,
       " cannot be loaded by LibTorch: ", message.substr(start, message.find('\n', start) - start));
}

class SavedModule {
 public:
  SavedModule(const ModelFile& file, bool checks_result)
      : name_(file.name), checks_result_(checks_result) {
    try {
      std::istringstream stream(file.bytes);
      module_ = jit::load(stream, at::kCPU);
      module_.eval();
      for (const at::Tensor& weight : module_.parameters()) weight.set_requires_grad(false);
      for (const jit::Method& method : module_.get_methods()) {
        methods_.try_emplace(method.name(), method.function(), name_);
      }
    } catch (const std::exception& error) {
      refuse_archive(file, error);
    }
    if (!methods_.contains("forward")) fail(name_, " has no forward method.");
    inputs_ =
        c10::ArrayRef(module_.get_method("forward").function().getSchema().arguments()).slice(1);
    const auto is_suppliable = [](const c10::Argument& x) {
      return takes_data(x) || takes_tensor(x) || x.default_value();
    };
    if (inputs_.empty() || !(takes_data(inputs_[0]) || takes_tensor(inputs_[0])) ||
        !std::ranges::all_of(inputs_, is_suppliable)) {
      fail(name_,
           " must have forward(data), forward(q) or forward(q, data), where q is a tensor "
           "and data is annotated as dict[str, torch.Tensor].");
    }
  }

  bool is_density() const { return takes_tensor(inputs_[0]); }

  /// `q` is undefined unless this is a density, which in turn has no `context`.
  Value forward(Context* context, const Data& data, const at::Tensor& q) const {
    const jit::GraphOptimizerEnabledGuard as_written(false);
    Value columns;
    Run run(context, data, [&](const std::string& name) {
      if (!methods_.contains(name)) {
        fail("The module has no method ", in_quotes(name), ". Mark it with @torch.jit.export.");
      }
      return make_function([&, name](Arguments arguments) {
        arguments.positional.insert(arguments.positional.begin(), module_._ivalue());
        return methods_.at(name)(run, columns, std::move(arguments.positional));
      });
    });
    c10::Dict<std::string, at::Tensor> dict;
    for (const std::string& name : data.names()) dict.insert(name, run.column(name));
    columns = dict;

    Values arguments{module_._ivalue()};
    for (const c10::Argument& input : inputs_) {
      const std::optional<Value>& fallback = input.default_value();
      if (takes_data(input)) {
        arguments.push_back(columns);
      } else if (arguments.size() == 1) {
        arguments.emplace_back(q);
      } else {
        const bool is_column = takes_tensor(input) && data.contains(input.name());
        arguments.push_back(fallback && !is_column ? *fallback : run.column(input.name()));
      }
    }
    Value result = methods_.at("forward")(run, columns, std::move(arguments));
    if (checks_result_ && !is_density()) run.check_result(result);
    return result;
  }

  at::Tensor log_prob(const Data& data, const at::Tensor& q) const {
    return to_tensor(forward(nullptr, data, q), "The result of " + name_);
  }

  // With too great a dim the posterior is improper, and a fit would only fail to converge.
  void check_dim(const Data& data, int64_t dim) const {
    const ModelScope scope;
    for (const double scale : {0.5, -0.5, 1e3, -1e3}) {
      const at::Tensor point = at::arange(1, dim + 1, at::kDouble).sin() * scale;
      const at::Tensor moved = point.clone();
      moved[-1].mul_(-3);
      try {
        const at::Tensor value = log_prob(data, point);
        const bool finite = value.isfinite().all().item<bool>();
        if (!finite && std::abs(scale) > 1) continue;
        if (!finite || !value.equal(log_prob(data, moved))) return;
      } catch (const std::exception& error) {
        if (is_rejection(error)) return;
        const bool from_torch = dynamic_cast<const c10::Error*>(&error) != nullptr;
        fail(from_torch ? c10::str("With a dim of ", dim, ": ") : "", message_of(error));
      }
    }
    fail(name_, " ignores the last of the ", dim, " entries of its argument. Give a smaller dim.");
  }

 private:
  std::string name_;
  bool checks_result_;
  jit::Module module_;
  std::map<std::string, SavedMethod> methods_;
  c10::ArrayRef<c10::Argument> inputs_;
};

}  // namespace

Model load_module(const ModelFile& file, bool checks_result) {
  // TorchScript's compiler is not known to be safe on several threads.
  static std::mutex loading;
  const std::scoped_lock lock(loading);
  const jit::GraphOptimizerEnabledGuard as_written(false);
  const c10::InferenceMode ordinary_tensors(false);
  const auto module = std::make_shared<const SavedModule>(file, checks_result);
  if (!module->is_density()) {
    refuse_dim(file);
    return [module](Context& context, const Data& data) { module->forward(&context, data, {}); };
  }
  if (file.dim.value_or(0) < 1) {
    fail(file.name,
         " is a log density of a vector. Give that vector's length, 1 or more, as dim (--dim).");
  }
  return [module, dim = file.dim.value_or(0), checked = std::make_shared<std::atomic<bool>>()](
             Context& context, const Data& data) {
    if (!*checked) module->check_dim(data, dim);
    *checked = true;
    as_model({[&](const at::Tensor& q) { return module->log_prob(data, q); }, dim})(context, data);
  };
}

}  // namespace bayesgpu::script
