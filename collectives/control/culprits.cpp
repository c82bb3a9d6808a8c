#include "collectives/control/culprits.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <set>
#include <utility>

#include "collectives/analysis/hangs/waits.hpp"
#include "collectives/core/host_list.hpp"
#include "collectives/core/text.hpp"

namespace collbench {
namespace {

std::string_view doing(Phase phase) {
  switch (phase) {
    case Phase::waiting:
      return "waiting for other ranks";
    case Phase::starting:
      return "starting up";
    case Phase::filling:
      return "filling buffers";
    case Phase::computing:
      return "computing";
    case Phase::checking:
      return "checking results";
    case Phase::reporting:
    case Phase::printing:
      return "writing the report";
    case Phase::starting_library:
      return "starting the library";
    case Phase::connecting:
      return "creating a communicator";
    case Phase::calling:
      return "in a collective";
    case Phase::finishing:
      return "shutting down the library";
  }
  return "in an unknown phase";
}

std::string doing(const Position& position) {
  if (position.phase != Phase::calling || position.calls.size() != 1) {
    return std::string(doing(position.phase));
  }
  return fmt::format("in call {}", position.calls.front().issued);
}

bool is_on_its_own(Phase phase) { return phase != Phase::waiting && phase <= Phase::printing; }

class RankTable {
 public:
  explicit RankTable(std::span<const RankState> states) : states_(states) {}

  const RankState& operator[](int rank) const { return states_[static_cast<std::size_t>(rank)]; }
  std::size_t size() const { return states_.size(); }

  std::vector<int> with(Presence presence, bool (*in_phase)(Phase) = nullptr) const {
    std::vector<int> ranks;
    for (int rank = 0; std::cmp_less(rank, states_.size()); ++rank) {
      const RankState& state = (*this)[rank];
      if (state.presence == presence && (in_phase == nullptr || in_phase(state.position.phase))) {
        ranks.push_back(rank);
      }
    }
    return ranks;
  }

  std::vector<int> busy() const {
    return with(Presence::present, [](Phase phase) { return phase != Phase::waiting; });
  }

  std::vector<int> on_their_own() const { return with(Presence::present, is_on_its_own); }

  Waits waits() const {
    const std::string current = step().value_or("");
    std::map<int, std::vector<CallCounts>> ranks;
    for (const int rank : with(Presence::present)) {
      const Position& position = (*this)[rank].position;
      if (position.step != current) continue;
      for (CallCounts& calls : ranks[rank] = position.calls) {
        if (position.phase == Phase::waiting) calls.finished = calls.issued;
      }
    }
    Waits waits = find_waits(ranks);
    std::erase_if(waits.culprits,
                  [&](int rank) { return (*this)[rank].position.phase == Phase::waiting; });
    if (std::vector<int> alone = on_their_own(); !alone.empty()) {
      waits.culprits = std::move(alone);
      waits.is_cycle = false;
    }
    return waits;
  }

  /// Those of the ranks whose calls involve no other rank.
  std::vector<int> alone_in_their_calls(std::vector<int> ranks) const {
    std::map<std::string, int> members;
    for (const RankState& state : states_) {
      for (const CallCounts& calls : state.position.calls) ++members[calls.communicator];
    }
    const auto is_shared = [&](const CallCounts& calls) { return members[calls.communicator] > 1; };
    std::erase_if(ranks, [&](int rank) {
      const std::vector<CallCounts>& calls = (*this)[rank].position.calls;
      return size() > 1 && (calls.empty() || std::ranges::any_of(calls, is_shared));
    });
    return ranks;
  }

  /// From the latest heartbeat of a rank that is present. Empty during start-up.
  std::optional<std::string> step() const {
    std::vector<int> ranks = busy();
    if (ranks.empty()) ranks = with(Presence::present);
    if (ranks.empty() || (*this)[ranks.front()].position.step.empty()) return std::nullopt;
    return (*this)[ranks.front()].position.step;
  }

  std::vector<std::string> hosts_of(const std::vector<int>& ranks) const {
    std::vector<std::string> hosts;
    std::set<std::string> seen{""};
    for (const int rank : ranks) {
      if (seen.insert((*this)[rank].host).second) hosts.push_back((*this)[rank].host);
    }
    return hosts;
  }

  Finding finding(Reason reason, const std::vector<int>& suspects, Evidence evidence = {}) const {
    evidence["step"] = step();
    return make_finding(reason, std::move(evidence), suspects, hosts_of(suspects));
  }

