#include <bayesgpu/inspect.h>
#include <c10/core/InferenceMode.h>

#include <charconv>

#include "csrc/compiler/toolchain/cache.h"
#include "csrc/engine/target.h"
#include "csrc/io/text.h"
#include "csrc/mcmc/setup.h"

#ifdef BAYESGPU_HAS_CUDA
#include "csrc/compiler/toolchain/cuda/nvrtc.h"
#endif

namespace bayesgpu {
namespace {

/// Takes the text that a GPU would get, and stops the making of the engine there.
class AbsentGpu : public GridTarget {
 public:
  struct Emitted {
    std::string phases;
  };

  using GridTarget::GridTarget;
  void load(const std::string& phases) override { throw Emitted{phases}; }
  void run(const ProgramBuffers& /*buffers*/, const generated::Step& /*step*/) override {}
};

/// 90 for "sm_90", and none for "cpu".
std::optional<int> parse_target(const std::string& target) {
  if (target == "cpu") return std::nullopt;
  constexpr std::string_view kPrefix = "sm_";
  int architecture = 0;
  const char* last = target.data() + target.size();
  if (target.starts_with(kPrefix) &&
      std::from_chars(target.data() + kPrefix.size(), last, architecture).ptr == last &&
      architecture > 0) {
    return architecture;
  }
  io::fail("option target: got ", io::in_quotes(target),
           ". Give cpu, or a GPU architecture such as sm_80 or sm_90.");
}

void compile_for_gpu(const LogDensity& density, int64_t width, [[maybe_unused]] int architecture) {
  try {
    make_compiled_engine(density, {at::kCPU, width}, std::make_unique<AbsentGpu>(width));
  } catch ([[maybe_unused]] const AbsentGpu::Emitted& emitted) {
#ifdef BAYESGPU_HAS_CUDA
    compiler::compile_cubin(emitted.phases, architecture);
#else
    throw CompileError("this libbayesgpu was built without CUDA");
#endif
  }
}

}  // namespace

void compile(const Model& model, const Data& data, const std::string& target,
             std::optional<int64_t> chains) try {
  const std::optional<int> architecture = parse_target(target);
  sampling::validate({.chains = chains});
  if (compiler::KernelCache::for_user().usable_folder().empty()) {
    throw std::runtime_error(
        "The kernel cache cannot be used. Set XDG_CACHE_HOME to a folder that only you can write.");
  }
  const c10::InferenceMode ordinary_tensors(false);
  const Posterior posterior(model, data);
  const int64_t width = sampling::padded_width(chains.value_or(sampling::default_chains(
      architecture ? at::kCUDA : at::kCPU, sampling::measure(posterior, data))));
  if (architecture) {
    compile_for_gpu(posterior.log_density(), width, *architecture);
  } else {
    make_compiled_engine(posterior.log_density(), {at::kCPU, width});
  }
} catch (const CompileError& error) {
  throw std::runtime_error("The model cannot be compiled for " + target + ": " + error.what());
}

}  // namespace bayesgpu
