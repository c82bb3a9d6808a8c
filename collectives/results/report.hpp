#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "collectives/core/transport.hpp"
#include "collectives/results/comparison.hpp"
#include "collectives/results/conclusions.hpp"
#include "collectives/results/diagnosis.hpp"
#include "collectives/results/finding.hpp"
#include "collectives/results/hardware.hpp"
#include "collectives/results/history.hpp"
#include "collectives/results/postmortem.hpp"
#include "collectives/results/result.hpp"
#include "collectives/results/topology.hpp"
#include "collectives/results/tuning.hpp"
#include "collectives/results/verdicts.hpp"
#include "collectives/results/workload_summary.hpp"

namespace collbench {

enum class Status : std::uint8_t { passed, wrong, slow, hung, failed, incomplete };

inline constexpr std::array<Named<Status>, 6> kStatuses{{
    {Status::passed, "passed"},
    {Status::wrong, "wrong"},
    {Status::slow, "slow"},
    {Status::hung, "hung"},
    {Status::failed, "failed"},
    {Status::incomplete, "incomplete"},
}};

using Properties = std::map<std::string, std::string>;

struct RunInfo {
  std::string tool = "collbench";  // or "nccl-tests", "rccl-tests", "osu", "imb"
  std::optional<std::string> tool_version;
  std::optional<std::string> command;  // such as "run" or "diagnose"
  std::optional<std::string> backend;
  std::optional<std::string> backend_reason;
  std::optional<std::string> launcher;
  std::optional<int> world_size;
  std::optional<std::string> started_at;  // UTC
  std::optional<double> duration_s;
  std::optional<std::uint64_t> passes;  // over the plan, with --duration
  std::optional<std::string> source;    // the file that it was read from
  Properties labels;
  Properties settings;    // by config key, spelled as on the command line
  Properties libraries;   // name to version
  Properties variables;   // rank 0's environment, by allow-list
  Properties node_names;  // Slurm's name for each host that it calls by another name
};

struct RankInfo {
  int rank = 0;
  std::string host;
  std::optional<int> local_rank;
  std::optional<std::string> gpu;
  std::optional<std::string> gpu_uuid;
  std::optional<std::string> pci_address;
  std::optional<std::string> driver;
  Affinity affinity;
};

struct HostInfo {
  std::string name;
  Properties facts;
  std::optional<Transport> transport;  // of all its ranks, once the run has ended
  Hardware hardware;
};

struct Layout {
  std::string name;
  std::vector<std::vector<int>> groups;  // world ranks, in the order of their ranks in the group
  std::optional<double> setup_us;        // making the communicators, on the slowest rank
};

struct Report {
  Status status = Status::incomplete;
  /// An unfinished run must not pass, so until `set_status` this is the code of a lost rank.
  int exit_code = static_cast<int>(ExitCode::hang);
  RunInfo run;
  std::vector<RankInfo> ranks;
  std::vector<HostInfo> hosts;
  std::vector<Layout> layouts;
  std::vector<Result> results;
  std::vector<Finding> findings;
  Conclusions conclusions;
  std::vector<SweepCeiling> ceilings;
  std::vector<ExpectationResult> expectations;
  std::vector<TimelinePoint> timeline;
  std::optional<Health> health;
  std::vector<PairMeasurement> pairs;
  std::optional<Diagnosis> diagnosis;
  std::optional<Topology> topology;
  std::optional<Postmortem> postmortem;
  std::optional<Comparison> comparison;
  std::optional<History> history;
  std::optional<SideBySide> side_by_side;
  std::optional<Tuning> tuning;
  std::optional<WorkloadSummary> workload;
};

int largest_group(const Layout& layout);

/// The code that counts when both apply: 6, 4, 5, 3, then any other failure.
int worse_exit_code(int first, int second);

/// Sets the status and exit code from the findings that are errors and the results' statuses, and
/// puts the findings in order of severity.
void set_status(Report& report);

/// Whether the job or a probe failed on an error that a call returned, and not on a timeout or a
/// lost rank. All three have one status and one exit code.
bool ended_on_failed_call(const Report& report);

/// The hosts of these ranks, each once.
std::vector<std::string> hosts_of(const std::vector<RankInfo>& roster,
                                  const std::vector<int>& ranks);

}  // namespace collbench
