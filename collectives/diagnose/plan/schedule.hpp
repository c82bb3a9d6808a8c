#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "collectives/core/names.hpp"
#include "collectives/diagnose/plan/retests.hpp"

namespace collbench {

enum class Depth : std::uint8_t { full, quick };

inline constexpr std::array<Named<Depth>, 2> kDepths{
    {{Depth::full, "full", "all"}, {Depth::quick, "quick", "fast"}}};

constexpr Depth default_depth(std::size_t site_count) {
  return site_count <= 64 ? Depth::full : Depth::quick;
}

struct Round {
  int number = 0;  // from 1
  bool retest = false;
  std::vector<Pairing> pairings;  // no site is in two
};

/// Decides who probes whom next, from what has been measured so far.
class Scheduler {
 public:
  Scheduler(std::vector<Site> sites, Depth depth, double threshold);

  /// `measured` holds every earlier round's measurements, in order. Empty when all is done.
  std::optional<Round> next(std::span<const PairMeasurement> measured);

  int screening_rounds() const;

 private:
  bool screens_all_pairs() const;
  std::vector<Pairing> screening_round(int index) const;
  void note_deaths(std::span<const PairMeasurement> fresh);
  bool is_given_up(SiteIndex site) const;
  void plan_retests(std::span<const PairMeasurement> measured);

  std::vector<Site> sites_;
  Depth depth_;
  double threshold_;
  int rounds_ = 0;
  int screened_ = 0;
  int retest_passes_ = 0;
  std::deque<std::vector<Pairing>> retests_;
  std::size_t measurements_seen_ = 0;
  std::vector<int> deaths_;    // by site: pairings in which nothing arrived
  std::vector<bool> reached_;  // by site: something once did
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
