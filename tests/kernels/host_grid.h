#pragma once
// A CUDA grid made of host threads, all running at once. They are ordered by nothing that CUDA does
// not promise, so ThreadSanitizer sees the races that a GPU could.

#include <array>
#include <atomic>
#include <barrier>
#include <deque>
#include <thread>
#include <vector>

#include "kernels/sampling/teams.h"

namespace bayesgpu::sampling {

/// A thread's recent shuffles. Relaxed, because a shuffle is no memory barrier.
struct Mailbox {
  /// Longer than the lead that one thread of a warp can gain over another.
  static constexpr int kLength = 32;
  std::array<std::atomic<double>, kLength> values{};
  std::atomic<int> sent = 0;
};

struct HostBlock {
  HostBlock() {
    for (int warp = 0; warp < kWarpsPerBlock; ++warp) warp_barriers.emplace_back(kWarpSize);
  }

  std::barrier<> barrier{kBlockSize};
  std::deque<std::barrier<>> warp_barriers;
  std::array<Mailbox, kBlockSize> mailboxes;
  std::vector<Pack> shared = std::vector<Pack>(kWarpsPerBlock);
};

struct HostThread {
  HostBlock* memory;
  int block_index;
  int thread_index;

  int index() const { return thread_index; }
  int block() const { return block_index; }
  void sync_warp() const { memory->warp_barriers[thread_index / kWarpSize].arrive_and_wait(); }
  void sync_block() const { memory->barrier.arrive_and_wait(); }
  Pack* shared() const { return memory->shared.data(); }

  double shuffle_xor(double value, int mask) const {
    Mailbox& own = memory->mailboxes[thread_index];
    const Mailbox& other = memory->mailboxes[thread_index ^ mask];
    const int number = own.sent.load(std::memory_order_relaxed);
    own.values[number % Mailbox::kLength].store(value, std::memory_order_relaxed);
    fence();
    own.sent.store(number + 1, std::memory_order_relaxed);
    while (other.sent.load(std::memory_order_relaxed) <= number) std::this_thread::yield();
    fence();
    return other.values[number % Mailbox::kLength].load(std::memory_order_relaxed);
  }

  /// Orders the mailbox for the processor. ThreadSanitizer takes no notice of fences.
  static void fence() { std::atomic_thread_fence(std::memory_order_acq_rel); }
};

/// Launches `kernel(HostThread)` again and again, for as long as `between_launches` returns true.
template <class Kernel, class Host>
void launch_repeatedly(int blocks, Kernel kernel, Host between_launches) {
  std::deque<HostBlock> memory(blocks);
  std::atomic<bool> again = true;
  std::barrier launch_end(blocks * kBlockSize, [&]() noexcept { again = between_launches(); });
  std::vector<std::jthread> threads;
  for (int block = 0; block < blocks; ++block) {
    for (int thread = 0; thread < kBlockSize; ++thread) {
      threads.emplace_back([&, self = HostThread{&memory[block], block, thread}] {
        do {
          kernel(self);
          launch_end.arrive_and_wait();
        } while (again.load(std::memory_order_relaxed));
      });
    }
  }
}

}  // namespace bayesgpu::sampling
