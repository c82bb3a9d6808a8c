#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "collectives/backends/backend.hpp"
#include "collectives/control/session.hpp"
#include "collectives/results/report.hpp"
#include "collectives/workloads/plan/method.hpp"

namespace collbench {

/// A layout with its communicators made, as one rank sees it.
struct Groups {
  Layout layout;
  int index = -1;  // of this rank's group, or -1 when it is left out
  Communicator* communicator = nullptr;
};

struct Measurement {
  Result result;
  std::vector<Finding> findings;  // with ranks, but no hosts yet
  std::vector<double> samples_us;
};

/// Makes communicators and measures cases. All ranks of the job make the same calls to it, whether
/// or not they are in a group.
class CaseRunner {
 public:
  /// On rank 0, `on_wrong` gets a case as it stands as soon as it has gone wrong.
  CaseRunner(Session& session, Backend& backend, std::function<void(Measurement)> on_wrong)
      : session_(session), backend_(backend), on_wrong_(std::move(on_wrong)) {}

  /// The first of `count` ids for communicators or links that have not been used.
  std::uint32_t take_ids(std::size_t count);

  Groups connect(Layout layout);

  /// All groups run the case at the same time. Only rank 0 gets the measurement.
  std::optional<Measurement> measure(const Case& the_case, const Groups& groups,
                                     const Method& method);

 private:
  Session& session_;
  Backend& backend_;
  std::function<void(Measurement)> on_wrong_;
  std::uint32_t next_id_ = 0;
};

/// The row of a case before anything is known of how it went.
Result unmeasured_result(const Case& the_case, const Layout& layout);

}  // namespace collbench
