#pragma once
#include <bayesgpu/fit.h>

#include <filesystem>
#include <stdexcept>
#include <string>
#include <utility>

namespace bayesgpu {

/// Opens what `Fit::save` wrote, on the CPU, without running its model file.
///
/// Parameters are read at once. Other draws beyond the first GiB are read from the store when they
/// are asked for. Throws std::invalid_argument for anything but a whole, unaltered fit.
Fit load_fit(const std::filesystem::path& path);

/// A fit was made, but could not be saved to `Options::output`.
class SaveError : public std::runtime_error {
 public:
  SaveError(const std::string& message, Fit fit)
      : std::runtime_error(message), fit_(std::move(fit)) {}

  const Fit& fit() const { return fit_; }

 private:
  Fit fit_;
};

}  // namespace bayesgpu
