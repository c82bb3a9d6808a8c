#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <random>
#include <span>
#include <vector>

#include "collectives/core/names.hpp"
#include "collectives/diagnose/plan/round.hpp"

namespace collbench {

enum class Depth : std::uint8_t { full, quick };

inline constexpr std::array<Named<Depth>, 2> kDepths{
    {{Depth::full, "full", "all"}, {Depth::quick, "quick", "fast"}}};

constexpr Depth default_depth(std::size_t site_count) {
  return site_count <= 64 ? Depth::full : Depth::quick;
}

struct PlanOptions {
  bool inside_hosts = false;  // pair the ranks of each host, and not the hosts
  Depth depth = Depth::full;
  double threshold = 0.1;
  std::uint64_t seed = 0;
  int rounds_before = 0;  // of earlier passes
};

/// Decides who probes whom next, from what has been measured so far.
class Scheduler {
 public:
  /// The topology has an attachment for each rank, and must outlive this. Sites are numbered in
  /// the order in which it first has them.
  Scheduler(const Topology& topology, const PlanOptions& options);

  /// `measured` holds every earlier round's measurements, in order. Empty when all is done.
  std::optional<Round> next(std::span<const PairMeasurement> measured);

  int screening_rounds() const {
    return static_cast<int>(first_rounds_.size() + all_pairs_rounds_);
  }

 private:
  Round screening_round(std::size_t index) const;
  std::optional<Round> retest_round(std::span<const PairMeasurement> measured);
  Round numbered(Round round);

  const Topology& topology_;
  PlanOptions options_;
  std::mt19937_64 random_;
  std::vector<Round> first_rounds_;
  std::vector<std::vector<Index>> circles_;  // sites that all meet each other
  std::size_t all_pairs_rounds_ = 0;
  std::size_t screened_ = 0;
  int rounds_ = 0;
  int retests_ = 0;
  std::size_t measurements_seen_ = 0;
  DeadParts dead_;
};

/// Two ranks that probe each other, by their positions in their hosts.
struct RailPairing {
  int rail;
  std::size_t first;
  std::size_t second;
};

/// How the ranks of two hosts are paired, in waves that run one after the other. Every wave has
/// `width` pairs, so that all figures are taken under the same load, and every rank has a turn.
std::vector<std::vector<RailPairing>> rail_waves(std::size_t first_ranks, std::size_t second_ranks,
                                                 std::size_t width);

}  // namespace collbench
