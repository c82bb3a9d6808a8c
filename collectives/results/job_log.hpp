#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "collectives/results/trace.hpp"

namespace collbench {

/// NCCL's "Got completion from peer": a transfer over InfiniBand or RoCE failed.
struct CompletionError {
  std::string host;
  std::string peer_address;
  int status = 0;
  std::string adapter;  // these three are empty in older versions
  std::string gid;
  std::string peer_gid;
};

/// A process that ended on an error of its own, and not because a peer failed.
struct RankFailure {
  int rank = 0;
  std::string error;
  bool may_be_hardware = false;
};

/// A timeout whose group no line names. Its "[Rank R]" is the rank within that group.
struct UnplacedTimeout {
  Trace trace;  // with one call, in the nameless group
  int group_rank = 0;
  bool has_global_rank = false;  // or else the trace has `group_rank` for it
};

/// A process's place in its largest NCCL communicator, which may or may not be the whole job.
struct CommunicatorMember {
  std::string host;
  int rank = 0;
  int size = 0;
  bool is_ready = false;  // "Init COMPLETE" followed "Init START"
};

/// What one log of a PyTorch job says.
struct JobLog {
  std::string file;
  std::vector<Trace> ranks;  // where each rank stood, by its watchdog's lines
  std::vector<UnplacedTimeout> unplaced_timeouts;
  std::set<int> survivors;  // they lived to log a timeout, or to end on a peer's failure
  int least_world_size = 0;
  std::map<int, std::string> host_of_rank;
  std::map<std::string, std::string> host_of_address;
  std::vector<CommunicatorMember> members;
  std::vector<CompletionError> completion_errors;  // those before the first timeout
  std::vector<RankFailure> exceptions;
  std::vector<RankFailure> exits;  // torchrun's root causes
  std::string nccl_version;
  bool has_failed_call = false;  // a call timed out or returned an error
  bool has_timeout = false;
  std::string first_error;
};

/// Everything that was read about one job.
struct JobFiles {
  std::vector<Trace> traces;  // dumps and profiler traces, each with its rank
  std::vector<JobLog> logs;
  std::map<int, std::string> damaged_dumps;  // by rank: what is wrong with the file
  std::optional<int> world_size;             // as the user gave it
};

}  // namespace collbench
