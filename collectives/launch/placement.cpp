#include "collectives/launch/placement.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <sstream>

namespace collbench {

std::optional<RankNumbering> number_ranks(std::span<const std::optional<RankOffer>> offers) {
  RankNumbering numbering;
  int most_ranks = 1;
  std::set<std::string> backends;
  for (const std::optional<RankOffer>& offer : offers) {
    if (!offer) continue;
    if (offer->has_bad_input) return std::nullopt;
    most_ranks = std::max(most_ranks, offer->ranks);
    backends.insert(offer->backend);
    if (offer->has_gpu) numbering.backend_variable = offer->backend_variable;
  }
  if (backends.size() == 1) numbering.backend_variable.reset();
  if (most_ranks == 1 && !numbering.backend_variable) return std::nullopt;

  for (const std::optional<RankOffer>& offer : offers) {
    numbering.first_ranks.push_back(numbering.world_size);
    numbering.world_size += offer ? offer->ranks : most_ranks;
    if (!offer) numbering.absent_ranks += most_ranks;
  }
  return numbering;
}

std::string Placement::text() const {
  return fmt::format("{} {} {} {:d} {}", first_rank, world_size, absent_ranks, loopback_only,
                     hub.text());
}

std::optional<Placement> Placement::parse(const std::string& text) {
  std::istringstream words(text);
  Placement placement;
  std::string address;
  words >> placement.first_rank >> placement.world_size >> placement.absent_ranks >>
      placement.loopback_only;
  const auto hub = std::getline(words, address) ? HubAddress::parse(address) : std::nullopt;
  if (!hub) return std::nullopt;
  placement.hub = *hub;
  return placement;
}

}  // namespace collbench
