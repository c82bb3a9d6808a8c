#include "collectives/analysis/hangs/waits.hpp"

#include <algorithm>
#include <set>
#include <string_view>

namespace collbench {

namespace {

using Ranks = std::map<int, std::vector<CallCounts>>;

/// How far apart the members of each communicator are.
class Spread {
 public:
  explicit Spread(const Ranks& ranks) {
    for (const auto& [rank, all] : ranks) {
      for (const CallCounts& calls : all) {
        Range& range = ranges_.try_emplace(calls.communicator, Range{calls, calls}).first->second;
        ++range.members;
        for (const auto count : {&CallCounts::issued, &CallCounts::started, &CallCounts::finished,
                                 &CallCounts::returned}) {
          range.least.*count = std::min(range.least.*count, calls.*count);
          range.most.*count = std::max(range.most.*count, calls.*count);
        }
      }
    }
  }

  bool is_behind(const CallCounts& calls) const {
    return calls != ranges_.at(calls.communicator).most;
  }

  bool is_blocked(const CallCounts& calls) const {
    const CallCounts& least = ranges_.at(calls.communicator).least;
    return calls.finished < calls.issued &&
           (least.issued < calls.issued || least.started < calls.started ||
            least.returned < calls.returned);
  }

  bool is_in_call_with_all(const CallCounts& calls) const {
    const Range& range = ranges_.at(calls.communicator);
    return calls.finished < calls.started && range.members > 1 && range.least == range.most;
  }

  bool any(const std::vector<CallCounts>& all,
           bool (Spread::*holds)(const CallCounts&) const) const {
    return std::ranges::any_of(all, [&](const CallCounts& calls) { return (this->*holds)(calls); });
  }

 private:
  struct Range {
    CallCounts least;
    CallCounts most;
    int members = 0;
  };

  std::map<std::string, Range> ranges_;
};

/// What is left when those that wait for nobody, or that nobody waits for, are removed in turn.
Ranks cycle_among(Ranks ranks) {
  while (true) {
    const Spread spread(ranks);
    const auto is_outside = [&](const auto& rank) {
      return !spread.any(rank.second, &Spread::is_behind) ||
             !spread.any(rank.second, &Spread::is_blocked);
    };
    if (std::erase_if(ranks, is_outside) == 0) return ranks;
  }
}

}  // namespace

Waits find_waits(const Ranks& ranks) {
  const Spread spread(ranks);
  Waits waits;
  Ranks culprits;
  for (const auto& [rank, all] : ranks) {
    if (spread.any(all, &Spread::is_blocked)) {
      waits.blocked.push_back(rank);
    } else if (spread.any(all, &Spread::is_behind) &&
               !spread.any(all, &Spread::is_in_call_with_all)) {
      culprits.emplace(rank, all);
    }
  }
  if (culprits.empty()) {
    culprits = cycle_among(ranks);
    waits.is_cycle = !culprits.empty();
  }
  std::set<std::string> communicators;
  for (const auto& [rank, all] : culprits) {
    waits.culprits.push_back(rank);
    for (const CallCounts& calls : all) {
      if (spread.is_behind(calls)) communicators.insert(calls.communicator);
    }
  }
  for (const auto& [rank, all] : ranks) {
    for (const CallCounts& calls : all) {
      if (culprits.empty() && spread.is_in_call_with_all(calls)) {
        communicators.insert(calls.communicator);
      }
    }
  }
  waits.communicators.assign(communicators.begin(), communicators.end());
  return waits;
}

}  // namespace collbench
