#pragma once

namespace bayesgpu::diagnostics {

#ifdef __x86_64__
/// Without FMA, so that the bits are the baseline's.
template <class Loops>
__attribute__((target("avx2"), flatten)) void run_with_avx2(const Loops& loops) {
  Loops{loops}();  // A local copy, whose fields no store can alias.
}
#endif

/// Calls `loops`, compiled for AVX2 if the CPU has it. `target_clones` cannot take templates in
/// Clang.
template <class Loops>
void run_vectorised(const Loops& loops) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) {
    run_with_avx2(loops);
    return;
  }
#endif
  loops();
}

}  // namespace bayesgpu::diagnostics
