#include "reporters/readers/pytorch/job_log.hpp"

#include <fmt/format.h>

#include <array>
#include <set>
#include <utility>

#include "collectives/core/names.hpp"
#include "collectives/core/text.hpp"
#include "collectives/core/units.hpp"
#include "reporters/readers/line.hpp"
#include "reporters/readers/pytorch/log_phrases.hpp"
#include "reporters/readers/pytorch/nccl_lines.hpp"
#include "reporters/readers/pytorch/trace_builder.hpp"

namespace collbench::pytorch {
namespace {

constexpr std::size_t kLongestLine = 64 * kKiB;
constexpr std::size_t kLongestQuote = 300;
constexpr std::string_view kDefaultGroup = "0";

std::string quote_of(std::string_view text) {
  return std::string(first_characters(trim(text), kLongestQuote));
}

/// What a rank raises because a peer or the path to it has failed.
bool is_communication_error(std::string_view error) {
  return has_any(error, {"DistBackendError", "DistNetworkError", "DistStoreError", "NCCL", "nccl",
                         "gloo", "Connection closed", "Connection reset", "Broken pipe"});
}

bool may_be_hardware(std::string_view error) {
  return has_any(error, {"ECC", "uncorrectable", "NVLink", "launch failure", "launch timed out",
                         "CUDA error: unknown error", "busy or unavailable"});
}

/// "RuntimeError: ..." in the last line of a traceback, which PyTorch starts with "[rankN]: ".
std::string_view exception_in(std::string_view line) {
  const std::size_t end = line.find("]: ", line.find("[rank"));
  if (end == line.npos) return {};
  const std::string_view text = line.substr(end + 3);
  const std::string_view name = text.substr(0, text.find_first_of(": "));
  return name.ends_with("Error") || name.ends_with("Exception") ? text : std::string_view();
}

/// Where one rank stands in one group.
struct GroupProgress {
  std::string description;
  std::int64_t issued = 0;
  std::int64_t oldest_unfinished = 0;  // 0 if there is none
  std::string call;
  std::int64_t input_elements = TracedCall::kUnknown;
  std::int64_t output_elements = TracedCall::kUnknown;
};

struct RankProgress {
  std::map<std::string, GroupProgress> groups;
  /// Its first timeout. That line names no group, but a later one with its number may.
  std::optional<GroupProgress> timeout;
  bool is_timeout_in_default_group = false;
};

class LogReader {
 public:
  void read(std::string_view line) {
    const std::optional<int> rank = as_rank(number_after(line, {"[rank"}));
    if (rank && has(line, "]:")) {
      is_job_log_ = true;
      log_.least_world_size = std::max(log_.least_world_size, *rank + 1);
    }
    if (nccl_.read(line, rank, has_timed_out_)) {
      is_job_log_ = true;
      if (has(line, "NCCL WARN")) note_error(line);
    } else if (has(line, "Watchdog caught collective operation timeout")) {
      read_timeout(line, rank);
    } else if (has(line, "[PG ") && has(line, "ast enqueued")) {
      read_progress(line, rank);
    } else if (has(line, "watchdog got stuck")) {
      note_error(line);
      log_.has_failed_call = true;
    } else if (rank) {
      read_failure(line, *rank);
    } else {
      read_torchrun_summary(line);
    }
  }

  std::optional<JobLog> finish() && {
    if (!is_job_log_) return std::nullopt;
    for (auto& [rank, progress] : ranks_) log_.ranks.push_back(trace_of(rank, progress));
    for (auto& [rank, failure] : failures_) log_.failures.push_back(std::move(failure));
    return std::move(log_);
  }

 private:
  void note_error(std::string_view line) {
    is_job_log_ = true;
    if (log_.first_error.empty()) log_.first_error = quote_of(line);
  }

  void read_timeout(std::string_view line, std::optional<int> rank) {
    note_error(line);
    log_.has_failed_call = has_timed_out_ = true;
    // This is the rank within the group. Old versions give no other.
    const std::optional<int> group_rank = as_rank(number_after(line, {"[Rank "}));
    const auto sequence = number_after(line, {"SeqNum="});
    if (!(rank || group_rank) || sequence < 1) return;
    RankProgress& progress = ranks_[rank ? *rank : *group_rank];
    if (progress.timeout) return;
    progress.is_timeout_in_default_group = !rank || rank == group_rank;
    progress.timeout =
        GroupProgress{.issued = *sequence,
                      .oldest_unfinished = *sequence,
                      .call = std::string(word_after(line, "OpType=", ",)")),
                      .input_elements = number_after(line, {"NumelIn="}).value_or(-1),
                      .output_elements = number_after(line, {"NumelOut="}).value_or(-1)};
  }

  /// "[PG ID 2 PG GUID 3(name) Rank 1]", or formerly "[PG 3 (name) Rank 1]".
  void read_progress(std::string_view line, std::optional<int> rank) {
    is_job_log_ = log_.has_failed_call = true;
    const std::string_view label = word_after(line, "[PG ", "]");
    const std::string name(has(label, "GUID") ? word_after(label, "GUID", "( ")
                                              : label.substr(0, label.find_first_of("( ")));
    if (!rank && name == kDefaultGroup) rank = as_rank(number_after(label, {"Rank "}));
    const auto issued = number_after(line, {"enqueued NCCL work:", "enqueued work:"});
    const auto finished = number_after(line, {"completed NCCL work:", "completed work:"});
    if (!rank || !issued || !finished) return;
    GroupProgress& group = ranks_[*rank].groups[name];
    if (group.oldest_unfinished > 0) return;  // later lines come after the calls were aborted
    group.description = word_after(label, "(", ")");
    group.issued = std::max<std::int64_t>(*issued, 0);
    // Some versions print an unset count of completed work, so the failed call comes first.
    const auto failed = number_after(line, {"at NCCL work:", "sequence id:", "at work:"});
    const std::int64_t next = std::max<std::int64_t>(*finished, 0) + 1;
    group.oldest_unfinished = failed.value_or(next <= *issued ? next : 0);
  }

