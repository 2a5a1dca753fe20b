#include <ATen/TensorIndexing.h>

#include <algorithm>
#include <optional>

#include "csrc/script/sites.h"
#include "csrc/script/source/operators.h"

namespace bayesgpu::script {
namespace {

using at::indexing::TensorIndex;

std::optional<int64_t> bound(const Value& value) {
  if (value.isNone()) return std::nullopt;
  return to_integer(value, "A slice's bound");
}

TensorIndex to_index(const Value& index) {
  if (index.isInt()) return index.toInt();
  if (index.isBool()) return index.toBool();
  if (index.isNone()) return at::indexing::None;
  if (unbox<Ellipsis>(index) != nullptr) return at::indexing::Ellipsis;
  if (const auto* slice = unbox<Slice>(index)) {
    const std::optional<int64_t> step = bound(slice->step);
    if (step.value_or(1) < 0) fail("A tensor takes no negative step. Reverse it with flip(0).");
    return at::indexing::Slice(bound(slice->start), bound(slice->stop), step);
  }
  if (index.isTensor()) return index.toTensor();
  if (!is_sequence(index)) return to_integer(index, "An index");
  const at::Tensor positions = to_tensor(index, "An index");
  return positions.numel() == 0 ? positions.to(at::kLong) : positions;
}

std::vector<TensorIndex> to_indices(const Value& index) {
  if (index.isList() && !std::ranges::all_of(index.toListRef(), is_number)) {
    fail(
        "PyTorch may read a list of lists or tensors as one index for each axis. Write x[i, j] "
        "for that, or else x[torch.tensor(...)].");
  }
  return c10::fmap(index.isTuple() ? elements(index) : Values{index}, to_index);
}

size_t position(const Value& index, size_t length) {
  const auto size = static_cast<int64_t>(length);
  const int64_t given = to_integer(index, "An index");
  if (given < -size || given >= size) fail("Index ", given, " is outside a length of ", size, ".");
  return given < 0 ? given + size : given;
}

Values sliced(c10::ArrayRef<Value> items, const Slice& slice) {
  const auto size = static_cast<int64_t>(items.size());
  const int64_t step = std::clamp(bound(slice.step).value_or(1), -size - 1, size + 1);
  if (step == 0) fail("A slice's step must not be 0.");
  const int64_t lowest = step < 0 ? -1 : 0;
  const auto clamped = [&](const Value& end, bool high) {
    const std::optional<int64_t> given = bound(end);
    if (!given) return high ? lowest + size : lowest;
    return std::clamp(*given < 0 ? *given + size : *given, lowest, lowest + size);
  };
  Values taken;
  const int64_t stop = clamped(slice.stop, step > 0);
  for (int64_t i = clamped(slice.start, step < 0); step > 0 ? i < stop : i > stop; i += step) {
    taken.push_back(items[i]);
  }
  return taken;
}

// TorchScript's dict tells 1 from 1.0, and hashes no tuple.
Value checked_key(const Value& key) {
  if (!key.isInt() && !key.isString())
    fail("A key must be an int or a str, not ", describe(key), ".");
  return key;
}

}  // namespace

Value get_item(const Value& object, const Value& index) {
  if (object.isTensor()) return object.toTensor().index(to_indices(index));
  if (const auto* run = unbox<Run*>(object))
    return (*run)->column(to_string(index, "A column's name"));
  if (object.isGenericDict()) {
    const auto dict = object.toGenericDict();
    if (!dict.contains(checked_key(index)))
      fail("The dict has no key ", in_quotes(to_text(index)), ".");
    return dict.at(index);
  }
  // A type, such as List[float].
  if (unbox<Dotted>(object) != nullptr || unbox<Function>(object) != nullptr)
    return box(Dotted{"A type"});
  if (!is_sequence(object)) fail("Cannot index ", describe(object), ".");
  const c10::ArrayRef<Value> items =
      object.isList() ? object.toListRef() : object.toTupleRef().elements().asArrayRef();
  const auto* slice = unbox<Slice>(index);
  if (slice == nullptr) return items[position(index, items.size())];
  return object.isList() ? make_list(sliced(items, *slice)) : make_tuple(sliced(items, *slice));
}

void set_item(const Value& object, const Value& index, const Value& value) {
  if (object.isTensor()) {
    at::Tensor target = object.toTensor();
    if (is_number(value)) {
      target.index_put_(to_indices(index), value.toScalar());
    } else {
      target.index_put_(to_indices(index), to_tensor(value, "An entry of a tensor"));
    }
  } else if (object.isList()) {
    object.toList().set(position(index, object.toListRef().size()), value);
  } else if (object.isGenericDict()) {
    object.toGenericDict().insert_or_assign(checked_key(index), value);
  } else if (unbox<Run*>(object) != nullptr) {
    fail("A model cannot assign to its data. Keep the new values in a variable.");
  } else {
    fail("Cannot assign to an entry of ", describe(object), ".");
  }
}

Value make_dict(const Values& pairs) {
  Value dict = c10::impl::GenericDict(c10::AnyType::get(), c10::AnyType::get());
  for (const Value& pair : pairs) set_item(dict, get_item(pair, 0), get_item(pair, 1));
  return dict;
}

}  // namespace bayesgpu::script
