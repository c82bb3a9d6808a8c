#include "collectives/reference/blame.hpp"

#include <algorithm>
#include <iterator>
#include <set>

#include "collectives/core/text.hpp"

namespace collbench {
namespace {

struct FailedRank {
  int world_rank;
  const Inspection* inspection;
};

struct Attribution {
  std::string cause;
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
    if (!failed_ranks.empty() && order(inspections[i]) < order(*failed_ranks[0].inspection))
      failed_ranks.clear();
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

std::string describe(Cause cause, const std::string& rank, const std::string& other) {
  switch (cause) {
    case Cause::wrote_outside:
      return fmt::format("the call wrote outside its buffer on {}", rank);
    case Cause::damaged_input:
      return fmt::format("the call damaged its input on {}", rank);
    case Cause::left_early:
      return fmt::format("{} left the barrier before {} had entered it", rank, other);
    case Cause::bad_metadata:
      return fmt::format("{}'s length or shape arrived wrong", rank);
    case Cause::block_missing:
    case Cause::missing:
      return fmt::format("{}'s contribution is missing", rank);
    case Cause::never_written:
      return "the wrong elements were never written";
    case Cause::stale:
      return "stale result: it is that of an earlier call";
    case Cause::nan:
      return "a NaN appeared";
    case Cause::bit_flip:
      return "one bit is flipped";
    case Cause::doubled:
      return fmt::format("{}'s contribution was counted twice", rank);
    case Cause::substituted:
      return fmt::format("{}'s data was used in place of {}'s", other, rank);
    case Cause::misplaced:
      return "chunks are swapped or misplaced: the data belongs at another index";
    case Cause::low_precision:
      return "the values are close but not exact, as if reduced at lower precision";
    case Cause::corrupt_source:
      return fmt::format("{}'s data arrived damaged on every rank", rank);
  }
  return {};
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
      const std::size_t held_back = seen.cause == Cause::left_early ? 1 : 0;
      const bool everywhere = ranks.size() > 1 && ranks.size() + held_back >= world_ranks_.size();
      return {describe(seen.cause, describe_ranks(ranks), name(seen.other)),
              everywhere ? std::vector<int>() : ranks};
    }
    Attribution attribution = from_values();
    if (lone_receiver() && attribution.suspects.empty() && !attribution.of_some_sender) {
      const int rank = failed_ranks_.front().world_rank;
      attribution = {fmt::format("only rank {} received wrong data{}{}{}", rank, origin(),
                                 attribution.cause.empty() ? "" : "; ", attribution.cause),
                     {rank}};
    }
    return attribution;
  }

 private:
  bool lone_receiver() const { return failed_ranks_.size() == 1 && receivers_ > 1; }
  int world_rank(int rank) const { return world_ranks_[static_cast<std::size_t>(rank)]; }
  std::string name(int rank) const {
    return rank < 0 ? "another rank" : fmt::format("rank {}", world_rank(rank));
  }

  /// Where no other rank got the same data, its sender or the path from it may be at fault instead.
  std::string origin() const {
    const std::vector<Explanation>& seen = failed_ranks_.front().inspection->explanations;
    const auto source = std::ranges::find(seen, Cause::corrupt_source, &Explanation::cause);
    return source == seen.end() || failed_ranks_.front().inspection->output_is_shared
               ? ""
               : fmt::format(" (sent by {})", name(source->rank));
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
      return {describe(best.cause, name(best.rank), {}), {}};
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
    return {describe(best.cause, named ? name(best.rank) : "some rank",
                     name(others.size() == 1 ? best.other : -1)),
            named ? std::vector{world_rank(best.rank)} : std::vector<int>(),
            !named && is_about_a_contribution(best.cause)};
  }

  std::span<const int> world_ranks_;
  std::vector<FailedRank> failed_ranks_;
  std::size_t receivers_;
};

std::string describe_mismatch(const std::vector<FailedRank>& failed_ranks) {
  const auto& [rank, inspection] = failed_ranks.front();
  const std::size_t others = failed_ranks.size() - 1;
  return fmt::format(
      "Rank {} has {}{}; the first is at index {}{}: expected {}, got {}.", rank,
      counted(inspection->wrong_elements, "wrong element"),
      others == 0 ? "" : fmt::format(" ({} failed too)", counted(others, "other rank")),
      inspection->first_index, inspection->place.empty() ? "" : " of " + inspection->place,
      inspection->expected, inspection->actual);
}

}  // namespace

std::optional<Finding> blame(std::span<const Inspection> inspections,
                             std::span<const int> world_ranks) {
  const std::vector<FailedRank> failed_ranks = first_failed_ranks(inspections, world_ranks);
  if (failed_ranks.empty()) return std::nullopt;
  const Attribution attribution = CauseFinder(inspections, world_ranks, failed_ranks).attribution();

  Finding finding{.kind = FindingKind::wrong_data, .ranks = attribution.suspects};
  finding.message = (attribution.cause.empty() ? "the result is wrong" : attribution.cause) + ".";
  const auto& [rank, inspection] = failed_ranks.front();
  if (inspection->wrong_elements > 0) {
    finding.message += " " + describe_mismatch(failed_ranks);
    finding.mismatch = {inspection->wrong_elements, rank, inspection->first_index,
                        inspection->expected, inspection->actual};
  }
  finding.advice =
      attribution.suspects.empty()
          ? "Run this case again with --check every, and on another version of the library; "
            "'collbench diagnose' tells a faulty host or link from a faulty library."
          : "Run this case again with --check every. If the blame stays on this host, check its "
            "memory, device and adapter; 'collbench diagnose' tests its links.";
  return finding;
}

}  // namespace collbench
