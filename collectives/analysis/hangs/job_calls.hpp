#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "collectives/results/trace.hpp"

namespace collbench {

/// One member's part in a collective.
struct CallRef {
  std::int64_t sequence = 0;
  int rank = 0;
  std::uint32_t index = 0;  // in its trace's calls

  auto operator<=>(const CallRef&) const = default;
};

/// A process group, from the traces of all its members.
struct Group {
  std::string name;
  std::string description;
  /// In the group's order. If no file lists them, these are the ranks that made calls in it.
  std::vector<int> members;
  bool are_members_listed = false;
  bool has_sends = false;
  std::size_t likely_size = 0;
  /// The number of each member's latest collective, where its trace shows that.
  std::map<int, std::int64_t> issued;
  std::vector<CallRef> collectives;  // sorted

  /// "35 (TENSOR_MODEL_PARALLEL_GROUP)".
  std::string label() const;
  std::int64_t issued_by(int rank) const;
  const CallRef* find(std::int64_t sequence, int rank) const;
  /// For each collective in turn, the parts that were recorded.
  std::vector<std::span<const CallRef>> matched() const;
};

/// The calls of a job's ranks, matched across each group. The traces must outlive it.
class JobCalls {
 public:
  /// Takes a trace or null for every rank. Throws UsageError if they cannot be of one job.
  explicit JobCalls(std::vector<const Trace*> traces);

  int world_size() const { return static_cast<int>(traces_.size()); }
  const std::vector<int>& ranks() const { return ranks_; }  // those with a trace
  std::vector<int> missing_ranks() const;
  bool has(int rank) const { return rank < world_size() && traces_[place(rank)] != nullptr; }
  const Trace& trace(int rank) const { return *traces_[place(rank)]; }
  const TracedCall& call(const CallRef& ref) const { return trace(ref.rank).calls[ref.index]; }
  const CallSite& site(const CallRef& ref) const { return trace(ref.rank).site_of(call(ref)); }

  const std::vector<Group>& groups() const { return groups_; }
  const Group& group_of(int rank, const TracedCall& call) const;

 private:
  static std::size_t place(int rank) { return static_cast<std::size_t>(rank); }
  void join_groups();
  void add_member(std::size_t group, int rank, std::size_t own_group);

  std::vector<const Trace*> traces_;
  std::vector<int> ranks_;
  std::vector<Group> groups_;
  std::vector<std::vector<std::size_t>> places_;  // in `groups_`, of each rank's own groups
};

/// Whether no member can finish it before all have begun it.
bool synchronises(const CallSite& site);

/// "all_reduce #12", or for either end "the transfer from rank 3 to rank 7".
std::string describe_call(const JobCalls& job, int rank, const TracedCall& call);

/// The global rank at the other end of a send or receive.
std::optional<int> peer_of(const JobCalls& job, int rank, const TracedCall& call);

}  // namespace collbench
