#include "collectives/job/overlap.hpp"

#include <algorithm>

#include "collectives/core/append.hpp"
#include "collectives/core/statistics.hpp"
#include "collectives/reference/hash.hpp"

namespace collbench {

Workload beside_compute(Case the_case, const Layout& layout, Microseconds duration) {
  the_case.slots = 1;
  const Case compute{.collective = &step_named("compute"), .duration = duration};
  return each_once(case_id(key_of(the_case, layout.name)) + " beside compute", {layout},
                   {{the_case, 0, 0}, {compute, 0, 1}});
}

void add_overlap(Job& job, const Case& the_case, const Layout& layout, const Method& method,
                 std::optional<Measurement>& measured) {
  // Returns the time of a pass to all ranks, or 0 if there is none.
  const auto time_us_beside = [&](double compute_us, std::uint64_t round) {
    if (!job.session.broadcast(measured && is_timed(measured->result))) return 0.0;
    Method own = method;
    own.seed = mix(method.seed, round);  // so that no earlier result can pass for this one
    auto pass = job.runner.measure(beside_compute(the_case, layout, Microseconds(compute_us)), own);
    if (!pass || !measured) return job.session.broadcast(0.0);
    Measurement& call = pass->cases.front();
    if (call.result.status == ResultStatus::wrong) {
      measured->result.status = ResultStatus::wrong;
      measured->result.reason = "wrong data while overlapping with compute";
      measured->result.wrong_elements = call.result.wrong_elements;
      append(measured->findings, std::move(call.findings));
    }
    return job.session.broadcast(median_of(pass->samples_us));
  };
  const double alone_us = time_us_beside(0, 1);
  const double together_us = time_us_beside(alone_us, 2);
  if (measured && alone_us > 0 && together_us > 0) {
    measured->result.overlap = std::clamp(2 - together_us / alone_us, 0.0, 1.0);
  }
}

}  // namespace collbench
