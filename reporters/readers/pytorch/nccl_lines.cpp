#include "reporters/readers/pytorch/nccl_lines.hpp"

#include "collectives/core/text.hpp"
#include "reporters/readers/line.hpp"
#include "reporters/readers/pytorch/log_phrases.hpp"
#include "reporters/readers/pytorch/trace_builder.hpp"

namespace collbench::pytorch {
namespace {

/// "HOST:PID" of the "HOST:PID:TID [DEVICE]" in a line's prefix, which launchers put more before.
std::string_view process_in(std::string_view prefix) {
  std::string_view process;
  for (const std::string_view word : split(prefix, ' ')) {
    const std::vector<std::string_view> parts = split(word, ':');
    if (parts.size() < 3) continue;
    const auto last = std::span(parts).last(3);
    const std::string_view host = last[0].substr(last[0].find_last_of("])") + 1);
    // A time of day has this form too, but it comes first.
    if (!host.empty() && logs::number<int>(last[1]) && logs::number<int>(last[2])) {
      process = {host.data(), last[1].data() + last[1].size()};
    }
  }
  return process;
}

/// Of "eth0:10.0.0.1<0>".
std::string_view address_in(std::string_view word) {
  word = word.substr(0, word.find('<'));
  return word.substr(word.find(':') + 1);
}

CompletionError completion_error_in(std::string_view message, const std::string& host) {
  // Newer versions write "status=NAME(12)".
  const std::string_view status = word_after(message, "status=");
  const auto number = has(status, "(") ? number_after(status, {"("})
                                       : number_after(message, {"status=", "with error"});
  return {.host = host,
          .peer_address = std::string(word_after(message, "from peer", "< ")),
          .status = as_rank(number).value_or(0),
          .adapter = std::string(word_after(message, " hca ")),
          .gid = std::string(word_after(message, "localGid")),
          .peer_gid = std::string(has(message, "remoteGids") ? word_after(message, "remoteGids")
                                                             : word_after(message, "remoteGid"))};
}

}  // namespace

bool NcclLines::read(std::string_view line) {
  // Most versions print this without a prefix.
  const std::string_view version = word_after(line, "NCCL version ", "+, ");
  if (number_after(version, {""})) log_.nccl_version = version;
  const std::size_t level = std::min(line.find("NCCL INFO "), line.find("NCCL WARN "));
  if (level == line.npos) return false;
  const std::string_view process = process_in(line.substr(0, level));
  if (process.empty()) return false;
  const std::string host(process.substr(0, process.find(':')));
  const std::string_view message = line.substr(level);

  if (has(message, "Got completion from peer")) {
    // Once a rank has timed out and ended, its peers' transfers fail too.
    if (!log_.has_timeout) log_.completion_errors.push_back(completion_error_in(message, host));
  } else if (has(message, "- Init ")) {
    read_member(message, process, host);
  } else if (has(message, "Using ") && has_any(message, {"Bootstrap", "; OOB "})) {
    const std::string_view word = word_after(message, has(message, "; OOB ") ? "; OOB " : "Using ");
    log_.host_of_address[std::string(address_in(word))] = host;
  }
  return true;
}

void NcclLines::read_member(std::string_view message, std::string_view process,
                            const std::string& host) {
  const auto rank = as_rank(number_after(message, {" rank "}));
  const auto size = as_rank(number_after(message, {" nranks "}));
  if (!rank || !size || *rank >= *size) return;
  const auto [found, is_new] = member_of_process_.emplace(process, log_.members.size());
  if (is_new) log_.members.emplace_back();
  CommunicatorMember& member = log_.members[found->second];
  // Of communicators with all ranks, the default group's comes first and has the global order.
  if (*size > member.size) member = {host, *rank, *size};
  if (*size == member.size && has(message, "Init COMPLETE")) member.is_ready = true;
}

}  // namespace collbench::pytorch
