#include "csrc/workflow/lineage.h"

#include <ATen/TensorOperators.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/GradMode.h>

#include <algorithm>
#include <optional>

#include "csrc/scope/operands.h"

namespace bayesgpu::workflow {
namespace {

using Axes = std::set<int64_t>;

// Uses of one row that are statistics, unless a loop makes many of them.
constexpr const char* kNumber = "number from one row";
constexpr const char* kUnbound = "row from a loop";
constexpr int64_t kMostBaselines = 2;

// Operators by their names without "aten::".

/// Reductions that ATen may not tag as such.
const Names kReductions{"median",       "nanmedian", "mode",     "kthvalue", "logsumexp",
                        "nansum",       "aminmax",   "var_mean", "std_mean", "linalg_vector_norm",
                        "count_nonzero"};
/// They keep their axis, but each entry along it depends on all others.
const Names kRankings{"sort",     "topk",         "_unique2",  "unique_dim",  "unique_consecutive",
                      "_softmax", "_log_softmax", "linalg_qr", "_linalg_svd", "linalg_lstsq"};
/// They sum over any axis that their result lacks.
const Names kContractions{"dot",
                          "mv",
                          "mm",
                          "bmm",
                          "addmv",
                          "addmm",
                          "index_add",
                          "index_add_",
                          "scatter_add",
                          "scatter_add_",
                          "index_reduce",
                          "scatter_reduce",
                          "scatter_reduce_",
                          "index_put",
                          "index_put_",
                          "_index_put_impl_",
                          "bincount",
                          "histc"};
/// What centres or scales a quantity that depends on parameters. Its sums are ordinary modelling.
const Names kMoments{"mean", "var", "std", "var_mean", "std_mean", "median"};

/// The axes of the first argument that a call works along.
Axes axes_along(const c10::FunctionSchema& schema, std::span<const c10::IValue> arguments) {
  const int64_t rank = arguments[0].isTensor() ? arguments[0].toTensor().dim() : 0;
  std::vector<int64_t> given;
  if (const auto index = schema.argumentIndexWithName("dim")) {
    const c10::IValue& dim = arguments[*index];
    if (dim.isInt()) given = {dim.toInt()};
    if (dim.isIntList()) given = dim.toIntVector();
  }
  Axes axes;
  for (const int64_t axis : given) axes.insert(axis < 0 ? axis + rank : axis);
  for (int64_t axis = 0; given.empty() && axis < rank; ++axis) axes.insert(axis);
  return axes;
}

/// What is left of `rows` once the `removed` axes are gone, or have length 1.
Axes remaining(const Axes& rows, const Axes& removed, bool keeps_rank) {
  Axes left;
  for (const int64_t axis : rows) {
    const int64_t before = std::distance(removed.begin(), removed.lower_bound(axis));
    if (!removed.contains(axis)) left.insert(keeps_rank ? axis : axis - before);
  }
  return left;
}

/// The axis of `result` that an axis of `input` became. Of several, the one that broadcasting
/// would align with it.
std::optional<int64_t> follow(const at::Tensor& input, int64_t axis, const at::Tensor& result,
                              bool is_a_view) {
  std::optional<int64_t> found;
  for (int64_t to = 0; to < result.dim(); ++to) {
    const bool matches = is_a_view ? result.stride(to) == input.stride(axis) && result.size(to) > 1
                                   : result.size(to) == input.size(axis);
    if (matches && (!found || result.dim() - to == input.dim() - axis)) found = to;
  }
  return found;
}

/// Whether a call is `x[i]`, `x[:1]` or `x[-1:]` along an axis of rows.
bool picks_one_row(const std::string& op, std::span<const c10::IValue> arguments, const Axes& along,
                   const Axes& rows) {
  if ((op != "select" && op != "slice") || !rows.contains(*along.begin())) return false;
  if (op == "select") return true;
  const int64_t start = arguments[2].isInt() ? arguments[2].toInt() : 0;
  return start == -1 || (start == 0 && arguments[3].isInt() && arguments[3].toInt() == 1);
}

}  // namespace

bool same_values(const at::Tensor& a, const at::Tensor& b) {
  return a.sizes() == b.sizes() &&
         a.cpu().to(at::kDouble).allclose(b.cpu().to(at::kDouble), 1e-12, 0, /*equal_nan=*/true);
}

Lineage::Lineage(const Data& data, Probe& probe, const Statistics& imposed)
    : data_(data), probe_(probe), imposed_(imposed) {}

bool Lineage::Picks::are_many() const { return unbound || std::ssize(rows) > kMostBaselines; }

Statistics Lineage::statistics() const {
  Statistics found = statistics_;
  std::erase_if(found, [&](const auto& entry) {
    CallKey key = entry.first;
    key.ordinal = kMostBaselines;
    return (key.op == kNumber || key.op == kUnbound) && statistics_.contains(key) &&
           std::ranges::any_of(key.columns, [&](const std::string& column) {
             return picks_.contains(column) && picks_.at(column).are_many();
           });
  });
  return found;
}

std::map<std::string, Loop> Lineage::loops() const {
  std::map<std::string, Loop> found;
  for (const auto& [column, picks] : picks_) {
    // Tensors that are only unbound, as by `scan`, are all treated alike.
    if (!picks.are_many() || (picks.rows.empty() && !picks.as_numbers)) continue;
    found[column] = picks.as_numbers ? Loop::kOverNumbers : Loop::kOverTensors;
  }
  return found;
}

Lineage::Single Lineage::pick(const CallKey& key, std::span<const c10::IValue> arguments,
                              const std::vector<Rows>& inputs, const Axes& along) {
  if (key.columns.empty() || key.varies) return {};
  const auto is_single = [&](const Rows& input) {
    return single_of(input.tensor).among > 0 || probe_.columns_of(input.tensor).empty();
  };
  Single single;
  if (std::ranges::all_of(inputs, is_single)) {
    for (const Rows& input : inputs) {
      const Single source = single_of(input.tensor);
      single = {std::max(single.among, source.among), single.unbound || source.unbound};
    }
    for (const std::string& column : key.columns) {
      picks_[column].as_numbers |= key.op == "_local_scalar_dense";
    }
    // A loop's results, once joined, are rows again.
    const bool joins = (key.op == "stack" || key.op == "cat") && std::ssize(inputs) >= single.among;
    return joins ? Single() : single;
  }
  const auto& [tensor, rows] = inputs.front();
  single.unbound = key.op == "unbind" && rows.contains(*along.begin());
  if (!single.unbound && !picks_one_row(key.op, arguments, along, rows)) return {};
  single.among = tensor.size(*along.begin());
  for (const std::string& column : key.columns) {
    Picks& picks = picks_[column];
    picks.unbound |= single.unbound;
    if (single.unbound) continue;
    const int64_t row = arguments[2].isInt() ? arguments[2].toInt() : 0;
    picks.rows.insert(row < 0 ? row + single.among : row);
  }
  return single;
}

Lineage::Axes Lineage::rows_of(const at::Tensor& tensor) {
  if (const auto known = rows_.find(tensor.unsafeGetTensorImpl()); known != rows_.end()) {
    return known->second.axes;
  }
  // A column, or a tensor that was filled from one.
  for (int64_t axis = 0; axis < tensor.dim(); ++axis) {
    for (const std::string& name : probe_.columns_of(tensor)) {
      const at::Tensor column = data_[name];
      if (column.dim() > 0 && column.size(0) == tensor.size(axis)) return {axis};
    }
  }
  return {};
}

void Lineage::on_call(const c10::OperatorHandle& op, std::vector<c10::IValue>& stack,
                      c10::function_ref<void()> run) {
  const c10::FunctionSchema& schema = op.schema();
  const auto arguments = last_entries(stack, schema.arguments().size());
  CallKey key{schema.name().substr(schema.name().rfind(':') + 1)};
  std::vector<Rows> inputs;
  for (const c10::IValue& argument : probe_.is_checking_site() ? arguments.first(0) : arguments) {
    for_each_tensor(argument, [&](const at::Tensor& tensor) {
      const Names& columns = probe_.columns_of(tensor);
      key.columns.insert(columns.begin(), columns.end());
      key.varies |= probe_.varies(tensor);
      inputs.push_back({tensor, rows_of(tensor)});
    });
  }
  const Axes along = key.columns.empty() ? Axes() : axes_along(schema, arguments);
  const Single single = pick(key, arguments, inputs, along);
  if (single.among == 0 ? op.hasTag(at::Tag::pointwise)
                        : key.op == "_local_scalar_dense" && !single.unbound) {
    watch_baselines(arguments, inputs);
  }
  probe_.on_call(op, stack, run);
  if (key.columns.empty()) return;
  if (op.hasTag(at::Tag::inplace_view)) {
    rows_.erase(inputs.front().tensor.unsafeGetTensorImpl());
    return;
  }

  const bool is_a_view = is_view(schema);
  const bool reduces = op.hasTag(at::Tag::reduction) || kReductions.contains(key.op);
  const bool contracts = kContractions.contains(key.op);
  const Axes& first_rows = inputs.front().axes;
  const auto has_rows = [](const Rows& input) { return !input.axes.empty(); };
  bool loses_rows = kRankings.contains(key.op) && remaining(first_rows, along, true).empty();
  Tensors results;
  for (const c10::IValue& result : last_entries(stack, schema.returns().size())) {
    for_each_tensor(result, [&](const at::Tensor& tensor) { results.push_back(tensor); });
  }
  for (const at::Tensor& result : results) {
    single_rows_.erase(result.unsafeGetTensorImpl());
    if (single.among > 0) single_rows_[result.unsafeGetTensorImpl()] = {result, single};
    Axes axes;
    if (reduces || key.op == "select" || key.op == "unbind") {
      axes = remaining(first_rows, along, result.dim() == inputs.front().tensor.dim());
    } else {
      for (const auto& [input, rows] : inputs) {
        for (const int64_t axis : rows) {
          if (const auto to = follow(input, axis, result, is_a_view)) axes.insert(*to);
        }
      }
      // A selection or a join of rows has another length.
      const bool keeps_rows = !contracts && result.dim() > 0 && has_rows(inputs.front());
      if (axes.empty() && keeps_rows) axes = {std::min(*first_rows.begin(), result.dim() - 1)};
    }
    loses_rows |= (reduces || contracts) && axes.empty();
    if (!axes.empty()) rows_[result.unsafeGetTensorImpl()] = {result, std::move(axes)};
  }

  if (!(key.varies ? kMoments.contains(key.op)
                   : reduces || contracts || kRankings.contains(key.op)))
    return;
  key.ordinal = calls_[key]++;
  const c10::NoGradGuard plain;
  if (loses_rows && std::ranges::any_of(inputs, has_rows)) {
    for (const at::Tensor& result : results) statistics_[key].push_back(result.clone());
  }
  impose(key, results);
}

Lineage::Single Lineage::single_of(const at::Tensor& tensor) const {
  const auto found = single_rows_.find(tensor.unsafeGetTensorImpl());
  return found != single_rows_.end() ? found->second.second : Single();
}

// A time series reads single rows too, but only a baseline is then applied to all of them.
// A row that is read as a number cannot be followed, so it counts unless it is a loop's.
void Lineage::watch_baselines(std::span<c10::IValue> arguments, const std::vector<Rows>& inputs) {
  for (c10::IValue& argument : inputs.empty() ? arguments.first(0) : arguments) {
    const Single single = argument.isTensor() ? single_of(argument.toTensor()) : Single();
    const int64_t rows = single.among;
    const auto has_all_rows = [&](const Rows& input) {
      return single_of(input.tensor).among == 0 &&
             std::ranges::any_of(input.axes,
                                 [&](int64_t axis) { return input.tensor.size(axis) == rows; });
    };
    const bool as_number = inputs.size() == 1;
    if (rows == 0 || (!as_number && std::ranges::none_of(inputs, has_all_rows))) continue;
    CallKey key{as_number        ? kNumber
                : single.unbound ? kUnbound
                                 : "single row",
                probe_.columns_of(argument.toTensor())};
    key.ordinal = calls_[key]++;
    const c10::NoGradGuard plain;
    statistics_[key] = {argument.toTensor().clone()};
    if (!imposed_.contains(key)) continue;
    argument = argument.toTensor().clone();
    probe_.columns_of(argument.toTensor()) = key.columns;
    impose(key, {argument.toTensor()});
  }
}

void Lineage::impose(const CallKey& key, const Tensors& results) {
  const auto found = imposed_.find(key);
  if (found == imposed_.end() || std::ranges::equal(results, found->second, same_values)) return;
  for (size_t i = 0; i < std::min(results.size(), found->second.size()); ++i) {
    const at::Tensor& result = results[i];
    result.copy_(result.sizes() == found->second[i].sizes() ? found->second[i]
                 : result.scalar_type() == at::kBool        ? result.logical_not()
                                                            : result + result.abs() + 1);
  }
}

}  // namespace bayesgpu::workflow
