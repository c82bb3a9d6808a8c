#include "tool/options/command_line.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "collectives/core/names.hpp"
#include "collectives/core/version.hpp"

namespace collbench {
namespace {

constexpr std::string_view kOverview = R"(Examples:
  collbench run --preset smoke               a quick check of this host
  collbench health                           is this host fit for a job?
  mpirun collbench run --output run.json     the core collectives across a cluster
  mpirun collbench diagnose                  name the bad host or link
  collbench compare new.json --baseline history/

Exit codes: 0 passed, 2 bad input, 3 too slow, 4 hang or lost rank, 5 cannot run, 6 wrong data.
'collbench COMMAND --help' lists a command's flags.)";

void declare(CLI::App& parser, const Option& option) {
  const std::string flag = option.letter != 0 ? fmt::format("-{},--{}", option.letter, option.name)
                                              : fmt::format("--{}", option.name);
  const std::string help(option.help);
  CLI::Option* declared = option.kind == Option::Kind::toggle
                              ? parser.add_flag(flag, help)
                              : parser.add_option(flag, CLI::callback_t(), help);
  declared->group(std::string(option.group))->take_all();
  if (option.kind == Option::Kind::toggle) return;
  declared->option_text(std::string(option.value_name));
  if (option.kind == Option::Kind::files) declared->expected(1, -1)->allow_extra_args();
}

void declare(CLI::App& program, const Command& command) {
  CLI::App* parser =
      program.add_subcommand(std::string(command.name), std::string(command.summary));
  parser->footer(fmt::format("Examples:\n{}", command.examples));
  for (const Option& option : command.options) declare(*parser, option);
  if (!command.operands.empty()) {
    parser->add_option(std::string(command.operands))
        ->description(std::string(command.operands_help))
        ->expected(0, -1)
        ->allow_extra_args();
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
  CLI::App program("Checks and times collective communication on NCCL, MPI and Gloo.", "collbench");
  program.allow_extras()->require_subcommand(0, 1);
  program.set_version_flag("--version", fmt::format("collbench {}", version()));
  program.get_formatter()->column_width(32);
  for (const Command& command : commands) declare(program, command);
  program.footer(std::string(kOverview));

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
    return {.text = program.help()};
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
