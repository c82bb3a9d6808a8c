#include "tool/commands/info.hpp"

#include <nlohmann/json.hpp>

#include "collectives/core/files.hpp"
#include "collectives/core/text.hpp"
#include "collectives/core/version.hpp"
#include "collectives/inventory/facts.hpp"
#include "collectives/inventory/variables.hpp"
#include "collectives/job/backend_choice.hpp"
#include "reporters/escape.hpp"
#include "tool/io/terminal.hpp"
#include "tool/options/job_options.hpp"

namespace collbench {
namespace {

using Json = nlohmann::ordered_json;

Json describe(const Availability& availability) {
  Json gpus = Json::array();
  for (const Gpu& gpu : availability.gpus) {
    gpus.push_back({{"name", gpu.name},
                    {"uuid", gpu.uuid},
                    {"pci_address", gpu.pci_address},
                    {"driver", gpu.driver},
                    {"memory_bytes", gpu.memory_bytes}});
  }
  return {{"available", !availability.problem},
          {"reason", availability.problem ? Json(*availability.problem) : Json()},
          {"versions", availability.versions},
          {"library", availability.library ? Json(*availability.library) : Json()},
          {"gpus", std::move(gpus)}};
}

std::string line(std::string_view name, const std::string& value, std::size_t width) {
  return fmt::format("  {:<{}}  {}\n", one_line(name), width, one_line(value));
}

std::string section(std::string_view title, const Properties& properties) {
  std::size_t width = 0;
  for (const auto& [name, value] : properties) width = std::max(width, name.size());
  std::string text = properties.empty() ? "" : fmt::format("\n{}\n", title);
  for (const auto& [name, value] : properties) text += line(name, value, width);
  return text;
}

constexpr std::size_t kBackendColumn = 8;

std::string backend_lines(std::string_view name, const Availability& availability) {
  constexpr std::size_t kWidth = kBackendColumn - 4;
  std::vector<std::string> versions;
  versions.reserve(availability.versions.size());
  for (const auto& [library, version] : availability.versions) {
    const bool is_plain = library == name && availability.versions.size() == 1;
    versions.push_back(is_plain ? version : fmt::format("{} {}", library, version));
  }
  const std::string found = versions.empty() ? "" : fmt::format(" ({})", join_words(versions));
  std::string text = labelled(name,
                              availability.problem
                                  ? fmt::format("not available{}: {}", found, *availability.problem)
                                  : "available" + found,
                              kBackendColumn);
  if (availability.library) text += line("", "loaded " + *availability.library, kWidth);
  for (const Gpu& gpu : availability.gpus) {
    text += line("",
                 fmt::format("{}, {}, at {}, {}", gpu.name, format_bytes(gpu.memory_bytes),
                             gpu.pci_address, gpu.uuid),
                 kWidth);
  }
  return text;
}

int show_info(const Arguments& arguments) {
  constexpr std::array<Named<bool>, 2> kFormats{{{false, "console"}, {true, "json"}}};
  const bool as_json =
      arguments
          .parsed("format",
                  [&](const auto& name) { return row_named(kFormats, "format", name).value; })
          .value_or(false);
  const JobSettings settings = parse_job_settings(arguments);
  const Launch launch = detect_launch(environment_variable);
  const BackendChoice choice = choose_backend(settings, launch);
  const Properties facts = collect_host_facts();
  const Properties variables = collective_variables();

  Json backends;
  std::string text =
      fmt::format("collbench {} on {}\n\nBackends\n", version(), one_line(settings.host_name));
  for (const BackendEntry& entry : all_backends()) {
    const Availability availability = entry.probe(settings.backend_options);
    backends[std::string(entry.name)] = describe(availability);
    text += backend_lines(entry.name, availability);
  }
  text += labelled("auto", fmt::format("{}, because {}", choice.entry->name, choice.reason),
                   kBackendColumn);
  const Json all{{"version", version()},
                 {"host", settings.host_name},
                 {"launcher", name_in(kLaunchers, launch.launcher)},
                 {"backends", std::move(backends)},
                 {"auto", {{"backend", choice.entry->name}, {"reason", choice.reason}}},
                 {"facts", facts},
                 {"variables", variables}};
  print(as_json ? all.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"
                : text + section("Host", facts) + section("Variables", variables));
  return 0;
}

}  // namespace

Command info_command() {
  return {.name = "info",
          .summary = "Show which backends work on this host, and its library versions and devices",
          .examples =
              "  collbench info\n  collbench info --nccl-library /opt/nccl/lib/libnccl.so.2 "
              "--format json",
          .options = {{"nccl-library", Option::Kind::value, "PATH",
                       "Path of the NCCL library (libnccl.so.2) to load"},
                      {"format", Option::Kind::value, "NAME",
                       "Output format: console (default) or json"}},
          .run = show_info};
}

}  // namespace collbench
