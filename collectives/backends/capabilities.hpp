#pragma once

#include <cstdint>
#include <string_view>

#include "collectives/core/data_type.hpp"

namespace collbench {

/// How buffers are registered with a library. In a symmetric window, a buffer has the same offset
/// on every rank.
enum class Registration : std::uint8_t { none, local, symmetric };

/// What a backend can do and what it needs. Code above the backends asks this, and never tests a
/// backend's name.
struct Capabilities {
  bool uses_gpus = false;
  bool has_graphs = false;
  bool registers_buffers = false;
  bool has_tuner = false;
  /// Its ranks meet in MPI_Init: MPI's own launcher must start them, and none may be missing.
  bool joins_through_mpi = false;
  /// Between hosts it uses RDMA ports where there are any, and else falls back without an error.
  bool prefers_rdma = false;
  /// Between hosts it uses the one network interface that it is given, and no other.
  bool uses_one_interface = false;
  /// Its all_reduce can reduce inside each host first, and so send less than a ring does.
  bool reduces_by_host = false;
  /// The key in `Availability::versions` of a library that must be the same on all ranks.
  std::string_view library_to_match;
  MeanArithmetic mean = MeanArithmetic::divide_sum;
  bool broadcast_writes_root = true;  // out of place; MPI's broadcast has one buffer
};

}  // namespace collbench
