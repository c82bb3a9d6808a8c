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

class Roster {
 public:
  explicit Roster(std::span<const RankState> states) : states_(states) {}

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

  /// " during CASE", by the latest word from a rank that is still there.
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

  Finding accuse(FindingKind kind, const std::vector<int>& ranks, std::string message,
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

std::vector<Finding> lost_ranks(const Roster& roster, const Circumstances& circumstances) {
  const std::string bad_link = fmt::format(
      "A host that rank {} cannot reach may be healthy behind a bad link.", circumstances.judge);
  std::vector<Finding> findings;
  const auto report = [&](Presence presence, const std::string& what, std::string_view advice) {
    const std::vector<int> ranks = roster.with(presence);
    if (ranks.empty()) return;
    findings.push_back(roster.accuse(FindingKind::lost_rank, ranks,
                                     fmt::format("{} {}", roster.name(ranks), what), advice));
  };
  const bool starting =
      !roster.present_and([](Phase phase) { return phase == Phase::starting_library; }).empty();
  report(Presence::gone,
         fmt::format("died{}.", starting ? " while the library was starting" : roster.during()),
         starting ? "A library aborts on a setting that it cannot use, perhaps on every rank: see "
                    "its output above, and its variables."
                  : "Look in the launcher's output and the host's kernel log for a crash or an "
                    "out-of-memory kill.");
  report(Presence::silent, fmt::format("stopped answering{}. {}", roster.during(), bad_link),
         fmt::format("See whether the process is stopped or its host is down. {}", kDiagnose));
  if (circumstances.joining_for) {
    report(Presence::absent,
           fmt::format("never joined within {}. {}", format_duration(*circumstances.joining_for),
                       bad_link),
           "See whether the launcher started them, and whether they can reach rank 0's address "
           "(--rendezvous, --interface). --start-timeout allows more time.");
  }
  return findings;
}

Finding trouble_finding(const Roster& roster, const std::vector<int>& ranks, bool everywhere) {
  const Trouble trouble = roster[ranks.front()].trouble.value_or(Trouble());
  const std::string who = everywhere && ranks.size() > 1 ? "every rank" : roster.name(ranks);
  const std::vector<int> suspects = everywhere ? std::vector<int>() : ranks;
  switch (trouble.kind) {
    case FindingKind::interrupted:
      return roster.accuse(trouble.kind, {},
                           fmt::format("{} got signal {} ({}){}.", who, trouble.signal,
                                       strsignal(trouble.signal), roster.during()),
                           "What was measured until then is in the report.");
    case FindingKind::hang:  // those who see a connection fail are witnesses
      return roster.accuse(trouble.kind, {},
                           fmt::format("on {}{}: {}", who, roster.during(), trouble.message),
                           kDiagnose);
    case FindingKind::internal:
      return roster.accuse(trouble.kind, {}, fmt::format("on {}: {}", who, trouble.message),
                           "This is a bug in collbench. Please report it with this output.");
    default:
      return roster.accuse(
          trouble.kind, suspects,
          everywhere ? trouble.message : fmt::format("on {}: {}", who, trouble.message), "");
  }
}

/// Ranks that say the same are named together.
std::vector<Finding> troubles(const Roster& roster, std::size_t world_size) {
  std::map<std::pair<FindingKind, std::string>, std::vector<int>> sayers;
  for (int rank = 0; std::cmp_less(rank, world_size); ++rank) {
    const std::optional<Trouble>& trouble = roster[rank].trouble;
    if (!trouble) continue;
    // One failed connection fails many calls, each with its own words. The first rank's will do.
    sayers[{trouble->kind, trouble->kind == FindingKind::hang ? "" : trouble->message}].push_back(
        rank);
  }
  std::vector<Finding> findings;
  findings.reserve(sayers.size());
  for (const auto& [saying, ranks] : sayers) {
    findings.push_back(trouble_finding(roster, ranks, ranks.size() == world_size));
  }
  return findings;
}

Finding stall(const Roster& roster, const std::vector<int>& behind, Seconds stalled_for) {
  const std::string opening =
      fmt::format("no progress for {}{}", format_duration(stalled_for), roster.during());
  const std::string advice =
      fmt::format("{} If one call really takes this long, raise --timeout.", kDiagnose);
  if (!behind.empty()) {
    return roster.accuse(
        FindingKind::hang, behind,
        fmt::format("{}: {} {} behind the others, {}.", opening, roster.name(behind),
                    behind.size() == 1 ? "is" : "are", doing(roster[behind.front()].position)),
        advice);
  }
  const std::vector<int> busy = roster.busy();
  if (busy.empty()) return roster.accuse(FindingKind::hang, {}, opening + ".", advice);
  const bool all = busy == roster.with(Presence::present);
  return roster.accuse(
      FindingKind::hang, {},
      fmt::format("{}: all ranks are alive, and {} inside the same call ({}). That points to a "
                  "dead link or a fault in the library; 'collbench diagnose' finds a dead link.",
                  opening, all ? "all are" : roster.name(busy) + " are",
                  doing(roster[busy.front()].position)),
      advice);
}

}  // namespace

Ending find_culprits(std::span<const RankState> ranks, const Circumstances& circumstances) {
  const Roster roster(ranks);
  Ending ending{lost_ranks(roster, circumstances)};
  const bool lost = !ending.findings.empty();
  for (Finding& finding : troubles(roster, ranks.size())) {
    // A lost rank makes calls fail and launchers send signals, which then tell nothing new.
    const bool echo = finding.kind == FindingKind::hang || finding.kind == FindingKind::interrupted;
    if (!lost || !echo) ending.findings.push_back(std::move(finding));
  }

  if (circumstances.stalled_for) {
    // Once a rank is lost, those stuck in the library are its victims.
    const std::vector<int> behind = lost ? roster.present_and(is_on_its_own) : roster.behind();
    if (ending.findings.empty() || (lost && !behind.empty())) {
      ending.findings.push_back(stall(roster, behind, *circumstances.stalled_for));
    }
  }

  for (const RankState& state : ranks) {
    if (!lost && state.trouble) ending.signal = std::max(ending.signal, state.trouble->signal);
  }
  if (ending.signal != 0) {
    std::erase_if(ending.findings,
                  [](const Finding& one) { return one.kind == FindingKind::hang; });
  }
  const std::vector<int> absent = roster.with(Presence::absent);
  if (!ending.findings.empty() && !absent.empty() && !circumstances.joining_for) {
    Finding note = roster.accuse(FindingKind::lost_rank, absent,
                                 roster.name(absent) + " had not joined by then.", "");
    note.severity = Severity::note;
    ending.findings.push_back(std::move(note));
  }
  return ending;
}

std::string describe_wait(std::span<const RankState> ranks) {
  const Roster roster(ranks);
  if (const auto absent = roster.with(Presence::absent); !absent.empty()) {
    return fmt::format("for {} to join", describe_ranks(absent));
  }
  std::vector<int> awaited = roster.with(Presence::silent);
  if (awaited.empty()) awaited = roster.behind();
  if (awaited.empty()) awaited = roster.busy();
  if (awaited.empty()) return "for all ranks" + roster.during();
  return fmt::format("for {}, {}{}",
                     awaited.size() == ranks.size() ? "all ranks" : roster.name(awaited),
                     doing(roster[awaited.front()].position), roster.during());
}

Ending ending_of(const Trouble& trouble, int rank, const std::string& host) {
  std::vector<RankState> states(static_cast<std::size_t>(rank) + 1, {Presence::excused});
  states.back() = {Presence::present, host, {}, trouble};
  return find_culprits(states, {});
}

}  // namespace collbench