 private:
  std::span<const RankState> states_;
};

std::vector<Finding> lost_ranks(const RankTable& table, const WatchState& watch) {
  std::vector<Finding> findings;
  const auto report = [&](Presence presence, Reason reason, Evidence evidence) {
    const std::vector<int> ranks = table.with(presence);
    evidence["observer_rank"] = watch.observer;
    if (!ranks.empty()) findings.push_back(table.finding(reason, ranks, std::move(evidence)));
  };
  const auto is_starting = [](Phase phase) { return phase == Phase::starting_library; };
  report(Presence::gone,
         table.with(Presence::present, is_starting).empty() ? Reason::rank_died
                                                            : Reason::died_starting_library,
         {});
  report(Presence::silent, Reason::rank_silent, {});
  if (watch.joining_for) {
    report(Presence::absent, Reason::never_joined, {{"timeout_s", watch.joining_for->count()}});
  }
  return findings;
}

Finding error_finding(const RankTable& table, const std::vector<int>& ranks) {
  const RankError error = table[ranks.front()].error.value_or(RankError());
  const bool everywhere = ranks.size() == table.size();
  Evidence evidence;
  if (error.signal == 0) {
    evidence = {{"error", error.message}};
  } else {
    evidence = {{"signal", error.signal}, {"signal_name", strsignal(error.signal)}};
  }
  if (!everywhere || ranks.size() == 1) {
    evidence.insert({{"reporting_ranks", ranks}, {"reporting_hosts", table.hosts_of(ranks)}});
  }
  // A rank that gets a signal, sees a connection fail, cannot write an output, reaches a limit or
  // meets a bug of ours is no suspect.
  constexpr std::array kBlameless{Reason::signal, Reason::call_failed, Reason::cannot_write,
                                  Reason::limit_reached, Reason::bug};
  const bool has_suspects = !everywhere && std::ranges::count(kBlameless, error.reason) == 0;
  return table.finding(error.reason, has_suspects ? ranks : std::vector<int>(),
                       std::move(evidence));
}

/// Ranks with the same error share one finding.
std::vector<Finding> rank_errors(const RankTable& table) {
  std::map<std::pair<Reason, std::string>, std::vector<int>> reporters;
  for (int rank = 0; std::cmp_less(rank, table.size()); ++rank) {
    const std::optional<RankError>& error = table[rank].error;
    if (!error) continue;
    // One failed connection fails many calls, each with its own text. The first rank's is kept.
    reporters[{error->reason, error->reason == Reason::call_failed ? "" : error->message}]
        .push_back(rank);
  }
  std::vector<Finding> findings;
  findings.reserve(reporters.size());
  for (const auto& [error, ranks] : reporters) findings.push_back(error_finding(table, ranks));
  return findings;
}

Finding stall(const RankTable& table, const Waits& waits, Seconds stalled_for) {
  Evidence evidence{{"timeout_s", stalled_for.count()}};
  if (!waits.communicators.empty()) evidence["communicators"] = waits.communicators;
  const std::vector<int> busy = table.busy();
  if (!waits.culprits.empty()) {
    evidence["activity"] = doing(table[waits.culprits.front()].position);
    if (!waits.blocked.empty()) evidence["affected_ranks"] = waits.blocked;
    return table.finding(waits.is_cycle ? Reason::circular_wait : Reason::rank_behind,
                         waits.culprits, evidence);
  }
  std::vector<int> stuck;
  std::ranges::set_difference(busy, waits.blocked, std::back_inserter(stuck));
  if (stuck.empty()) return table.finding(Reason::no_progress, {}, evidence);
  if (const std::vector<int> alone = table.alone_in_their_calls(stuck); !alone.empty()) {
    evidence["activity"] = doing(table[alone.front()].position);
    return table.finding(Reason::rank_stuck, alone, evidence);
  }
  evidence.insert({{"activity", doing(table[stuck.front()].position)},
                   {"affected_ranks", stuck},
                   {"all_ranks", stuck == table.with(Presence::present)}});
  return table.finding(Reason::same_call, {}, evidence);
}

}  // namespace

EarlyEnd find_culprits(std::span<const RankState> ranks, const WatchState& watch) {
  const RankTable table(ranks);
  EarlyEnd end{lost_ranks(table, watch)};
  const bool lost = !end.findings.empty();
  for (Finding& finding : rank_errors(table)) {
    // A lost rank makes calls fail and launchers send signals, which then tell nothing new.
    const bool may_follow =
        finding.kind == FindingKind::hang || finding.kind == FindingKind::interrupted;
    if (!lost || !may_follow) end.findings.push_back(std::move(finding));
  }
  if (watch.stalled_for) {
    // Once a rank is lost, those inside the library are only waiting for it.
    const Waits waits = lost ? Waits{table.on_their_own()} : table.waits();
    if (end.findings.empty() || (lost && !waits.culprits.empty())) {
      end.findings.push_back(stall(table, waits, *watch.stalled_for));
    }
  }
  for (const RankState& state : ranks) {
    if (!lost && state.error) end.signal = std::max(end.signal, state.error->signal);
  }
  if (end.signal != 0) {
    std::erase_if(end.findings, [](const Finding& one) { return one.kind == FindingKind::hang; });
  }
  const std::vector<int> absent = table.with(Presence::absent);
  if (!end.findings.empty() && !absent.empty() && !watch.joining_for) {
    end.findings.push_back(table.finding(Reason::not_joined_yet, absent));
  }
  return end;
}

std::string describe_wait(std::span<const RankState> ranks) {
  const RankTable table(ranks);
  if (const auto absent = table.with(Presence::absent); !absent.empty()) {
    return fmt::format("for {} to join", describe_ranks(absent));
  }
  const std::string during = " during " + table.step().value_or("start-up");
  std::vector<int> awaited = table.with(Presence::silent);
  if (awaited.empty()) awaited = table.waits().culprits;
  if (awaited.empty()) awaited = table.busy();
  if (awaited.empty()) return "for all ranks" + during;
  const std::string whom =
      awaited.size() == ranks.size()
          ? "all ranks"
          : fmt::format("{} ({})", describe_ranks(awaited), host_list(table.hosts_of(awaited)));
  return fmt::format("for {}, {}{}", whom, doing(table[awaited.front()].position), during);
}

EarlyEnd early_end_of(const RankError& error, int rank, const std::string& host) {
  std::vector<RankState> states(static_cast<std::size_t>(rank) + 1, {Presence::excluded});
  states.back() = {Presence::present, host, {}, error};
  return find_culprits(states, {});
}

}  // namespace collbench
