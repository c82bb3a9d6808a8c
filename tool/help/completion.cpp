#include "tool/help/completion.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tool/help/choices.hpp"

namespace collbench {
namespace {

std::string line_if_it_fits(std::string_view typed, std::string_view word, std::string_view help) {
  if (!word.starts_with(typed)) return "";
  return help.empty() ? fmt::format("{}\n", word) : fmt::format("{}\t{}\n", word, help);
}

std::string complete_command(std::span<const Command> commands, std::string_view typed) {
  if (typed.starts_with('-')) {
    return line_if_it_fits(typed, "--help", "List the commands") +
           line_if_it_fits(typed, "--version", "Print the release and the commit");
  }
  std::string lines;
  for (const Command& command : commands) {
    lines += line_if_it_fits(typed, command.name, command.summary);
  }
  return lines;
}

std::string complete_flag(const Command& command, std::string_view typed) {
  std::string lines = line_if_it_fits(typed, "--help", "List this command's flags");
  for (const Option& option : command.options) {
    lines += line_if_it_fits(typed, fmt::format("--{}", option.name), option.help);
  }
  return lines;
}

/// In a list, the item after the last comma is completed.
std::string complete_value(const Command& command, std::string_view flag, std::string_view typed) {
  const std::string_view earlier_items = typed.substr(0, typed.rfind(',') + 1);
  std::string lines;
  for (const std::string_view name : choices_for(command.name, flag)) {
    lines += line_if_it_fits(typed, fmt::format("{}{}", earlier_items, name), "");
  }
  return lines;
}

const Option* option_awaiting_value(const Command& command, std::string_view word) {
  for (const Option& option : command.options) {
    const bool is_named =
        word == fmt::format("--{}", option.name) || word == fmt::format("-{}", option.letter);
    if (is_named && option.kind != Option::Kind::toggle) return &option;
  }
  return nullptr;
}

}  // namespace

std::string completions(std::span<const Command> commands, std::span<const std::string> words) {
  if (words.empty()) return "";
  const std::string& typed = words.back();
  if (words.size() == 1 || words[0] == "help") return complete_command(commands, typed);
  const auto command = std::ranges::find(commands, words[0], &Command::name);
  if (command == commands.end()) return "";
  if (const Option* option = option_awaiting_value(*command, words[words.size() - 2])) {
    return complete_value(*command, option->name, typed);
  }
  if (typed.starts_with('-')) return complete_flag(*command, typed);
  return complete_value(*command, command->operands, typed);
}

}  // namespace collbench
