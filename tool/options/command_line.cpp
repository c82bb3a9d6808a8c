#include "tool/options/command_line.hpp"

#include <CLI/CLI.hpp>

#include "collectives/core/names.hpp"
#include "tool/help/completion.hpp"
#include "tool/help/help_text.hpp"
#include "tool/help/man_page.hpp"
#include "tool/help/version_line.hpp"

namespace collbench {
namespace {

void declare(CLI::App& parser, const Option& option) {
  const std::string flag = option.letter != 0 ? fmt::format("-{},--{}", option.letter, option.name)
                                              : fmt::format("--{}", option.name);
  CLI::Option* declared = option.kind == Option::Kind::toggle
                              ? parser.add_flag(flag)
                              : parser.add_option(flag, CLI::callback_t());
  declared->take_all();
  if (option.kind == Option::Kind::files) declared->expected(1, -1)->allow_extra_args();
}

void declare(CLI::App& program, const Command& command) {
  CLI::App* parser = program.add_subcommand(std::string(command.name));
  for (const Option& option : command.options) declare(*parser, option);
  if (!command.operands.empty()) {
    parser->add_option(std::string(command.operands))->expected(0, -1)->allow_extra_args();
  }
}

[[noreturn]] void reject_word(const Command& command, const std::string& word) {
  if (!word.starts_with('-')) {
    throw UsageError(
        "'{}' belongs to no flag. Separate a list with commas and no spaces; 'collbench {} --help' "
        "lists the flags.",
        word, command.name);
  }
  std::vector<std::string> flags;
  flags.reserve(command.options.size());
  for (const Option& option : command.options) flags.push_back(fmt::format("--{}", option.name));
  reject_name("flag", word.substr(0, word.find('=')), flags);
}

[[noreturn]] void reject_command(const std::vector<Command>& commands, const std::string& word) {
  if (word.starts_with('-')) {
    throw UsageError("'{0}' needs a command before it, as in 'collbench run {0}'.", word);
  }
  std::vector<std::string> names;
  names.reserve(commands.size());
  for (const Command& command : commands) names.emplace_back(command.name);
  reject_name("command", word, names);
}

Arguments collect(const CLI::App& parser, const Command& command) {
  if (!parser.remaining().empty()) reject_word(command, parser.remaining().front());
  Arguments arguments;
  for (const Option& option : command.options) {
    const CLI::Option* given = parser.get_option(fmt::format("--{}", option.name));
    if (given->count() == 0) continue;
    if (option.kind == Option::Kind::toggle) {
      const bool on = CLI::detail::to_flag_value(given->results().back()) > 0;
      arguments.set(option.name, {on ? "true" : "false"});
      continue;
    }
    for (const std::string& value : given->results()) {
      if (value.starts_with("--")) {
        throw UsageError("--{} needs a value before {}.", option.name, value);
      }
    }
    arguments.set(option.name, given->results());
  }
  if (!command.operands.empty()) {
    arguments.operands = parser.get_option(std::string(command.operands))->results();
  }
  return arguments;
}

}  // namespace

Invocation parse_command_line(const std::vector<Command>& commands,
                              const std::vector<std::string>& words) {
  // The completion scripts and the build call these two, so the help does not list them.
  if (!words.empty() && words[0] == "__complete") {
    return {.text = completions(commands, std::span(words).subspan(1))};
  }
  if (!words.empty() && words[0] == "__man") return {.text = man_page(commands)};

  CLI::App program("", "collbench");
  program.allow_extras()->require_subcommand(0, 1);
  program.set_version_flag("-V,--version", version_line());
  for (const Command& command : commands) declare(program, command);

  try {
    program.parse(std::vector<std::string>(words.rbegin(), words.rend()));
    if (!program.remaining().empty()) reject_command(commands, program.remaining().front());
    for (const Command& command : commands) {
      const CLI::App* parser = program.get_subcommand(std::string(command.name));
      if (!parser->parsed()) continue;
      Invocation invocation{&command, collect(*parser, command)};
      invocation.arguments.command_line = words;
      return invocation;
    }
  } catch (const CLI::CallForHelp&) {
    for (const Command& command : commands) {
      if (program.got_subcommand(std::string(command.name))) return {.text = command_help(command)};
    }
    return {.text = program_help(commands)};
  } catch (const CLI::CallForVersion& call) {
    return {.text = fmt::format("{}\n", call.what())};
  } catch (const CLI::ParseError& error) {
    throw UsageError("{}. --help lists the flags.", error.what());
  } catch (const std::invalid_argument&) {
    throw UsageError("a switch takes no value other than true or false. --help lists the flags.");
  }
  throw UsageError(
      "no command was given. Try 'collbench run --preset smoke' or 'collbench --help'.");
}

}  // namespace collbench
