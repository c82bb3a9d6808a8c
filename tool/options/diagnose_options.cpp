#include "tool/options/diagnose_options.hpp"

#include "collectives/core/files.hpp"
#include "collectives/core/text.hpp"
#include "reporters/readers/topology/topology.hpp"
#include "tool/options/job_options.hpp"

namespace collbench {
namespace {

Depth parse_depth(std::string_view text) { return row_named(kDepths, "depth", text).value; }

double parse_threshold(std::string_view text) {
  const double threshold = parse_percentage(text);
  if (threshold < 0.01 || threshold > 0.9) {
    throw UsageError("'{}' is out of range. Use a percentage from 1% to 90%.", text);
  }
  return threshold;
}

std::uint64_t parse_probe_bytes(std::string_view text) {
  const std::uint64_t bytes = parse_bytes(text);
  if (bytes < kKiB || bytes > kGiB) {
    throw UsageError("'{}' is out of range. Use a size from 1K to 1G.", text);
  }
  return bytes;
}

}  // namespace

std::vector<Option> diagnose_options() {
  constexpr auto kValue = Option::Kind::value;
  return {
      {"depth", kValue, "NAME",
       "full tests all pairs (default up to 64 hosts); quick runs at most 12 rounds"},
      {"topology", kValue, "FILE",
       "Each host's switch: topology.conf, output of scontrol, ibnetdiscover or kubectl, or 'HOST "
       "SWITCH' lines (default: SLURM_TOPOLOGY_ADDR)"},
      {"duration", kValue, "TIME", "Keep testing for this long, to find intermittent faults"},
      {"threshold", kValue, "PERCENT",
       "A pair is slow if it is this far below comparable pairs (default 10%; 50% for CPU ranks on "
       "one host)"},
      {"probe-timeout", kValue, "TIME",
       "A link is dead after this long with no response (default 4s; 30s on GPUs)"},
      {"probe-size", kValue, "SIZE",
       "Message size for the pair tests (default: chosen from the link speed)"},
      exclude_file_option(),
  };
}

DiagnoseSettings parse_diagnose_settings(const Arguments& arguments) {
  return {.depth = arguments.parsed("depth", parse_depth),
          .threshold = arguments.parsed("threshold", parse_threshold),
          .probe_timeout = arguments.parsed("probe-timeout", parse_duration),
          .probe_bytes = arguments.parsed("probe-size", parse_probe_bytes),
          .seed = arguments.whole_number("seed", 0, UINT64_MAX).value_or(0),
          .duration = arguments.parsed("duration", parse_duration)};
}

std::optional<Topology> read_topology(const Arguments& arguments) {
  constexpr std::size_t kLargestFileBytes = 256 * kMiB;
  if (!arguments.has("topology")) return std::nullopt;
  const std::string path = arguments.values("topology").back();
  return parse_topology(read_file(path, kLargestFileBytes), valid_utf8(path));
}

}  // namespace collbench
