#include "csrc/model/probe.h"

#include <ATen/TensorOperators.h>

#include <cmath>
#include <stdexcept>
#include <utility>

#include "csrc/model/describe.h"
#include "csrc/scope/host_read.h"
#include "csrc/scope/operands.h"

namespace bayesgpu {
namespace {

// Whether a call turns NaN into an ordinary integer or truth value, and so hides it.
bool hides_nan(const c10::FunctionSchema& schema, std::span<const c10::IValue> arguments) {
  if (schema.name() == "aten::_to_copy") {
    return arguments[1].isInt() && !at::isFloatingType(arguments[1].toScalarType());
  }
  static const std::set<std::string> comparisons = {"aten::lt", "aten::le", "aten::gt",
                                                    "aten::ge", "aten::eq", "aten::ne"};
  if (!comparisons.contains(schema.name())) return false;
  // isfinite and isinf compare a tensor with itself and with infinity.
  const c10::IValue& other = arguments[1];
  return !other.isSameIdentity(arguments[0]) && !(other.isDouble() && std::isinf(other.toDouble()));
}

// Whether a call picks among entries, as a model does to deal with those that have no value.
bool selects(const c10::FunctionSchema& schema) {
  static const std::set<std::string> names = {
      "aten::where",        "aten::masked_fill",   "aten::masked_fill_",
      "aten::nan_to_num",   "aten::nan_to_num_",   "aten::index",
      "aten::index_select", "aten::masked_select", "aten::index_put_"};
  return names.contains(schema.name());
}

// Where each tensor among the arguments is NaN. Empty if a number among them is.
std::vector<at::Tensor> nan_operands(std::span<const c10::IValue> arguments) {
  std::vector<at::Tensor> masks;
  for (const c10::IValue& argument : arguments) {
    if (argument.isDouble() && std::isnan(argument.toDouble())) return {};
    for_each_tensor(argument, [&](const at::Tensor& tensor) { masks.push_back(tensor.isnan()); });
  }
  return masks;
}

// The first NaN of an elementwise result that none of its operands had.
std::optional<int64_t> first_new_nan(const at::Tensor& result,
                                     const std::vector<at::Tensor>& inherited) {
  if (inherited.empty() || !result.is_floating_point()) return std::nullopt;
  at::Tensor made = result.isnan();
  for (const at::Tensor& mask : inherited) made = made.logical_and(mask.logical_not());
  return first_set(made);
}

}  // namespace

Probe::Probe(const Data& data) : data_(data) {
  for (const std::string& name : data.names()) {
    if (data[name].numel() > 0) column_at_[data[name].storage().data()] = name;
  }
}

Probe::Origin& Probe::origin(const at::Tensor& tensor) {
  Origin& found = origins_[storage_of(tensor)];
  if (found.pin || !tensor.has_storage()) return found;
  found.pin = tensor.storage().getWeakStorageImpl();
  // Data hands out a new storage for each use, which shares the column's bytes until written.
  if (const auto column = column_at_.find(tensor.storage().data()); column != column_at_.end()) {
    found.columns = {column->second};
    found.holds_data = found.writable = true;
  }
  return found;
}

void Probe::mark_parameter(const at::Tensor& tensor) {
  Origin& parameter = origin(tensor);
  parameter.varies = true;
  parameter.holds_data = parameter.writable = false;
  parameter.columns.clear();
}

bool Probe::varies(const at::Tensor& tensor) const {
  const auto found = origins_.find(storage_of(tensor));
  return found != origins_.end() && found->second.varies;
}

std::optional<std::string> Probe::missing_source(const at::Tensor& tensor) {
  if (!origin(tensor).holds_data || !first_set(tensor.isnan())) return std::nullopt;
  const std::set<std::string> columns = columns_of(tensor);
  for (const std::string& column : columns) {
    if (const auto entry = first_set(data_[column].isnan())) {
      return c10::str("Column \"", column, "\" is missing (NaN)",
                      describe_place(data_[column].sizes(), *entry),
                      ". Only observed outcomes may be: impute() it, or drop such rows.");
    }
  }
  return std::nullopt;
}

void Probe::check_complete(const at::Tensor& tensor) {
  if (const auto message = missing_source(tensor)) throw std::invalid_argument(*message);
}

void Probe::on_call(const c10::OperatorHandle& op, std::vector<c10::IValue>& stack,
                    c10::function_ref<void()> run) {
  const c10::FunctionSchema& schema = op.schema();
  const Arguments arguments = last_entries(stack, schema.arguments().size());
  check_indices(schema, arguments);
  if (is_view(schema) || op.hasTag(at::Tag::inplace_view)) {
    run();
    return;
  }
  Origin sources;
  for (const c10::IValue& argument : arguments) {
    for_each_tensor(argument, [&](const at::Tensor& tensor) {
      const Origin& operand = origin(tensor);
      sources.varies |= operand.varies;
      sources.columns.insert(operand.columns.begin(), operand.columns.end());
      if (sources.invalid.empty()) sources.invalid = operand.invalid;
    });
  }
  note_operands(schema, arguments, sources);
  // A status check gives the model nothing to branch on.
  branches_ |= !checking_site_ && !schema.returns().empty() &&
               reads_on_host(op, arguments, [&](const at::Tensor& x) { return varies(x); });
  const bool transforms_data = !checking_site_ && !sources.varies && !sources.columns.empty() &&
                               sources.invalid.empty() && op.hasTag(at::Tag::pointwise);
  const auto inherited = transforms_data ? nan_operands(arguments) : std::vector<at::Tensor>();

  run();

  for (const c10::IValue& result : last_entries(stack, schema.returns().size())) {
    for_each_tensor(result, [&](const at::Tensor& tensor) {
      Origin& made = origin(tensor);
      made.writable = true;
      made.varies |= sources.varies;
      made.read |= sources.varies;  // Autograd saves some results.
      made.columns.insert(sources.columns.begin(), sources.columns.end());
      if (sources.varies) {
        varying_entries_ += tensor.numel();
      } else {
        made.holds_data |= !sources.columns.empty();
        made.invalid = selects(schema) ? "" : sources.invalid;
        if (const auto entry = first_new_nan(tensor, inherited)) {
          made.invalid =
              c10::str(schema.name(), " makes a NaN from column \"", *sources.columns.begin(), '"',
                       describe_place(tensor.sizes(), *entry));
        }
      }
    });
  }
}

void Probe::note_operands(const c10::FunctionSchema& schema, Arguments arguments,
                          const Origin& sources) {
  const bool refuse_nan = !checking_site_ && hides_nan(schema, arguments);
  for (size_t i = 0; i < arguments.size(); ++i) {
    for_each_tensor(arguments[i], [&](const at::Tensor& tensor) {
      Origin& operand = origin(tensor);
      if (refuse_nan) check_complete(tensor);
      if (sources.varies && !checking_site_ && !missing_predictor_)
        missing_predictor_ = missing_source(tensor);
      if (!is_written(schema.arguments()[i])) {
        operand.read |= sources.varies && !checking_site_;
      } else if (operand.writable) {
        overwrites_ |= operand.read || sources.varies;
      } else {
        throw std::invalid_argument(c10::str(
            "The model writes (", schema.name(), ") into ",
            operand.varies ? "a parameter" : "a tensor made outside it",
            ", which must stay as it is. Write `x = x + y` for `x += y`, or clone() it first."));
      }
    });
  }
}

void Probe::check_indices(const c10::FunctionSchema& schema, Arguments arguments) {
  const at::Tensor just_read = std::exchange(integer_just_read_, {});
  if (arguments.empty() || !arguments[0].isTensor()) return;
  const at::Tensor& self = arguments[0].toTensor();
  const auto argument = [&](std::string_view name) -> const c10::IValue* {
    const auto index = schema.argumentIndexWithName(name);
    return index ? &arguments[*index] : nullptr;
  };
  const c10::IValue* dim = argument("dim");
  const c10::IValue* index = argument("index");
  const c10::IValue* indices = argument("indices");

  if (schema.name() == "aten::_local_scalar_dense") {
    if (self.scalar_type() == at::kLong && origin(self).holds_data) integer_just_read_ = self;
  } else if (index != nullptr && self.dim() > 0) {
    const int64_t size = dim != nullptr ? self.size(dim->toInt()) : self.numel();
    if (index->isTensor()) {
      check_index(index->toTensor(), size);
    } else if (just_read.defined() && index->isInt() &&
               just_read.item<int64_t>() == index->toInt()) {
      check_index(just_read, size);
    }
  } else if (indices != nullptr && indices->isList()) {
    int64_t axis = 0;
    for (const c10::IValue& entry : indices->toListRef()) {
      const at::Tensor tensor = entry.isTensor() ? entry.toTensor() : at::Tensor();
      if (tensor.defined() && axis < self.dim()) check_index(tensor, self.size(axis));
      axis += tensor.defined() && tensor.scalar_type() == at::kBool ? tensor.dim() : 1;
    }
  }
}

void Probe::check_index(const at::Tensor& index, int64_t size) {
  const Origin& source = origin(index);
  const std::string subject =
      source.holds_data ? "An index from column \"" + *source.columns.begin() + '"' : "An index";
  if (index.is_floating_point()) {
    check_complete(index);
    throw std::invalid_argument(
        subject +
        " holds floating-point numbers. Convert it with .long(), or .to(at::kLong) in C++.");
  }
  if (source.varies || index.scalar_type() == at::kBool || index.scalar_type() == at::kByte) return;
  if (const auto entry = first_set((index < 0).logical_or(index >= size))) {
    throw std::invalid_argument(
        c10::str(subject, " is ", describe_entry(index, index.sizes(), *entry),
                 describe_place(index.sizes(), *entry), ", but must be from 0 to ", size - 1,
                 ". Indices are 0-based: subtract 1, once, from 1-based data."));
  }
}

}  // namespace bayesgpu
