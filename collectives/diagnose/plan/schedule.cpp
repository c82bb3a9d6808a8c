#include "collectives/diagnose/plan/schedule.hpp"

#include <algorithm>

namespace collbench {
namespace {

constexpr int kQuickScreeningRounds = 2;
constexpr int kQuickRounds = 6;
constexpr int kRetestPasses = 4;

/// A round-robin: in round r, sites whose indices add up to r meet. With an even count the last
/// site stands apart, and takes the one that would have met itself.
std::vector<Pairing> tournament_round(std::size_t site_count, std::size_t round) {
  const std::size_t circle = site_count % 2 == 0 ? site_count - 1 : site_count;
  std::vector<Pairing> pairings;
  for (SiteIndex site = 0; site < circle; ++site) {
    const SiteIndex partner = (round + circle - site) % circle;
    if (site < partner) pairings.push_back({site, partner});
    if (site == partner && circle < site_count) pairings.push_back({site, circle});
  }
  return pairings;
}

std::vector<Pairing> neighbour_round(std::size_t site_count, SiteIndex first) {
  std::vector<Pairing> pairings;
  for (SiteIndex site = first; site + 1 < site_count; site += 2) {
    pairings.push_back({site, site + 1});
  }
  return pairings;
}

/// Into as few rounds as a greedy choice gives.
std::deque<std::vector<Pairing>> pack(std::span<const Pairing> pairings, std::size_t site_count) {
  std::deque<std::vector<Pairing>> rounds;
  std::vector<std::size_t> first_free(site_count);
  for (const Pairing& pairing : pairings) {
    const std::size_t round = std::max(first_free[pairing.first], first_free[pairing.second]);
    if (round == rounds.size()) rounds.emplace_back();
    rounds[round].push_back(pairing);
    first_free[pairing.first] = first_free[pairing.second] = round + 1;
  }
  return rounds;
}

}  // namespace

Scheduler::Scheduler(std::vector<Site> sites, Depth depth, double threshold)
    : sites_(std::move(sites)),
      depth_(depth),
      threshold_(threshold),
      deaths_(sites_.size()),
      reached_(sites_.size()) {}

int Scheduler::screening_rounds() const {
  const int count = static_cast<int>(sites_.size());
  if (count < 2) return 0;
  return screens_all_pairs() ? count - 1 + count % 2 : kQuickScreeningRounds;
}

/// Of three sites the middle one is in every pair of neighbours, so nothing would show it.
bool Scheduler::screens_all_pairs() const { return depth_ == Depth::full || sites_.size() <= 3; }

std::optional<Round> Scheduler::next(std::span<const PairMeasurement> measured) {
  note_deaths(measured.subspan(measurements_seen_));
  measurements_seen_ = measured.size();
  while (screened_ < screening_rounds()) {
    std::vector<Pairing> pairings = screening_round(screened_++);
    if (!pairings.empty()) return Round{++rounds_, false, std::move(pairings)};
  }
  if (depth_ == Depth::quick && rounds_ == kQuickRounds) return std::nullopt;
  if (retests_.empty() && retest_passes_ < kRetestPasses) plan_retests(measured);
  if (retests_.empty()) return std::nullopt;
  Round round{++rounds_, true, std::move(retests_.front())};
  retests_.pop_front();
  return round;
}

std::vector<Pairing> Scheduler::screening_round(int index) const {
  const auto round = static_cast<std::size_t>(index);
  std::vector<Pairing> pairings = screens_all_pairs() ? tournament_round(sites_.size(), round)
                                                      : neighbour_round(sites_.size(), round);
  std::erase_if(pairings, [&](const Pairing& pairing) {
    return is_given_up(pairing.first) || is_given_up(pairing.second);
  });
  return pairings;
}

void Scheduler::note_deaths(std::span<const PairMeasurement> fresh) {
  const auto is_dead = [](const auto& one) { return one.status == PairStatus::dead; };
  if (std::ranges::none_of(fresh, is_dead) && std::ranges::count(reached_, false) == 0) return;
  for (const TestChannels& test : channels_of(sites_, fresh)) {
    for_each_run(std::span(test.channels), site_pair, [&](std::span<const Channel> pair) {
      const bool dead = std::ranges::all_of(pair, [](const auto& one) { return one.dead > 0; });
      for (const SiteIndex site : {pair[0].from, pair[0].to}) {
        deaths_[site] += dead ? 1 : 0;
        reached_[site] = reached_[site] || !dead;
      }
    });
  }
}

/// A host that nobody reaches would otherwise cost a deadline in every round.
bool Scheduler::is_given_up(SiteIndex site) const {
  constexpr int kDeathsToGiveUp = 4;
  return !reached_[site] && deaths_[site] >= kDeathsToGiveUp;
}

void Scheduler::plan_retests(std::span<const PairMeasurement> measured) {
  const int pass = retest_passes_++;
  std::vector<TestChannels> tests = channels_of(sites_, measured);
  if (tests.empty()) return;
  const Assessment assessment(sites_.size(), std::move(tests.front()), threshold_);
  if (!screens_all_pairs()) {
    retests_ = pack(quick_retests(assessment, pass), sites_.size());
    return;
  }
  // The first pass clears noise cheaply. What is left runs alone, to rule out congestion.
  const std::vector<Pairing> pairings = full_retests(assessment);
  if (pass == 0 || pairings.size() > 2 * sites_.size()) {
    retests_ = pack(pairings, sites_.size());
    return;
  }
  for (const Pairing& pairing : pairings) retests_.push_back({pairing});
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
