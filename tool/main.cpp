#include <cstdio>

#include "tool/command_line.hpp"
#include "tool/commands.hpp"

int main(int argc, char** argv) {
  using namespace collbench;
  try {
    const std::vector<Command> commands = all_commands();
    const Invocation invocation = parse_command_line(commands, {argv + 1, argv + argc});
    if (invocation.command != nullptr) return invocation.command->run(invocation.arguments);
    std::fputs(invocation.text.c_str(), stdout);
    return 0;
  } catch (const Error& error) {
    fmt::print(stderr, "collbench: {}\n", error.what());
    return static_cast<int>(error.code());
  }
}
