#pragma once
// The tick as a CUDA grid runs it.

#include <cstdint>

#include "kernels/sampling/tick.h"

namespace bayesgpu::sampling {

/// How many threads share a chain.
enum class TeamSize { kThread = 1, kWarp = kWarpSize, kBlock = kBlockSize };

/// The smallest team whose members each loop over only a few packs.
constexpr TeamSize team_size_for(int64_t dim) {
  return dim <= 16 ? TeamSize::kThread : dim <= 512 ? TeamSize::kWarp : TeamSize::kBlock;
}

/// Blocks of kBlockSize threads.
constexpr int64_t grid_size(TeamSize team, int64_t width) {
  return (width * static_cast<int>(team) + kBlockSize - 1) / kBlockSize;
}

template <TeamSize kTeam, class Thread>
BG_HOST_DEVICE auto team_of(Thread thread) {
  if constexpr (kTeam == TeamSize::kThread) {
    return SoloTeam<true>{};
  } else if constexpr (kTeam == TeamSize::kWarp) {
    return WarpTeam<Thread>{thread};
  } else {
    return BlockTeam<Thread>{thread};
  }
}

/// One thread's part in a tick. Returns whether it is to count a unit of work.
template <TeamSize kTeam, class Thread>
BG_HOST_DEVICE bool tick_in_grid(Thread thread, unsigned stages, const TickArguments& arguments,
                                 const EngineBuffers& engine) {
  const auto team = team_of<kTeam>(thread);
  const int index = thread.block() * (kBlockSize / team.size()) + thread.index() / team.size();
  if (index >= arguments.width) return false;
  // Every member updates its own copy of the state, alike.
  ChainState state = arguments.states[index];
  const bool completed = tick(team, stages, arguments, index, state, engine, index);
  team.sync();
  if (team.rank() != 0) return false;
  arguments.states[index] = state;
  return completed;
}

}  // namespace bayesgpu::sampling
