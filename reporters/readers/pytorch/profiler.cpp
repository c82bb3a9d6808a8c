#include "reporters/readers/pytorch/profiler.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "collectives/core/text.hpp"

namespace collbench::pytorch {
namespace {

bool names_a_call(std::string_view name) {
  return name.starts_with("nccl:") || name.starts_with("gloo:") || name.starts_with("xccl:");
}

/// "wait", "init" and the like are recorded in the same way, but move no data.
bool moves_data(std::string_view name) {
  return !name.empty() && name != "wait" && name != "init" && name != "split";
}

/// Most spans follow the one before, so joining them as they come keeps few.
void add_span(std::vector<TimeSpan>& spans, TimeSpan span) {
  if (spans.empty() || span.begin_ns < spans.back().begin_ns ||
      span.begin_ns > spans.back().end_ns) {
    spans.push_back(span);
  }
  spans.back().end_ns = std::max(spans.back().end_ns, span.end_ns);
}

}  // namespace

void ProfilerReader::read_event(const Document& document, Value event) {
  if (document.text(event, "ph") != "X") return;
  const auto nanoseconds = [&](std::string_view key) {
    return checked(document.member(event, key).real().value_or(-1) * 1000);
  };
  const std::int64_t begin_ns = nanoseconds("ts");
  const std::int64_t duration_ns = nanoseconds("dur");
  if (begin_ns < 0 || duration_ns < 0) return;
  const TimeSpan span{begin_ns, begin_ns + duration_ns};
  const std::string category = lowercase(document.text(event, "cat"));
  const std::string_view name = document.text(event, "name");
  const Value arguments = document.member(event, "args");
  const std::int64_t thread = document.whole(event, "tid").value_or(0);
  const std::int64_t correlation = document.whole(arguments, "correlation").value_or(0);

  if (category == "gpu_user_annotation") return;  // a copy of an event of the host
  if (category == "kernel") {
    if (name.find("nccl") == name.npos && !name.starts_with("rccl")) {
      return add_span(gpu_compute_, span);
    }
    kernels_[correlation] = span;
  } else if (name.find("Launch") != name.npos && correlation != 0) {
    launches_.push_back({thread, begin_ns, correlation});
  } else if (name.starts_with("aten::")) {
    add_span(cpu_compute_, span);
  } else if (name.starts_with("ProfilerStep#")) {
    builder_.trace.steps.push_back(span);
  } else if (name == "record_param_comms") {
    read_arguments(document, arguments, {.thread = thread, .span = span, .has_arguments = true});
  } else if (names_a_call(name)) {
    const auto dtypes = document.list(document.member(arguments, "Input type"));
    events_.push_back(
        {.thread = thread,
         .span = span,
         .name = std::string(name),
         .dtype = std::string(dtypes.empty() ? "" : document.text(dtypes.front())),
         .input_elements = elements_in(document, document.member(arguments, "Input Dims"))});
  }
}

void ProfilerReader::read_arguments(const Document& document, Value arguments, HostEvent event) {
  event.name = document.text(arguments, "Collective name");
  if (!moves_data(event.name)) return;
  event.dtype = document.text(arguments, "dtype");
  event.input_elements = checked(document.member(arguments, "In msg nelems").real());
  event.output_elements = checked(document.member(arguments, "Out msg nelems").real());
  event.peer = as_rank(document.whole(arguments, event.name == "send" ? "Dst Rank" : "Src Rank"));
  std::string name(document.text(arguments, "Process Group Name"));
  if (const auto id = document.whole(arguments, "Process Group ID"); id && name.empty()) {
    name = std::to_string(*id);
  }
  if (!name.empty()) {
    event.group = builder_.group_named(name, document.text(arguments, "Process Group Description"));
    std::vector<int>& members = builder_.trace.groups[*event.group].members;
    if (members.empty()) {
      members = ranks_in(document, document.member(arguments, "Process Group Ranks"));
    }
    // A long list is cut short, but most groups are evenly spaced.
    const auto first = as_rank(document.whole(arguments, "Global rank start"));
    const auto stride = as_rank(document.whole(arguments, "Global rank stride"));
    const auto size = as_rank(document.whole(arguments, "Group size"));
    if (members.empty() && first && stride > 0 && size &&
        as_rank(*first + std::int64_t{*stride} * (*size - 1))) {
      for (int i = 0; i < *size; ++i) members.push_back(*first + i * *stride);
    }
  }
  events_.push_back(std::move(event));
}

void ProfilerReader::read_job(const Document& document, Value info) {
  Trace& trace = builder_.trace;
  trace.rank = as_rank(document.whole(info, "rank"));
  trace.world_size = as_rank(document.whole(info, "world_size"));
  trace.backend = valid_utf8(document.text(info, "backend"));
  trace.library_version = valid_utf8(document.text(info, "nccl_version"));
  for (const Value config : document.list(document.member(info, "pg_config"))) {
    const std::size_t group =
        builder_.group_named(document.text(config, "pg_name"), document.text(config, "pg_desc"));
    std::vector<int> members = ranks_in(document, document.member(config, "ranks"));
    if (!members.empty()) trace.groups[group].members = std::move(members);
  }
}

/// The group of calls that name none: the only one that the rank has, or else a nameless one.
std::size_t ProfilerReader::unnamed_group() {
  return builder_.trace.groups.size() == 1 ? 0 : builder_.group_named("");
}

std::vector<ProfilerReader::HostEvent> ProfilerReader::one_event_per_call() {
  std::ranges::sort(events_, {}, [](const HostEvent& event) {
    return std::tuple(event.thread, event.span.begin_ns, !event.has_arguments);
  });
  std::vector<HostEvent> calls;
  std::size_t first_without_kernel = 0;
  for (HostEvent& event : events_) {
    const bool is_inside = !calls.empty() && calls.back().has_arguments && !event.has_arguments &&
                           calls.back().thread == event.thread &&
                           event.span.begin_ns < calls.back().span.end_ns;
    if (is_inside) {
      // This name has the peer of a send, and the library.
      if (!event.name.ends_with(":coalesced")) calls.back().name = event.name;
    } else if (event.name == "coalesced" || event.name.ends_with(":coalesced")) {
      // The parts of a batch are launched together, when it closes.
      for (std::size_t i = first_without_kernel; i < calls.size(); ++i) {
        if (calls[i].thread == event.thread) calls[i].span.end_ns = event.span.end_ns;
      }
      first_without_kernel = calls.size();
    } else {
      const bool has_kernel = kernel_of(event).has_value();
      calls.push_back(std::move(event));
      if (has_kernel) first_without_kernel = calls.size();
    }
  }
  std::ranges::stable_sort(calls, {}, [](const HostEvent& call) { return call.span.begin_ns; });
  return calls;
}

/// The span of the first communication kernel that was launched during the event.
std::optional<TimeSpan> ProfilerReader::kernel_of(const HostEvent& event) const {
  const auto first = std::ranges::lower_bound(launches_, Launch{event.thread, event.span.begin_ns});
  if (first == launches_.end() || first->thread != event.thread ||
      first->time_ns > event.span.end_ns) {
    return std::nullopt;
  }
  return kernels_.at(first->correlation);
}

Trace ProfilerReader::finish(const Document& document, Value root) && {
  Trace& trace = builder_.trace;
  read_job(document, document.member(root, "distributedInfo"));
  trace.host = valid_utf8(document.text(root, "host_name"));
  std::erase_if(launches_, [&](const Launch& one) { return !kernels_.contains(one.correlation); });
  std::ranges::sort(launches_);

  for (const HostEvent& event : one_event_per_call()) {
    const std::size_t group = event.group ? *event.group : unnamed_group();
    const bool lacks_peer = event.peer && (event.name == "send" || event.name == "recv");
    const std::uint32_t site = builder_.site_of(
        {group, lacks_peer ? fmt::format("{} ->{}", event.name, *event.peer) : event.name,
         event.dtype});
    if (!trace.sites[site].is_point_to_point()) ++trace.groups[group].issued;
    TracedCall call{.site = site,
                    .sequence = trace.groups[group].issued,
                    .input_elements = event.input_elements,
                    .output_elements = event.output_elements,
                    .issued_ns = event.span.begin_ns};
    // Gloo does the work during its event; other libraries only launch it.
    const bool is_gloo = event.name.starts_with("gloo:");
    const auto work = is_gloo ? event.span : kernel_of(event);
    if (work) {
      call.started_ns = work->begin_ns;
      call.duration_ns = work->end_ns - work->begin_ns;
    }
    const bool shares_kernel = work && !trace.calls.empty() && !is_gloo &&
                               trace.calls.back().started_ns == call.started_ns;
    call.batch =
        shares_kernel ? trace.calls.back().batch : static_cast<std::uint32_t>(trace.calls.size());
    trace.calls.push_back(call);
  }
  std::ranges::sort(trace.steps, {}, &TimeSpan::begin_ns);
  const bool uses_gpu = !gpu_compute_.empty() || !kernels_.empty();
  trace.compute = merged(std::move(uses_gpu ? gpu_compute_ : cpu_compute_));
  return std::move(trace);
}

}  // namespace collbench::pytorch
