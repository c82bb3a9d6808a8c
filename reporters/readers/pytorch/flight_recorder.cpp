#include "reporters/readers/pytorch/flight_recorder.hpp"

#include <algorithm>
#include <utility>

#include "collectives/core/errors.hpp"
#include "reporters/readers/line.hpp"
#include "reporters/readers/pytorch/trace_builder.hpp"

namespace collbench::pytorch {
namespace {

constexpr double kNanosecondsInMillisecond = 1e6;

class DumpReader {
 public:
  explicit DumpReader(const Document& document) : document_(document) {}

  Trace read(Value root) && {
    read_groups(document_.member(root, "pg_config"));
    const std::span<const Value> entries = document_.list(document_.member(root, "entries"));
    trace().calls.reserve(entries.size());
    for (const Value entry : entries) read_entry(entry);
    read_counters(document_.member(root, "pg_status"));
    mark_overtaken();
    for (const char* key : {"nccl_version", "comm_lib_version"}) {
      trace().library_version += document_.text(root, key);
    }
    return std::move(trace());
  }

 private:
  Trace& trace() { return builder_.trace; }

  std::int64_t count(Value record, std::string_view key) const {
    return std::clamp<std::int64_t>(document_.whole(record, key).value_or(0), 0, INT64_MAX / 2);
  }

  /// JSON has 0 for a time that is unknown.
  std::int64_t time_ns(Value entry, std::string_view key) const {
    const std::int64_t time = count(entry, key);
    return time > 0 ? time : TracedCall::kUnknown;
  }

  void read_groups(Value config) {
    const std::span<const Value> pairs = document_.dictionary(config);
    for (std::size_t i = 0; i + 1 < pairs.size(); i += 2) {
      const std::string_view name = document_.text(pairs[i]);
      std::vector<int> members = ranks_in(document_, document_.member(pairs[i + 1], "ranks"));
      for (const int rank : members) {
        trace().least_world_size = std::max(trace().least_world_size, rank + 1);
      }
      // Gloo lists only the group that was made last, with no name and with ranks from 0.
      if (name.empty()) {
        last_group_size_ = members.size();
        continue;
      }
      const std::size_t group = builder_.group_named(name, document_.text(pairs[i + 1], "desc"));
      trace().groups[group].members = std::move(members);
    }
  }

  std::size_t group_of(Value entry) {
    const std::span<const Value> names = document_.list(document_.member(entry, "process_group"));
    const std::int64_t id = count(entry, "pg_id");
    const std::size_t group =
        names.empty() ? builder_.group_named(std::to_string(id))
                      : builder_.group_named(document_.text(names.front()),
                                             names.size() > 1 ? document_.text(names[1]) : "");
    group_of_id_[id] = group;
    return group;
  }

  /// The innermost frame that is the user's, or else the outermost.
  std::string_view source_of(Value entry) {
    Value chosen;
    for (const Value frame : document_.list(document_.member(entry, "frames"))) {
      const std::string_view file = document_.text(frame, "filename");
      if (!file.ends_with(".py") && !file.starts_with('<')) continue;
      chosen = frame;
      if (file.find("/torch/") == file.npos) break;
    }
    if (!chosen.is_container()) return {};
    source_.clear();
    fmt::format_to(std::back_inserter(source_), "{}:{} in {}", document_.text(chosen, "filename"),
                   count(chosen, "line"), document_.text(chosen, "name"));
    return source_;
  }

  /// Gloo's entries stay "scheduled". NCCL's are retired after a timeout too.
  CallState state_of(Value entry, std::string_view name) const {
    const std::string_view state = document_.text(entry, "state");
    if (state == "completed") return CallState::finished;
    if (name.starts_with("gloo:") && count(entry, "retired") != 0) return CallState::finished;
    return state == "started" ? CallState::started : CallState::issued;
  }

