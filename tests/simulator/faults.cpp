#include "tests/simulator/faults.hpp"

#include <fmt/format.h>

#include <cmath>

namespace collbench::simulation {
namespace {

std::string place_of(const Fault& fault, const Fabric& fabric) {
  switch (fault.info().part) {
    case Part::host:
      return fabric.hosts()[fault.index];
    case Part::adapter:
      return fmt::format("{} rail {}", fabric.hosts()[fault.index / fabric.rails()],
                         fault.index % fabric.rails());
    case Part::rail:
      return std::to_string(fault.index);
    case Part::pair:
      return fmt::format("{} {}", fabric.hosts()[fault.index], fabric.hosts()[fault.peer]);
    default:
      return fabric.switches()[fault.index].name;
  }
}

}  // namespace

Fault slow_host(std::size_t host, double speed, Direction direction) {
  return {.kind = FaultKind::slow_host, .index = host, .speed = speed, .direction = direction};
}

Fault dead_host(std::size_t host) {
  return {.kind = FaultKind::dead_host, .index = host, .speed = 0};
}

Fault corrupt_host(std::size_t host, double chance) {
  return {.kind = FaultKind::corrupt_host, .index = host, .corruption = chance};
}

Fault lossy_host(std::size_t host, double loss, Direction direction) {
  // With selective retransmission, a short path loses little more than the packets themselves.
  return {.kind = FaultKind::lossy_host,
          .index = host,
          .speed = std::pow(1 - loss, 2),
          .loss = loss,
          .direction = direction};
}

Fault flapping_host(std::size_t host, double speed, SlowPeriods slow_periods) {
  return {.kind = FaultKind::flapping_host,
          .index = host,
          .speed = speed,
          .slow_periods = slow_periods};
}

Fault slow_adapter(std::size_t rank, double speed, Direction direction) {
  return {.kind = FaultKind::slow_adapter, .index = rank, .speed = speed, .direction = direction};
}

Fault dead_adapter(std::size_t rank) {
  return {.kind = FaultKind::dead_adapter, .index = rank, .speed = 0};
}

Fault corrupt_adapter(std::size_t rank, double chance) {
  return {.kind = FaultKind::corrupt_adapter, .index = rank, .corruption = chance};
}

Fault slow_uplinks(std::size_t leaf, double speed, double share) {
  const FaultKind kind = share < 1 ? FaultKind::some_slow_uplinks : FaultKind::slow_uplinks;
  return {.kind = kind, .index = leaf, .speed = speed, .uplinks = share};
}

Fault lost_uplinks(std::size_t leaf, double share) {
  return {.kind = FaultKind::lost_uplinks, .index = leaf, .speed = 0, .uplinks = share};
}

Fault cut_leaf(std::size_t leaf) {
  return {.kind = FaultKind::cut_leaf, .index = leaf, .speed = 0};
}

Fault dead_leaf(std::size_t leaf) {
  return {.kind = FaultKind::dead_leaf, .index = leaf, .speed = 0};
}

Fault corrupt_leaf(std::size_t leaf, double chance) {
  return {.kind = FaultKind::corrupt_leaf, .index = leaf, .corruption = chance};
}

Fault corrupt_spine(std::size_t spine, double chance) {
  return {.kind = FaultKind::corrupt_spine, .index = spine, .corruption = chance};
}

Fault slow_rail(std::size_t rail, double speed) {
  return {.kind = FaultKind::slow_rail, .index = rail, .speed = speed};
}

Fault dead_rail(std::size_t rail) {
  return {.kind = FaultKind::dead_rail, .index = rail, .speed = 0};
}

Fault slow_pair(std::size_t first, std::size_t second, double speed) {
  return {.kind = FaultKind::slow_pair, .index = first, .peer = second, .speed = speed};
}

Fault dead_pair(std::size_t first, std::size_t second) {
  return {.kind = FaultKind::dead_pair, .index = first, .peer = second, .speed = 0};
}

Fault corrupt_pair(std::size_t first, std::size_t second, double chance) {
  return {.kind = FaultKind::corrupt_pair, .index = first, .peer = second, .corruption = chance};
}

std::vector<std::size_t> ranks_of(const Fault& fault, const Fabric& fabric) {
  const Part part = fault.info().part;
  if (part == Part::adapter) return {fault.index};
  if (part == Part::uplinks || part == Part::leaf) return fabric.ranks_on(fault.index);
  std::vector<std::size_t> ranks;
  if (part == Part::rail) {
    for (std::size_t host = 0; host < fabric.hosts().size(); ++host) {
      ranks.push_back(fabric.rank_of(host, fault.index));
    }
  } else if (part != Part::spine) {
    for (std::size_t rail = 0; rail < fabric.rails(); ++rail) {
      ranks.push_back(fabric.rank_of(fault.index, rail));
      if (part == Part::pair) ranks.push_back(fabric.rank_of(fault.peer, rail));
    }
  }
  return ranks;
}

std::vector<std::size_t> cables_of(const Fault& fault, const Fabric& fabric) {
  std::vector<std::size_t> cables = fabric.uplinks_of(fault.index);
  cables.resize(
      static_cast<std::size_t>(std::ceil(fault.uplinks * static_cast<double>(cables.size()))));
  return cables;
}

std::string describe(const Fault& fault, const Fabric& fabric) {
  std::string text = fmt::format("{} {}", fault.info().name, place_of(fault, fabric));
  if (fault.speed > 0 && fault.speed < 1) text += fmt::format(", speed {:.2f}", fault.speed);
  if (fault.corruption > 0) text += fmt::format(", chance {:.2f}", fault.corruption);
  if (fault.loss > 0) text += fmt::format(", loss {:.3f}", fault.loss);
  if (fault.uplinks < 1) text += fmt::format(", {} cables", cables_of(fault, fabric).size());
  if (fault.direction == Direction::sending) text += ", sending";
  if (fault.direction == Direction::receiving) text += ", receiving";
  if (fault.kind == FaultKind::flapping_host) {
    text += fmt::format(", for {:.1f} s in every {:.1f} from {:.1f}", fault.slow_periods.bad_s,
                        fault.slow_periods.period_s, fault.slow_periods.start_s);
  }
  return text;
}

}  // namespace collbench::simulation
