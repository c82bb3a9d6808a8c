#pragma once

#include <mutex>

#include "standin.hpp"

namespace standin {

/// The one instance of some state. It is never destroyed, as threads outlive `main`.
template <class State>
State& global() {
  static State& state = *new State;  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)
  return state;
}

/// Runs the stream's work to its end.
void drain(CUstream stream);
bool all_streams_are_idle();

}  // namespace standin
