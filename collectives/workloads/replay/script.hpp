#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "collectives/workloads/case.hpp"
#include "collectives/workloads/plan/parallelism.hpp"

namespace collbench {

/// A call, or a block of entries, and how often it is repeated.
struct ScriptEntry {
  Case what;  // it has no collective in a block
  std::string group;
  std::size_t queue = 0;
  std::vector<std::size_t> waits_for;
  Microseconds delay{0};
  std::optional<double> traced_us;
  std::uint64_t repeat = 1;
  std::vector<ScriptEntry> entries;

  bool is_block() const { return what.collective == nullptr; }
  bool operator==(const ScriptEntry&) const = default;
};

/// One training step, as a workload file holds it. docs/replay.md has the format.
struct Script {
  std::string name;
  std::optional<std::uint64_t> parameters;
  std::optional<int> world_size;
  std::optional<Parallelism> parallelism;
  /// Those that neither --groups nor the parallelism has a name for.
  std::map<std::string, std::vector<std::vector<int>>> groups;
  std::vector<std::string> assumptions;
  std::optional<double> traced_step_us;
  std::optional<double> traced_communication_us;
  std::vector<ScriptEntry> entries;
};

/// A call with the defaults of a replay: out of place, and a sum where it reduces.
Case replayed_case(std::string_view collective, DataType type, std::uint64_t bytes);

/// Throws UsageError, with `source` and the place in it.
Script parse_script(std::string_view bytes, const std::string& source);
std::string render_script(const Script& script);

}  // namespace collbench
