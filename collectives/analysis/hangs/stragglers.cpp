#include "collectives/analysis/hangs/stragglers.hpp"

#include <algorithm>
#include <set>

#include "collectives/analysis/hangs/call_waits.hpp"
#include "collectives/analysis/hangs/culprits.hpp"
#include "collectives/analysis/hangs/repetition.hpp"
#include "collectives/core/statistics.hpp"

namespace collbench {
namespace {

constexpr double kLeastShare = 0.1;          // of the job's time
constexpr double kLeastLossSeconds = 0.005;  // in a step; a scheduler causes less
constexpr std::size_t kMostWindows = 8;

/// Consecutive calls of one group, of whole steps if steps are known. A straggler is late in at
/// least half of the windows, so one pause for a checkpoint does not make one.
using Window = std::span<const std::span<const CallRef>>;

struct Lateness {
  const Group* group = nullptr;
  double share = 0;
  std::optional<double> step_s;
  std::set<int> less_waiting_peers;
};

/// Stages of a pipeline have different work, so only ranks that send alike are compared.
std::set<int> stage_of(const JobCalls& job, int rank) {
  std::set<int> distances;
  for (const TracedCall& call : job.trace(rank).calls) {
    if (const auto peer = peer_of(job, rank, call)) distances.insert(*peer - rank);
  }
  return distances;
}

/// The ranks without a file that could hold this one up, unseen by its peers in `late_in`. In that
/// group, or in one of all ranks, they would hold up those peers as much.
std::vector<int> unseen_partners(const JobCalls& job, int rank, const Group& late_in) {
  std::set<int> partners;
  for (const Group& group : job.groups()) {
    if (std::ranges::count(group.members, rank) == 0) continue;
    if (&group == &late_in && !group.name.empty()) continue;
    if (std::ssize(group.members) == job.world_size() && !group.has_sends) continue;
    if (!group.are_members_listed && group.members.size() != group.likely_size) {
      return job.missing_ranks();
    }
    for (const int member : group.members) {
      if (!job.has(member)) partners.insert(member);
    }
  }
  return {partners.begin(), partners.end()};
}

class Search {
 public:
  Search(const JobCalls& job, WaitMeasure measure, CallWaits waits)
      : job_(job), measure_(measure), waits_(std::move(waits)) {
    for (const int rank : job.ranks()) {
      stages_[rank] = stage_of(job, rank);
      // From here on, each entry is all that the rank has waited up to the end of that call.
      std::vector<float>& own = waits_[static_cast<std::size_t>(rank)];
      double total_s = 0;
      for (float& wait : own) wait = static_cast<float>(total_s += wait);
    }
    for (const Group& group : job.groups()) examine(group);
  }

  bool has_examined() const { return has_examined_; }

  /// A rank that is far less late than the worst, or that waits more than a late peer, was most
  /// likely held up by that one.
  std::vector<Finding> findings() const {
    double worst = 0;
    for (const auto& [rank, late] : late_) worst = std::max(worst, late.share);
    const std::set<int> held_up = held_up_by_late_peers();
    std::vector<Finding> findings;
    for (const auto& [rank, late] : late_) {
      const auto is_late = [&](int peer) { return late_.contains(peer); };
      if (late.share < worst * 2 / 3) continue;
      if (std::ranges::any_of(late.less_waiting_peers, is_late) || held_up.contains(rank)) continue;
      Evidence evidence{{"lost_share", late.share}};
      if (!late.group->name.empty()) evidence["group"] = late.group->label();
      if (late.step_s) {
        evidence.insert({{"step_s", *late.step_s}, {"lost_per_step_s", late.share * *late.step_s}});
      }
      std::vector<int> suspects;
      if (const auto unseen = unseen_partners(job_, rank, *late.group); !unseen.empty()) {
        evidence.insert({{"late_rank", rank}, {"unknown_ranks", unseen}, {"is_uncertain", true}});
        if (are_few(unseen.size(), job_.world_size())) suspects = unseen;
      }
      suspects.insert(std::ranges::upper_bound(suspects, rank), rank);
      findings.push_back(
          make_finding(Reason::rank_arrives_late, std::move(evidence), std::move(suspects)));
    }
    return findings;
  }

 private:
  /// Without durations, a rank that waits for a peer at every call seems as late as that peer. It
  /// is cleared if by their clocks it comes earlier by just the time that it seems to lose.
  std::set<int> held_up_by_late_peers() const {
    std::set<int> held_up;
    if (measure_ != WaitMeasure::next_call || late_.size() < 2) return held_up;
    for (const Group& group : job_.groups()) {
      const std::vector<std::span<const CallRef>> calls = common_calls(group);
      std::map<int, double> leads_s;
      for (const std::span<const CallRef> parts : calls) {
        std::vector<CallRef> late;
        std::ranges::copy_if(parts, std::back_inserter(late),
                             [&](const CallRef& part) { return late_.contains(part.rank); });
        if (late.empty()) break;
        const CallRef last = std::ranges::max(
            late, {}, [&](const CallRef& part) { return job_.call(part).issued_ns; });
        for (const CallRef& part : late) leads_s[part.rank] += seconds_between(part, last);
      }
      for (const auto& [rank, lead_s] : leads_s) {
        const double lost_s =
            late_.at(rank).share * seconds_between(calls.front().front(), calls.back().front());
        if (lead_s > lost_s / 2 && lead_s < lost_s * 2) held_up.insert(rank);
      }
    }
    return held_up;
  }

