#pragma once

#include <functional>

#include "collectives/diagnose/plan/schedule.hpp"
#include "collectives/results/report.hpp"
#include "tests/simulator/simulator.hpp"

namespace collbench::simulation {

/// Changes a measurement, for what the simulator does not model.
using Tampering = std::function<void(PairMeasurement&)>;

/// Lets the real planner probe the simulated fabric, and the real analysis judge it. `given` is
/// what the user says of the fabric, and may be empty.
Report diagnose(const Fabric& fabric, Simulator& simulator, const Topology& given,
                const PlanOptions& options, const Tampering& tamper = {});

}  // namespace collbench::simulation
