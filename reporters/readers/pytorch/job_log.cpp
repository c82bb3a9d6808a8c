#include "reporters/readers/pytorch/job_log.hpp"

#include <fmt/format.h>

#include <array>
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

bool is_communication_error(std::string_view error) {
  return has_any(error, {"DistBackendError", "DistNetworkError", "DistStoreError", "NCCL error",
                         "NCCL Error", "NCCL communicator", "ncclRemoteError", "gloo/transport",
                         "Gloo connect", "Connection closed", "Connection reset", "Broken pipe",
                         "Socket Timeout", "monitoredBarrier", "store based barrier",
                         "Timed out waiting", "wait timeout", "caused pair closure"});
}

enum class Cause : std::uint8_t {
  program,
  peer,         // or the path to it
  gpu_or_peer,  // a GPU gives these errors when a peer's memory goes away, too
  gpu,
};

Cause cause_of(std::string_view error) {
  // Python's other exceptions quote paths and keys, in which any word may stand.
  const std::string_view name = error.substr(0, error.find(':'));
  if (!has_any(name, {" ", "RuntimeError", "Dist", "AcceleratorError"})) return Cause::program;
  const std::string lower = lowercase(error);
  if (has_any(lower, {"cuda error", "cuda failure", "cuda driver error", "hip error"})) {
    if (has_any(lower, {"ecc error", "uncorrectable"})) return Cause::gpu;
    if (has_any(lower, {"nvlink", "launch failure", "launch timed out", "unknown error",
                        "busy or unavailable"})) {
      return Cause::gpu_or_peer;
    }
  }
  return is_communication_error(error) ? Cause::peer : Cause::program;
}

/// "RuntimeError: ..." in the last line of a traceback, which PyTorch starts with "[rankN]: "; or
/// the error that NCCL adds to that, or that ended the watchdog.
std::string_view exception_in(std::string_view text) {
  constexpr std::string_view kWatchdog = "terminated with exception:";
  if (has(text, kWatchdog)) return rest_after(text, kWatchdog);
  if (!text.starts_with(' ')) return {};
  text.remove_prefix(1);
  const std::string_view name = text.substr(0, text.find(':'));
  const bool is_name = !has(name, " ") && (name.ends_with("Error") || name.ends_with("Exception"));
  return is_name || text.starts_with("Cuda failure") ? text : std::string_view();
}

/// The first "[rankN]:" of a text, and what is before and after it.
struct Prefixed {
  std::string_view before;
  std::optional<int> rank;
  std::string_view after;
};

Prefixed split_at_prefix(std::string_view text) {
  constexpr std::string_view kStart = "[rank";
  for (std::size_t at = text.find(kStart); at != text.npos; at = text.find(kStart, at + 1)) {
    const std::string_view rest = text.substr(at + kStart.size());
    const std::size_t digits = std::min(rest.find_first_not_of("0123456789"), rest.size());
    const auto rank = as_rank(logs::number<std::int64_t>(rest.substr(0, digits)));
    if (rank && rest.substr(digits).starts_with("]:")) {
      return {text.substr(0, at), rank, rest.substr(digits + 2)};
    }
  }
  return {text};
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
  int timeout_group_rank = 0;
};

class LogReader {
 public:
  /// A text is of the nearest prefix before it. Ranks' lines can run together, and torchrun's --tee
  /// puts the local rank first, as in "[rank3]:[rank19]:".
  void read(std::string_view line) {
    line_ = line;
    std::optional<int> rank;
    do {
      const Prefixed next = split_at_prefix(line);
      read_text(next.before, rank);
      rank = next.rank;
      line = next.after;
    } while (rank);
  }

  std::optional<JobLog> finish() && {
    if (!is_job_log_) return std::nullopt;
    for (auto& [rank, progress] : ranks_) {
      log_.survivors.insert(rank);
      if (progress.timeout && progress.groups.empty()) {
        log_.unplaced_timeouts.push_back(
            {trace_of(rank, progress), progress.timeout_group_rank, true});
      } else {
        log_.ranks.push_back(trace_of(rank, progress));
      }
    }
    for (auto& [rank, failure] : exceptions_) log_.exceptions.push_back(std::move(failure));
    return std::move(log_);
  }

 private:
  void read_text(std::string_view text, std::optional<int> rank) {
    if (rank) note_rank(*rank);
    if (nccl_.read(text)) {
      is_job_log_ = true;
      if (has(text, "NCCL WARN")) note_error();
    } else if (has(text, "Watchdog caught collective operation timeout")) {
      read_timeout(text, rank);
    } else if (has(text, "[PG ") && has(text, "ast enqueued")) {
      read_progress(text, rank);
    } else if (has(text, "watchdog got stuck")) {
      note_error();
      is_job_log_ = log_.has_failed_call = true;
    } else if (const std::string_view error = exception_in(text); rank && !error.empty()) {
      read_exception(error, *rank);
    } else if (!rank) {
      has_unranked_victim_ |= has(text, "Error: ") && is_communication_error(text);
      read_torchrun_summary(text);
    }
  }

