#include "reporters/readers/deaths.hpp"

#include <algorithm>
#include <array>
#include <regex>

#include "collectives/core/text.hpp"

namespace collbench::logs {
namespace {

struct Message {
  std::string_view phrase;
  std::string_view also = {};
  std::string_view unless = {};
};

constexpr auto kOfTheJob = std::to_array<Message>({
    // Open MPI and PRRTE, which break their lines in different places.
    {"exited on signal"},
    {"noticed that process rank"},
    {"noticed that the job aborted"},
    {"has exited due to"},
    {"non-zero exit code", "Per user-direction"},
    {"processes exited with non-zero status"},
    {"required daemon terminated during execution"},
    {"MPI_ABORT was invoked"},
    {"An error occurred in MPI"},
    {"*** An error occurred in"},
    {"*** Process received signal ***"},
    {"lost communication with a remote daemon"},
    {"daemon has unexpectedly failed"},
    {"unable to reliably start one or more daemons"},
    {"was unable to", "the specified application"},
    {"critical communication path was lost"},
    {"failed to receive scheduled heartbeat"},
    {"time limit for job execution"},
    // MPICH and Intel MPI.
    {"BAD TERMINATION"},
    {"APPLICATION TERMINATED WITH THE EXIT STRING"},
    {"APPLICATION TIMED OUT"},
    {"job ending due to", "timeout"},
    {"one of the processes terminated badly"},
    {"assert (!closed) failed"},
    {"Ctrl-C caught"},
    {"Sending Ctrl-C to processes"},
    {"application called MPI_Abort"},
    {"Fatal error in", "MPI"},
    // MVAPICH's mpirun_rsh.
    {"MPI process (rank:", "terminated with signal"},
    {"MPI process (rank:", "exited with status"},
    // Cray's PALS, aprun and PMI.
    {" died from signal ", ": rank "},
    {" exited with code ", ": rank ", "with code 0"},
    {" exit signals: ", "Application "},
    {" exit codes: ", "Application "},
    {"initiated application termination"},
    {"OOM killer terminated"},
    {"PE RANK ", " exit signal "},
    // Slurm. "CANCELLED AT" covers the time limit, preemption, node failure and scancel.
    {"srun: error:", ": task"},
    {"CANCELLED AT"},
    {"STEPD TERMINATED"},
    {"oom_kill event"},
    {"oom-kill event"},
    {"memory limit", "being killed"},
    {"Node failure on"},
    {"Job allocation", "has been revoked"},
    {"has exceeded its time limit"},
    {"srun: Force Terminated"},
    {"srun: Job step aborted"},
    {"srun: forcing job termination"},
    // PBS, LSF and Flux. Only Flux's severity 0 ends a job.
    {"PBS: job killed"},
    {"TERM_", ": job "},
    {"Exited with exit code"},
    {"Exited with signal termination"},
    {"job.exception", "severity=0"},
    {"flux-job: task(s)"},
    {"flux-shell[", "FATAL:"},
    // torchrun.
    {"failed (exitcode:"},
    {"death signal, shutting down workers"},
    {"ChildFailedError"},
});

constexpr auto kOfSomeCommand = std::to_array<Message>({
    {"non-zero exit code"},
    {"non-zero status"},
    {"srun: error:"},
    {"Fatal error in"},
    {"Caught signal"},
    {"Segmentation fault"},
    {"Bus error"},
    {"(core dumped)"},
});

constexpr auto kSignalNames = std::to_array<std::string_view>(
    {"Killed", "Terminated", "Aborted", "Hangup", "Quit", "Alarm clock", "Illegal instruction",
     "Floating point exception", "User defined signal", "CPU time limit exceeded",
     "File size limit exceeded"});

bool has_any(const Line& line, std::span<const Message> messages) {
  return std::ranges::any_of(messages, [&](const Message& message) {
    return line.has(message.phrase) && line.has(message.also) &&
           (message.unless.empty() || !line.has(message.unless));
  });
}

/// "./osu_bw" gives "osu_bw".
std::string_view file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool is_launcher_or_test(std::string_view word) {
  const std::string_view name = file_name(word);
  if (name.starts_with("mpiexec") || name.starts_with("mpirun")) return true;
  if (name.find('.') != std::string_view::npos) return false;  // such as osu_bw.log
  return name.ends_with("run") || name == "flux" || name.starts_with("osu_") ||
         name.starts_with("IMB-") || name.ends_with("_perf") || name.ends_with("_perf_mpi");
}

/// A script also kills what it ran beside the test, such as a monitor. The shell quotes the command
/// as it was written, with its variables and redirections.
bool may_start_a_test(Words command) {
  const auto redirects = [](std::string_view word) { return word.find('>') != std::string::npos; };
  command = Words(command.begin(), std::ranges::find_if(command, redirects));
  const auto only_prepares = [](std::string_view word) {
    return word == "timeout" || word == "env" || word == "nohup" || word == "stdbuf" ||
           file_name(word) == "time" || word.find('=') != std::string::npos ||
           word.find_first_of("-0123456789") == 0;
  };
  const auto program = std::ranges::find_if_not(command, only_prepares);
  if (program == command.end()) return false;
  const auto program_has = [&](std::string_view part) {
    return file_name(*program).find(part) != std::string::npos;
  };
  return program_has("$") || program_has("run") || program_has("mpi") ||
         std::ranges::any_of(command, is_launcher_or_test);
}

/// "Killed", or "job.sh: line 7: 4711 Killed  mpirun ./osu_bw".
DeathSign sign_from_a_shell(const Line& line) {
  const Words located = line.has(": line ") ? line.after("line") : Words();
  const bool names_command = located.size() > 2 && number<int>(located[1]);
  const Words words = names_command ? located.subspan(2) : line.words();
  if (!names_command && words.size() > 4) return DeathSign::none;
  const std::string text = joined(words);
  const auto* const signal = std::ranges::find_if(kSignalNames, [&](std::string_view name) {
    return (text + ' ').starts_with(std::string(name) + ' ');
  });
  if (signal == kSignalNames.end()) return DeathSign::none;
  const Words rest = words.subspan(1 + static_cast<std::size_t>(std::ranges::count(*signal, ' ')));
  if (names_command) return may_start_a_test(rest) ? DeathSign::of_some_command : DeathSign::none;
  if (text == "Terminated") return DeathSign::of_a_running_test;
  const bool is_alone = rest.empty() || joined(rest) == "1" || joined(rest) == "2";
  return is_alone ? DeathSign::of_some_command : DeathSign::none;
}

/// A launcher ends the other ranks with SIGTERM, so a rank that got that is no suspect.
void find_rank(Death& death) {
  struct Form {
    std::regex pattern;
    std::size_t rank;
    std::size_t host;
  };
  static const std::regex kTerminated(R"(signal 15\b|Terminated|code 143\b)");
  static const std::array<Form, 3> kForms{{
      {std::regex(R"(([\w.-]+): rank (\d+) (died|exited))"), 2, 1},
      {std::regex(R"(rank (\d+) with PID \d+ on node ([\w.-]+) )"), 1, 2},
      {std::regex(R"(srun: error: ([\w.-]+): task (\d+):)"), 2, 1},
  }};
  if (std::regex_search(death.quote, kTerminated)) return;
  for (const Form& form : kForms) {
    if (std::smatch match; std::regex_search(death.quote, match, form.pattern)) {
      death.rank = number<int>(match.str(form.rank));
      death.host = match.str(form.host);
    }
  }
}

}  // namespace

DeathSign death_sign_in(const Line& line) {
  if (line.has(" NCCL INFO ")) return DeathSign::none;  // most lines of a large log
  if (has_any(line, kOfTheJob)) return DeathSign::of_the_job;
  return has_any(line, kOfSomeCommand) ? DeathSign::of_some_command : sign_from_a_shell(line);
}

Death death_told_by(std::string_view line) {
  constexpr std::size_t kLongestQuote = 300;
  Death death{.quote = valid_utf8(first_characters(trim(line), kLongestQuote))};
  find_rank(death);
  return death;
}

}  // namespace collbench::logs
