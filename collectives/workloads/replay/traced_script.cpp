#include "collectives/workloads/replay/traced_script.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "collectives/analysis/hangs/job_roster.hpp"
#include "collectives/core/errors.hpp"
#include "collectives/core/text.hpp"
#include "collectives/reference/hash.hpp"
#include "collectives/workloads/collective.hpp"
#include "collectives/workloads/replay/traced_calls.hpp"

namespace collbench {
namespace {

std::optional<double> mean_us(const std::vector<std::int64_t>& times_ns) {
  if (times_ns.empty()) return std::nullopt;
  double total_ns = 0;
  for (const std::int64_t time_ns : times_ns) total_ns += static_cast<double>(time_ns);
  return std::round(total_ns / static_cast<double>(times_ns.size())) * kMicrosecondsPerNanosecond;
}

bool lacks_groups(const Trace& trace) {
  return std::ranges::count(trace.groups, "", &TracedGroup::name) > 0;
}

/// "mesh_tp" and "TP_GROUP" both give "tp".
std::string short_name(const Group& group) {
  std::string name = lowercase(group.description);
  std::ranges::replace_if(
      name, [](unsigned char c) { return c > 'z' || std::isalnum(c) == 0; }, '_');
  if (name.starts_with("mesh_")) name.erase(0, std::string_view("mesh_").size());
  if (name.ends_with("_group")) name.resize(name.rfind('_'));
  return name.empty() ? "group" : name;
}

/// Groups that make the same calls at the same point of the step, and so share their entries.
struct Siblings {
  std::string name;
  std::vector<std::vector<int>> groups;
  std::set<int> ranks;
  std::vector<std::vector<std::size_t>> calls;  // for each entry, that call of every group
};

/// What a rank does before one of its calls.
struct Pause {
  std::int64_t length_ns = 0;
  std::optional<std::size_t> after_queue;
};

class ScriptBuilder {
 public:
  explicit ScriptBuilder(const JobCalls& job) : job_(job), step_(typical_step(job)) {}

  Script script() && {
    script_ = {
        .name = "traced job", .world_size = job_.world_size(), .assumptions = step_.assumptions};
    find_siblings();
    for (Siblings& siblings : all_siblings_) {
      copy_to_untraced_ranks(siblings);
      name(siblings);
    }
    has_several_queues_ = groups_overlap_in_time();
    for (const auto& [rank, calls] : step_.calls_by_rank) time_rank(rank, calls);
    add_entries();
    script_.traced_step_us = mean_us(steps_ns_);
    script_.traced_communication_us = mean_us(communication_ns_);
    add_assumptions();
    return std::move(script_);
  }

 private:
  /// Two groups are siblings if their members do alike in the whole step. So the groups of two
  /// pipeline stages are not, even if they make the same calls.
  void find_siblings() {
    std::map<const Group*, std::set<std::uint64_t>> roles;
    for (const auto& [rank, calls] : step_.calls_by_rank) {
      std::map<const Group*, std::uint64_t> numbers;
      std::uint64_t role = 0;
      for (const std::size_t index : calls) {
        const MatchedCall& call = step_.calls[index];
        const std::uint64_t number = numbers.try_emplace(call.group, numbers.size()).first->second;
        role = mix(mix(role, number), call.signature());
      }
      for (const auto& [group, number] : numbers) roles[group].insert(mix(role, number));
    }
    std::map<const Group*, std::vector<std::size_t>> calls_by_group;
    for (std::size_t call = 0; call < step_.calls.size(); ++call) {
      calls_by_group[step_.calls[call].group].push_back(call);
    }
    std::map<std::uint64_t, std::size_t> by_key;
    siblings_of_call_.resize(step_.calls.size());
    for (auto& [group, calls] : calls_by_group) {
      std::ranges::sort(calls, {}, [&](std::size_t call) {
        return std::pair(step_.calls[call].level, step_.calls[call].what.root);
      });
      const std::vector<int> members = members_of(job_, *group);
      std::uint64_t key = members.size();
      for (const std::uint64_t role : roles[group]) key = mix(key, role);
      for (const std::size_t call : calls) key = mix(key, step_.calls[call].signature());
      std::size_t& place = by_key.try_emplace(key, all_siblings_.size()).first->second;
      const auto is_taken = [&](int rank) { return all_siblings_[place].ranks.contains(rank); };
      if (place < all_siblings_.size() && std::ranges::any_of(members, is_taken)) {
        place = all_siblings_.size();
      }
      if (place == all_siblings_.size()) all_siblings_.push_back({short_name(*group)});
      Siblings& siblings = all_siblings_[place];
      siblings.groups.push_back(members);
      siblings.ranks.insert(members.begin(), members.end());
      siblings.calls.resize(calls.size());
      for (std::size_t i = 0; i < calls.size(); ++i) {
        siblings.calls[i].push_back(calls[i]);
        siblings_of_call_[calls[i]] = place;
      }
    }
  }

