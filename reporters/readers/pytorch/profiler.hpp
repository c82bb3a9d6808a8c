#pragma once

#include <map>
#include <vector>

#include "reporters/readers/pytorch/trace_builder.hpp"

namespace collbench::pytorch {

/// Reads a profiler trace one event at a time, and keeps only what concerns communication.
class ProfilerReader {
 public:
  static constexpr std::string_view kEvents = "traceEvents";

  void read_event(const Document& document, Value event);
  /// Takes the rest of the file.
  Trace finish(const Document& document, Value root) &&;

 private:
  /// A call has up to two events on its thread: "record_param_comms", and "nccl:NAME" inside that.
  struct HostEvent {
    std::int64_t thread = 0;
    TimeSpan span;
    bool has_arguments = false;
    std::string name;
    std::string dtype;
    std::optional<std::size_t> group;
    std::optional<int> peer;
    std::int64_t input_elements = TracedCall::kUnknown;
    std::int64_t output_elements = TracedCall::kUnknown;
  };

  struct Launch {
    std::int64_t thread = 0;
    std::int64_t time_ns = 0;
    std::int64_t correlation = 0;

    auto operator<=>(const Launch&) const = default;
  };

  void read_arguments(const Document& document, Value arguments, HostEvent event);
  void read_job(const Document& document, Value info);
  std::vector<HostEvent> one_event_per_call();
  std::optional<TimeSpan> kernel_of(const HostEvent& event) const;
  std::size_t unnamed_group();

  TraceBuilder builder_{TraceKind::profiler};
  std::vector<HostEvent> events_;
  std::vector<Launch> launches_;
  std::map<std::int64_t, TimeSpan> kernels_;  // those that communicate, by correlation
  std::vector<TimeSpan> gpu_compute_;
  std::vector<TimeSpan> cpu_compute_;
};

}  // namespace collbench::pytorch
