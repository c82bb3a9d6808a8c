#include "collectives/analysis/hangs/job_calls.hpp"

#include <algorithm>
#include <numeric>

#include "collectives/core/errors.hpp"

namespace collbench {

std::string Group::label() const {
  if (name.empty()) return "(unnamed)";
  return description.empty() ? name : fmt::format("{} ({})", name, description);
}

std::int64_t Group::issued_by(int rank) const {
  const auto found = issued.find(rank);
  return found == issued.end() ? 0 : found->second;
}

const CallRef* Group::find(std::int64_t sequence, int rank) const {
  const auto found = std::ranges::lower_bound(collectives, CallRef{sequence, rank, 0});
  const bool is_it =
      found != collectives.end() && found->sequence == sequence && found->rank == rank;
  return is_it ? &*found : nullptr;
}

std::vector<std::span<const CallRef>> Group::matched() const {
  std::vector<std::span<const CallRef>> calls;
  for (auto first = collectives.begin(); first != collectives.end();) {
    const auto end = std::find_if(first, collectives.end(), [&](const CallRef& ref) {
      return ref.sequence != first->sequence;
    });
    calls.emplace_back(first, end);
    first = end;
  }
  return calls;
}

JobCalls::JobCalls(std::vector<const Trace*> traces)
    : traces_(std::move(traces)), places_(traces_.size()) {
  for (int rank = 0; rank < world_size(); ++rank) {
    if (has(rank)) ranks_.push_back(rank);
  }
  join_groups();
  for (const int rank : ranks_) {
    const Trace& own = trace(rank);
    for (std::size_t i = 0; i < own.groups.size(); ++i) {
      Group& group = groups_[places_[place(rank)][i]];
      const std::int64_t issued =
          std::max(own.groups[i].issued, group.has_sends ? 0 : own.groups[i].counter);
      if (issued > 0) group.issued[rank] = issued;
    }
    for (std::uint32_t i = 0; i < own.calls.size(); ++i) {
      const CallSite& site = own.site_of(own.calls[i]);
      if (site.is_point_to_point()) continue;
      std::vector<CallRef>& refs = groups_[places_[place(rank)][site.group]].collectives;
      const CallRef ref{own.calls[i].sequence, rank, i};
      // The first part of a batch stands for it.
      if (refs.empty() || refs.back().rank != rank || refs.back().sequence < ref.sequence) {
        refs.push_back(ref);
      }
    }
  }
  for (Group& group : groups_) {
    group.collectives.shrink_to_fit();
    std::ranges::sort(group.collectives);
    if (!group.are_members_listed && group.name == "0") {  // PyTorch's default group
      group.members.resize(traces_.size());
      std::iota(group.members.begin(), group.members.end(), 0);
      group.are_members_listed = true;
    }
  }
}

/// The groups that one split makes can share a name, so both name and members identify a group.
void JobCalls::join_groups() {
  std::map<std::pair<std::string_view, int>, std::size_t> by_name_and_member;
  std::map<std::string_view, std::size_t> unlisted;
  for (const int rank : ranks_) {
    for (const TracedGroup& own : trace(rank).groups) {
      if (own.members.empty()) continue;
      const auto known = by_name_and_member.find({own.name, rank});
      const bool fits = known == by_name_and_member.end()
                            ? std::ranges::count(own.members, rank) > 0
                            : groups_[known->second].members == own.members;
      if (!fits) {
        throw UsageError(
            "{} cannot be from rank {}: the members of its group {} do not match. Use the files of "
            "one job only, and keep the rank number in each dump's file name.",
            trace(rank).file, rank, own.name);
      }
      if (known != by_name_and_member.end()) continue;
      for (const int member : own.members) by_name_and_member[{own.name, member}] = groups_.size();
      groups_.push_back({.name = own.name, .members = own.members, .are_members_listed = true});
    }
  }
  for (const int rank : ranks_) {
    for (std::size_t i = 0; i < trace(rank).groups.size(); ++i) {
      const std::string& name = trace(rank).groups[i].name;
      const auto listed = by_name_and_member.find({name, rank});
      if (listed != by_name_and_member.end()) {
        add_member(listed->second, rank, i);
        continue;
      }
      const auto [found, is_new] = unlisted.try_emplace(name, groups_.size());
      if (is_new) groups_.push_back({.name = name});
      groups_[found->second].members.push_back(rank);
      add_member(found->second, rank, i);
    }
  }
}

void JobCalls::add_member(std::size_t group, int rank, std::size_t own_group) {
  const TracedGroup& own = trace(rank).groups[own_group];
  Group& joined = groups_[group];
  if (joined.description.empty()) joined.description = own.description;
  joined.has_sends |= own.has_sends;
  joined.likely_size = std::max(joined.likely_size, own.likely_size);
  places_[place(rank)].push_back(group);
}

std::vector<int> JobCalls::missing_ranks() const {
  std::vector<int> missing;
  for (int rank = 0; rank < world_size(); ++rank) {
    if (!has(rank)) missing.push_back(rank);
  }
  return missing;
}

const Group& JobCalls::group_of(int rank, const TracedCall& call) const {
  return groups_[places_[place(rank)][trace(rank).site_of(call).group]];
}

bool synchronises(const CallSite& site) {
  const std::string_view name = site.collective;
  return name == "all_reduce" || name == "all_gather" || name == "reduce_scatter" ||
         name == "barrier" || name == "all_to_all";
}

std::string describe_call(const JobCalls& job, int rank, const TracedCall& call) {
  const CallSite& site = job.trace(rank).site_of(call);
  if (!site.is_point_to_point()) {
    return fmt::format("{} #{}", site.collective.empty() ? "call" : site.collective, call.sequence);
  }
  const std::optional<int> peer = peer_of(job, rank, call);
  if (!peer) return site.collective;
  return site.collective == "send"
             ? fmt::format("the transfer from rank {} to rank {}", rank, *peer)
             : fmt::format("the transfer from rank {} to rank {}", *peer, rank);
}

std::optional<int> peer_of(const JobCalls& job, int rank, const TracedCall& call) {
  const std::optional<int> peer = job.trace(rank).site_of(call).peer;
  const Group& group = job.group_of(rank, call);
  if (!peer || !group.are_members_listed || *peer >= std::ssize(group.members)) return std::nullopt;
  return group.members[static_cast<std::size_t>(*peer)];
}

}  // namespace collbench
