#include <ATen/ops/empty.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <atomic>

#include "csrc/compiler/codegen/emit.h"
#include "csrc/compiler/record/recorder.h"
#include "csrc/engine/compiled_check.h"
#include "csrc/engine/precision_switch.h"
#include "csrc/engine/target.h"
#include "kernels/platform.h"

namespace bayesgpu {
namespace {

using compiler::Shape;

// With more graph nodes, as in a loop, autograd takes longer for a few gradients than a whole fit
// takes compiled. Each check is then of one position.
constexpr int64_t kLongProgram = 4'000;

template <class T>
at::Tensor upload(const std::vector<T>& values, at::Device device) {
  at::Tensor tensor = at::empty({std::ssize(values)}, c10::CppTypeToScalarType<T>::value);
  std::ranges::copy(values, tensor.mutable_data_ptr<T>());
  return tensor.to(device);
}

// One chain's tensor in the working memory, or the position.
struct Slot {
  std::optional<int64_t> work_offset;
  Shape shape;
};

struct LibraryStage {
  compiler::LibraryCall call;
  std::vector<Slot> inputs;
  std::vector<Slot> results;
};

class CompiledTile : public TileEngine {
 public:
  CompiledTile(const Target& target, const ProgramBuffers& buffers, const generated::Step& step,
               std::optional<int64_t> branch_offset, std::atomic<bool>& left_branch)
      : target_(target),
        step_(step),
        work_(buffers.work.new_zeros(buffers.work.sizes().slice(1))),
        frame_(buffers.frame(0)),
        branch_offset_(branch_offset),
        left_branch_(left_branch) {
    frame_.work = work_.mutable_data_ptr<double>();
  }

  void evaluate(const double* positions, double* log_densities, double* gradients) override {
    frame_.position = positions;
    frame_.log_density = log_densities;
    frame_.gradient = gradients;
    target_.run_tile(frame_, step_);
    if (!branch_offset_) return;
    const std::span flags(frame_.work + *branch_offset_ * kTileLanes, kTileLanes);
    if (std::ranges::count(flags, 1.0) != 0) left_branch_ = true;
  }

 private:
  const Target& target_;
  generated::Step step_;
  at::Tensor work_;
  generated::Frame frame_;
  std::optional<int64_t> branch_offset_;
  std::atomic<bool>& left_branch_;
};

class CompiledEngine : public Engine {
 public:
  CompiledEngine(const LogDensity& density, const EngineSettings& settings,
                 std::unique_ptr<Target> target)
      : density_(density), width_(settings.width), target_(std::move(target)) {
    auto [program, calls] = compiler::record(density, target_->limits());
    const compiler::Plan plan = compiler::make_plan(program, target_->plan_options());
    const compiler::Schedule schedule = compiler::make_schedule(plan, target_->split_policy());
    const compiler::Source source = compiler::emit(plan, schedule, settings.float32_rows);
    target_->load(source.text);

    for (const auto& step : schedule.steps) {
      if (const auto* stage = std::get_if<compiler::CallStage>(&step)) {
        calls.at(stage->call).move_to(settings.device);
        const compiler::Call& nodes = program.graph.calls()[stage->call];
        steps_.emplace_back(LibraryStage{std::move(calls.at(stage->call)),
                                         slots(nodes.inputs, program.graph, schedule),
                                         slots(nodes.results, program.graph, schedule)});
      } else {
        steps_.emplace_back(std::get<generated::Step>(step));
      }
    }
    for (const compiler::Stage& stage : plan.stages) {
      const auto* phase = std::get_if<compiler::Phase>(&stage);
      cost_ += phase != nullptr ? phase->rows * phase->row_cost : Engine::cost();
    }
    is_long_ = program.graph.size() > kLongProgram;
    if (program.left_branch) branch_offset_ = schedule.offsets.at(compiler::kBranchBuffer);

    const int64_t lanes = target_->lanes();
    const auto per_chain = [&](int64_t elements) {
      return at::zeros({width_ / lanes, elements, lanes},
                       at::device(settings.device).dtype(at::kDouble));
    };
    const at::Tensor data = upload(program.graph.constants().values(), settings.device);
    const bool has_float32 = !source.float32_arguments.empty();
    buffers_ = {data,
                data.slice(0, 0, has_float32 ? data.numel() : 0).to(at::kFloat),

                upload(program.graph.tables().values(), settings.device),
                upload(source.arguments, settings.device),
                per_chain(density.dim()),
                per_chain(density.dim()),
                per_chain(1),
                per_chain(schedule.work_size)};
    if (has_float32) {
      precision_.emplace(buffers_.arguments, upload(source.float32_arguments, settings.device));
    }
  }