  void read_failure(std::string_view line, int rank) {
    std::string_view error = exception_in(line);
    if (error.empty()) error = rest_after(line, "terminated with exception:");
    if (error.empty()) return;
    note_error(line);
    if (is_communication_error(error) && !may_be_hardware(error)) {
      log_.has_failed_call = true;
      victims_.insert(rank);
    } else {
      add_failure({rank, quote_of(error), may_be_hardware(error)});
    }
  }

  /// What a rank raises after its calls were aborted is not the cause.
  void add_failure(const RankFailure& failure) {
    const auto known = ranks_.find(failure.rank);
    if (victims_.contains(failure.rank) || (known != ranks_.end() && known->second.timeout)) return;
    failures_.try_emplace(failure.rank, failure);
  }

  /// Each failed rank has lines "host : NAME", "rank : N (local_rank: M)" and "exitcode : N (pid".
  void read_torchrun_summary(std::string_view line) {
    const auto field = [&](std::string_view name) {
      const std::string_view rest = rest_after(line, name);
      return rest.starts_with(": ") ? trim(rest.substr(1)) : std::string_view();
    };
    if (has(line, "Root Cause (first observed failure)")) is_root_cause_ = true;
    if (const std::string_view host = field("  host "); !host.empty()) {
      summary_host_ = host;
    } else if (has(line, "(local_rank:") && !summary_host_.empty()) {
      summary_rank_ = as_rank(number_after(field("  rank "), {""}));
      if (summary_rank_) log_.host_of_rank.try_emplace(*summary_rank_, summary_host_);
    } else if (const auto code = number_after(field("  exitcode "), {""}); code && summary_rank_) {
      // The watchdog ends a rank with SIGABRT, and launchers end the rest with SIGTERM.
      constexpr std::array<Named<int>, 4> kCrashes{
          {{-4, "SIGILL"}, {-7, "SIGBUS"}, {-9, "SIGKILL"}, {-11, "SIGSEGV"}}};
      is_job_log_ = true;
      const std::string_view signal = name_in(kCrashes, *code);
      if (std::exchange(is_root_cause_, false) && !signal.empty()) {
        add_failure({*summary_rank_, fmt::format("it got signal {} ({})", -*code, signal), true});
      }
    }
  }

  static Trace trace_of(int rank, RankProgress& progress) {
    if (const std::optional<GroupProgress>& timeout = progress.timeout) {
      const auto named = std::ranges::find_if(progress.groups, [&](const auto& group) {
        return group.second.oldest_unfinished == timeout->oldest_unfinished;
      });
      const bool is_default = progress.is_timeout_in_default_group && progress.groups.empty();
      GroupProgress& group = named != progress.groups.end()
                                 ? named->second
                                 : progress.groups[std::string(is_default ? kDefaultGroup : "")];
      group = {group.description,          std::max(group.issued, timeout->issued),
               timeout->oldest_unfinished, timeout->call,
               timeout->input_elements,    timeout->output_elements};
    }
    TraceBuilder builder(TraceKind::log);
    builder.trace.rank = rank;
    builder.trace.backend = "nccl";
    for (const auto& [name, state] : progress.groups) {
      const std::size_t group = builder.group_named(name, state.description);
      builder.trace.groups[group].issued = state.issued;
      if (state.oldest_unfinished <= 0) continue;
      // The call that timed out is the oldest.
      auto& calls = builder.trace.calls;
      calls.insert(state.call.empty() ? calls.end() : calls.begin(),
                   {.site = builder.site_of({group, state.call}),
                    .batch = static_cast<std::uint32_t>(group),
                    .state = CallState::issued,
                    .sequence = state.oldest_unfinished,
                    .input_elements = state.input_elements,
                    .output_elements = state.output_elements});
    }
    return std::move(builder.trace);
  }

  JobLog log_;
  NcclLines nccl_{log_};
  std::map<int, RankProgress> ranks_;
  std::map<int, RankFailure> failures_;
  std::set<int> victims_;
  bool is_job_log_ = false;
  bool has_timed_out_ = false;
  bool is_root_cause_ = false;
  std::string summary_host_;
  std::optional<int> summary_rank_;
};

}  // namespace

std::optional<JobLog> read_job_log(ByteStream& bytes) {
  LogReader reader;
  logs::Line line;
  std::string raw;
  const auto end_line = [&] {
    // Most lines are the program's own, and cleaning a line takes longer than this search.
    if (has_any(raw, {"NCCL", "rank", "Root Cause", "  host ", "  exitcode "})) {
      const std::string text = valid_utf8(raw);
      std::string_view rest = text;
      line.take_from(rest);
      reader.read(line.text());
    }
    raw.clear();
  };
  for (std::string_view piece = bytes.take_piece(); !piece.empty(); piece = bytes.take_piece()) {
    for (const char letter : piece) {
      if (letter == '\n' || letter == '\r' || raw.size() == kLongestLine) end_line();
      if (letter != '\n' && letter != '\r') raw += letter;
    }
  }
  end_line();
  return std::move(reader).finish();
}

}  // namespace collbench::pytorch
