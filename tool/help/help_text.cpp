#include "tool/help/help_text.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "collectives/core/append.hpp"
#include "reporters/writers/plain_text.hpp"
#include "tool/help/overview.hpp"

namespace collbench {
namespace {

constexpr std::size_t kCommandHelpColumn = 16;
constexpr std::size_t kFlagHelpColumn = 26;
constexpr std::string_view kHelpOfHelp = "Print this help message and exit";

std::string flag_help(const Option& option) {
  std::string label = option.letter != 0 ? fmt::format("-{},", option.letter) : "";
  label += fmt::format("--{}", option.name);
  if (!option.value_name.empty()) label += fmt::format(" {}", option.value_name);
  return labelled(label, option.help, kFlagHelpColumn);
}

std::string group_help(const Command& command, std::string_view group) {
  std::string text;
  for (const Option& option : command.options) {
    if (option.group == group) text += flag_help(option);
  }
  return text;
}

}  // namespace

std::vector<std::string_view> option_groups(const Command& command) {
  std::vector<std::string_view> groups;
  for (const Option& option : command.options) append_once(groups, option.group);
  return groups;
}

std::string program_help(std::span<const Command> commands) {
  std::string text =
      fmt::format("{}.\nUsage: collbench COMMAND [FLAGS]\n\nCommands:\n", kProgramSummary);
  for (const Command& command : commands) {
    text += labelled(command.name, command.summary, kCommandHelpColumn);
  }
  text += "\nOptions:\n" + labelled("-h,--help", kHelpOfHelp, kCommandHelpColumn) +
          labelled("-V,--version", "Print the release and the commit", kCommandHelpColumn);
  return text +
         fmt::format("\nExamples:\n{}\n\n{}\n'collbench COMMAND --help' lists a command's flags.\n",
                     kProgramExamples, kExitCodes);
}

std::string command_help(const Command& command) {
  std::string text =
      wrapped(command.summary, 0, 0) + fmt::format("Usage: collbench {} [FLAGS]", command.name);
  if (command.operands.empty()) {
    text += "\n";
  } else {
    text += fmt::format(" {}...\n\n", command.operands) +
            labelled(command.operands, command.operands_help, kFlagHelpColumn);
  }
  const std::string_view general = Option().group;
  text += fmt::format("\n{}:\n", general) + labelled("-h,--help", kHelpOfHelp, kFlagHelpColumn) +
          group_help(command, general);
  for (const std::string_view group : option_groups(command)) {
    if (group != general) text += fmt::format("\n{}:\n{}", group, group_help(command, group));
  }
  return text + fmt::format("\nExamples:\n{}\n", command.examples);
}

}  // namespace collbench
