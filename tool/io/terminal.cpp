#include "tool/io/terminal.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "collectives/core/files.hpp"
#include "collectives/launch/launcher.hpp"
#include "collectives/launch/own_mpirun.hpp"
#include "reporters/escape.hpp"

namespace collbench {

namespace {

bool is_behind_launcher() {
  if (is_own_mpirun_rank()) return false;  // such a rank takes over its parent's streams
  try {
    const Launcher launcher = detect_launch(environment_variable).launcher;
    return launcher != Launcher::none && launcher != Launcher::own;
  } catch (const EnvironmentError&) {
    return true;  // one that we do not know
  }
}

}  // namespace

// Not through `stderr`: a blocked write would hold its lock, and stop whoever flushes it at exit.
void print_error(const std::string& text) { dprintf(STDERR_FILENO, "%s", text.c_str()); }

void print(std::string_view text) {
  // Not `stdout`, which is redirected to NCCL's log once that is loaded.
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

void tell_errors(const Report& report) {
  constexpr std::size_t kMostTold = 20;
  std::size_t told = 0;
  for (const ShownFinding& finding : show_findings(report, SIZE_MAX).shown) {
    if (finding.severity != Severity::error || ++told > kMostTold) continue;
    std::string text = (finding.origin.empty() ? "" : finding.origin + ": ") + finding.message;
    for (const std::string& line : finding.members) {
      text += " " + line + (line.ends_with('.') ? "" : ".");
    }
    tell(text + (finding.advice.empty() ? "" : " Next: " + finding.advice));
  }
  if (told > kMostTold) tell(fmt::format("and {} more errors.", told - kMostTold));
}

Terminal::Terminal()
    : is_behind_launcher_(is_behind_launcher()), is_dumb_(environment_variable("TERM") == "dumb") {}

bool Terminal::shows_output() const { return !is_behind_launcher_ && isatty(STDOUT_FILENO) != 0; }

bool Terminal::rewrites_lines() const {
  return !is_behind_launcher_ && !is_dumb_ && isatty(STDERR_FILENO) != 0;
}

Colour Terminal::colour() const {
  const bool is_refused = is_dumb_ || !environment_variable("NO_COLOR").value_or("").empty();
  return shows_output() && !is_refused ? Colour::on : Colour::off;
}

}  // namespace collbench
