#include "collectives/diagnose/plan/schedule.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "collectives/core/append.hpp"
#include "collectives/diagnose/plan/retests.hpp"
#include "collectives/diagnose/plan/screening.hpp"

namespace collbench {
namespace {

constexpr int kQuickRounds = 12;
constexpr int kMostRetests = 40;

std::vector<const PairMeasurement*> rows_of(std::span<const PairMeasurement> measured) {
  std::vector<const PairMeasurement*> rows;
  for (const PairMeasurement& row : measured) {
    if (is_judged(row)) rows.push_back(&row);
  }
  return rows;
}

}  // namespace

Scheduler::Scheduler(const Topology& topology, const PlanOptions& options)
    : topology_(topology), options_(options), random_(options.seed) {
  const Fabric fabric(topology, options.inside_hosts);
  const bool has_one_circle = !options.inside_hosts || fabric.hosts.size() == 1;
  const std::size_t sites = options.inside_hosts ? fabric.ports.size() : fabric.hosts.size();
  // Of three sites the middle one is in every pair of neighbours, so nothing would show it.
  const bool is_full = options.depth == Depth::full || sites <= 3 || !has_one_circle;
  if (!fabric.is_inferred) {
    first_rounds_ = leaf_rounds(fabric, is_full ? 2 : 1, random_);
  } else if (!is_full) {
    first_rounds_ = neighbour_rounds(sites);
    first_rounds_.push_back(bisection_round(sites, random_));
  }
  if (!options.inside_hosts && sites >= 4) first_rounds_.push_back(bisection_round(sites, random_));
  if (!is_full) return;
  if (has_one_circle) {
    std::vector<Index>& circle = circles_.emplace_back(sites);
    std::iota(circle.begin(), circle.end(), 0);
  } else {
    for (const FabricHost& host : fabric.hosts) circles_.push_back(host.ports);
  }
  for (const std::vector<Index>& circle : circles_) {
    all_pairs_rounds_ = std::max(all_pairs_rounds_, round_robin_length(circle.size()));
  }
}

std::optional<Round> Scheduler::next(std::span<const PairMeasurement> measured) {
  const auto fresh = measured.subspan(std::exchange(measurements_seen_, measured.size()));
  if (std::ranges::count(fresh, PairStatus::dead, &PairMeasurement::status) > 0) {
    dead_ = DeadParts(Assessment(rows_of(measured), topology_, options_.threshold, Symptom::dead));
  }
  while (screened_ < first_rounds_.size() + all_pairs_rounds_) {
    Round round = screening_round(screened_++);
    std::vector<Pairing> alive;
    for (Pairing& pairing : round.pairings) {
      if (dead_.narrow(pairing)) alive.push_back(std::move(pairing));
    }
    round.pairings = std::move(alive);
    if (!round.pairings.empty()) return numbered(std::move(round));
  }
  return retest_round(measured);
}

Round Scheduler::screening_round(std::size_t index) const {
  if (index < first_rounds_.size()) return first_rounds_[index];
  index -= first_rounds_.size();
  Round round;
  for (const std::vector<Index>& circle : circles_) {
    if (index < round_robin_length(circle.size())) {
      append(round.pairings, round_robin(circle, index));
    }
  }
  return round;
}

std::optional<Round> Scheduler::retest_round(std::span<const PairMeasurement> measured) {
  const bool is_over =
      options_.depth == Depth::quick ? rounds_ >= kQuickRounds : retests_ >= kMostRetests;
  if (is_over || measured.empty()) return std::nullopt;
  const Assessment assessment(rows_of(measured), topology_, options_.threshold);
  Round round{.retest = true, .pairings = plan_retests(assessment, retests_++, random_)};
  return round.pairings.empty() ? std::nullopt : std::optional(numbered(std::move(round)));
}

Round Scheduler::numbered(Round round) {
  round.number = options_.rounds_before + ++rounds_;
  return round;
}

std::vector<std::vector<RailPairing>> rail_waves(std::size_t first_ranks, std::size_t second_ranks,
                                                 std::size_t width) {
  const std::size_t rails = std::max(first_ranks, second_ranks);
  std::vector<std::vector<RailPairing>> waves((rails + width - 1) / width);
  for (std::size_t turn = 0; turn < waves.size() * width; ++turn) {
    waves[turn / width].push_back(
        {static_cast<int>(turn % rails), turn % first_ranks, turn % second_ranks});
  }
  return waves;
}

}  // namespace collbench
