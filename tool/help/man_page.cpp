#include "tool/help/man_page.hpp"

#include <fmt/format.h>

#include "collectives/core/version.hpp"
#include "tool/help/help_text.hpp"
#include "tool/help/overview.hpp"

namespace collbench {
namespace {

/// Keeps roff from reading the text as a request, or printing typographic quotes and dashes, which
/// a shell would not take.
std::string escaped(std::string_view text) {
  std::string result;
  for (const char character : text) {
    const bool starts_line = result.empty() || result.back() == '\n';
    switch (character) {
      case '\\':
        result += "\\e";
        break;
      case '-':
        result += "\\-";
        break;
      case '\'':
        result += "\\(aq";
        break;
      case '"':
        result += "\\(dq";
        break;
      case '.':
        result += starts_line ? "\\&." : ".";
        break;
      default:
        result += character;
    }
  }
  return result;
}

std::string example_block(std::string_view lines) {
  return fmt::format(".EX\n{}\n.EE\n", escaped(lines));
}

std::string entry(const Option& option) {
  std::string flags = option.letter != 0 ? fmt::format("\\fB\\-{}\\fR, ", option.letter) : "";
  flags += fmt::format("\\fB\\-\\-{}\\fR", escaped(option.name));
  if (!option.value_name.empty()) flags += fmt::format(" \\fI{}\\fR", escaped(option.value_name));
  return fmt::format(".TP\n{}\n{}\n", flags, escaped(option.help));
}

std::string section(const Command& command) {
  std::string text = fmt::format(".SH \"collbench {}\"\n{}.\n.PP\n{}", escaped(command.name),
                                 escaped(command.summary), example_block(command.examples));
  if (!command.operands.empty()) {
    text += fmt::format(".TP\n.I {}\n{}\n", command.operands, escaped(command.operands_help));
  }
  for (const std::string_view group : option_groups(command)) {
    text += fmt::format(".SS \"{}\"\n", escaped(group));
    for (const Option& option : command.options) {
      if (option.group == group) text += entry(option);
    }
  }
  return text;
}

}  // namespace

std::string man_page(std::span<const Command> commands) {
  std::string text = fmt::format(R"(.TH COLLBENCH 1 "" "collbench {}" "User Commands"
.nh
.ad l
.SH NAME
collbench \- {}
.SH SYNOPSIS
\fBcollbench\fR \fICOMMAND\fR [\fIFLAGS\fR]
.br
\fBcollbench\fR [\fICOMMAND\fR] \fB\-\-help\fR
.br
\fBcollbench \-V\fR | \fB\-\-version\fR
.SH COMMANDS
)",
                                 version(), kProgramSummary);
  for (const Command& command : commands) {
    text += fmt::format(".TP 12\n.B {}\n{}\n", escaped(command.name), escaped(command.summary));
  }
  text += fmt::format(".SH EXAMPLES\n{}.SH \"EXIT STATUS\"\n{}\n", example_block(kProgramExamples),
                      escaped(kExitCodes));
  for (const Command& command : commands) text += section(command);
  return text + ".SH \"SEE ALSO\"\nThe manual is installed in\n.IR share/doc/collbench .\n";
}

}  // namespace collbench
