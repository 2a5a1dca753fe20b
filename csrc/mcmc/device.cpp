#include "csrc/mcmc/device.h"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <stdexcept>

#ifdef BAYESGPU_HAS_CUDA
#include "csrc/mcmc/cuda/gpu.h"
#endif

namespace bayesgpu::sampling {
namespace {

/// Starting CUDA and compiling for it take about a second, in which a CPU finishes such a fit.
bool is_tiny(std::optional<int64_t> chains, const ModelSize& model) {
  constexpr double kTinyWork = 16 * 4000;
  return chains.value_or(16) * (16.0 * model.dim + model.data_entries) < kTinyWork;
}

at::Device open_cuda([[maybe_unused]] at::Device device) {
#ifdef BAYESGPU_HAS_CUDA
  return open_gpu(device);
#else
  throw std::runtime_error(
      "This libbayesgpu was built without CUDA. Rebuild it with a CUDA toolkit and a CUDA build of "
      "LibTorch, or use device=cpu.");
#endif
}

double host_memory() {
  double bytes = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  // A container's limit, under either version of control groups.
  for (const char* path :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (double limit = 0; std::ifstream(path) >> limit) bytes = std::min(bytes, limit);
  }
  return bytes;
}

}  // namespace

std::optional<at::Device> parse_device(const std::string& option) {
  if (option == "auto") return std::nullopt;
  if (option == "cpu") return at::Device(at::kCPU);
  if (option == "cuda") return at::Device(at::kCUDA);
  constexpr std::string_view kPrefix = "cuda:";
  if (option.starts_with(kPrefix)) {
    c10::DeviceIndex index = -1;
    const char* last = option.data() + option.size();
    if (std::from_chars(option.data() + kPrefix.size(), last, index).ptr == last && index >= 0) {
      return at::Device(at::kCUDA, index);
    }
  }
  throw std::invalid_argument("option device: got \"" + option +
                              "\". The choices are: auto, cpu, cuda, and cuda:N for GPU number N.");
}

at::Device choose_device(const std::string& option, std::optional<int64_t> chains,
                         const ModelSize& model) {
  const std::optional<at::Device> named = parse_device(option);
  if (named ? named->is_cpu() : is_tiny(chains, model)) return at::kCPU;
  try {
    return open_cuda(named.value_or(at::kCUDA));
  } catch (const std::runtime_error& error) {
    if (!named) return at::kCPU;
    throw std::runtime_error("option device: cannot use \"" + option + "\". " + error.what());
  }
}

double device_memory([[maybe_unused]] at::Device device) {
#ifdef BAYESGPU_HAS_CUDA
  if (device.is_cuda()) return gpu_memory(device);
#endif
  return host_memory();
}

std::unique_ptr<Schedule> make_schedule(Engine& engine, const EngineSettings& settings,
                                        int64_t dim) {
#ifdef BAYESGPU_HAS_CUDA
  if (settings.device.is_cuda()) {
    return make_batch_schedule(engine, make_gpu_ticker(engine, settings.device), settings, dim);
  }
#endif
  if (auto schedule = make_tile_schedule(engine, settings.width, dim)) return schedule;
  return make_batch_schedule(engine, make_host_ticker(), settings, dim);
}

}  // namespace bayesgpu::sampling
