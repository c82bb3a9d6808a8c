#include "tool/io/terminal.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <utility>

#include "collectives/core/text.hpp"
#include "collectives/results/finding_wording.hpp"
#include "reporters/escape.hpp"

namespace collbench {

namespace {

/// Not through `stderr`: a blocked write would hold its lock, and stop whoever flushes it at exit.
void print_error(const std::string& text) { dprintf(STDERR_FILENO, "%s", text.c_str()); }

}  // namespace

void print(std::string_view text) {
  // Not `stdout`, which is given over to NCCL's log once that is loaded.
  static std::FILE* const out = fdopen(STDOUT_FILENO, "w");
  if (out == nullptr) throw WriteError("standard output is closed. Send it to /dev/null instead.");
  const bool written =
      std::fwrite(text.data(), 1, text.size(), out) == text.size() && std::fflush(out) == 0;
  if (!written && errno != EPIPE) {
    throw WriteError("cannot write to standard output: {}. Free some space, or use --output.",
                     std::strerror(errno));
  }
}

void tell(std::string_view message) {
  print_error(fmt::format("collbench: {}\n", one_line(message)));
}

void tell_errors(std::span<const Finding> findings) {
  constexpr std::size_t kMostTold = 20;
  std::size_t told = 0;
  for (const Finding& finding : findings) {
    if (finding.severity != Severity::error || ++told > kMostTold) continue;
    const std::string advice = advice_of(finding);
    const auto origin = evidence_as<std::string>(finding.evidence, "origin");
    tell((origin.empty() ? "" : origin + ": ") + message_of(finding) +
         (advice.empty() ? "" : " Next: " + advice));
  }
  if (told > kMostTold) tell(fmt::format("and {} more errors.", told - kMostTold));
}

void ActivityLine::show(std::string_view activity) {
  constexpr std::size_t kColumns = 79;
  if (isatty(STDERR_FILENO) == 0) return;
  shown_ = true;
  print_error(fmt::format("\r\033[K{}", first_characters(one_line(activity), kColumns)));
}

void ActivityLine::clear() {
  if (shown_.exchange(false)) print_error("\r\033[K");
}

}  // namespace collbench
