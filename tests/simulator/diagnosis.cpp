#include "tests/simulator/diagnosis.hpp"

#include "collectives/diagnose/blame/verdict.hpp"
#include "collectives/diagnose/topology/placement.hpp"

namespace collbench::simulation {

Report diagnose(const Fabric& fabric, Simulator& simulator, const Topology& given,
                const PlanOptions& options, const Tampering& tamper) {
  Report report;
  report.run.started_at = "2026-01-01T00:00:00Z";
  report.diagnosis = {std::string(name_in(kDepths, options.depth)), options.threshold};
  report.topology = given.attachments.empty() ? Topology{.attachments = fabric.attachments()}
                                              : place_in(given, fabric.attachments(), {});
  Scheduler scheduler(*report.topology, options);
  while (const std::optional<Round> round = scheduler.next(report.pairs)) {
    std::vector<HostPair> pairs;
    std::vector<ProbeLoad> loads(fabric.hosts().size());
    for (const Pairing& pairing : round->pairings) {
      loads[pairing.first] = loads[pairing.second] = pairing.load;
      if (!pairing.times_latency) pairs.push_back({pairing.first, pairing.second, pairing.rails});
    }
    for (PairMeasurement& row : simulator.run(pairs)) {
      row.round = round->number;
      row.retest = round->retest;
      row.load = loads[static_cast<std::size_t>(*row.from_rank) / fabric.rails()];
      if (tamper) tamper(row);
      report.pairs.push_back(std::move(row));
    }
  }
  judge_pairs(report);
  set_status(report);
  return report;
}

}  // namespace collbench::simulation
