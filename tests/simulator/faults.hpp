#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tests/simulator/fabric.hpp"

namespace collbench::simulation {

enum class FaultKind : std::uint8_t {
  slow_host,
  dead_host,
  corrupt_host,
  lossy_host,
  flapping_host,
  slow_adapter,
  dead_adapter,
  corrupt_adapter,
  slow_uplinks,
  some_slow_uplinks,
  lost_uplinks,
  cut_leaf,
  dead_leaf,
  corrupt_leaf,
  corrupt_spine,
  slow_rail,
  dead_rail,
  slow_pair,
  dead_pair,
  corrupt_pair,
};

enum class Part : std::uint8_t { host, adapter, uplinks, leaf, spine, rail, pair };
enum class Symptom : std::uint8_t { slow, dead, corrupt };
enum class Direction : std::uint8_t { both, sending, receiving };

struct FaultKindInfo {
  FaultKind value;
  std::string_view name;
  Part part;
  Symptom symptom;
};

inline constexpr auto kFaultKinds = std::to_array<FaultKindInfo>({
    {FaultKind::slow_host, "slow host", Part::host, Symptom::slow},
    {FaultKind::dead_host, "dead host", Part::host, Symptom::dead},
    {FaultKind::corrupt_host, "corrupt host", Part::host, Symptom::corrupt},
    {FaultKind::lossy_host, "lossy host", Part::host, Symptom::slow},
    {FaultKind::flapping_host, "flapping host", Part::host, Symptom::slow},
    {FaultKind::slow_adapter, "slow adapter", Part::adapter, Symptom::slow},
    {FaultKind::dead_adapter, "dead adapter", Part::adapter, Symptom::dead},
    {FaultKind::corrupt_adapter, "corrupt adapter", Part::adapter, Symptom::corrupt},
    {FaultKind::slow_uplinks, "slow uplinks", Part::uplinks, Symptom::slow},
    {FaultKind::some_slow_uplinks, "some slow uplinks", Part::uplinks, Symptom::slow},
    {FaultKind::lost_uplinks, "lost uplinks", Part::uplinks, Symptom::slow},
    {FaultKind::cut_leaf, "cut leaf", Part::uplinks, Symptom::dead},
    {FaultKind::dead_leaf, "dead leaf", Part::leaf, Symptom::dead},
    {FaultKind::corrupt_leaf, "corrupt leaf", Part::leaf, Symptom::corrupt},
    {FaultKind::corrupt_spine, "corrupt spine", Part::spine, Symptom::corrupt},
    {FaultKind::slow_rail, "slow rail", Part::rail, Symptom::slow},
    {FaultKind::dead_rail, "dead rail", Part::rail, Symptom::dead},
    {FaultKind::slow_pair, "slow pair", Part::pair, Symptom::slow},
    {FaultKind::dead_pair, "dead pair", Part::pair, Symptom::dead},
    {FaultKind::corrupt_pair, "corrupt pair", Part::pair, Symptom::corrupt},
});

/// When a flapping host is slow: for `bad_s` in every `period_s`, first at `start_s`.
struct SlowPeriods {
  double period_s = 4;
  double bad_s = 1;
  double start_s = 0;
};

struct Fault {
  FaultKind kind = FaultKind::slow_host;
  std::size_t index = 0;  // of the host, the switch or the rail; for an adapter, its rank
  std::size_t peer = 0;   // the other host of a pair
  double speed = 1;       // as a share of the healthy speed; 0 is dead
  double corruption = 0;  // the chance that a probe through it has wrong data
  double loss = 0;        // the share of packets
  double uplinks = 1;     // the share of a leaf's uplinks that have `speed`
  Direction direction = Direction::both;
  SlowPeriods slow_periods;

  const FaultKindInfo& info() const { return kFaultKinds[static_cast<std::size_t>(kind)]; }
};

Fault slow_host(std::size_t host, double speed, Direction direction = Direction::both);
Fault dead_host(std::size_t host);
Fault corrupt_host(std::size_t host, double chance);
Fault lossy_host(std::size_t host, double loss, Direction direction = Direction::sending);
Fault flapping_host(std::size_t host, double speed, SlowPeriods slow_periods = {});
Fault slow_adapter(std::size_t rank, double speed, Direction direction = Direction::both);
Fault dead_adapter(std::size_t rank);
Fault corrupt_adapter(std::size_t rank, double chance);
/// A leaf is an index into `Fabric::switches`, as `Fabric::leaf_of` gives it.
Fault slow_uplinks(std::size_t leaf, double speed, double share = 1);
Fault lost_uplinks(std::size_t leaf, double share);
Fault cut_leaf(std::size_t leaf);
Fault dead_leaf(std::size_t leaf);
Fault corrupt_leaf(std::size_t leaf, double chance);
Fault corrupt_spine(std::size_t spine, double chance);
Fault slow_rail(std::size_t rail, double speed);
Fault dead_rail(std::size_t rail);
Fault slow_pair(std::size_t first, std::size_t second, double speed);
Fault dead_pair(std::size_t first, std::size_t second);
Fault corrupt_pair(std::size_t first, std::size_t second, double chance);

/// The ranks that are in or below the faulty part. A spine has none.
std::vector<std::size_t> ranks_of(const Fault& fault, const Fabric& fabric);

/// The cables that a fault of uplinks affects.
std::vector<std::size_t> cables_of(const Fault& fault, const Fabric& fabric);

/// For the log of a missed run: "slow host node0003, speed 0.50".
std::string describe(const Fault& fault, const Fabric& fabric);

}  // namespace collbench::simulation
