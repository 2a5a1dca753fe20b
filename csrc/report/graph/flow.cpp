#include "csrc/report/graph/flow.h"

#include <ATen/core/dispatch/Dispatcher.h>

#include <algorithm>
#include <iterator>

#include "csrc/scope/operands.h"

namespace bayesgpu {
namespace {

/// As `zeros_like` and `new_ones` do.
bool uses_only_shape(const std::string& name) {
  return name.ends_with("_like") || name.starts_with("aten::new_");
}

}  // namespace

Flow::Flow(const Data& data) {
  size_t number = 0;
  for (const std::string& column : data.names()) {
    const at::Tensor values = data[column];
    if (values.numel() > 0) columns_[values.storage().data()] = {number, values.sizes().vec()};
    ++number;
  }
}

void Flow::merge(Sources& into, const Sources& others) {
  Sources both;
  std::ranges::set_union(into, others, std::back_inserter(both));
  into = std::move(both);
}

void Flow::tag(const at::Tensor& tensor, Sources sources, bool is_named) {
  tags_.insert_or_assign(
      tensor.unsafeGetTensorImpl(),
      Tag{decltype(Tag::pin)(tensor.getIntrusivePtr()), std::move(sources), time_, is_named});
}

void Flow::name(const at::Tensor& tensor, size_t source) { tag(tensor, {source}, true); }

std::optional<size_t> Flow::column_of(const at::Tensor& tensor) const {
  const auto found = tensor.has_storage() ? columns_.find(tensor.storage().data()) : columns_.end();
  return found == columns_.end() ? std::nullopt : std::optional(found->second.first);
}

std::optional<size_t> Flow::source_named(const at::Tensor& tensor) const {
  const auto found = tags_.find(tensor.unsafeGetTensorImpl());
  if (found != tags_.end() && found->second.is_named) return found->second.sources.front();
  const std::optional<size_t> column = column_of(tensor);
  const bool is_whole =
      column && tensor.sizes().equals(columns_.at(tensor.storage().data()).second);
  return is_whole ? column : std::nullopt;
}

Flow::Sources Flow::sources_of(const at::Tensor& tensor) const {
  Sources sources;
  int64_t since = 0;
  if (const auto found = tags_.find(tensor.unsafeGetTensorImpl()); found != tags_.end()) {
    sources = found->second.sources;
    since = found->second.time;
  } else if (const auto column = column_of(tensor)) {
    sources = {*column};
  }
  if (const auto found = writes_.find(storage_of(tensor)); found != writes_.end()) {
    Sources written;
    for (const auto& [source, time] : found->second.times) {
      if (time > since) written.push_back(source);
    }
    merge(sources, written);
  }
  return sources;
}

Flow::Sources Flow::take_host_reads() {
  merge(host_reads_, std::exchange(just_read_, {}));
  return std::exchange(host_reads_, {});
}

void Flow::note_write(const at::Tensor& target, const Sources& sources) {
  if (!target.has_storage()) return;
  Writes& writes =
      writes_.try_emplace(storage_of(target), Writes{target.storage().getWeakStorageImpl()})
          .first->second;
  for (const size_t source : sources) writes.times[source] = time_;
}

void Flow::on_call(const c10::OperatorHandle& op, std::vector<c10::IValue>& stack,
                   c10::function_ref<void()> run) {
  ++time_;
  const c10::FunctionSchema& schema = op.schema();
  const auto arguments = last_entries(stack, schema.arguments().size());
  Sources sources;
  for (const c10::IValue& argument : arguments) {
    for_each_tensor(argument,
                    [&](const at::Tensor& tensor) { merge(sources, sources_of(tensor)); });
  }
  if (uses_only_shape(schema.name())) sources.clear();
  const bool selects_by_read = schema.name() == "aten::select" && arguments.back().isInt() &&
                               arguments.back().toInt() == integer_just_read_;
  merge(selects_by_read ? sources : host_reads_, std::exchange(just_read_, {}));
  integer_just_read_.reset();
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!is_written(schema.arguments()[i])) continue;
    for_each_tensor(arguments[i], [&](const at::Tensor& target) { note_write(target, sources); });
  }

  run();

  for (const c10::IValue& result : last_entries(stack, schema.returns().size())) {
    for_each_tensor(result, [&](const at::Tensor& tensor) { tag(tensor, sources, false); });
    if (result.isScalar()) just_read_ = sources;
    if (result.isInt()) integer_just_read_ = result.toInt();
  }
}

}  // namespace bayesgpu
