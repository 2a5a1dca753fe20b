#pragma once
#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "csrc/compiler/error.h"

namespace bayesgpu::compiler {

/// Generated code counts elements in 32 bits, which matters on a GPU.
inline void require_addressable(int64_t elements) {
  if (elements > std::numeric_limits<int32_t>::max()) {
    throw CompileError("it needs more than 2^31 values in one buffer");
  }
}

/// Arrays packed into the one buffer that a kernel receives. Equal arrays are stored once, so that
/// the forward and the backward pass read the same addresses.
template <class T>
class Pool {
 public:
  /// Returns where `array` starts.
  int64_t add(std::span<const T> array) {
    const std::string_view bytes(reinterpret_cast<const char*>(array.data()), array.size_bytes());
    const size_t hash = std::hash<std::string_view>()(bytes);
    for (auto [known, end] = starts_.equal_range(hash); known != end; ++known) {
      const auto stored = std::span<const T>(values_).subspan(known->second);
      if (stored.size() >= array.size() &&
          std::memcmp(stored.data(), bytes.data(), bytes.size()) == 0) {
        return known->second;
      }
    }
    return starts_.emplace(hash, append(array))->second;
  }

  /// The same without looking for an equal array.
  int64_t append(std::span<const T> array) {
    const auto start = std::ssize(values_);
    require_addressable(start + std::ssize(array));
    values_.insert(values_.end(), array.begin(), array.end());

    return start;
  }

  const std::vector<T>& values() const { return values_; }

 private:
  std::vector<T> values_;
  std::unordered_multimap<size_t, int64_t> starts_;
};

}  // namespace bayesgpu::compiler