  std::string name() const override { return "compiled"; }
  double cost() const override { return cost_; }

  void evaluate(const at::Tensor& positions, const at::Tensor& log_densities,
                const at::Tensor& gradients) override {
    const int64_t lanes = target_->lanes();
    const auto tiled = [&](const at::Tensor& tensor) {
      return tensor.view({-1, width_ / lanes, lanes}).transpose(0, 1);
    };
    // With one tile, the caller's layout is already ours.
    if (width_ == lanes) {
      ProgramBuffers direct = buffers_;
      direct.position = tiled(positions);
      direct.gradient = tiled(gradients);
      direct.log_density = tiled(log_densities);
      run(direct);
      return;
    }
    buffers_.position.copy_(tiled(positions));
    run(buffers_);
    tiled(gradients).copy_(buffers_.gradient);
    tiled(log_densities).copy_(buffers_.log_density);
  }

  std::unique_ptr<TileEngine> make_tile_engine() override {
    const auto* step = std::get_if<generated::Step>(&steps_.front());
    if (!buffers_.work.is_cpu() || steps_.size() != 1 || step == nullptr || step->tasks != 1) {
      return nullptr;
    }
    return std::make_unique<CompiledTile>(*target_, buffers_, *step, branch_offset_, left_branch_);
  }

  bool capturable() const override {
    return std::ranges::all_of(steps_, [](const auto& step) {
      const auto* stage = std::get_if<LibraryStage>(&step);
      return stage == nullptr || stage->call.capturable();
    });
  }

  std::string precision() const override {
    return precision_ && precision_->is_float32() ? "float32" : "float64";
  }

  void review_precision(const at::Tensor& positions) override {
    if (!precision_) return;
    precision_->review([&] { return evaluate_rows(positions.slice(0, 0, width_)); });
  }

  std::optional<std::string> find_fault(const at::Tensor& positions) override {
    std::optional<std::string> mismatch;
    const at::Tensor checked = is_long_ ? positions.slice(0, 0, 1) : positions;
    for (int64_t first = 0; first < checked.size(0) && !mismatch; first += width_) {
      mismatch = compare(checked.slice(0, first, first + width_));
    }
    if (left_branch_ ||
        (branch_offset_ && buffers_.work.select(1, *branch_offset_).eq(1).any().item<bool>())) {
      return "it branches on a parameter's value, or reads one with item(); at::where avoids that";
    }
    return mismatch;
  }

 private:
  static std::vector<Slot> slots(const std::vector<compiler::NodeId>& nodes,
                                 const compiler::Graph& graph, const compiler::Schedule& schedule) {
    std::vector<Slot> result;
    for (const compiler::NodeId node : nodes) {
      result.push_back({std::nullopt, graph[node].shape});
      if (node != compiler::kPositionBuffer) result.back().work_offset = schedule.offsets.at(node);
    }
    return result;
  }

  void run(const ProgramBuffers& buffers) {
    for (const auto& step : steps_) {
      if (const auto* stage = std::get_if<LibraryStage>(&step)) {
        run(buffers, *stage);
      } else {
        target_->run(buffers, std::get<generated::Step>(step));
      }
    }
  }

