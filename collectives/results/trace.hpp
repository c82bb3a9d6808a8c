#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace collbench {

inline constexpr double kSecondsPerNanosecond = 1e-9;
inline constexpr double kMicrosecondsPerNanosecond = 1e-3;

/// A process group as one rank knows it.
struct TracedGroup {
  std::string name;  // the same on all members; empty where the file does not name a call's group
  std::string description;
  std::vector<int> members;     // global ranks, in the group's order; empty when unknown
  std::size_t likely_size = 0;  // all that a Gloo dump says of them, and of one group only
  std::int64_t issued = 0;      // the number of this rank's latest recorded collective
  /// That of its latest finished call. It outlives the recorder's ring of calls, but in a group
  /// with sends it may count those instead.
  std::int64_t counter = 0;
  bool has_sends = false;
};

/// What many calls of a rank have in common.
struct CallSite {
  std::size_t group = 0;    // in `Trace::groups`
  std::string collective;   // our name where we have one; also "send" and "recv"
  std::string dtype;        // likewise; empty when unknown
  std::optional<int> peer;  // of a send or receive: its rank in the group
  std::string source;       // "train.py:41 in step", or empty

  bool is_point_to_point() const { return collective == "send" || collective == "recv"; }
};

enum class CallState : std::uint8_t { issued, started, finished };

/// Small, because a job has millions. Times are by the rank's own clock.
struct TracedCall {
  static constexpr std::int64_t kUnknown = -1;

  std::uint32_t site = 0;   // in `Trace::sites`
  std::uint32_t batch = 0;  // the place of its batch's first call, or its own: these run together
  CallState state = CallState::finished;
  bool is_overtaken = false;  // it is unfinished, though a later call has finished
  /// A collective's number in its group, the same on all members. The parts of a batch share one.
  std::int64_t sequence = 0;
  std::int64_t input_elements = kUnknown;
  std::int64_t output_elements = kUnknown;
  std::int64_t issued_ns = kUnknown;  // by the host
  std::int64_t started_ns = kUnknown;
  std::int64_t duration_ns = kUnknown;   // it includes waiting for the last member
  std::int64_t seen_done_ns = kUnknown;  // by PyTorch's watchdog, which looks every 100 ms
};

struct TimeSpan {
  std::int64_t begin_ns = 0;
  std::int64_t end_ns = 0;
};

enum class TraceKind : std::uint8_t { flight_recorder, profiler, log };

/// The calls of one rank of a PyTorch job.
struct Trace {
  TraceKind kind = TraceKind::flight_recorder;
  std::string file;
  std::optional<int> rank;
  std::optional<int> world_size;
  int least_world_size = 0;  // by the ranks that the file mentions
  std::string host;          // empty when unknown, like the next two
  std::string backend;
  std::string library_version;
  std::vector<TracedGroup> groups;
  std::vector<CallSite> sites;
  std::vector<TracedCall> calls;  // in the order of issue

  // Of a flight recorder dump.
  std::optional<std::int64_t> written_ns;  // the file's time, which a copy loses
  std::optional<std::int64_t> timeout_ns;  // of the last call
  bool records_starts = false;             // TORCH_NCCL_ENABLE_TIMING was set
  bool was_active = false;                 // a call had finished that the watchdog had not yet seen
  bool omits_sends = false;                // the rank made some, and Gloo does not record them

  // Of a profiler trace.
  std::vector<TimeSpan> steps;
  std::vector<TimeSpan> compute;  // in order, and apart from each other

  const CallSite& site_of(const TracedCall& call) const { return sites[call.site]; }
  const TracedGroup& group_of(const TracedCall& call) const { return groups[site_of(call).group]; }
};

/// The same moments, in order and with overlapping spans joined.
std::vector<TimeSpan> merged(std::vector<TimeSpan> spans);

}  // namespace collbench
