#include <csignal>
#include <new>

#include "tool/commands/commands.hpp"
#include "tool/commands/health/exit_style.hpp"
#include "tool/commands/job_command.hpp"
#include "tool/commands/nccl_tests/nccl_tests.hpp"
#include "tool/io/terminal.hpp"
#include "tool/options/command_line.hpp"

namespace collbench {
namespace {

int run_program(std::vector<std::string> words) {
  // DeepSpeed's launcher puts this before the user's arguments; LOCAL_RANK says the same.
  std::erase_if(words, [](const std::string& word) {
    return word.starts_with("--local_rank=") || word.starts_with("--local-rank=");
  });
  if (!words.empty() && words[0] == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  const std::vector<Command> commands = all_commands();
  try {
    const Invocation invocation = parse_command_line(commands, words);
    if (invocation.command != nullptr) return invocation.command->run(invocation.arguments);
    print(invocation.text);
    return 0;
  } catch (const UsageError& error) {
    if (const auto exit_code = fail_as_health_check(words, error.what())) return *exit_code;
    throw;
  }
}

}  // namespace
}  // namespace collbench

int main(int argc, char** argv) {
  using namespace collbench;
  // A reader that leaves, or a file-size limit, must not cost the report.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    return run_program(command_words(argc, argv));
  } catch (const UsageError& error) {
    return fail_once(error);
  } catch (const Error& error) {
    tell(error.what());
    return static_cast<int>(error.code());
  } catch (const std::bad_alloc&) {
    tell("this host ran out of memory. Use smaller or fewer inputs.");
    return static_cast<int>(ExitCode::environment);
  } catch (const std::exception& error) {
    tell(std::string(error.what()) + ". This is a bug in collbench; please report it.");
    return static_cast<int>(ExitCode::bug);
  }
}