  void run(const ProgramBuffers& buffers, const LibraryStage& stage) const {
    // A view `[tile, lane, shape...]`.
    const auto locate = [&](const Slot& slot) {
      const int64_t size = compiler::element_count(slot.shape);
      const at::Tensor elements =
          slot.work_offset ? buffers.work.narrow(1, *slot.work_offset, size) : buffers.position;
      Shape shape = {elements.size(0), elements.size(2)};
      shape.insert(shape.end(), slot.shape.begin(), slot.shape.end());
      return elements.transpose(1, 2).view(shape);
    };
    std::vector<at::Tensor> inputs;
    inputs.reserve(stage.inputs.size());
    for (const Slot& slot : stage.inputs) inputs.push_back(locate(slot).flatten(0, 1));
    std::vector<at::Tensor> results;
    results.reserve(stage.results.size());
    for (const Slot& slot : stage.results) results.push_back(locate(slot));
    const std::vector<at::Tensor> values = stage.call.run(inputs);
    for (size_t i = 0; i < results.size(); ++i) {
      results[i].copy_(values[i].unflatten(0, results[i].sizes().slice(0, 2)));
    }
  }

  // At most `width_` positions, which are repeated to fill the batch. The results are on the host.
  ValueAndGradient evaluate_rows(const at::Tensor& positions) {
    const int64_t count = positions.size(0);
    const at::Tensor batch = positions
                                 .t()

                                 .repeat({1, (width_ + count - 1) / count})
                                 .narrow(1, 0, width_)
                                 .contiguous()
                                 .to(buffers_.work.device());
    const at::Tensor values = batch.new_empty({width_});
    const at::Tensor gradients = batch.new_empty(batch.sizes());
    evaluate(batch, values, gradients);
    return {values.slice(0, 0, count).cpu(), gradients.t().slice(0, 0, count).cpu()};
  }

  std::optional<std::string> compare(const at::Tensor& positions) {
    const auto evaluate = [&] { return evaluate_rows(positions); };
    const auto [values, gradients] = precision_ ? precision_->in_float64(evaluate) : evaluate();
    const at::Tensor on_host = positions.cpu();
    for (int64_t i = 0; i < on_host.size(0); ++i) {
      if (auto fault = compare_with_autograd(density_, on_host[i], {values[i], gradients[i]})) {
        return fault;
      }
    }

    return std::nullopt;
  }

  LogDensity density_;
  int64_t width_;
  std::unique_ptr<Target> target_;
  std::vector<std::variant<generated::Step, LibraryStage>> steps_;
  double cost_ = 0;
  bool is_long_ = false;
  ProgramBuffers buffers_;

  std::optional<PrecisionSwitch> precision_;

  std::optional<int64_t> branch_offset_;
  std::atomic<bool> left_branch_ = false;
};

}  // namespace

generated::Frame ProgramBuffers::frame(int64_t tile) const {
  const auto start = [&](const at::Tensor& tensor) {
    return tensor.mutable_data_ptr<double>() + tile * tensor.stride(0);
  };
  return {data.const_data_ptr<double>(),
          tables.const_data_ptr<int32_t>(),
          arguments.const_data_ptr<int32_t>(),
          start(position),
          start(gradient),
          start(log_density),
          start(work),
          static_cast<int>(work.size(2)),
          single_data.const_data_ptr<float>()};
}

std::unique_ptr<Engine> make_compiled_engine(const LogDensity& density,
                                             const EngineSettings& settings,
                                             std::unique_ptr<Target> target) {
  auto engine = std::make_unique<CompiledEngine>(as_evaluated(density, settings), settings,
                                                 std::move(target));
  if (const auto fault = engine->find_fault(check_points(density))) throw CompileError(*fault);
  return engine;
}

std::unique_ptr<Engine> make_compiled_engine(const LogDensity& density,
                                             const EngineSettings& settings) {
#ifdef BAYESGPU_HAS_CUDA
  if (settings.device.is_cuda()) {
    return make_compiled_engine(density, settings, make_cuda_target(settings));
  }
#endif
  return make_compiled_engine(density, settings, make_cpu_target());
}

}  // namespace bayesgpu
