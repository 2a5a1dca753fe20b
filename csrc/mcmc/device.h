#pragma once
#include <c10/core/Device.h>

#include <memory>
#include <optional>
#include <string>

#include "csrc/mcmc/schedule.h"
#include "csrc/mcmc/settings.h"

namespace bayesgpu::sampling {

/// The device that the option names, or none for "auto". Throws std::invalid_argument otherwise.
std::optional<at::Device> parse_device(const std::string& option);

/// A device that can run the fit. Throws std::runtime_error, with the reason, if one that was asked
/// for by name cannot.
at::Device choose_device(const std::string& option, std::optional<int64_t> chains,
                         const ModelSize& model);

/// Bytes that a fit may hope to allocate.
double device_memory(at::Device device);

/// The fastest schedule for this engine on its device.
std::unique_ptr<Schedule> make_schedule(Engine& engine, const EngineSettings& settings,
                                        int64_t dim);

}  // namespace bayesgpu::sampling
