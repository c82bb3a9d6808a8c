#include "collectives/control/culprits.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <set>
#include <utility>

#include "collectives/core/text.hpp"

namespace collbench {
namespace {

constexpr std::string_view kDiagnose = "Run 'collbench diagnose' to find the host or link.";

std::string_view doing(Phase phase) {
  switch (phase) {
    case Phase::waiting:
      return "waiting for other ranks";
    case Phase::starting:
      return "starting up";
    case Phase::filling:
      return "filling buffers";
    case Phase::checking:
      return "checking results";
    case Phase::reporting:
    case Phase::printing:
      return "writing the report";
    case Phase::starting_library:
      return "starting the library";
    case Phase::connecting:
      return "making a communicator";
    case Phase::calling:
      return "in a collective";
    case Phase::finishing:
      return "shutting the library down";
  }
  return "in an unknown phase";
}

std::string doing(const Position& position) {
  if (position.phase == Phase::calling) return fmt::format("in call {}", position.calls);
  return std::string(doing(position.phase));
}

bool is_on_its_own(Phase phase) { return phase != Phase::waiting && phase <= Phase::printing; }

class RankTable {
 public:
  explicit RankTable(std::span<const RankState> states) : states_(states) {}

  const RankState& operator[](int rank) const { return states_[static_cast<std::size_t>(rank)]; }

  template <class Test>
  std::vector<int> where(const Test& test) const {
    std::vector<int> ranks;
    for (int rank = 0; std::cmp_less(rank, states_.size()); ++rank) {
      if (test((*this)[rank])) ranks.push_back(rank);
    }
    return ranks;
  }

  std::vector<int> with(Presence presence) const {
    return where([=](const RankState& state) { return state.presence == presence; });
  }

  std::vector<int> present_and(bool (*test)(Phase)) const {
    return where([=](const RankState& state) {
      return state.presence == Presence::present && test(state.position.phase);
    });
  }

  std::vector<int> busy() const {
    return present_and([](Phase phase) { return phase != Phase::waiting; });
  }

  /// The ranks that the others are waiting for. Empty when they are all in the same call.
  std::vector<int> behind() const {
    if (auto alone = present_and(is_on_its_own); !alone.empty()) return alone;
    std::map<std::pair<std::string, int>, std::set<std::pair<std::uint64_t, bool>>> reached;
    const auto group = [](const Position& at) { return std::pair(at.step, at.group); };
    const auto point = [](const Position& at) {
      return std::pair(at.calls, at.phase == Phase::waiting);
    };
    for (const int rank : with(Presence::present)) {
      reached[group((*this)[rank].position)].insert(point((*this)[rank].position));
    }
    std::vector<int> ranks = busy();
    std::erase_if(ranks, [&](int rank) {
      const auto& points = reached[group((*this)[rank].position)];
      return points.size() == 1 || point((*this)[rank].position) != *points.begin();
    });
    return ranks;
  }

  /// " during CASE", by the latest heartbeat from a rank that is still there.
  std::string during() const {
    const std::string step = this->step();
    return step.empty() ? " during start-up" : " during " + step;
  }

  std::string step() const {
    std::vector<int> ranks = busy();
    if (ranks.empty()) ranks = with(Presence::present);
    return ranks.empty() ? "" : (*this)[ranks.front()].position.step;
  }

  /// "ranks 0, 1 (node1) and rank 5 (node2)".
  std::string name(const std::vector<int>& ranks) const {
    std::vector<std::string> parts;
    for (const auto& [host, members] : by_host(ranks)) {
      parts.push_back(describe_ranks(members) + (host.empty() ? "" : " (" + host + ")"));
    }
    return join_words(parts);
  }

  Finding finding_about(FindingKind kind, const std::vector<int>& ranks, std::string message,
                        std::string_view advice) const {
    Finding finding{.kind = kind, .ranks = ranks, .message = std::move(message)};
    finding.advice = advice;
    for (const auto& [host, members] : by_host(ranks)) {
      if (!host.empty()) finding.hosts.push_back(host);
    }
    return finding;
  }