  void note_rank(int rank) {
    is_job_log_ = true;
    log_.least_world_size = std::max(log_.least_world_size, rank + 1);
  }

  void note_error() {
    if (log_.first_error.empty()) log_.first_error = quote_of(line_);
  }

  void read_timeout(std::string_view line, std::optional<int> rank) {
    note_error();
    is_job_log_ = log_.has_failed_call = log_.has_timeout = true;
    // This is the rank within the group. Old versions give no other.
    const std::optional<int> group_rank = as_rank(number_after(line, {"[Rank "}));
    const auto sequence = number_after(line, {"SeqNum="});
    if (!group_rank || sequence < 1) return;
    note_rank(*group_rank);
    RankProgress unranked;
    RankProgress& progress = rank ? ranks_[*rank] : unranked;
    if (progress.timeout) return;
    progress.timeout_group_rank = *group_rank;
    progress.timeout =
        GroupProgress{.issued = *sequence,
                      .oldest_unfinished = *sequence,
                      .call = std::string(word_after(line, "OpType=", ",)")),
                      .input_elements = number_after(line, {"NumelIn="}).value_or(-1),
                      .output_elements = number_after(line, {"NumelOut="}).value_or(-1)};
    // The exception that ends the process quotes its timeout again.
    const bool is_quote = has_any(line, {"exception:", "what():", "Error:"});
    if (rank || (is_quote && (unranked_.contains(*group_rank) || ranks_.contains(*group_rank)))) {
      return;
    }
    // A second one shows that there are several groups, and more show nothing new.
    if (++unranked_[*group_rank] > 2) return;
    log_.unplaced_timeouts.push_back({trace_of(*group_rank, progress), *group_rank, false});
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

  /// What a rank raises after its calls were aborted, or while it handles an exception, is not the
  /// cause, unless only a broken GPU gives it.
  void read_exception(std::string_view error, int rank) {
    note_error();
    Cause cause = cause_of(error);
    if (cause == Cause::gpu_or_peer && (log_.has_timeout || has_program_failed_)) {
      cause = Cause::peer;
    }
    if (cause == Cause::peer) {
      log_.has_failed_call = true;
      log_.survivors.insert(rank);
      return;
    }
    const auto known = ranks_.find(rank);
    const bool was_aborted =
        log_.survivors.contains(rank) || (known != ranks_.end() && known->second.timeout);
    if (was_aborted && cause != Cause::gpu) return;
    has_program_failed_ |= cause == Cause::program;
    const RankFailure failure{rank, quote_of(error), cause != Cause::program};
    RankFailure& first = exceptions_.try_emplace(rank, failure).first->second;
    if (cause == Cause::gpu && !first.may_be_hardware) first = failure;
  }

  void read_exit(int rank, std::int64_t code) {
    constexpr std::array<Named<std::int64_t>, 3> kCrashes{
        {{-4, "SIGILL"}, {-7, "SIGBUS"}, {-11, "SIGSEGV"}}};
    constexpr std::array<Named<std::int64_t>, 3> kOtherSignals{
        {{-6, "SIGABRT"}, {-9, "SIGKILL"}, {-15, "SIGTERM"}}};
    const bool is_crash = !name_in(kCrashes, code).empty();
    // After a failed call the watchdog aborts its rank, and launchers end the rest.
    if (!is_crash && (log_.has_timeout || has_unranked_victim_)) {
      log_.has_failed_call = true;
      log_.survivors.insert(rank);
      return;
    }
    std::string error = code > 0 ? fmt::format("it exited with code {}", code)
                                 : fmt::format("it got signal {}", -code);
    const std::string_view signal = name_in(is_crash ? kCrashes : kOtherSignals, code);
    if (!signal.empty()) error += fmt::format(" ({})", signal);
    log_.exits.push_back({rank, std::move(error), is_crash});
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
      if (!summary_rank_) return;
      note_rank(*summary_rank_);
      log_.host_of_rank.try_emplace(*summary_rank_, summary_host_);
    } else if (const auto code = number_after(field("  exitcode "), {""}); code && summary_rank_) {
      if (std::exchange(is_root_cause_, false) && *code != 0) read_exit(*summary_rank_, *code);
    }
  }

  static Trace trace_of(int rank, RankProgress& progress) {
    if (const std::optional<GroupProgress>& timeout = progress.timeout) {
      const auto named = std::ranges::find_if(progress.groups, [&](const auto& group) {
        return group.second.oldest_unfinished == timeout->oldest_unfinished;
      });
      GroupProgress& group = named != progress.groups.end() ? named->second : progress.groups[""];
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
      // A batch may be of sends and receives.
      builder.trace.groups[group].has_sends |= state.call == "COALESCED";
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
  std::map<int, int> unranked_;  // the timeouts without a prefix, by their rank in the group
  std::map<int, RankFailure> exceptions_;
  std::string_view line_;
  bool is_job_log_ = false;
  bool has_program_failed_ = false;
  bool has_unranked_victim_ = false;  // old versions put no rank before a traceback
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
    if (has_any(raw, {"NCCL", "rank", "Error: ", "Root Cause", "  host ", "  exitcode "})) {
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