  /// If every traced rank is in such a group, the others are taken to be in groups of its shape.
  void copy_to_untraced_ranks(Siblings& siblings) const {
    const auto is_taken = [&](int rank) {
      return rank >= job_.world_size() || siblings.ranks.contains(rank);
    };
    if (!std::ranges::all_of(job_.ranks(), is_taken)) return;
    const std::vector<int> shape = siblings.groups.front();
    const int lowest = std::ranges::min(shape);
    for (int first = 0; first < job_.world_size(); ++first) {
      if (is_taken(first)) continue;
      std::vector<int> group = shape;
      for (int& rank : group) rank += first - lowest;
      if (std::ranges::any_of(group, is_taken)) continue;
      siblings.ranks.insert(group.begin(), group.end());
      siblings.groups.push_back(std::move(group));
    }
  }

  void name(Siblings& siblings) {
    std::ranges::sort(siblings.groups);
    const std::vector<int>& first = siblings.groups.front();
    if (std::ssize(first) == job_.world_size() && std::ranges::is_sorted(first) &&
        names_.insert("world").second) {
      siblings.name = "world";
      return;
    }
    const std::string stem = siblings.name == "world" ? "group" : siblings.name;
    siblings.name = stem;
    for (int number = 2; !names_.insert(siblings.name).second; ++number) {
      siblings.name = fmt::format("{}.{}", stem, number);
    }
    script_.groups[siblings.name] = siblings.groups;
  }

  std::optional<TimeSpan> span_on(int rank, std::size_t call) const {
    return span_of(*step_.calls[call].records.at(rank));
  }

  bool groups_overlap_in_time() const {
    for (const auto& [rank, calls] : step_.calls_by_rank) {
      for (std::size_t i = 1; i < calls.size(); ++i) {
        const auto earlier = span_on(rank, calls[i - 1]);
        const auto later = span_on(rank, calls[i]);
        if (earlier && later && later->begin_ns < earlier->end_ns &&
            step_.calls[calls[i - 1]].group != step_.calls[calls[i]].group) {
          return true;
        }
      }
    }
    return false;
  }

  std::size_t queue_of(std::size_t call) const {
    return has_several_queues_ ? siblings_of_call_[call] : 0;
  }

  /// A call is taken to have waited for the last one that ended before it began.
  void time_rank(int rank, const std::vector<std::size_t>& calls) {
    if (!step_.span_by_rank.contains(rank)) return;
    const TimeSpan whole = step_.span_by_rank.at(rank);
    steps_ns_.push_back(whole.end_ns - whole.begin_ns);
    std::map<std::size_t, std::int64_t> queue_ends_ns;
    std::vector<TimeSpan> spans;
    for (const std::size_t call : calls) {
      const std::optional<TimeSpan> span = span_on(rank, call);
      if (!span) continue;
      Pause pause{span->begin_ns - whole.begin_ns};
      for (const auto& [queue, end_ns] : queue_ends_ns) {
        if (end_ns > span->begin_ns && queue != queue_of(call)) continue;
        if (span->begin_ns - end_ns < pause.length_ns) pause = {span->begin_ns - end_ns, queue};
      }
      overlaps_in_a_group_ |= pause.length_ns < 0 && pause.after_queue &&
                              (spans.empty() || spans.back().begin_ns != span->begin_ns);
      pause.length_ns = std::max<std::int64_t>(pause.length_ns, 0);
      pauses_[{call, rank}] = pause;
      queue_ends_ns[queue_of(call)] = std::max(queue_ends_ns[queue_of(call)], span->end_ns);
      spans.push_back(*span);
    }
    spans = merged(std::move(spans));
    if (spans.empty()) return;
    communication_ns_.push_back(0);
    for (const TimeSpan& span : spans) communication_ns_.back() += span.end_ns - span.begin_ns;
    endings_ns_.push_back(std::max<std::int64_t>(whole.end_ns - spans.back().end_ns, 0));
  }