 private:
  using HostRanks = std::vector<std::pair<std::string, std::vector<int>>>;

  HostRanks by_host(const std::vector<int>& ranks) const {
    HostRanks hosts;
    std::map<std::string, std::size_t> place;
    for (const int rank : ranks) {
      const auto [found, is_new] = place.emplace((*this)[rank].host, hosts.size());
      if (is_new) hosts.push_back({found->first, {}});
      hosts[found->second].second.push_back(rank);
    }
    return hosts;
  }

  std::span<const RankState> states_;
};

std::vector<Finding> lost_ranks(const RankTable& table, const WatchState& watch) {
  const std::string bad_link = fmt::format(
      "A host that rank {} cannot reach may be healthy behind a bad link.", watch.observer);
  std::vector<Finding> findings;
  const auto report = [&](Presence presence, const std::string& what, std::string_view advice) {
    const std::vector<int> ranks = table.with(presence);
    if (ranks.empty()) return;
    findings.push_back(table.finding_about(FindingKind::lost_rank, ranks,
                                           fmt::format("{} {}", table.name(ranks), what), advice));
  };
  const bool starting =
      !table.present_and([](Phase phase) { return phase == Phase::starting_library; }).empty();
  report(Presence::gone,
         fmt::format("died{}.", starting ? " while the library was starting" : table.during()),
         starting ? "A library aborts on a setting that it cannot use, perhaps on every rank: see "
                    "its output above, and its variables."
                  : "Look in the launcher's output and the host's kernel log for a crash or an "
                    "out-of-memory kill.");
  report(Presence::silent, fmt::format("stopped answering{}. {}", table.during(), bad_link),
         fmt::format("See whether the process is stopped or its host is down. {}", kDiagnose));
  if (watch.joining_for) {
    report(Presence::absent,
           fmt::format("never joined within {}. {}", format_duration(*watch.joining_for), bad_link),
           "See whether the launcher started them, and whether they can reach rank 0's address "
           "(--rendezvous, --interface). --start-timeout allows more time.");
  }
  return findings;
}

Finding error_finding(const RankTable& table, const std::vector<int>& ranks, bool everywhere) {
  const RankError error = table[ranks.front()].error.value_or(RankError());
  const std::string who = everywhere && ranks.size() > 1 ? "every rank" : table.name(ranks);
  const std::vector<int> suspects = everywhere ? std::vector<int>() : ranks;
  switch (error.kind) {
    case FindingKind::interrupted:
      return table.finding_about(error.kind, {},
                                 fmt::format("{} got signal {} ({}){}.", who, error.signal,
                                             strsignal(error.signal), table.during()),
                                 "What was measured until then is in the report.");
    case FindingKind::hang:  // a rank that sees a connection fail is no suspect
      return table.finding_about(error.kind, {},
                                 fmt::format("on {}{}: {}", who, table.during(), error.message),
                                 kDiagnose);
    case FindingKind::internal:
      return table.finding_about(error.kind, {}, fmt::format("on {}: {}", who, error.message),
                                 "This is a bug in collbench. Please report it with this output.");
    default:
      return table.finding_about(
          error.kind, suspects,
          everywhere ? error.message : fmt::format("on {}: {}", who, error.message), "");
  }
}

/// Ranks that say the same are named together.
std::vector<Finding> rank_errors(const RankTable& table, std::size_t world_size) {
  std::map<std::pair<FindingKind, std::string>, std::vector<int>> reporters;
  for (int rank = 0; std::cmp_less(rank, world_size); ++rank) {
    const std::optional<RankError>& error = table[rank].error;
    if (!error) continue;
    // One failed connection fails many calls, each with its own text. The first rank's is kept.
    reporters[{error->kind, error->kind == FindingKind::hang ? "" : error->message}].push_back(
        rank);
  }
  std::vector<Finding> findings;
  findings.reserve(reporters.size());
  for (const auto& [key, ranks] : reporters) {
    findings.push_back(error_finding(table, ranks, ranks.size() == world_size));
  }
  return findings;
}

Finding stall(const RankTable& table, const std::vector<int>& behind, Seconds stalled_for) {
  const std::string opening =
      fmt::format("no progress for {}{}", format_duration(stalled_for), table.during());
  const std::string advice =
      fmt::format("{} If one call really takes this long, raise --timeout.", kDiagnose);
  if (!behind.empty()) {
    return table.finding_about(
        FindingKind::hang, behind,
        fmt::format("{}: {} {} behind the others, {}.", opening, table.name(behind),
                    behind.size() == 1 ? "is" : "are", doing(table[behind.front()].position)),
        advice);
  }
  const std::vector<int> busy = table.busy();
  if (busy.empty()) return table.finding_about(FindingKind::hang, {}, opening + ".", advice);
  const bool all = busy == table.with(Presence::present);
  return table.finding_about(
      FindingKind::hang, {},
      fmt::format("{}: all ranks are alive, and {} inside the same call ({}). That points to a "
                  "dead link or a fault in the library; 'collbench diagnose' finds a dead link.",
                  opening, all ? "all are" : table.name(busy) + " are",
                  doing(table[busy.front()].position)),
      advice);
}

}  // namespace

EarlyEnd find_culprits(std::span<const RankState> ranks, const WatchState& watch) {
  const RankTable table(ranks);
  EarlyEnd early_end{lost_ranks(table, watch)};
  const bool lost = !early_end.findings.empty();
  for (Finding& finding : rank_errors(table, ranks.size())) {
    // A lost rank makes calls fail and launchers send signals, which then tell nothing new.
    const bool echo = finding.kind == FindingKind::hang || finding.kind == FindingKind::interrupted;
    if (!lost || !echo) early_end.findings.push_back(std::move(finding));
  }

  if (watch.stalled_for) {
    // Once a rank is lost, those stuck in the library are only waiting for it.
    const std::vector<int> behind = lost ? table.present_and(is_on_its_own) : table.behind();
    if (early_end.findings.empty() || (lost && !behind.empty())) {
      early_end.findings.push_back(stall(table, behind, *watch.stalled_for));
    }
  }

  for (const RankState& state : ranks) {
    if (!lost && state.error) early_end.signal = std::max(early_end.signal, state.error->signal);
  }
  if (early_end.signal != 0) {
    std::erase_if(early_end.findings,
                  [](const Finding& one) { return one.kind == FindingKind::hang; });
  }
  const std::vector<int> absent = table.with(Presence::absent);
  if (!early_end.findings.empty() && !absent.empty() && !watch.joining_for) {
    Finding note = table.finding_about(FindingKind::lost_rank, absent,
                                       table.name(absent) + " had not joined by then.", "");
    note.severity = Severity::note;
    early_end.findings.push_back(std::move(note));
  }
  return early_end;
}

std::string describe_wait(std::span<const RankState> ranks) {
  const RankTable table(ranks);
  if (const auto absent = table.with(Presence::absent); !absent.empty()) {
    return fmt::format("for {} to join", describe_ranks(absent));
  }
  std::vector<int> awaited = table.with(Presence::silent);
  if (awaited.empty()) awaited = table.behind();
  if (awaited.empty()) awaited = table.busy();
  if (awaited.empty()) return "for all ranks" + table.during();
  return fmt::format("for {}, {}{}",
                     awaited.size() == ranks.size() ? "all ranks" : table.name(awaited),
                     doing(table[awaited.front()].position), table.during());
}

EarlyEnd early_end_of(const RankError& error, int rank, const std::string& host) {
  std::vector<RankState> states(static_cast<std::size_t>(rank) + 1, {Presence::excluded});
  states.back() = {Presence::present, host, {}, error};
  return find_culprits(states, {});
}

}  // namespace collbench
