#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <vector>

#include "communicator.hpp"

namespace standin {

enum class Kind : std::uint8_t {
  all_reduce,
  reduce,
  broadcast,
  reduce_scatter,
  all_gather,
  message
};

/// What the ranks that take part in a call must agree on.
struct Signature {
  std::size_t count;
  ncclDataType_t type;
  ncclRedOp_t op = ncclSum;
  int root = 0;
  Kind kind;
  std::array<std::ptrdiff_t, 2> window_offsets{};

  bool operator==(const Signature&) const = default;
};

struct Range {
  const void* start = nullptr;  // in device memory; null when this rank has none
  std::size_t bytes = 0;
};

struct Call {
  Signature signature;
  Range in;
  Range out;
  int peer = 0;  // of a message, which has only `in` or only `out`
};

/// The work that carries out one group's calls on a stream. It applies the injected faults.
std::function<void()> work_for(ncclComm_t comm, std::vector<Call> calls);

}  // namespace standin
