#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <vector>

#include "reporters/formats.hpp"
#include "tool/options/command.hpp"

namespace collbench {

struct OutputFile {
  std::filesystem::path path;
  const Format* format;
};

/// Where a command's report goes.
struct Outputs {
  std::vector<OutputFile> files;
  const Format* standard_output = nullptr;  // null: nothing is printed
  std::optional<std::filesystem::path> exclude_file;
  bool has_default_format = false;  // no flag or config has chosen that of standard output
};

/// --output, --format and --quiet.
std::vector<Option> output_options();
Outputs parse_outputs(const Arguments& arguments);
/// Throws UsageError for a file that cannot be written, or that is one of the `inputs`.
void require_writable(const Outputs& outputs, std::span<const std::string> inputs = {});

/// The same for one more file that a flag names, which may be none of those that are `taken`.
void require_own_file(std::string_view flag, const std::filesystem::path& path,
                      std::span<const std::string> taken);

/// On standard output, in colour if that is a terminal.
void print_reports(const Format& format, std::span<const Report> reports);

/// Writes every file and prints the report. When one cannot be written the rest still are, and
/// then its EnvironmentError is thrown.
void deliver(const Outputs& outputs, std::span<const Report> reports);
inline void deliver(const Outputs& outputs, const Report& report) {
  deliver(outputs, {&report, 1});
}

/// Writes the hosts to drain, if there is an exclude file. Throws EnvironmentError.
void write_exclude_file(const Outputs& outputs, const Report& report);

/// Says on standard error why a report fails, if nothing else is printed.
void tell_why_if_quiet(const Outputs& outputs, const Report& report);

}  // namespace collbench
