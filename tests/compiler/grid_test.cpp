// The CUDA form of generated kernels, checked without a GPU.

#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "csrc/compiler/codegen/preludes.h"
#include "csrc/compiler/toolchain/cache.h"
#include "csrc/compiler/toolchain/cuda/nvrtc.h"
#include "csrc/compiler/toolchain/host.h"
#include "csrc/support/parallel.h"
#include "tests/compiler/compare.h"

namespace bayesgpu::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* kCudaStandIns = R"(
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#define __global__
struct { unsigned x; } blockIdx, blockDim, threadIdx;
)";

// Runs one launch on the buffers in a file. Each gets an allocation of its exact size.
constexpr const char* kLauncher = R"(
int main(int, char** argv) {
  using namespace bayesgpu::generated;
  FILE* file = fopen(argv[1], "r+b");
  Step step;
  long header[11];  // Blocks, threads, lanes and the bytes of each buffer.
  void* buffers[8];
  fread(&step, sizeof step, 1, file);
  fread(header, sizeof header, 1, file);
  for (int i = 0; i < 8; ++i) fread(buffers[i] = malloc(header[3 + i]), 1, header[3 + i], file);
  const Frame frame{(double*)buffers[0], (int*)buffers[1], (int*)buffers[2], (double*)buffers[3],
                    (double*)buffers[4], (double*)buffers[5], (double*)buffers[6], (int)header[2],
                    (float*)buffers[7]};
  const long count = header[0] * header[1];
  long* order = (long*)malloc(count * sizeof(long));
  for (long i = 0; i < count; ++i) {
    const long j = rand() % (i + 1);
    order[i] = order[j];
    order[j] = i;
  }
  blockDim.x = header[1];
  for (long i = 0; i < count; ++i) {
    blockIdx.x = order[i] / blockDim.x;
    threadIdx.x = order[i] % blockDim.x;
    bayesgpu_step(frame, step);
  }
  rewind(file);
  for (int i = 4; i < 7; ++i) fwrite(buffers[i], 1, header[3 + i], file);
  _Exit(fclose(file));
}
)";

// Runs every thread of the real grid, in shuffled order, under AddressSanitizer.
class HostGrid : public GridTarget {
 public:
  explicit HostGrid(std::string mistake_in = "", std::string mistake = "")
      : GridTarget(kWidth), mistake_in_(std::move(mistake_in)), mistake_(std::move(mistake)) {
    fs::create_directories(folder_);
  }
  HostGrid(const HostGrid&) = delete;
  HostGrid& operator=(const HostGrid&) = delete;
  ~HostGrid() override {
    std::error_code ignored;
    fs::remove_all(folder_, ignored);
  }

  void load(const std::string& phases) override {
    std::string source = kCudaStandIns + std::string(compiler::cuda_prelude()) + phases + kLauncher;
    source.replace(source.find(mistake_in_), mistake_in_.size(), mistake_);
    std::ofstream(folder_ / "launch") << compiler::run_host_compiler(
        source, {"-std=c++17", "-w", "-fsanitize=address,bounds", "-fno-sanitize-recover=all"});
    fs::permissions(folder_ / "launch", fs::perms::owner_all);
  }

  void run(const ProgramBuffers& buffers, const generated::Step& step) override {
    const std::vector<at::Tensor> tensors = {
        buffers.data,     buffers.tables,      buffers.arguments, buffers.position,
        buffers.gradient, buffers.log_density, buffers.work,      buffers.single_data};
    std::vector<int64_t> header = {grid(step).blocks, grid(step).threads, lanes()};
    for (const at::Tensor& tensor : tensors) header.push_back(tensor.nbytes());
    std::ofstream out(folder_ / "state", std::ios::binary);
    out.write(reinterpret_cast<const char*>(&step), sizeof step);
    out.write(reinterpret_cast<const char*>(header.data()), std::ssize(header) * 8);
    for (const at::Tensor& t : tensors)
      out.write(static_cast<const char*>(t.data_ptr()), t.nbytes());
    out.close();

    const std::string command = "cd '" + folder_.string() + "' && ./launch state 2>log";
    if (std::system(command.c_str()) != 0) {  // NOLINT(bugprone-command-processor)
      throw std::runtime_error(compiler::read_bytes(folder_ / "log"));
    }
    std::ifstream in(folder_ / "state", std::ios::binary);
    for (const at::Tensor& t : std::span(tensors).subspan(4, 3)) {
      in.read(static_cast<char*>(t.data_ptr()), t.nbytes());
    }
  }

 private:
  std::string mistake_in_;
  std::string mistake_;
  fs::path folder_ = fs::path(testing::TempDir()) / ("bayesgpu-grid-" + std::to_string(getpid()));
};

std::vector<TestProgram> all_programs() {
  std::vector<TestProgram> programs = example_programs();
  for (int seed = 0; seed < 4; ++seed) programs.push_back({"random", random_program(seed)});
  return programs;
}

TEST(CudaFormOnHost, MatchesAutograd) {
  for (const TestProgram& program : all_programs()) {
    SCOPED_TRACE(program.name);
    const auto engine =
        make_compiled_engine(program.density, {at::kCPU, kWidth}, std::make_unique<HostGrid>());
    expect_matches_autograd(*engine, program.density);
  }
}

TEST(CudaFormOnHost, MatchesAutogradInFloat32) {
  const LogDensity density = every_kind_of_row();
  const auto engine = make_compiled_engine(density, {.width = kWidth, .float32_rows = true},
                                           std::make_unique<HostGrid>());
  expect_float32_matches_autograd(*engine, density);
}

TEST(CudaFormOnHost, CatchesAnIndexOneTooLarge) {
  EXPECT_THAT(
      [] {
        make_compiled_engine(multilevel_regression(50, 3, 7, 1), {at::kCPU, kWidth},
                             std::make_unique<HostGrid>("(element) *", "(element + 1) *"));
      },
      testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr("heap-buffer-overflow")));
}

TEST(CudaSchedule, SpreadsLargeDataOverTheCardAndRunsASmallModelInOneLaunch) {
  struct Card : HostGrid {
    compiler::SplitPolicy split_policy() const override {
      return compiler::SplitPolicy::for_cuda(256);
    }
  };
  const auto most_tasks = [](const Lowered& lowered) {
    int tasks = 0;
    for (const auto& step : lowered.schedule.steps) {
      tasks = std::max(tasks, std::get<generated::Step>(step).tasks);
    }
    return tasks;
  };
  // An H100 has 132 multiprocessors.
  EXPECT_GT(256 * most_tasks(lower(multilevel_regression(50'000, 11, 20, 1), Card())), 132 * 1024);
  EXPECT_EQ(lower(multilevel_regression(10, 2, 3, 1), Card()).schedule.steps.size(), 1);
}

TEST(Nvrtc, CompilesEveryProgramToACubin) {
#ifdef BAYESGPU_HAS_CUDA
  std::vector<std::string> texts = {
      lower(every_kind_of_row(), HostGrid(), /*with_float32=*/true).text};
  for (const TestProgram& program : all_programs())
    texts.push_back(lower(program.density, HostGrid()).text);
  parallel_for(std::ssize(texts), [&](int64_t i) {
    const std::string cubin = compiler::compile_cubin(texts[i], 90);
    EXPECT_THAT(cubin, testing::StartsWith("\177ELF")) << i;
    EXPECT_NE(cubin.find("bayesgpu_step"), std::string::npos) << i;
  });
#else
  GTEST_SKIP() << "built without CUDA";
#endif
}

}  // namespace
}  // namespace bayesgpu::test
