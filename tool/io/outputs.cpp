#include "tool/io/outputs.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <exception>

#include "collectives/core/files.hpp"
#include "collectives/core/host_list.hpp"
#include "collectives/results/drain.hpp"
#include "reporters/writers/wording.hpp"
#include "tool/io/terminal.hpp"

namespace collbench {
namespace {

std::filesystem::path resolved(const std::filesystem::path& path) {
  std::error_code unreadable;
  const auto real = std::filesystem::weakly_canonical(absolute(path, unreadable), unreadable);
  return unreadable ? path : real;
}

}  // namespace

std::vector<Option> output_options() {
  return {
      {"output", Option::Kind::repeated, "FILE",
       "Write a report; its extension sets the format: .json .md .html .csv .xml .prom .summary",
       "Output"},
      {"format", Option::Kind::value, "NAME",
       "Standard output: summary (one screen), console (every case), json, markdown, html, csv, "
       "junit, prometheus",
       "Output"},
      {"quiet", Option::Kind::toggle, "", "Print no table and no progress, only errors", "Output"},
  };
}

Outputs parse_outputs(const Arguments& arguments) {
  Outputs outputs{.exclude_file = arguments.value("exclude-file"),
                  .has_default_format = !arguments.has("format")};
  for (const std::string& path : arguments.values("output")) {
    outputs.files.push_back(
        {path, arguments.blaming("output", [&] { return &format_for_file(path); })});
  }
  const Format* console = &format_named("console");
  outputs.standard_output =
      arguments.parsed("format", [](const auto& name) { return &format_named(name); })
          .value_or(console);
  if (arguments.toggle("quiet") && outputs.standard_output == console) {
    outputs.standard_output = nullptr;
  }
  return outputs;
}

void require_writable(const Outputs& outputs, std::span<const std::string> inputs) {
  for (const OutputFile& file : outputs.files) {
    for (const std::string& input : inputs) {
      std::error_code missing;
      if (std::filesystem::equivalent(file.path, input, missing)) {
        throw UsageError("--output {} would overwrite an input. Choose another path.", input);
      }
    }
    require_writable(file.path);
  }
  if (!outputs.exclude_file) return;
  std::vector<std::string> taken(inputs.begin(), inputs.end());
  for (const OutputFile& file : outputs.files) taken.push_back(file.path);
  require_own_file("--exclude-file", *outputs.exclude_file, taken);
}

void require_own_file(std::string_view flag, const std::filesystem::path& path,
                      std::span<const std::string> taken) {
  if (std::ranges::count(taken, resolved(path), resolved) > 0) {
    throw UsageError("{} {} is also an input or an output. Choose another path.", flag,
                     path.string());
  }
  require_writable(path);
}

void print_reports(const Format& format, std::span<const Report> reports) {
  const bool in_colour = format.render_in_colour != nullptr && Terminal().colour() == Colour::on;
  print(in_colour ? format.render_in_colour(reports) : format.render_all(reports));
}

void deliver(const Outputs& outputs, std::span<const Report> reports) {
  std::exception_ptr failure;
  for (const OutputFile& file : outputs.files) {
    try {
      replace_file(file.path, file.format->render_all(reports));
    } catch (const EnvironmentError&) {
      remove_file(file.path);  // or an earlier pass would stand for this run
      failure = std::current_exception();
    }
  }
  if (outputs.standard_output != nullptr) print_reports(*outputs.standard_output, reports);
  if (failure) std::rethrow_exception(failure);
}

void write_exclude_file(const Outputs& outputs, const Report& report) {
  if (!outputs.exclude_file) return;
  std::vector<std::string> names;
  std::vector<std::string> unsafe;
  for (const std::string& host : hosts_to_drain(report)) {
    const auto node = report.run.node_names.find(host);
    const std::string& name = node == report.run.node_names.end() ? host : node->second;
    (is_plain_host_name(name) ? names : unsafe).push_back(name);
  }
  // Empty when no host is blamed, so that no earlier list is left standing.
  replace_file(*outputs.exclude_file, names.empty() ? "" : host_list(names) + "\n");
  if (unsafe.empty()) return;
  throw WriteError(
      "{} omits '{}', which Slurm would not read as the name of one host. Drain it yourself, "
      "and correct its --host-name.",
      outputs.exclude_file->string(), fmt::join(unsafe, "' and '"));
}

void tell_why_if_quiet(const Outputs& outputs, const Report& report) {
  if (outputs.standard_output != nullptr || report.exit_code == 0) return;
  tell_errors(report);
  const std::optional<std::string>& source = report.run.source;
  tell((source ? *source + ": " : "") + verdict_line(report));
}

}  // namespace collbench