  /// In the rank's calls from `first` to `last`.
  double waited_s(int rank, std::size_t first, std::size_t last) const {
    const std::vector<float>& totals = waits_[static_cast<std::size_t>(rank)];
    return totals[last] - (first == 0 ? 0 : totals[first - 1]);
  }

  double seconds_between(const CallRef& first, const CallRef& last) const {
    const bool has_starts = job_.call(first).started_ns >= 0 && job_.call(last).started_ns >= 0;
    const auto time = has_starts ? &TracedCall::started_ns : &TracedCall::issued_ns;
    return static_cast<double>(job_.call(last).*time - job_.call(first).*time) *
           kSecondsPerNanosecond;
  }

  std::optional<double> step_s(int rank) const {
    const Trace& trace = job_.trace(rank);
    std::vector<double> steps_s;
    steps_s.reserve(trace.steps.size());
    for (const TimeSpan& step : trace.steps) {
      steps_s.push_back(static_cast<double>(step.end_ns - step.begin_ns) * kSecondsPerNanosecond);
    }
    const auto period = steps_s.empty() ? calls_per_step(trace) : std::nullopt;
    for (std::size_t i = 0; period && i + *period < trace.calls.size(); i += *period) {
      const std::int64_t length_ns = trace.calls[i + *period].issued_ns - trace.calls[i].issued_ns;
      steps_s.push_back(static_cast<double>(length_ns) * kSecondsPerNanosecond);
    }
    const double typical_s = median_of(steps_s);
    return typical_s > 0 ? std::optional(typical_s) : std::nullopt;
  }

  /// The calls that every member with a trace has finished.
  std::vector<std::span<const CallRef>> common_calls(const Group& group) const {
    const auto traced = std::ranges::count_if(group.members, [&](int r) { return job_.has(r); });
    const auto size = group.name.empty() ? job_.world_size() : std::ssize(group.members);
    if (traced < 2 || 2 * traced <= size) return {};
    std::vector<std::span<const CallRef>> calls = group.matched();
    // Calls of unknown groups are matched by their order, so all ranks must have made as many.
    if (group.name.empty() && !calls.empty() && std::ssize(calls.back()) != traced) return {};
    std::erase_if(calls, [&](std::span<const CallRef> parts) {
      return std::ssize(parts) != traced || std::ranges::any_of(parts, [&](const CallRef& part) {
               return job_.call(part).state != CallState::finished;
             });
    });
    return calls;
  }

  void examine(const Group& group) {
    const std::vector<std::span<const CallRef>> calls = common_calls(group);
    if (calls.size() < 3) return;
    const std::span<const CallRef> members = calls.front();
    const std::optional<double> step = step_s(members.front().rank);
    const double total_s = seconds_between(members.front(), calls.back().front());
    const std::size_t steps =
        step ? static_cast<std::size_t>(std::clamp(total_s / *step + 0.5, 0.0, 1e9)) : kMostWindows;
    const std::size_t window_count = std::min({kMostWindows, steps, calls.size() - 1});
    if (window_count < 2 || total_s <= 0) return;
    has_examined_ = true;

    // Windows share their edge calls: each one's waits are those after its first call.
    std::vector<std::vector<double>> shares(members.size());
    for (std::size_t i = 0; i < window_count; ++i) {
      const std::size_t first = i * (calls.size() - 1) / window_count;
      const std::size_t last = (i + 1) * (calls.size() - 1) / window_count;
      const std::vector<double> lost = lost_shares(Window(calls).subspan(first, last - first + 1));
      for (std::size_t member = 0; member < lost.size(); ++member) {
        shares[member].push_back(lost[member]);
      }
    }
    for (std::size_t member = 0; member < members.size(); ++member) {
      std::vector<double>& own = shares[member];
      const double share = window_count < 4 ? std::ranges::min(own) : upper_median(own);
      const double loss_s = share * step.value_or(total_s / static_cast<double>(window_count));
      const int rank = members[member].rank;
      if (share < kLeastShare || loss_s < least_loss_s(rank)) continue;
      Lateness& late = late_[rank];
      if (share > late.share) late = {&group, share, step, std::move(late.less_waiting_peers)};
      const std::vector<double> totals = waited_in_all_groups_s(calls);
      for (std::size_t peer = 0; peer < members.size(); ++peer) {
        if (totals[peer] < totals[member] - share * total_s / 2) {
          late.less_waiting_peers.insert(members[peer].rank);
        }
      }
    }
  }

