#include "collectives/reference/blame.hpp"

#include <algorithm>
#include <iterator>
#include <set>

namespace collbench {
namespace {

struct FailedRank {
  int world_rank;
  const Inspection* inspection;
};

struct Attribution {
  Reason reason = Reason::wrong_result;
  Evidence evidence;
  std::vector<int> suspects;
  bool of_some_sender = false;  // but the values do not show which
};

bool is_direct(Cause cause) { return cause <= Cause::left_early; }
bool is_about_a_contribution(Cause cause) {
  return cause >= Cause::missing && cause <= Cause::substituted;
}

std::vector<int> ranks_of(const std::vector<FailedRank>& failed_ranks) {
  std::set<int> ranks;
  for (const FailedRank& failed : failed_ranks) ranks.insert(failed.world_rank);
  return {ranks.begin(), ranks.end()};
}

/// The ranks that saw the earliest fault, or those among them that saw its cause directly.
std::vector<FailedRank> first_failed_ranks(std::span<const Inspection> inspections,
                                           std::span<const int> world_ranks) {
  const auto order = [](const Inspection& one) {
    const bool direct = !one.explanations.empty() && is_direct(one.explanations.front().cause);
    return std::pair(one.call, direct ? one.explanations.front().cause : Cause::bad_metadata);
  };
  std::vector<FailedRank> failed_ranks;
  for (std::size_t i = 0; i < inspections.size(); ++i) {
    if (!inspections[i].failed()) continue;
    if (!failed_ranks.empty() && order(inspections[i]) < order(*failed_ranks[0].inspection)) {
      failed_ranks.clear();
    }
    if (failed_ranks.empty() || order(inspections[i]) == order(*failed_ranks[0].inspection)) {
      failed_ranks.push_back({world_ranks[i], &inspections[i]});
    }
  }
  return failed_ranks;
}

std::vector<Explanation> common_explanations(const std::vector<FailedRank>& failed_ranks) {
  std::vector<Explanation> common = failed_ranks.front().inspection->explanations;
  for (const FailedRank& failed : failed_ranks) {
    std::vector<Explanation> shared;
    std::ranges::set_intersection(common, failed.inspection->explanations,
                                  std::back_inserter(shared));
    common = std::move(shared);
  }
  return common;
}

Reason reason_for(Cause cause) {
  switch (cause) {
    case Cause::wrote_outside:
      return Reason::wrote_outside;
    case Cause::damaged_input:
      return Reason::damaged_input;
    case Cause::left_early:
      return Reason::left_barrier_early;
    case Cause::bad_metadata:
      return Reason::wrong_metadata;
    case Cause::block_missing:
    case Cause::missing:
      return Reason::contribution_missing;
    case Cause::never_written:
      return Reason::never_written;
    case Cause::stale:
      return Reason::stale_result;
    case Cause::nan:
      return Reason::nan;
    case Cause::bit_flip:
      return Reason::bit_flip;
    case Cause::doubled:
      return Reason::contribution_doubled;
    case Cause::substituted:
      return Reason::contribution_replaced;
    case Cause::misplaced:
      return Reason::misplaced;
    case Cause::low_precision:
      return Reason::low_precision;
    case Cause::corrupt_source:
      return Reason::corrupt_source;
  }
  return Reason::wrong_result;
}

class CauseFinder {
 public:
  CauseFinder(std::span<const Inspection> inspections, std::span<const int> world_ranks,
              std::vector<FailedRank> failed_ranks)
      : world_ranks_(world_ranks),
        failed_ranks_(std::move(failed_ranks)),
        receivers_(std::size_t(std::ranges::count_if(inspections, &Inspection::has_output))) {}

  Attribution attribution() const {
    const std::vector<Explanation>& first_seen = failed_ranks_.front().inspection->explanations;
    if (!first_seen.empty() && is_direct(first_seen.front().cause)) {
      const Explanation& seen = first_seen.front();
      const std::vector<int> ranks = ranks_of(failed_ranks_);
      // When every rank that could have seen it did, the library is at fault and no rank stands
      // out.
      const std::size_t late = seen.cause == Cause::left_early ? 1 : 0;
      const bool everywhere = ranks.size() > 1 && ranks.size() + late >= world_ranks_.size();
      return {reason_for(seen.cause),
              {{"other_rank", known_rank(seen.other)}, {"affected_ranks", ranks_that_saw(seen)}},
              everywhere ? std::vector<int>() : ranks};
    }
    Attribution attribution = from_values();
    if (lone_receiver() && attribution.suspects.empty() && !attribution.of_some_sender) {
      const int rank = failed_ranks_.front().world_rank;
      attribution.suspects = {rank};
      attribution.evidence.insert({{"only_receiver", rank}, {"sender", sender()}});
    }
    return attribution;
  }

