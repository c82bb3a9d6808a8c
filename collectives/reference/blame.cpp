#include "collectives/reference/blame.hpp"

#include <algorithm>
#include <iterator>
#include <set>

#include "collectives/core/text.hpp"

namespace collbench {
namespace {

struct Witness {
  int world_rank;
  const Inspection* saw;
};

struct Account {
  std::string cause;
  std::vector<int> suspects;
  bool of_some_sender = false;  // but the values do not show which
};

bool is_direct(Cause cause) { return cause <= Cause::left_early; }
bool is_about_a_contribution(Cause cause) {
  return cause >= Cause::missing && cause <= Cause::substituted;
}

std::vector<int> ranks_of(const std::vector<Witness>& witnesses) {
  std::set<int> ranks;
  for (const Witness& witness : witnesses) ranks.insert(witness.world_rank);
  return {ranks.begin(), ranks.end()};
}

/// The ranks that saw the earliest fault, or those among them that saw its cause directly.
std::vector<Witness> first_witnesses(std::span<const Inspection> inspections,
                                     std::span<const int> world_ranks) {
  const auto order = [](const Inspection& one) {
    const bool direct = !one.explanations.empty() && is_direct(one.explanations.front().cause);
    return std::pair(one.call, direct ? one.explanations.front().cause : Cause::bad_metadata);
  };
  std::vector<Witness> witnesses;
  for (std::size_t i = 0; i < inspections.size(); ++i) {
    if (!inspections[i].failed()) continue;
    if (!witnesses.empty() && order(inspections[i]) < order(*witnesses[0].saw)) witnesses.clear();
    if (witnesses.empty() || order(inspections[i]) == order(*witnesses[0].saw)) {
      witnesses.push_back({world_ranks[i], &inspections[i]});
    }
  }
  return witnesses;
}

std::vector<Explanation> common_explanations(const std::vector<Witness>& witnesses) {
  std::vector<Explanation> common = witnesses.front().saw->explanations;
  for (const Witness& witness : witnesses) {
    std::vector<Explanation> shared;
    std::ranges::set_intersection(common, witness.saw->explanations, std::back_inserter(shared));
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

class Inquiry {
 public:
  Inquiry(std::span<const Inspection> inspections, std::span<const int> world_ranks,
          std::vector<Witness> witnesses)
      : world_ranks_(world_ranks),
        witnesses_(std::move(witnesses)),
        receivers_(std::size_t(std::ranges::count_if(inspections, &Inspection::has_output))) {}

  Account account() const {
    const std::vector<Explanation>& first_seen = witnesses_.front().saw->explanations;
    if (!first_seen.empty() && is_direct(first_seen.front().cause)) {
      const Explanation& seen = first_seen.front();
      const std::vector<int> ranks = ranks_of(witnesses_);
      // When every rank that could have seen it did, the library is at fault and no rank stands
      // out.
      const std::size_t held_back = seen.cause == Cause::left_early ? 1 : 0;
      const bool everywhere = ranks.size() > 1 && ranks.size() + held_back >= world_ranks_.size();
      return {describe(seen.cause, describe_ranks(ranks), name(seen.other)),
              everywhere ? std::vector<int>() : ranks};
    }
    Account account = from_values();
    if (lone_receiver() && account.suspects.empty() && !account.of_some_sender) {
      const int rank = witnesses_.front().world_rank;
      account = {fmt::format("only rank {} received wrong data{}{}{}", rank, origin(),
                             account.cause.empty() ? "" : "; ", account.cause),
                 {rank}};
    }
    return account;
  }

 private:
  bool lone_receiver() const { return witnesses_.size() == 1 && receivers_ > 1; }
  int world_rank(int rank) const { return world_ranks_[static_cast<std::size_t>(rank)]; }
  std::string name(int rank) const {
    return rank < 0 ? "another rank" : fmt::format("rank {}", world_rank(rank));
  }

  /// Where no other rank got the same data, its sender or the path from it may be at fault instead.
  std::string origin() const {
    const std::vector<Explanation>& seen = witnesses_.front().saw->explanations;
    const auto source = std::ranges::find(seen, Cause::corrupt_source, &Explanation::cause);
    return source == seen.end() || witnesses_.front().saw->output_is_shared
               ? ""
               : fmt::format(" (sent by {})", name(source->rank));
  }

  Account from_values() const {
    std::vector<Explanation> common = common_explanations(witnesses_);
    // A sender is at fault only if its data is wrong wherever it went; it may keep a good copy.
    const bool everyone = witnesses_.size() > 1 && witnesses_.size() + 1 >= world_ranks_.size();
    // Others' right copies of the same result clear every sender.
    const bool senders_cleared = lone_receiver() && witnesses_.front().saw->output_is_shared;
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
  std::vector<Witness> witnesses_;
  std::size_t receivers_;
};

std::string describe_mismatch(const std::vector<Witness>& witnesses) {
  const auto& [rank, saw] = witnesses.front();
  const std::size_t others = witnesses.size() - 1;
  return fmt::format(
      "Rank {} has {}{}; the first is at index {}{}: expected {}, got {}.", rank,
      counted(saw->wrong_elements, "wrong element"),
      others == 0 ? "" : fmt::format(" ({} failed too)", counted(others, "other rank")),
      saw->first_index, saw->place.empty() ? "" : " of " + saw->place, saw->expected, saw->actual);
}

}  // namespace

std::optional<Finding> blame(std::span<const Inspection> inspections,
                             std::span<const int> world_ranks) {
  const std::vector<Witness> witnesses = first_witnesses(inspections, world_ranks);
  if (witnesses.empty()) return std::nullopt;
  const Account account = Inquiry(inspections, world_ranks, witnesses).account();

  Finding finding{.kind = FindingKind::wrong_data, .ranks = account.suspects};
  finding.message = (account.cause.empty() ? "the result is wrong" : account.cause) + ".";
  const auto& [rank, saw] = witnesses.front();
  if (saw->wrong_elements > 0) {
    finding.message += " " + describe_mismatch(witnesses);
    finding.mismatch = {saw->wrong_elements, rank, saw->first_index, saw->expected, saw->actual};
  }
  finding.advice =
      account.suspects.empty()
          ? "Run this case again with --check every, and on another version of the library; "
            "'collbench diagnose' tells a faulty host or link from a faulty library."
          : "Run this case again with --check every. If the blame stays on this host, check its "
            "memory, device and adapter; 'collbench diagnose' tests its links.";
  return finding;
}

}  // namespace collbench
