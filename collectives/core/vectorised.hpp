#pragma once

namespace collbench {

#if defined(__x86_64__)
template <class Loop>
[[gnu::target("avx512f,avx512bw,avx512dq,avx512vl"), gnu::flatten]] void run_with_avx512(
    const Loop& loop) {
  loop();
}

template <class Loop>
[[gnu::target("avx2"), gnu::flatten]] void run_with_avx2(const Loop& loop) {
  loop();
}
#endif

/// Runs a loop as compiled for the widest vectors that this processor has.
template <class Loop>
void run_vectorised(const Loop& loop) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512vl")) return run_with_avx512(loop);
  if (__builtin_cpu_supports("avx2")) return run_with_avx2(loop);
#endif
  loop();
}

}  // namespace collbench