 private:
  /// The barrier's check delays several ranks in turn, and each rank reports the first that it
  /// missed.
  std::vector<int> ranks_that_saw(const Explanation& seen) const {
    std::vector<FailedRank> ranks = failed_ranks_;
    std::erase_if(ranks, [&](const FailedRank& failed) {
      return failed.inspection->explanations.front().other != seen.other;
    });
    return ranks_of(ranks);
  }

  bool lone_receiver() const { return failed_ranks_.size() == 1 && receivers_ > 1; }
  int world_rank(int rank) const { return world_ranks_[static_cast<std::size_t>(rank)]; }
  std::optional<int> known_rank(int rank) const {
    return rank < 0 ? std::nullopt : std::optional(world_rank(rank));
  }

  /// When no other rank got the same data, its sender or the path from it may be at fault instead.
  std::optional<int> sender() const {
    const Inspection& inspection = *failed_ranks_.front().inspection;
    const auto source =
        std::ranges::find(inspection.explanations, Cause::corrupt_source, &Explanation::cause);
    const bool is_known = source != inspection.explanations.end() && !inspection.output_is_shared;
    return known_rank(is_known ? source->rank : -1);
  }

  Attribution from_values() const {
    std::vector<Explanation> common = common_explanations(failed_ranks_);
    // A sender is at fault only if its data is wrong wherever it went; it may keep a good copy.
    const bool everyone =
        failed_ranks_.size() > 1 && failed_ranks_.size() + 1 >= world_ranks_.size();
    // If other ranks have right copies of the same result, no sender is at fault.
    const bool senders_cleared =
        lone_receiver() && failed_ranks_.front().inspection->output_is_shared;
    std::erase_if(common, [&](const Explanation& one) {
      return (one.cause == Cause::corrupt_source && !everyone) ||
             (is_about_a_contribution(one.cause) && senders_cleared) ||
             (one.cause == Cause::block_missing && lone_receiver());
    });
    if (common.empty()) return {};

    const Explanation& best = common.front();
    if (best.cause == Cause::bad_metadata && lone_receiver()) {
      return {reason_for(best.cause), {{"source_rank", known_rank(best.rank)}}};
    }
    std::set<int> ranks;
    std::set<int> others;
    for (const Explanation& one : common) {
      if (one.cause == best.cause) others.insert(one.other);
      if (one.cause == best.cause ||
          (is_about_a_contribution(best.cause) && is_about_a_contribution(one.cause))) {
        ranks.insert(one.rank);
      }
    }
    const bool named = ranks.size() == 1 && best.rank >= 0;
    return {reason_for(best.cause),
            {{"source_rank", known_rank(named ? best.rank : -1)},
             {"other_rank", known_rank(others.size() == 1 ? best.other : -1)}},
            named ? std::vector{world_rank(best.rank)} : std::vector<int>(),
            !named && is_about_a_contribution(best.cause)};
  }

  std::span<const int> world_ranks_;
  std::vector<FailedRank> failed_ranks_;
  std::size_t receivers_;
};

}  // namespace

std::optional<Finding> blame(std::span<const Inspection> inspections,
                             std::span<const int> world_ranks) {
  const std::vector<FailedRank> failed_ranks = first_failed_ranks(inspections, world_ranks);
  if (failed_ranks.empty()) return std::nullopt;
  const Attribution attribution = CauseFinder(inspections, world_ranks, failed_ranks).attribution();

  Finding finding = make_finding(attribution.reason, attribution.evidence, attribution.suspects);
  finding.evidence.try_emplace("affected_ranks", ranks_of(failed_ranks));
  const auto& [rank, first] = failed_ranks.front();
  if (first->wrong_elements > 0) {
    finding.mismatch = {first->wrong_elements, rank, first->first_index, first->expected,
                        first->actual};
    if (!first->place.empty()) finding.evidence["place"] = first->place;
    if (failed_ranks.size() > 1) finding.evidence["other_failed_count"] = failed_ranks.size() - 1;
  }
  return finding;
}

}  // namespace collbench