  void read_entry(Value entry) {
    const std::string_view name = document_.text(entry, "profiling_name");
    if (name.empty()) throw UsageError("an entry has no profiling_name");
    const std::size_t group = group_of(entry);
    const std::optional<double> duration_ms = document_.member(entry, "duration_ms").real();
    TracedCall call{
        .batch = static_cast<std::uint32_t>(trace().calls.size()),
        .state = state_of(entry, name),
        .sequence = std::max(count(entry, "collective_seq_id"), count(entry, "seq_id")),
        .input_elements = elements_in(document_, document_.member(entry, "input_sizes")),
        .output_elements = elements_in(document_, document_.member(entry, "output_sizes")),
        .issued_ns = time_ns(entry, "time_created_ns"),
        .duration_ns = checked(duration_ms.value_or(-1) * kNanosecondsInMillisecond),
        .seen_done_ns = time_ns(entry, "time_discovered_completed_ns")};
    const std::int64_t send_number = count(entry, "p2p_seq_id");
    // A dump may leave out finished calls, and then the record numbers have gaps.
    const std::int64_t record = count(entry, "record_id");
    if (record > std::exchange(last_record_, record) + 1 || call.state == CallState::finished) {
      overtaken_ = trace().calls.size();
    }

    TracedGroup& known = trace().groups[group];
    known.issued = std::max(known.issued, call.sequence);
    known.has_sends |= send_number > 0;
    trace().records_starts |=
        call.state == CallState::started || count(entry, "time_discovered_started_ns") > 0;
    trace().was_active |= call.seen_done_ns > 0 && document_.whole(entry, "retired") == 0;
    trace().omits_sends |= name.starts_with("gloo:") && count(entry, "op_id") > call.sequence;
    if (const std::int64_t timeout_ms = count(entry, "timeout_ms"); timeout_ms > 0) {
      trace().timeout_ns = checked(static_cast<double>(timeout_ms) * kNanosecondsInMillisecond);
    }
    if (trace().backend.empty()) trace().backend = name.substr(0, name.find(':'));

    if (name.ends_with(":coalesced") && close_batch(call, group, send_number)) return;
    const auto dtypes = document_.list(document_.member(entry, "input_dtypes"));
    call.site = builder_.site_of(
        {group, name, dtypes.empty() ? "" : document_.text(dtypes.front()), source_of(entry)});
    trace().calls.push_back(call);
    send_numbers_.push_back(send_number);
  }

  /// The parts of a batch are never updated; its closing entry has their state. False if it has no
  /// parts.
  bool close_batch(const TracedCall& closing, std::size_t group, std::int64_t send_number) {
    const std::size_t end = trace().calls.size();
    std::size_t i = end;
    for (; i > first_open_; --i) {
      TracedCall& part = trace().calls[i - 1];
      if (trace().site_of(part).group != group || part.state != CallState::issued) break;
      // Some versions give the closing entry of sends and receives a collective's number.
      if (trace().site_of(part).is_point_to_point() ? send_numbers_[i - 1] != send_number
                                                    : part.sequence != closing.sequence) {
        break;
      }
      part.state = closing.state;
      part.duration_ns = closing.duration_ns;
      part.seen_done_ns = closing.seen_done_ns;
    }
    for (TracedCall& part : std::span(trace().calls).subspan(i)) {
      part.batch = trace().calls[i].batch;
    }
    first_open_ = end;
    return i < end;
  }

  void mark_overtaken() {
    for (std::size_t i = 0; i < overtaken_; ++i) {
      TracedCall& call = trace().calls[i];
      call.is_overtaken = call.state != CallState::finished;
    }
  }

  /// Counters go by a local number, which only entries tie to a name. Both rise as groups are made,
  /// so they pair up in order if every group has a counter and no entry says otherwise.
  void pair_remaining_ids(const std::map<std::int64_t, Value>& counters) {
    std::map<std::int64_t, std::size_t> by_name;
    for (std::size_t group = 0; group < trace().groups.size(); ++group) {
      const auto number = logs::number<std::int64_t>(trace().groups[group].name);
      if (!number) return;
      by_name[*number] = group;
    }
    if (by_name.size() != counters.size()) return;
    std::map<std::int64_t, std::size_t> paired = group_of_id_;
    auto named = by_name.begin();
    for (const auto& [id, status] : counters) {
      const std::size_t group = named++->second;
      if (paired.try_emplace(id, group).first->second != group) return;
    }
    group_of_id_ = std::move(paired);
  }

  void read_counters(Value statuses) {
    std::map<std::int64_t, Value> counters;
    const std::span<const Value> pairs = document_.dictionary(statuses);
    for (std::size_t i = 0; i + 1 < pairs.size(); i += 2) {
      const auto id = logs::number<std::int64_t>(document_.text(pairs[i]));
      if (id) counters[*id] = pairs[i + 1];
    }
    pair_remaining_ids(counters);
    for (const auto& [id, status] : counters) {
      const auto found = group_of_id_.find(id);
      if (found == group_of_id_.end()) continue;
      TracedGroup& group = trace().groups[found->second];
      group.counter = count(status, "last_completed_collective");
      if (id == counters.rbegin()->first) group.likely_size = last_group_size_;
    }
  }

  const Document& document_;
  TraceBuilder builder_{TraceKind::flight_recorder};
  std::vector<std::int64_t> send_numbers_;  // one for each call
  std::int64_t last_record_ = 0;
  std::size_t overtaken_ = 0;   // the calls before it came before one that has finished
  std::size_t first_open_ = 0;  // the calls before it are in no later batch
  std::map<std::int64_t, std::size_t> group_of_id_;
  std::size_t last_group_size_ = 0;
  std::string source_;
};

}  // namespace

bool is_flight_recorder_dump(const Document& document, Value root) {
  const auto has = [&](std::string_view key) { return document.member(root, key).is_container(); };
  return has("pg_config") || has("pg_status") ||
         (has("entries") && !document.text(root, "version").empty());
}

Trace read_flight_recorder_dump(const Document& document, Value root) {
  return DumpReader(document).read(root);
}

}  // namespace collbench::pytorch
