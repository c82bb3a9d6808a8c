#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <tuple>

#include "collectives/control/session.hpp"
#include "collectives/measure/measurement.hpp"
#include "collectives/measure/rank_workload.hpp"
#include "collectives/workloads/plan/method.hpp"

namespace collbench {

/// Makes communicators and measures workloads. All ranks of the job make the same calls to it,
/// whether or not they are in a group.
class CaseRunner {
 public:
  /// On rank 0, `on_wrong` gets a case as it stands as soon as it has gone wrong.
  CaseRunner(Session& session, Device& device, Backend& backend, const Capabilities& capabilities,
             std::function<void(Measurement)> on_wrong);

  /// Returns the layout with its set-up time. Any of its groups can then be used under its name.
  Layout connect(Layout layout);

  /// From now on, `connect` makes and `measure` uses the communicators of this name. A library may
  /// fix its algorithms when it makes a communicator, so `tune` needs several for one group.
  void use_communicators(std::string name) { variant_ = std::move(name); }

  /// Makes room in the arena. The first measurement allocates that, so every later workload must be
  /// announced before then. Those that turn out not to fit are skipped.
  void reserve(const Workload& workload, CheckMode check);

  /// Only rank 0 gets a measurement. Several steps are timed one pass at a time, whatever the
  /// method says.
  std::optional<WorkloadMeasurement> measure(const Workload& workload, Method method);
  std::optional<Measurement> measure(const Case& the_case, const Layout& layout,
                                     const Method& method);

 private:
  std::optional<GroupMember> member_in(const Layout& layout) const;
  std::vector<OwnGroup> own_groups(const Workload& workload) const;
  std::vector<Support> support_for(const Workload& workload) const;
  std::uint64_t bytes_needed(const Workload& workload, CheckMode check) const;
  void allocate_arena(std::uint64_t bytes);
  void allocate_window(std::uint64_t needed_bytes);
  void allocate_largest_that_fits();

  Session& session_;
  Backend& backend_;
  Arena arena_;
  RankResources resources_;
  std::function<void(Measurement)> on_wrong_;
  std::string variant_;
  std::map<std::tuple<std::string, std::string, std::vector<int>>, Communicator*> communicators_;
  std::uint32_t next_id_ = 0;
  std::set<std::uint64_t, std::greater<>> wanted_bytes_;
  std::map<std::uint64_t, std::string> allocation_errors_;  // by the bytes that were tried
};

}  // namespace collbench