  /// From the records of one end of a transfer, or of all members of a collective.
  ScriptEntry entry_of(const Siblings& siblings, const std::vector<std::size_t>& calls,
                       std::string_view collective) const {
    ScriptEntry entry{step_.calls[calls.front()].what, siblings.name, queue_of(calls.front())};
    entry.what.collective = &step_named(collective);
    std::vector<std::int64_t> pauses_ns;
    std::vector<std::int64_t> durations_ns;
    for (const std::size_t call : calls) {
      entry.what.bytes = std::max(entry.what.bytes, step_.calls[call].what.bytes);
      for (const auto& [rank, record] : step_.calls[call].records) {
        const bool receives = job_.trace(rank).site_of(*record).collective == "recv";
        const auto pause = pauses_.find({call, rank});
        if (pause == pauses_.end() || receives != (collective == "receive")) continue;
        const std::size_t after = pause->second.after_queue.value_or(entry.queue);
        if (pauses_ns.empty() && after != entry.queue) entry.waits_for = {after};
        pauses_ns.push_back(pause->second.length_ns);
        durations_ns.push_back(record->duration_ns);
      }
    }
    entry.delay = Microseconds(mean_us(pauses_ns).value_or(0));
    entry.traced_us = mean_us(durations_ns);
    return entry;
  }

  void add_entries() {
    std::multimap<std::size_t, ScriptEntry> by_level;
    std::set<std::size_t> queues;
    for (const Siblings& siblings : all_siblings_) {
      for (const std::vector<std::size_t>& calls : siblings.calls) {
        const MatchedCall& first = step_.calls[calls.front()];
        by_level.emplace(first.level, entry_of(siblings, calls, first.what.collective->name));
        if (first.what.collective->takes(kOneWay)) {
          by_level.emplace(first.level, entry_of(siblings, calls, "receive"));
        }
        queues.insert(queue_of(calls.front()));
      }
    }
    for (auto& [level, entry] : by_level) script_.entries.push_back(std::move(entry));
    if (const double ending_us = mean_us(endings_ns_).value_or(0); ending_us > 0) {
      script_.entries.push_back({.what = replayed_case("compute", DataType::uint8, 0),
                                 .group = "world",
                                 .waits_for = {queues.begin(), queues.end()},
                                 .delay = Microseconds(ending_us)});
    }
  }

  void add_assumptions() {
    const auto assume = [&](bool applies, std::string_view text) {
      if (applies) script_.assumptions.emplace_back(text);
    };
    const auto any_trace = [&](const auto& holds) {
      return std::ranges::any_of(job_.ranks(), [&](int rank) { return holds(job_.trace(rank)); });
    };
    assume(std::ssize(job_.ranks()) < job_.world_size(),
           fmt::format(
               "There are files for {} of the {} ranks. The other ranks call the same collectives "
               "in groups of the same shape. Only the sends in these files are replayed.",
               job_.ranks().size(), job_.world_size()));
    assume(any_trace(lacks_groups),
           "The trace does not say which group a call is in, so all ranks make every call. Flight "
           "recorder dumps have this information.");
    assume(any_trace([](const Trace& trace) { return trace.omits_sends; }),
           "Gloo's dumps do not record sends and receives, so these are not replayed.");
    assume(overlaps_in_a_group_,
           "Some calls of one group overlapped in the job. Here they run one after another.");
    assume(true,
           "Reductions are sums, roots are rank 0 of their group, and an all_to_all sends the same "
           "size to every rank.");
    assume(true,
           communication_ns_.empty()
               ? "The files do not say how long a call took, so the calls follow each other with "
                 "no gaps. TORCH_NCCL_ENABLE_TIMING=1 or the profiler records call durations."
               : "Each call starts after the last call that ended before it in the job, with the "
                 "same gap (averaged over the ranks).");
  }

  const JobCalls& job_;
  const TracedStep step_;
  std::vector<Siblings> all_siblings_;
  std::vector<std::size_t> siblings_of_call_;
  std::set<std::string> names_;
  bool has_several_queues_ = false;
  bool overlaps_in_a_group_ = false;
  std::map<std::pair<std::size_t, int>, Pause> pauses_;  // by call and rank
  // One for each rank that shows it.
  std::vector<std::int64_t> steps_ns_, communication_ns_, endings_ns_;
  Script script_;
};

}  // namespace

Script traced_script(JobFiles files) {
  const auto has = [&](const auto& holds) { return std::ranges::any_of(files.traces, holds); };
  const bool has_dumps =
      has([](const Trace& one) { return one.kind == TraceKind::flight_recorder; });
  const bool has_profiles = has([&](const Trace& one) {
    return one.kind == TraceKind::profiler && !(has_dumps && lacks_groups(one));
  });
  if (!has_dumps && !has_profiles) {
    throw UsageError(
        "there is no profiler trace or flight recorder dump. Pass traces or dumps; logs cannot be "
        "replayed.");
  }
  const std::vector<Trace*> traces = traces_by_rank(
      files, has_profiles ? TraceKind::profiler : TraceKind::flight_recorder, world_size_of(files));
  const JobCalls job({traces.begin(), traces.end()});
  return ScriptBuilder(job).script();
}

}  // namespace collbench
