#include "tests/simulator/routes.hpp"

#include <algorithm>

namespace collbench::simulation {
namespace {

template <class Condition>
std::optional<std::size_t> choose(const std::vector<std::size_t>& cables, std::uint64_t hash,
                                  Condition is_usable) {
  if (cables.empty()) return std::nullopt;
  // Most cables are usable, so a few tries nearly always avoid listing the usable ones.
  for (std::uint64_t attempt = 0; attempt < 3; ++attempt) {
    const std::size_t cable = cables[hash_of(hash, attempt) % cables.size()];
    if (is_usable(cable)) return cable;
  }
  std::vector<std::size_t> usable = cables;
  std::erase_if(usable, [&](std::size_t cable) { return !is_usable(cable); });
  if (usable.empty()) return std::nullopt;
  return usable[hash % usable.size()];
}

}  // namespace

std::uint64_t hash_of(std::uint64_t first, std::uint64_t second) {
  // The finaliser of SplitMix64.
  std::uint64_t mixed = (first * 0x9e3779b97f4a7c15) + second + 1;
  mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
  mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
  return mixed ^ (mixed >> 31);
}

std::optional<std::vector<Hop>> route(const Fabric& fabric, const std::vector<double>& cable_speeds,
                                      std::size_t from, std::size_t to, std::uint64_t hash) {
  std::vector<Hop> hops;
  const auto upper = [&](std::size_t cable) { return fabric.cables()[cable].upper; };
  const auto works = [&](std::size_t cable) { return cable_speeds[cable] > 0; };
  while (from != to) {
    const auto& ups = fabric.uplinks_of(from);
    const auto& downs = fabric.uplinks_of(to);
    std::vector<bool> is_above_target(fabric.switches().size());
    for (const std::size_t cable : downs) {
      if (works(cable)) is_above_target[upper(cable)] = true;
    }
    auto up = choose(ups, hash_of(hash, from), [&](std::size_t cable) {
      return works(cable) && is_above_target[upper(cable)];
    });
    const bool turns_here = up.has_value();
    if (!turns_here) up = choose(ups, hash_of(hash, from), works);
    const auto down = choose(downs, hash_of(hash, to), [&](std::size_t cable) {
      return works(cable) && (!turns_here || upper(cable) == upper(*up));
    });
    if (!up || !down) return std::nullopt;
    hops.push_back({*up, true});
    hops.push_back({*down, false});
    from = upper(*up);
    to = upper(*down);
  }
  return hops;
}

}  // namespace collbench::simulation
