#pragma once

// With --ranks-per-host, the launcher's processes are parents that start the ranks. Hosts may
// differ in their number of GPUs, so the parents meet first, and number the ranks together.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "collectives/control/hub_address.hpp"

namespace collbench {

/// What one of the launcher's processes would start.
struct RankOffer {
  int ranks = 1;
  bool has_bad_input = false;
  bool has_gpu = false;
  std::string backend;
  std::string backend_variable;  // which hands its backend on to ranks
};
void fields(auto& wire, RankOffer& it) {
  wire(it.ranks, it.has_bad_input, it.has_gpu, it.backend, it.backend_variable);
}

struct RankNumbering {
  std::vector<int> first_ranks;  // by parent
  int world_size = 0;
  int absent_ranks = 0;
  /// That of a host with a GPU, so that a host which lost its GPUs reports why.
  std::optional<std::string> backend_variable;
};
void fields(auto& wire, RankNumbering& it) {
  wire(it.first_ranks, it.world_size, it.absent_ranks, it.backend_variable);
}

/// Empty when the processes are to be the ranks themselves. One that never joined keeps the numbers
/// of as many ranks as the largest host has.
std::optional<RankNumbering> number_ranks(std::span<const std::optional<RankOffer>> offers);

/// Where one parent's ranks stand in the job.
struct Placement {
  int first_rank = 0;
  int world_size = 1;
  int absent_ranks = 0;
  bool loopback_only = false;
  HubAddress hub;

  std::string text() const;
  static std::optional<Placement> parse(const std::string& text);
};

}  // namespace collbench
