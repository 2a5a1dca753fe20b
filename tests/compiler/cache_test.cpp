#include "csrc/compiler/toolchain/cache.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <fstream>

#include "csrc/compiler/error.h"
#include "csrc/compiler/toolchain/host.h"

namespace bayesgpu::compiler {
namespace {

namespace fs = std::filesystem;

class Cache : public testing::Test {
 protected:
  void TearDown() override { fs::remove_all(folder); }

  /// Whether the payload had to be built.
  static bool misses(const KernelCache& cache, const std::string& key) {
    std::string payload = key + std::string(1000, '\0');
    bool built = false;
    EXPECT_EQ(cache.get(key,
                        [&] {
                          built = true;
                          return payload;
                        }),
              payload);
    return built;
  }

  fs::path only_entry() const { return fs::directory_iterator(folder)->path(); }

  fs::path folder = fs::path(testing::TempDir()) / ("bayesgpu-cache-" + std::to_string(getpid()));
};

TEST_F(Cache, BuildsOnceInAPrivateFolder) {
  EXPECT_TRUE(misses(KernelCache(folder), "a"));
  EXPECT_FALSE(misses(KernelCache(folder), "a"));
  EXPECT_TRUE(misses(KernelCache(folder), "b"));
  EXPECT_EQ(fs::status(folder).permissions(), fs::perms::owner_all);
}

TEST_F(Cache, TreatsDamageAsAMiss) {
  const KernelCache cache(folder);
  misses(cache, "a");
  for (const uintmax_t size : {0, 2, 10, 500, 2000}) {
    fs::resize_file(only_entry(), size);
    EXPECT_TRUE(misses(cache, "a")) << size;
  }
  std::fstream(only_entry()).seekp(700).put('x');
  EXPECT_TRUE(misses(cache, "a"));
  EXPECT_FALSE(misses(cache, "a"));
}

TEST_F(Cache, IgnoresAFolderThatOthersCanWrite) {
  misses(KernelCache(folder), "a");
  fs::permissions(folder, fs::perms::all);
  EXPECT_TRUE(misses(KernelCache(folder), "a"));
}

TEST_F(Cache, WorksWhereNoFolderCanBeMade) {
  std::ofstream(folder) << "a file";
  EXPECT_TRUE(misses(KernelCache(folder / "below"), "a"));
  EXPECT_TRUE(misses(KernelCache(""), "a"));
}

TEST_F(Cache, DropsTheLeastRecentlyUsed) {
  const KernelCache cache(folder, 2500);
  misses(cache, "a");
  misses(cache, "b");
  for (const auto& entry : fs::directory_iterator(folder)) {
    fs::last_write_time(entry, fs::last_write_time(entry) - std::chrono::hours(1));
  }
  misses(cache, "a");
  misses(cache, "c");
  EXPECT_FALSE(misses(cache, "a"));
  EXPECT_TRUE(misses(cache, "b"));
}

TEST(HostCompiler, ReportsWhatTheCompilerSaid) {
  EXPECT_THAT([] { run_host_compiler("#error no good\n", {}); },
              testing::ThrowsMessage<CompileError>(testing::HasSubstr("no good")));
}

}  // namespace
}  // namespace bayesgpu::compiler