  /// The watchdog's delay, and a host that runs ahead of its GPU, both blur when calls ended. Both
  /// also lengthen the rank's own calls.
  double least_loss_s(int rank) const {
    if (measure_ != WaitMeasure::seen_done) return kLeastLossSeconds;
    std::vector<double> lengths_s;
    for (const TracedCall& call : job_.trace(rank).calls) {
      if (call.seen_done_ns < 0) continue;
      lengths_s.push_back(static_cast<double>(call.seen_done_ns - call.issued_ns) *
                          kSecondsPerNanosecond);
    }
    return std::max(kLeastLossSeconds, 2 * median_of(lengths_s));
  }

  std::vector<double> waited_in_all_groups_s(Window window) const {
    std::vector<double> totals;
    for (std::size_t member = 0; member < window.front().size(); ++member) {
      const CallRef& first = window.front()[member];
      totals.push_back(waited_s(first.rank, first.index + 1, window.back()[member].index));
    }
    return totals;
  }

  /// For each member, the share of the window's time that the others waited for it, less what it
  /// waited itself in other groups.
  std::vector<double> lost_shares(Window window) const {
    const std::span<const CallRef> members = window.front();
    std::vector<double> here(members.size());
    for (const std::span<const CallRef> parts : window.subspan(1)) {
      for (std::size_t i = 0; i < parts.size(); ++i) {
        here[i] += waited_s(parts[i].rank, parts[i].index, parts[i].index);
      }
    }
    const std::vector<double> everywhere = waited_in_all_groups_s(window);
    std::map<std::set<int>, std::vector<std::size_t>> stages;
    for (std::size_t i = 0; i < members.size(); ++i) {
      stages[stages_.at(members[i].rank)].push_back(i);
    }
    const double length_s = seconds_between(members.front(), window.back().front());
    std::vector<double> shares(members.size());
    for (const auto& [distances, stage] : stages) {
      const auto usual = [&, &stage = stage](const std::vector<double>& all) {
        std::vector<double> values;
        values.reserve(stage.size());
        for (const std::size_t i : stage) values.push_back(all[i]);
        return upper_median(std::move(values));
      };
      const double usual_here = usual(here);
      const double usual_everywhere = usual(everywhere);
      for (const std::size_t i : stage) {
        const double lost_s = std::min(usual_here - here[i], usual_everywhere - everywhere[i]);
        shares[i] = length_s > 0 ? std::min(lost_s / length_s, 1.0) : 0;
      }
    }
    return shares;
  }

  const JobCalls& job_;
  WaitMeasure measure_;
  CallWaits waits_;
  std::map<int, std::set<int>> stages_;
  std::map<int, Lateness> late_;
  bool has_examined_ = false;
};

/// The slow rank may be one of them. Missing dumps have their own warning.
std::vector<Finding> warn_of_missing_traces(const JobCalls& job) {
  const std::vector<int> missing = job.missing_ranks();
  if (missing.empty() || job.trace(job.ranks().front()).kind != TraceKind::profiler) return {};
  Finding unknown = make_finding(Reason::stragglers_unknown, {{"missing_ranks", missing}});
  unknown.severity = Severity::warning;
  return {std::move(unknown)};
}

}  // namespace

std::vector<Finding> find_stragglers(const JobCalls& job) {
  bool has_examined = false;
  std::vector<int> late_by_clock;
  for (const WaitMeasure measure :
       {WaitMeasure::duration, WaitMeasure::seen_done, WaitMeasure::next_call,
        WaitMeasure::aligned_arrival, WaitMeasure::arrival}) {
    CallWaits waits = measure_waits(job, measure);
    if (waits.empty()) continue;
    const Search search(job, measure, std::move(waits));
    std::vector<Finding> findings = search.findings();
    has_examined |= search.has_examined();
    if (measure == WaitMeasure::arrival) {
      for (const Finding& finding : findings) {
        const auto is_known = [&](int rank) { return job.has(rank); };
        late_by_clock.push_back(*std::ranges::find_if(finding.ranks, is_known));
      }
      break;
    }
    if (!findings.empty()) return findings;
    if (has_examined && measure == WaitMeasure::duration) return warn_of_missing_traces(job);
    // The further measures hold only for calls that block their host.
    if (measure == WaitMeasure::duration || measure == WaitMeasure::seen_done) break;
  }
  Finding unknown = make_finding(Reason::stragglers_unknown, {{"lacks_steps", !has_examined}});
  if (!late_by_clock.empty()) unknown.evidence["late_ranks"] = late_by_clock;
  if (!has_examined || !late_by_clock.empty()) unknown.severity = Severity::warning;
  return {std::move(unknown)};
}

}  // namespace collbench
