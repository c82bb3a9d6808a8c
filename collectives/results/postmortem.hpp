#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace collbench {

/// A process group of the job that `postmortem` examined.
struct JobGroup {
  std::string name;
  std::string description;
  std::vector<int> ranks;
};

/// A call at which some ranks have stopped.
struct JobWait {
  std::string group;
  std::string call;            // "all_reduce #12"
  std::vector<int> ranks;      // inside it
  std::vector<int> waits_for;  // the members that have not reached it
};

/// The calls of one collective on groups of one description and size, from profiler traces.
struct CollectiveUse {
  std::string collective;
  std::string group;
  std::optional<int> group_size;
  std::uint64_t calls = 0;  // this and the next two are of the rank with the most calls
  std::optional<std::uint64_t> bytes;
  std::optional<double> time_us;  // waiting included
  std::optional<double> algbw_gbytes_s;
  std::optional<double> busbw_gbytes_s;
};

struct Postmortem {
  std::uint64_t dumps = 0;
  std::uint64_t traces = 0;
  std::uint64_t logs = 0;
  std::vector<int> missing_ranks;  // they left no readable dump, though others did
  std::vector<int> waiting_ranks;  // stopped, but not at fault
  std::vector<JobGroup> groups;
  std::vector<JobWait> waits;  // nearest to the culprits first
  std::vector<CollectiveUse> collectives;
  // Means over the profiler traces.
  std::optional<double> traced_us;
  std::optional<double> communication_us;
  std::optional<double> exposed_us;  // the communication during which nothing was computed
  std::vector<std::string> drain;
};

}  // namespace collbench
