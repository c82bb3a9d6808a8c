#pragma once

#include <vector>

#include "collectives/health/settings.hpp"
#include "collectives/health/subprocess.hpp"
#include "collectives/job/handshake.hpp"
#include "collectives/job/meeting.hpp"

namespace collbench {

/// The backend that `run` would choose here, and what it finds.
struct BackendProbe {
  RankFacts facts;
  std::vector<Gpu> gpus;  // the visible ones
  bool uses_gpus = false;
};

/// Asks the drivers from a child process, which opens no GPU context and so disturbs no job.
/// Call these in order. Each throws KnownFailure when it gets no answer by the deadline.
class HostMonitor {
 public:
  HostMonitor(const JobSettings& settings, Deadline deadline);

  HostInfo first_reading();
  BackendProbe probe_backend();
  /// With the errors since the first.
  Hardware last_reading();

 private:
  std::string next_message();

  std::string host_;
  Deadline deadline_;
  Subprocess process_;
};

}  // namespace collbench
