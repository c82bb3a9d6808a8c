#include "tool/options/job_options.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "collectives/control/network.hpp"
#include "collectives/core/append.hpp"
#include "collectives/core/text.hpp"
#include "collectives/workloads/collective.hpp"
#include "collectives/workloads/plan/layouts.hpp"
#include "tool/io/outputs.hpp"

namespace collbench {
namespace {

/// Processes on one host. It is far more than any has GPUs, and keeps a typo from overloading it.
constexpr int kMostLocalRanks = 1024;

std::optional<int> count_of(const Arguments& arguments, std::string_view name, int most) {
  const auto count = arguments.whole_number(name, 1, static_cast<std::uint64_t>(most));
  return count ? std::optional(static_cast<int>(*count)) : std::nullopt;
}

const BackendEntry* parse_backend(const std::string& name) {
  if (names_match(name, "auto")) return nullptr;
  if (const BackendEntry* entry = find_named(all_backends(), name)) return entry;
  std::vector<std::string> names{"auto"};
  for (const BackendEntry& entry : all_backends()) names.emplace_back(entry.name);
  reject_name("backend", name, names);
}

Expectation with_canonical_names(Expectation expectation) {
  expectation.collective = row_named(all_collectives(), "collective", expectation.collective).name;
  if (expectation.layout) expectation.layout = parse_layout(*expectation.layout).name;
  return expectation;
}

void parse_gates(const Arguments& arguments, JobSettings& settings) {
  parse_fail_on(arguments, settings);
  const auto add_rules = [&](std::string_view flag, Expectation (*parse)(std::string_view)) {
    for (const std::string& text : arguments.values(flag)) {
      settings.expectations.push_back(
          arguments.blaming(flag, [&] { return with_canonical_names(parse(text)); }));
    }
  };
  add_rules("expect-busbw", parse_expectation);
  add_rules("expect-latency", parse_latency_expectation);
  settings.expected_gpus = count_of(arguments, "expect-gpus", kMostLocalRanks);
  settings.link_rate_gbytes_s = arguments.parsed("link-rate", parse_rate);
}

}  // namespace

Option fail_on_option() {
  return {"fail-on", Option::Kind::repeated, "LIST",
          "Also fail (exit code 5) on any of: warning, skipped, inconclusive", "Verdict"};
}

void parse_fail_on(const Arguments& arguments, JobSettings& settings) {
  const std::array<Named<bool*>, 3> gates{{{&settings.fail_on_warning, "warning", "warnings"},
                                           {&settings.fail_on_skipped, "skipped", "skip skips"},
                                           {&settings.fail_on_inconclusive, "inconclusive"}}};
  for (const std::string& text : arguments.values("fail-on")) {
    for (const std::string_view item : split(text, ',')) {
      *arguments.blaming("fail-on", [&] { return row_named(gates, "value", item).value; }) = true;
    }
  }
}

std::vector<Option> job_options() {
  constexpr auto kValue = Option::Kind::value;
  constexpr auto kRepeated = Option::Kind::repeated;
  constexpr std::string_view kRanks = "Ranks";
  constexpr std::string_view kVerdict = "Verdict";
  std::vector<Option> options{
      config_option(),
      {"seed", kValue, "N", "Random seed for the test data (default 0)"},
      {"backend", kValue, "NAME", "Communication library: auto (default), nccl, mpi, gloo", kRanks},
      {"nccl-library", kValue, "PATH", "Path of the NCCL library (libnccl.so.2) to load", kRanks},
      {"ranks", kValue, "N",
       "Start N ranks on this host, without a launcher (default: one per GPU, or 2)", kRanks},
      {"ranks-per-host", kValue, "N",
       "Start N ranks from each launched process; auto starts one per GPU", kRanks},
      {"rendezvous", kValue, "WHERE", "How ranks find rank 0: HOST:PORT or file:PATH", kRanks},
      {"interface", kValue, "NAME", "Network interface to use, such as eth0", kRanks},
      {"host-name", kValue, "NAME", "Host name to show in reports, such as the node name of a pod",
       kRanks},
      {"virtual-hosts", kValue, "N", "Divide the ranks equally into N simulated hosts", kRanks},
      {"timeout", kValue, "TIME", "Report a hang after this long without progress (default 120s)",
       kRanks},
      {"start-timeout", kValue, "TIME", "How long to wait for all ranks to join (default 10m)",
       kRanks},
      {"expect-busbw", kRepeated, "RULE",
       "Minimum bus bandwidth: all_reduce@node=450 (GB/s), =400Gbit, or =90% of the hardware "
       "ceiling",
       kVerdict},
      {"expect-gpus", kValue, "N", "Fail if a host has fewer than N GPUs", kVerdict},
      fail_on_option(),
      label_option(),
  };
  append(options, output_options());
  return options;
}

Option config_option() {
  return {"config", Option::Kind::value, "FILE",
          "Read flags from a JSON file (keys use _ for -); the command line overrides it"};
}

Option label_option() {
  return {"label", Option::Kind::repeated, "KEY=VALUE", "Add a label to the report", "Output"};
}

Option exclude_file_option() {
  return {"exclude-file", Option::Kind::value, "FILE",
          "Write the faulty hosts to this file, as a Slurm host list", "Output"};
}

Option link_rate_option() {
  return {"link-rate", Option::Kind::value, "RATE",
          "Link rate of one adapter, such as 400Gbit (default: what the adapter reports)",
          "Verdict"};
}

Registration parse_registration(const Arguments& arguments) {
  if (arguments.toggle("symmetric")) return Registration::symmetric;
  return arguments.toggle("register") ? Registration::local : Registration::none;
}

JobSettings parse_job_settings(const Arguments& arguments) {
  JobSettings settings;
  settings.backend = arguments.parsed("backend", parse_backend).value_or(nullptr);
  settings.backend_options = {
      .nccl_library = arguments.value("nccl-library").value_or(""),
      .interface = arguments.value("interface").value_or(""),
      .registration = parse_registration(arguments),
      .gpu = std::optional<int>(arguments.whole_number("gpu", 0, kMostRanks))};
  settings.is_smoke = arguments.value("preset") == "smoke";
  settings.counts.ranks =
      count_of(arguments, "ranks", arguments.toggle("dry-run") ? kMostRanks : kMostLocalRanks);
  settings.counts.ranks_per_host =
      names_match(arguments.value("ranks-per-host").value_or(""), "auto")
          ? RankCounts::kOnePerGpu
          : count_of(arguments, "ranks-per-host", kMostLocalRanks);
  settings.virtual_hosts = count_of(arguments, "virtual-hosts", kMostRanks);
  settings.rendezvous = arguments.parsed("rendezvous", RendezvousChoice::parse);
  settings.host_name = arguments.value("host-name").value_or("");
  if (settings.host_name.empty()) settings.host_name = own_host_name();
  settings.timeouts = {
      arguments.parsed("timeout", parse_duration).value_or(Timeouts().progress),
      arguments.parsed("start-timeout", parse_duration).value_or(Timeouts().start)};
  parse_gates(arguments, settings);
  settings.labels = parse_labels(arguments);
  return settings;
}

Properties parse_labels(const Arguments& arguments) {
  Properties labels;
  arguments.blaming("label", [&] {
    for (const std::string& text : arguments.values("label")) {
      const std::size_t equals = text.find('=');
      if (equals == text.npos || equals == 0) {
        throw UsageError("'{}' is not a label. Write KEY=VALUE.", text);
      }
      labels[text.substr(0, equals)] = text.substr(equals + 1);
    }
  });
  return labels;
}

Properties settings_of(const Arguments& arguments) {
  Properties settings;
  for (const auto& [name, entry] : arguments.entries()) {
    std::string key = name;
    std::ranges::replace(key, '-', '_');
    settings[key] = fmt::format("{}", fmt::join(entry.values, ","));
  }
  return settings;
}

Properties shared_settings_of(const Arguments& arguments) {
  Properties settings = settings_of(arguments);
  // These differ from host to host by nature, matter on rank 0 alone, or are compared by content.
  for (const char* key :
       {"config",     "preset",    "backend",   "nccl_library", "ranks",         "ranks_per_host",
        "rendezvous", "interface", "host_name", "timeout",      "start_timeout", "label",
        "output",     "format",    "quiet",     "baseline",     "threshold",     "exclude_file",
        "model",      "gpu",       "since",     "write"}) {
    settings.erase(key);
  }
  return settings;
}

}  // namespace collbench
